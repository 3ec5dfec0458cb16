"""Turns the records of one part into rows, by the columns that its first records show."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from forgerl_envs.core.errors import quoted
from forgerl_envs.data.cells import BadRow, as_prompt, as_structure, as_text, is_empty
from forgerl_envs.data.columns import (
    QUESTION_NAMES,
    QUESTION_ROLES,
    Columns,
    flatten,
    fold,
    recognise,
)
from forgerl_envs.data.description import Description, refuse
from forgerl_envs.data.judges import Row
from forgerl_envs.data.record import Fault, Record, SemicolonRow, SheetRow

_DECIMAL_COMMA = re.compile(r"[-−]?\d+,(?:\d\d?|\d{4,})(?: ?[^\d\s,][^\d,]{0,8})?")
_OTHER_NOTATION = re.compile(r"\d\.\d|\\")
_WANTS_A_LIST = re.compile(
    r"""(?i)\b(?:an?|the|this) (?:\w+ )?(?:list|array)\b|\bjson\b|\[['"]|\w\([^)]*['"]|print\("""
)
_TOTAL = re.compile(
    r"(?i)\W*(?:(?:grand |sub-?)?totals?|sum|average|mean|count|totaa?le?|summe|gesamt|"
    r"итого|всего|[合总總][计計])\W*"
)
_FIGURE = re.compile(r"[\d\W]*|=\w+\(.*\)")


class RowReader:
    def __init__(self, sample: Sequence[Record], settings: Description, where: str) -> None:
        if not sample:
            raise refuse(f"{where} holds no rows.")
        self._settings, self._where = settings, where
        self._sample = [record for _, record in sample if isinstance(record, dict)]
        if not self._sample:
            raise refuse(f"{where}, line {max(sample[0][0], 1)}: {_no_row(sample[0][1])}.")
        self.columns = self._recognise()
        fields = [flatten(record) for record in self._sample]
        filled = {name for one in fields for name, value in one.items() if not is_empty(value)}
        self._awaited = set(QUESTION_NAMES - filled)
        self._last_values: dict[str, Any] = {}
        answers = (one.get(name) for one in fields for name in self.columns.get("answer", ()))
        self._writes_points = any(_OTHER_NOTATION.search(str(answer)[-100:]) for answer in answers)

    def read(self, record: Any) -> Row:
        """Raises `BadRow`."""
        if not isinstance(record, dict):
            raise _no_row(record)
        fields = flatten(record)
        self._last_values.update(record)
        if not self._awaited.isdisjoint(fields):
            self._take_in(record, fields)
        columns, texts, closing = self.columns, [], ""
        for name in columns["prompt"]:
            text, last = as_prompt(fields.get(name))
            texts.append(text.strip())
            closing = last or closing
        if not any(texts):
            raise BadRow("its prompt is empty")
        for name in columns.get("media", ()):
            if not is_empty(fields.get(name)):
                advice = "If its text is enough, name that in a description: `columns: {prompt: …}`"
                raise BadRow(f"its {name} cannot be shown, since a prompt is text. {advice}")
        if system := columns.get("system"):
            texts.insert(0, as_text(fields.get(system[0]), "system prompt").strip())
        from_sheet = isinstance(record, SheetRow)
        row = Row("\n\n".join(filter(None, texts)), closing, fields, columns, from_sheet)
        return self._from_sheet(row, record) if isinstance(record, SheetRow) else row

    def names(self) -> list[str]:
        """Every column of the rows read so far, as the source spells it."""
        return list(self._last_values)

    def unused(self) -> list[str]:
        used = set(chain.from_iterable(self.columns.values()))
        return list(_unused(self._last_values, used, ""))

    def spelt(self, folded: str) -> str:
        return next((name.strip() for name in self._last_values if fold(name) == folded), folded)

    def _recognise(self) -> Columns:
        return recognise(self._sample, self._settings, self._where)

    def _take_in(self, record: dict[str, Any], fields: Mapping[str, Any]) -> None:
        """Adds a part of the question that no earlier row had."""
        if new := [name for name in self._awaited & fields.keys() if not is_empty(fields[name])]:
            self._awaited.difference_update(new)
            self._sample.append(record)
            found, columns = self._recognise(), dict(self.columns)
            for role in found.keys() & QUESTION_ROLES:
                kept = columns.get(role, ()) if role == "prompt" else ()
                columns[role] = tuple(dict.fromkeys([*found[role], *kept]))
            self.columns = columns

    def _from_sheet(self, row: Row, record: SheetRow) -> Row:
        """A cell's text may stand for a list, or for a number in the sheet's own notation."""
        if "\t" in row.prompt and _holds_rows(record):
            advice = 'Close each quote, and write a quote inside a quoted cell twice: ""'
            raise BadRow(f"a quote that opens one of its cells runs over whole rows. {advice}")
        answer = row.get("answer")
        if not isinstance(answer, str):
            return row
        if alternatives := _alternatives(answer, row.prompt):
            return row._replace(fields={**row.fields, row.columns["answer"][0]: alternatives})
        doubtful = not self._writes_points and _DECIMAL_COMMA.fullmatch(answer.strip())
        if doubtful or isinstance(record, SemicolonRow):
            return row._replace(comma_decimals=True)
        return row


def _holds_rows(record: SheetRow) -> bool:
    """Whether it has several lines, each a whole row of a TSV file that quotes nothing."""
    lines = "\t".join(map(str, record.values())).split("\n")
    return len(lines) > 1 and all(line.count("\t") == len(record) - 1 for line in lines)


def is_total(record: Any) -> bool:
    """Whether a sheet's row holds a word such as "Total", and otherwise only figures."""
    if not isinstance(record, SheetRow):
        return False
    words = [cell for cell in record.values() if not _FIGURE.fullmatch(str(cell))]
    return len(words) == 1 and bool(_TOTAL.fullmatch(str(words[0])))


def _alternatives(answer: str, prompt: str) -> list[str]:
    """The answers in `["a", "b"]`, unless the question asks for that very list."""
    items = as_structure(answer)
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return []
    rearranges = len(items) > 1 and all(item in prompt for item in items)
    return [] if rearranges or _WANTS_A_LIST.search(prompt) else items


def _no_row(record: Any) -> BadRow:
    if isinstance(record, Fault):
        return BadRow(record.reason)
    return BadRow(f"a row must be a JSON object, not {quoted(record)}")


def _unused(record: Mapping[str, Any], used: set[str], outer: str) -> Iterator[str]:
    for name, value in record.items():
        path = f"{outer}{name.strip()}"
        if fold(path) in used or not path:
            continue
        if not any(other.startswith(f"{fold(path)}.") for other in used):
            yield path
        elif isinstance(value, dict):
            yield from _unused(value, used, f"{path}.")
