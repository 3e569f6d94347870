"""A comparison in words."""

import math
import textwrap

from rich.cells import cell_len, set_cell_size

from smoothslice.compare.result import ColumnResult, Comparison

_WIDTH, _NAME_WIDTH, _ROWS, _PAIRS, _REMARKS = 110, 28, 10, 3, 5
_NAMES = {"wasserstein": "Wasserstein", "mmd": "MMD", "sinkhorn": "Sinkhorn"}
_DIFFUSE = {
    "means": "many columns moved a little",
    "components": "the rows' joint spread or correlation changed",
    "slices": "the joint shape changed",
    "pairs": "the columns' joint behaviour changed",
    "sketch": "the difference is spread over the slices",
}


def printable(text: str) -> str:
    """Control characters are spelled out, so that a name cannot command the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def show_p(p_value: float) -> str:
    return f"{p_value:.2g}"


def verdict(result: Comparison) -> str:
    words = "The tables differ" if result.different else "No difference detected"
    least = result.p_value <= 1 / (result.permutations + 1)
    floor = f", the least that {result.permutations:,} permutations can show" if least else ""
    return f"{words} (p = {show_p(result.p_value)}{floor})."


def statements(result: Comparison) -> list[str]:
    """What follows the verdict."""
    sides = [
        f"{name} ({'about ' * bool(promise)}{rows:,} row{'s' * (rows != 1)})"
        for name, rows, promise in zip(result.tables, result.rows, result.privacy, strict=True)
    ]
    count = len(result.columns)
    unit = "" if result.divergence == "mmd" or not count else " standard deviations"
    digits = max(2, 2 - math.floor(math.log10(max(result.distance, result.noise_floor, 1e-6))))
    error = f"{max(result.error, 0.1**digits):.{digits}f}"
    lines = [
        f"{sides[0]} against {sides[1]}" + f", on {count:,} column{'s' * (count != 1)}" * bool(count) + ".",
        f"Distance {result.distance:.{digits}f} +/- {error}{unit}; noise floor "
        f"{result.noise_floor:.{digits}f} (sliced {_NAMES[result.divergence]}, sigma {result.sigma:g}).",
    ]
    pairs = zip(result.tables, result.privacy, strict=True)
    lines += [
        f"{name} is {promise}. The floor and p allow for its noise." for name, promise in pairs if promise
    ]
    if not result.different and count:
        shift = result.detectable_shift
        lines.append(
            f"A shift of {shift:.2g} standard deviations in one column would probably have been seen."
            if shift
            else "There are too few rows or permutations to be likely to see even a large shift."
        )
    elif (
        result.different
        and count > 1
        and not result.pairs
        and all(column.p_value > result.alpha for column in result.columns)
    ):
        family = min(result.evidence, key=result.evidence.__getitem__)
        lines.append(f"No single column explains it: {_DIFFUSE.get(family, _DIFFUSE['slices'])}.")
    return lines


def leading(result: Comparison, count: int) -> list[ColumnResult]:
    """The columns to show: those that differ, and then the rest."""
    return sorted(result.columns, key=lambda column: column.p_value > result.alpha)[:count]


def _remarks(label: str, texts: list[str]) -> list[str]:
    more = [f"--json lists {len(texts) - _REMARKS:,} more"] * (len(texts) > _REMARKS)
    return [f"{label}: {text}." for text in texts[:_REMARKS] + more]


def screen(result: Comparison) -> str:
    changed = sum(column.p_value <= result.alpha for column in result.columns)
    shown = leading(result, min(_ROWS, max(3, changed)))
    names = [printable(column.name) for column in shown]
    width = min(_NAME_WIDTH, max(map(cell_len, ["Column", *names])))
    table = [f"{'Column':<{width}}  Distance  Adjusted p  What changed"]
    for name, column in zip(names, shown, strict=True):
        name = (
            set_cell_size(name, width) if cell_len(name) <= width else set_cell_size(name, width - 3) + "..."
        )
        change = column.change if column.p_value <= result.alpha else "nothing beyond chance"
        table.append(f"{name}  {column.distance:8.3f}  {show_p(column.p_value):>10}  {printable(change)}")
    if hidden := len(result.columns) - len(shown):
        table.append(f"and {hidden:,} more, of which {max(0, changed - len(shown)) or 'none':} changed")
    pairs = [
        "  {!r} and {!r}: {:.2f} -> {:.2f}".format(*pair.features, *pair.correlations)
        + f" (p = {show_p(pair.p_value)})"
        for pair in result.pairs[:_PAIRS]
    ]
    count = f" (showing {_PAIRS} of {len(result.pairs):,})" if len(result.pairs) > _PAIRS else ""

    def wrapped(lines: list[str]) -> str:
        return "\n".join(
            textwrap.fill(
                printable(line),
                _WIDTH,
                subsequent_indent="  ",
                break_long_words=False,
                break_on_hyphens=False,
            )
            for line in lines
        )

    blocks = [
        wrapped(_remarks("Check first", result.problems)),
        wrapped([verdict(result), *statements(result)]),
        "\n".join(table) if shown else "",
        wrapped([f"Correlations that changed{count}:", *pairs] if pairs else []),
        wrapped(_remarks("Note", result.notes)),
    ]
    return "\n\n".join(filter(None, blocks))
