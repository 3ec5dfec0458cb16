"""Lists of problems, as `forgerl problems` writes them: `{"params": {...}}` on each line."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.identity import PICKING
from forgerl_envs.core.versions import major
from forgerl_envs.records.files import read_records

Reset = dict[str, Any]
_IMPLIED = {"level": 1, "split": "train"}


def reset_of(env_version: str, params: Mapping[str, Any]) -> Reset:
    """The reset parameters that pose a record's problem again, however it is then paid."""
    unpaid = {name: value for name, value in params.items() if name != "reward"}
    return unpaid | {"version": major(env_version)}


def read_problems(path: Path) -> list[Reset]:
    """Each problem once, in the file's order. A file of records is such a list too."""
    found: dict[str, Reset] = {}
    for line, data in read_records(path):
        params = data.get("params") if isinstance(data, dict) else None
        if not (isinstance(params, dict) and isinstance(params.get("env"), str)):
            advice = "Write the list with `forgerl problems --output`."
            message = f"{path}, line {line}: a problem needs 'params' with an 'env'. {advice}"
            raise RequestError("bad_problems", message)
        if not params.keys() & {"seed", "row", "task", "item"}:
            message = f"{path}, line {line}: 'params' has no 'seed', so it names no one problem."
            raise RequestError("bad_problems", message)
        if isinstance(version := data.get("env_version"), str):
            params = reset_of(version, params)
        identity = str(data.get("problem") or json.dumps(params, sort_keys=True))
        found.setdefault(identity, {"seed": 0, **_IMPLIED, **params})
    return list(found.values())


def narrowed(problems: Iterable[Reset], wanted: Mapping[str, Sequence[Any]]) -> list[Reset]:
    """Those whose environment, level, split and so on have one of the `wanted` values."""
    wanted = {"level" if name == "tier" else name: values for name, values in wanted.items()}
    limits = {name: values for name, values in wanted.items() if name in PICKING or name == "env"}
    return [p for p in problems if all(p.get(name) in values for name, values in limits.items())]


def with_settings(problem: Reset, given: Mapping[str, Any]) -> Reset:
    """A problem with what else a user has set, such as a view or a reward."""
    choosing = {*PICKING, "env", "tier", "curriculum"}
    return problem | {name: value for name, value in given.items() if name not in choosing}


def environments_in(problems: Iterable[Reset]) -> list[str]:
    return list(dict.fromkeys(problem["env"] for problem in problems))


def describe(problems: Iterable[Reset]) -> str:
    """What a list holds, for an error."""
    kinds = dict.fromkeys(f"{p['env']} at level {p['level']} in {p['split']}" for p in problems)
    return ", ".join(list(kinds)[:5]) + (" and more" if len(kinds) > 5 else "")
