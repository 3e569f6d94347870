"""One sheet of a workbook."""

import re
from pathlib import Path

import pyarrow as pa

from smoothslice.tables.frames import ArrowTable
from smoothslice.tables.layout import HEAD_ROWS, TOTAL, expected_layout, find_layout, is_blank, no_header
from smoothslice.tables.table import Reading, Table


def open_workbook(path: Path, reading: Reading) -> Table:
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
            grid = sheets[reading.sheet or names[0]].to_python() if names else []
    except CalamineError as error:
        raise ValueError(error) from None
    rows = [
        [str(cell).removesuffix(".0") if type(cell) is float else str(cell) for cell in row] for row in grid
    ]
    if reading.expected is None:
        start, header, width = find_layout(rows[:HEAD_ROWS], reading.header)
    elif layout := expected_layout(rows[:HEAD_ROWS], reading.expected, reading.header):
        start, header, width = layout
        rows = [(row + [""] * width)[:width] for row in rows]
    else:
        raise no_header(reading.expected)
    rows, footer = [row for row in rows[start:] if not is_blank(row)], None
    if len(rows) > 1 and reading.expected is None and re.fullmatch(TOTAL, next(filter(None, rows[-1]))):
        footer = next(filter(None, rows.pop()))
    columns = list(zip(*rows, strict=True)) or [()] * width
    kept = [
        k
        for k, column in enumerate(columns)
        if (k < width and (not header or header[k])) or not is_blank(column)
    ]
    labels = header and [(header + [""] * len(columns))[k] for k in kept]
    table = ArrowTable([pa.array(columns[k], pa.large_string()) for k in kept], str(path), labels, reading)
    if footer:
        table.remark(f"{path} ends in a row that begins {footer!r}: skipped")
    return table
