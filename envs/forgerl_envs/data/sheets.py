"""Reads tables as spreadsheets save them: CSV files and Excel workbooks."""

import csv
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from forgerl_envs.core.errors import quoted
from forgerl_envs.data.description import refuse
from forgerl_envs.data.encoding import open_table
from forgerl_envs.data.record import Fault, Header, Record, SemicolonRow, SheetRow

_DELIMITERS = ",;\t|"
_TITLE_LINES = 20
_MAX_FIELD_CHARS = 2**30


def read_csv(path: Path, header: Header, encoding: str | None) -> Iterator[Record]:
    csv.field_size_limit(_MAX_FIELD_CHARS)
    with open_table(path, encoding) as file:
        top = list(islice(file, _TITLE_LINES))
        places = [(at, mark) for at in range(len(top)) for mark in _DELIMITERS] or [(0, ",")]
        tried = [_cells(top[at : at + 1], mark) for at, mark in places]
        skipped, delimiter = places[_find_header(tried, header)]
        lines = chain(top[skipped:], file)
        reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
        kind = SemicolonRow if delimiter == ";" else SheetRow
        names: list[str] = []
        line = skipped + 1
        try:
            for cells in reader:
                if not names:
                    names = _column_names(path, cells)
                elif "".join(cells).strip().strip("`\x1a") and cells[: len(names)] != names:
                    yield line, _misfit(cells, names) or kind(zip(names, cells, strict=False))
                line = skipped + reader.line_num + 1
        except csv.Error as error:
            advice = 'Close each quote, and write a quote inside a quoted cell twice: "".'
            raise refuse(f"{path}, line {line}: bad quoting ({error}). {advice}") from None


def _cells(lines: list[str], delimiter: str) -> list[str]:
    return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), [])


def _find_header(rows: Sequence[list[str]], header: Header) -> int:
    """The first row with two known names, or else the nearest to that. A title may precede it."""

    def likeness(at: int) -> tuple[int, bool]:
        return min(header(rows[at]), 2), sum(map(bool, rows[at])) > 1

    return max(range(len(rows)), key=likeness, default=0)


def _column_names(path: Path, cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    named = [cell.strip().casefold() for cell in cells if cell.strip()]
    if twice := next((name for name in named if named.count(name) > 1), None):
        raise refuse(f"{path} has two columns named {quoted(twice)}. Rename one.")
    return cells


def _misfit(cells: list[str], names: list[str]) -> Fault | None:
    if len(cells) > len(names) and "".join(cells[len(names) :]).strip():
        advice = "Put a cell that holds the delimiter in double quotes"
        return Fault(f"it has {len(cells)} cells, and the header has {len(names)}. {advice}")
    return None


class Sheet:
    """One sheet of a workbook. A record's line is its row number in Excel."""

    def __init__(self, path: Path, sheet: CalamineSheet) -> None:
        self.name, self._path, self._sheet = sheet.name, path, sheet

    def known_names(self, header: Header) -> int:
        return max(map(header, self._top()), default=0)

    def records(self, header: Header) -> Iterator[Record]:
        top, rows = self._top(), self._rows()
        at = _find_header(top, header)
        names = _column_names(self._path, top[at])
        for line, cells in enumerate(rows[at + 1 :], at + 2):
            if any(str(cell).strip() for cell in cells) and cells[: len(names)] != names:
                yield line, SheetRow(zip(names, map(_as_shown, cells), strict=False))

    def _top(self) -> list[list[str]]:
        rows = self._sheet.to_python(skip_empty_area=False, nrows=_TITLE_LINES)
        return [[str(cell) for cell in row] for row in rows] or [[]]

    def _rows(self) -> list[list[Any]]:
        """A cell that is merged down over several rows, such as their passage, is in each."""
        rows = self._sheet.to_python(skip_empty_area=False)
        for (first, column), (last, _) in self._sheet.merged_cell_ranges or ():
            for row in rows[first + 1 : last + 1]:
                row[column : column + 1] = rows[first][column : column + 1]
        return rows


def read_sheets(path: Path) -> list[Sheet]:
    """The sheets that are visible and not empty."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            shown = (one for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible)
            sheets = [book.get_sheet_by_name(one.name) for one in shown]
    except CalamineError as error:
        raise refuse(f"{path} cannot be read as an Excel workbook: {error}") from None
    return [Sheet(path, sheet) for sheet in sheets if sheet.height]


def _as_shown(cell: Any) -> Any:
    """Excel keeps every number as a float, and shows 15 digits of it."""
    if not isinstance(cell, float):
        return cell
    return int(cell) if cell.is_integer() and abs(cell) < 1e15 else float(f"{cell:.15g}")
