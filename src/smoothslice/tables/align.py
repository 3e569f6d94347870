"""Bring two tables to the same columns and scale."""

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.tables.read import Table


def match_columns(a: Table, b: Table) -> tuple[Array, Array]:
    """Both tables' values, matched by name where both have a header, and otherwise by position."""
    if a.names is None or b.names is None:
        if a.values.shape[1] != b.values.shape[1]:
            raise ValueError(
                f"{a.source} has {a.values.shape[1]} columns, but {b.source} has {b.values.shape[1]}"
            )
        return a.values, b.values
    a_columns, b_columns = _by_name(a.source, a.names), _by_name(b.source, b.names)
    for table, ours, theirs in ((a, a_columns, b_columns), (b, b_columns, a_columns)):
        if extra := [name for name in ours if name not in theirs]:
            raise ValueError(
                f"the columns differ: only {table.source} has {', '.join(map(repr, extra[:10]))}"
            )
    names = sorted(a_columns)  # so that the result does not depend on either file's order
    return a.values[:, [a_columns[name] for name in names]], b.values[:, [b_columns[name] for name in names]]


def _by_name(source: str, names: list[str]) -> dict[str, int]:
    columns = {" ".join(name.split()).casefold(): k for k, name in enumerate(names)}
    if len(columns) < len(names):
        raise ValueError(f"{source} has columns whose names differ only in case or spacing")
    return columns


def standardise(x: Array, y: Array) -> tuple[Array, Array]:
    """In standard deviations of the pooled rows, from their mean."""
    pooled = np.concatenate([x, y], dtype=np.float64)
    pooled /= np.maximum(
        np.maximum(pooled.max(axis=0), -pooled.min(axis=0)), 1e-300
    )  # squares must not overflow
    pooled -= pooled.mean(axis=0)
    deviation = np.sqrt(np.einsum("ij,ij->j", pooled, pooled) / len(pooled))
    pooled /= np.where(deviation > 0, deviation, 1)
    return pooled[: len(x)], pooled[len(x) :]
