"""Rows in SWE-bench's layout, as candidates. Their own lists of tests are not trusted or read."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from forgerl_envs.core.errors import quoted
from forgerl_envs.repo.commits.history import Change, History
from forgerl_envs.repo.fetching import refusal

COLUMNS = ("instance_id", "base_commit", "patch", "test_patch", "problem_statement")
_ID = re.compile(r"[\w.:/#@+-]{1,200}", re.ASCII)


def check_rows(rows: Iterable[tuple[str, Any]]) -> list[Mapping[str, str]]:
    """Each row comes with where it stands, for the error that a bad one raises."""
    checked: dict[str, Mapping[str, str]] = {}
    for where, row in rows:
        fields = row if isinstance(row, Mapping) else {}
        if lacking := [name for name in COLUMNS if not isinstance(fields.get(name), str)]:
            raise refusal(
                f"{where} has no text for {lacking[0]}. A row needs {', '.join(COLUMNS)}."
            )
        kept = {name: fields[name].encode(errors="replace").decode() for name in COLUMNS}
        if not _ID.fullmatch(name := kept["instance_id"].strip()):
            raise refusal(f"{where}: {quoted(name)} cannot be an id. Use letters, digits and -_./")
        if checked.setdefault(name, kept) != kept:
            raise refusal(f"{where} has the id {name} of an earlier, different row.")
    if not checked:
        raise refusal("--instances holds no row.")
    return list(checked.values())


def as_changes(
    history: History, rows: Iterable[Mapping[str, str]]
) -> tuple[list[Change], dict[str, str]]:
    """The rows that apply to this history, and by id why each other one does not."""
    changes, left_out = [], {}
    for row in rows:
        name = row["instance_id"].strip()
        if (base := history.find(row["base_commit"].strip())) is None:
            left_out[name] = "have a base_commit that is not in this repository"
            continue
        patches = [f"{row[key].removesuffix(chr(10))}\n" for key in ("patch", "test_patch")]
        if (tree := history.patched(base[0], patches)) is None:
            left_out[name] = "have a patch or test_patch that does not apply"
            continue
        changes.append(Change(name, base[0], tree, base[1], row["problem_statement"], True))
    if not changes:
        name, why = next(iter(left_out.items()))
        raise refusal(f"No row of --instances fits it. Rows such as {name} {why}.")
    return changes, left_out
