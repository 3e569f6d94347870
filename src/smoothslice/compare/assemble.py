"""From a test's evidence and the tables' profiles to one result."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from smoothslice.arrays.namespace import Array
from smoothslice.compare import changes
from smoothslice.compare.evidence import Evidence
from smoothslice.compare.figures import column_bars
from smoothslice.compare.result import Bars, ColumnResult, Comparison, Figures, PairResult
from smoothslice.compare.size import Size, column_distances
from smoothslice.progress import Report
from smoothslice.tables.align import Note
from smoothslice.tables.columns import Column
from smoothslice.tables.profile import Profile

_POWER = 0.84  # standard errors above the threshold, at which a shift is found four times in five
_DRAWN_COLUMNS, _LEAST_CORRELATION_CHANGE = 24, 0.05


@dataclasses.dataclass(frozen=True)
class Settings:
    divergence: str
    sigma: float | None
    directions: int | None
    permutations: int
    alpha: float
    rng: np.random.Generator
    report: Report


class Findings(NamedTuple):
    """What each way of comparing works out, with the first table first."""

    columns: Sequence[Column]
    profiles: Sequence[tuple[Profile, Profile]]
    counts: Sequence[Array]  # (2, bins) for each column
    evidence: Evidence
    size: Size
    noise_floor: float
    sigma: float
    direction: Callable[[], Bars]
    notes: Sequence[Note]
    rows: tuple[int, int]
    privacy: tuple[Any, Any] = (None, None)


def assemble(found: Findings, tables: tuple[str, str], settings: Settings) -> Comparison:
    evidence, calibration, alpha = found.evidence, found.evidence.calibration, settings.alpha
    settings.report("Describing the columns", None)
    distances = column_distances(found.profiles, found.counts, settings.divergence, found.sigma)
    p_values = calibration.adjusted("columns", evidence.columns) if found.columns else np.zeros(0)
    columns, notes = [], list(found.notes)
    for column, (a, b), distance, p_value in zip(
        found.columns, found.profiles, distances, p_values, strict=True
    ):
        change = changes.describe(column, a, b, evidence.shift_error)
        columns.append(ColumnResult(column.name, float(distance), float(p_value), column.kind, change))
        notes += changes.diagnose(column, a, b, tables)
    order = np.argsort(-distances, kind="stable").tolist()
    drawn = sorted(order, key=lambda k: p_values[k] > alpha)[:_DRAWN_COLUMNS]
    bars = [
        column_bars(found.columns[k], found.profiles[k], columns[k].change * bool(p_values[k] <= alpha))
        for k in drawn
    ]
    changed = {column.name for column in columns if column.p_value <= alpha}
    explains = [note.warns and (note.column is None or note.column in changed) for note in notes]
    threshold = calibration.threshold("columns" if found.columns else "slices", alpha)
    threshold = max(threshold, NormalDist().inv_cdf(alpha / 2) ** 2)  # constant columns have no null
    shift = (math.sqrt(threshold) + _POWER) * evidence.shift_error
    return Comparison(
        different=calibration.p_value <= alpha,
        p_value=calibration.p_value,
        distance=found.size.distance,
        error=found.size.error,
        noise_floor=found.noise_floor,
        detectable_shift=shift if shift < 3 and threshold < sum(found.rows) / 2 else None,
        columns=[columns[k] for k in order],
        pairs=_pairs(evidence, [column.name for column in found.columns], alpha),
        problems=[note.text for note, first in zip(notes, explains, strict=True) if first],
        notes=[note.text for note, first in zip(notes, explains, strict=True) if not first],
        evidence={
            name: float(calibration.adjusted(name, f.values[0])) for name, f in calibration.families.items()
        },
        tables=tables,
        rows=found.rows,
        privacy=tuple(promise and str(promise) for promise in found.privacy),  # type: ignore[arg-type]
        divergence=settings.divergence,
        sigma=found.sigma,
        directions=len(found.size.values),
        permutations=settings.permutations,
        alpha=alpha,
        figures=Figures(bars, found.direction, calibration.combined),
    )


def _pairs(evidence: Evidence, names: list[str], alpha: float) -> list[PairResult]:
    features, correlations, scores, owners, labels = evidence.pairs
    if not len(scores):
        return []
    p_values = evidence.calibration.adjusted("pairs", scores)
    change = np.abs(np.diff(np.arctanh(correlations.clip(-0.999, 0.999)), axis=1)[:, 0])
    # A correlation is exactly 0 where a column is constant in one table, which is that column's change.
    (chosen,) = np.nonzero(
        (p_values <= alpha) & (change > _LEAST_CORRELATION_CHANGE) & correlations.all(axis=1)
    )
    pairs: dict[tuple[str, str], PairResult] = {}
    for k in chosen[np.argsort(-change[chosen], kind="stable")]:
        i, j = features[k]
        both = names[owners[i]], names[owners[j]]
        first, second = correlations[k].clip(-1, 1).tolist()
        pairs.setdefault(both, PairResult(both, (labels[i], labels[j]), (first, second), float(p_values[k])))
    return list(pairs.values())
