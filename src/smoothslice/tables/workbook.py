"""One sheet of a workbook."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from smoothslice.tables.frames import ArrowTable, spelled
from smoothslice.tables.layout import HEAD_ROWS, TOTAL, expected_layout, find_layout, is_blank, no_header
from smoothslice.tables.table import Reading, Table


def open_workbook(path: Path, reading: Reading) -> Table:
    rows = [[_text(cell, reading.decimal) for cell in row] for row in _grid(path, reading)]
    private = reading.expected is not None
    if reading.expected is None:
        start, header, width = find_layout(rows[:HEAD_ROWS], reading.header)
    elif layout := expected_layout(rows[:HEAD_ROWS], reading.expected, reading.header):
        start, header, width = layout
        rows = [(row + [""] * width)[:width] for row in rows]
    else:
        raise no_header(reading.expected)
    rows, footer = [row for row in rows[start:] if not is_blank(row)], None
    if len(rows) > 1 and not private and re.fullmatch(TOTAL, next(filter(None, rows[-1]))):
        footer = next(filter(None, rows.pop()))
    columns = list(zip(*rows, strict=True)) or [()] * width
    kept = [
        k
        for k, column in enumerate(columns)
        if private or (k < width and (not header or header[k])) or not is_blank(column)
    ]
    labels = header and [(header + [""] * len(columns))[k] for k in kept]
    table = ArrowTable([pa.array(columns[k], pa.large_string()) for k in kept], str(path), labels, reading)
    if footer:
        table.remark(f"{path} ends in a row that begins {footer!r}: skipped")
    return table


def _grid(path: Path, reading: Reading) -> list[list[Any]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
            }
            shown = [
                sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
            ]
            names = [name for name in shown if sheets[name].width]
            if (reading.sheet not in sheets) if reading.sheet else len(names) > 1:
                raise ValueError(f"choose one of its sheets with --sheet: {', '.join(map(repr, names))}")
            if not names:
                return []
            # A private sheet is read from A1, or one row in an empty margin would move all the others.
            return sheets[reading.sheet or names[0]].to_python(skip_empty_area=reading.expected is None)
    except CalamineError as error:
        raise ValueError(error) from None


def _text(cell: Any, decimal: str | None) -> str:
    if type(cell) is not float:
        return str(cell)
    return (spelled(cell) if decimal == "," else str(cell)).removesuffix(".0")
