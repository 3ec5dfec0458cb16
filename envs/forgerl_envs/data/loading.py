"""From `NAME=SOURCE` to a served environment."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from forgerl_envs.catalog import registry
from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.data.description import Description, read_description, refuse
from forgerl_envs.data.environment import Dataset
from forgerl_envs.data.first_reading import FIRST_READING
from forgerl_envs.data.parts import HUB_PREFIX, find_parts, is_hub_name
from forgerl_envs.data.reading import Reading, read_parts
from forgerl_envs.data.rewards import Rewards, function_files

_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
_opened: dict[str, tuple[Any, Dataset]] = {}
"""By name: what a data set was read from, so that an unchanged one is not read again."""


def load_dataset(assignment: str, *, for_records: bool = False) -> Dataset:
    """Read and check `NAME=SOURCE`, and serve it as `data/NAME`.

    Raises `RequestError`, naming each bad row by its line. With `for_records`, a source that is
    refused today but was not by the first release opens as it did then, so that its records replay.
    """
    name, source = _parse(assignment)
    description, base = Description(source=source), Path()
    if source.lower().endswith((".yaml", ".yml")):
        path = Path(source).expanduser()
        if not path.is_file():
            raise refuse(f"There is no file {path}.")
        description, base = read_description(path), path.parent
    origin = absolute(assignment)
    try:
        dataset = _open(name, description, base, origin)
    except RequestError:
        if not (for_records and (first := _read_as_at_first(name, description, base, origin))):
            raise
        dataset = first[0]
    registry.add(dataset)
    return dataset


def _open(name: str, description: Description, base: Path, origin: str) -> Dataset:
    parts = find_parts(description, base)
    paths = [part.path for part in parts if part.path] + function_files(description.rewards, base)
    files = [(path, path.stat()) for path in paths]
    stamp = (origin, description, [(path, s.st_size, s.st_ctime_ns) for path, s in files])
    if name not in _opened or _opened[name][0] != stamp:
        rewards = Rewards(description.rewards, base) if description.rewards else None
        contents = read_parts(parts, description, Reading())
        first = partial(_read_as_at_first, name, description, base.absolute(), origin)
        _opened[name] = stamp, Dataset(name, contents, description, rewards, origin, first)
    return _opened[name][1]


def _read_as_at_first(
    name: str, description: Description, base: Path, origin: str
) -> list[Dataset]:
    """What the first release may have made of the source. Empty if it refused it."""
    description = description.model_copy(update={"rewards": []})
    try:
        parts = find_parts(description, base, first_reading=True)
        contents = read_parts(parts, description, FIRST_READING)
    except (RequestError, OSError):
        return []
    others = []
    # Which of these two a data set gets depends on the grammar of mathematics, which has grown.
    if not description.judge and (
        other := {"math": "text", "text": "math"}.get(contents.judge.name)
    ):
        settled = description.model_copy(update={"judge": other})
        others = _read_as_at_first(name, settled, base, origin)
    return [Dataset(name, contents, description, None, origin, others.copy), *others]


def absolute(assignment: str, base: Path | None = None) -> str:
    """`NAME=SOURCE` as it can be given in any working folder. A relative path is from `base`."""
    name, source = _parse(assignment)
    base = base or Path()
    if is_hub_name(source, base):
        return f"{name}={HUB_PREFIX}{source.removeprefix(HUB_PREFIX)}"
    return f"{name}={(base / Path(source).expanduser()).absolute()}"


def _parse(assignment: str) -> tuple[str, str]:
    name, _, source = (part.strip() for part in assignment.partition("="))
    name = name.removeprefix("data/")
    if not source or not _NAME.fullmatch(name):
        raise refuse(
            f"A data set is given as NAME=SOURCE, such as mine=problems.jsonl, and not as "
            f"{quoted(assignment)}. NAME is letters, digits, dots, hyphens and underscores."
        )
    return name, source
