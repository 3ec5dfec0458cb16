"""What the reader of each format gives: records, each with its place in the file."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

Header = Callable[[list[str]], int]
"""Counts the cells of a table's row that are names of known columns."""


class Fault(NamedTuple):
    """Stands in for a record that could not be read."""

    reason: str


Record = tuple[int, Any]
"""Where a record begins, and its fields or a `Fault`. The place is a line if it is above 0, and
otherwise minus the record's position from 0."""


class SheetRow(dict[str, Any]):
    """A record of a CSV file or a workbook, whose cells can hold a list only as text."""


class SemicolonRow(SheetRow):
    """A record of a table whose cells are parted by semicolons, so that `1,5` may be a decimal."""


def numbered(records: Iterable[Any]) -> Iterator[Record]:
    return ((-position, record) for position, record in enumerate(records))
