"""Rows and labels as users have them, checked and made into numbers."""

import math
from typing import Any, NamedTuple

import numpy as np
import torch

from smoothslice.arrays.namespace import Array

_LARGEST_IMAGE = 128  # pixels a side
EMBEDDING = 256  # rows this wide are taken for one


def as_rows(name: str, x: Any, *, private: bool = False) -> Array:
    """Floats of shape (n, ...). No private cell can cause an error: one that is not a number becomes NaN."""
    if hasattr(x, "toarray"):
        raise TypeError(f"{name} is sparse; pass {name}.toarray()")
    if isinstance(x, torch.Tensor):
        x = (x.float() if x.dtype == torch.bfloat16 else x).numpy(force=True)
    try:
        # NumPy would give all of a list one type, which a single private cell could change.
        rows = np.asanyarray(x, object if private and isinstance(x, list | tuple) else None)
    except ValueError:
        raise ValueError(f"{name} has rows of different lengths") from None
    if rows.ndim == 0 or rows.dtype.kind in "cmM":
        raise TypeError(f"{name} must be an array or a data frame of real numbers, not {type(x).__name__}")
    if rows.dtype.kind not in "biuf":
        rows = np.vectorize(_number, otypes=[float])(rows)
    rows = rows.astype(np.promote_types(rows.dtype, np.float32), copy=False)
    rows = np.asarray(np.ma.filled(rows, np.nan))
    rows = rows[:, None] if rows.ndim == 1 else rows
    if not private:
        if rows.size == 0:
            raise ValueError(f"{name} is empty")
        if not np.isfinite(rows).all():
            row, column, *_ = np.argwhere(~np.isfinite(rows))[0]
            raise ValueError(f"{name} has NaN, infinity or text, first in row {row}, column {column}")
    return rows


def _number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _column_names(x: Any) -> list[str] | None:
    names = list(getattr(x, "column_names", getattr(x, "columns", ())))
    return names if names and all(isinstance(name, str) for name in names) else None


class Layout(NamedTuple):
    """The shape of a row, and how it is scaled for the encoder. It comes from the source alone."""

    shape: tuple[int, ...]
    names: list[str] | None
    centre: Array
    gain: Array
    channel_axis: int | None  # of a row, for the default image encoder; 3 if images have none

    @staticmethod
    def of(x_source: Any, rows: Array, *, default_encoder: bool) -> "Layout":
        shape, names = rows.shape[1:], _column_names(x_source)
        if not default_encoder:
            return Layout(shape, names, np.zeros(1), np.ones(1), None)
        if len(shape) == 1:
            return Layout(shape, names, rows.mean(axis=0, dtype=float), _gains(rows), None)
        if len(shape) > 3 or max(shape) > _LARGEST_IMAGE:
            raise ValueError(
                f"the default networks take vectors, or images of up to {_LARGEST_IMAGE} pixels a side, and "
                f"x_source has rows of shape {shape}; pass your own encoder"
            )
        axis = 3 if len(shape) == 2 else 2 if shape[2] <= 4 < shape[0] else 0
        # The median is the ground of most drawings, and augmentation pads with zeros.
        centre, spread = np.median(rows).astype(float), rows.std(dtype=float)
        return Layout(shape, None, centre.reshape(1), np.array([1 / (spread or 1.0)]), axis)

    def rows(self, name: str, x: Any, *, private: bool = False) -> Array:
        """`x` with the source's columns, in their order. A private cell that is not finite is filled in."""
        rows, names = as_rows(name, x, private=private), _column_names(x)
        if names and self.names and names != self.names:
            if sorted(names) != sorted(self.names) or len(set(names)) < len(names):
                lacking, extra = sorted({*self.names} - {*names}), sorted({*names} - {*self.names})
                raise ValueError(
                    f"{name} and x_source differ in columns: it lacks {lacking} and adds {extra}"
                )
            rows = rows[:, [names.index(column) for column in self.names]]
        if rows.shape[1:] != self.shape:
            raise ValueError(
                f"{name} and x_source differ in features: rows are {rows.shape[1:]} and {self.shape}"
            )
        return np.where(np.isfinite(rows), rows, self.centre) if private else rows

    def tensor(self, rows: Array, dtype: torch.dtype) -> torch.Tensor:
        scaled = torch.empty(rows.shape, dtype=dtype)
        for start in range(0, len(rows), 4096):  # in float64, for large offsets, but never all at once
            block = torch.tensor(np.ascontiguousarray(rows[start : start + 4096]), dtype=torch.float64)
            scaled[start : start + 4096] = (block - torch.tensor(self.centre)) * torch.tensor(self.gain)
        if self.channel_axis is None:
            return scaled
        return scaled[:, None] if self.channel_axis == 3 else scaled.movedim(1 + self.channel_axis, 1)


def _gains(rows: Array) -> Array:
    """A column that never varies in the source gets 0, since nothing can be learned of it."""
    spread, varies = rows.std(axis=0, dtype=float), np.ptp(rows, axis=0) > 0
    if varies.sum() >= EMBEDDING and spread.max() < 100 * np.median(spread[varies]):
        # Its features share a unit, and scaling each would magnify the rarely active ones into noise.
        spread = np.sqrt(np.mean(spread**2))
    return varies / np.where(varies, spread, 1.0)


def as_classes(y: Any, count: int) -> tuple[Array, Array]:
    """The distinct labels, and the index of each row's."""
    if y is None:
        raise ValueError("y_source is missing: every source row needs a label")
    labels = y.numpy(force=True) if isinstance(y, torch.Tensor) else np.asarray(y)
    if isinstance(y, list | tuple) and labels.dtype.kind in "US" and len({type(label) for label in y}) > 1:
        labels = np.array(y, dtype=object)  # NumPy would turn NaN among words into the word "nan"
    if labels.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"y_source must have one label for each of {count:,} rows; its shape is {labels.shape}"
        )
    labels = labels.reshape(-1).astype(object) if labels.dtype.kind == "T" else labels.reshape(-1)
    if missing := [row for row, label in enumerate(labels) if _is_missing(label)]:
        raise ValueError(
            f"y_source has {len(missing):,} missing labels, the first in row {missing[0]}; drop those rows"
        )
    try:
        classes, indices = np.unique(labels, return_inverse=True)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in labels})
        raise TypeError(f"y_source has labels that cannot be ordered, of types {', '.join(kinds)}") from None
    if len(classes) < 2:
        raise ValueError(f"y_source has a single class, {classes.tolist()[0]!r}; a classifier needs two")
    if len(classes) > max(100, count / 2):
        raise ValueError(
            f"y_source has {len(classes):,} distinct labels in {count:,} rows: they look like values or "
            "identifiers, not classes"
        )
    return classes, indices


def _is_missing(label: Any) -> bool:
    try:
        return label is None or bool(label != label) or (isinstance(label, str) and not label.strip())
    except TypeError:  # pandas' NA is neither true nor false
        return True
