"""Finds the parts of a source: files, a workbook's sheets, or the splits that `datasets` gives."""

import logging
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, get_args

from forgerl_envs.core.errors import quoted, suggest
from forgerl_envs.data.columns import header_of, is_row
from forgerl_envs.data.description import Description, refuse
from forgerl_envs.data.formats import BATCH_ROWS, WORKBOOK, format_of, read_records
from forgerl_envs.data.record import Header, Record, numbered
from forgerl_envs.data.sheets import read_sheets
from forgerl_envs.keyed import Split

SPLITS: tuple[Split, ...] = get_args(Split)
SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "eval"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
HUB_PREFIX = "hf://"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?::[\w.-]+)?")
_OTHER_SUFFIXES = (".yaml", ".yml", ".gz", WORKBOOK)
_SAVED = ("dataset_dict.json", "state.json")
"""One of these marks a folder that `save_to_disk` wrote."""

log = logging.getLogger("forgerl.data")


class Part(NamedTuple):
    name: str
    split: Split | None
    records: Callable[[Header], Iterator[Record]]
    path: Path | None = None


def is_hub_name(source: str, base: Path) -> bool:
    """`owner/name`, unless it looks like a mistyped path, which is not for the hub to hear of."""
    if source.startswith(HUB_PREFIX):
        return True
    path = base / source
    local = path.parent.exists() or format_of(path) or path.suffix in _OTHER_SUFFIXES
    return bool(_HUB_NAME.fullmatch(source)) and not local


def find_parts(description: Description, base: Path, *, first_reading: bool = False) -> list[Part]:
    """In the order that `row` counts them: train, validation, test. Paths are from `base`."""
    source = description.source
    if isinstance(source, str) and is_hub_name(source, base):
        parts = _hub(source, description)
    elif isinstance(source, str):
        parts = _local(base / Path(source).expanduser(), description, first_reading)
    else:
        parts = [
            part._replace(split=_named_split(name))
            for name, path in source.items()
            for part in _local(base / Path(path).expanduser(), description, first_reading)
        ]
    return sorted(parts, key=lambda part: SPLITS.index(part.split or "train"))


def _named_split(name: str) -> Split:
    if name not in SPLIT_NAMES:
        raise refuse(f"`source` names the split {quoted(name)}. {suggest(name, SPLITS)}")
    return SPLIT_NAMES[name]


def _split_in(name: str) -> Split | None:
    """From the last word of a name that is a split's: `gsm8k_test.jsonl`, `train/0.parquet`."""
    words = re.findall("[a-z]+", name.lower())
    return next((SPLIT_NAMES[word] for word in reversed(words) if word in SPLIT_NAMES), None)


def _file(path: Path, description: Description, split: Split | None = None) -> list[Part]:
    if path.suffix.lower() != WORKBOOK:
        records = partial(read_records, path, encoding=description.encoding)
        return [Part(str(path), split, records, path)]
    if not (sheets := read_sheets(path)):
        raise refuse(f"{path} holds no rows.")
    header = header_of(description.columns)
    best = min(max(sheet.known_names(header) for sheet in sheets), 2)
    tables = [sheet for sheet in sheets if sheet.known_names(header) >= best]
    for sheet in sheets:
        if sheet not in tables:
            log.warning(
                "The sheet %r of %s has no known header, and is not read.", sheet.name, path
            )
    parts = []
    for sheet in tables:
        own = _split_in(sheet.name) if len(tables) > 1 else None
        parts.append(Part(f"{path}, sheet {sheet.name}", split or own, sheet.records, path))
    return _all_or_none_split(parts)


def _local(path: Path, description: Description, first_reading: bool) -> list[Part]:
    if not path.exists():
        raise refuse(f"There is no file or folder {path}. A hub name is {HUB_PREFIX}OWNER/NAME.")
    if not path.is_dir():
        return _file(path, description)
    names = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
    hidden = "._" if first_reading else "._~"
    names = [name for name in names if not any(p[0] in hidden for p in name.parts)]
    if first_reading:  # It read no workbook, and took a JSON file beside splits for metadata.
        names = list(filter(format_of, names))
        if any(_split_in(str(name)) for name in names):
            names = [name for name in names if name.suffix != ".json" or _split_in(str(name))]
    if any(name.suffix == ".arrow" for name in names) and any(Path(n) in names for n in _SAVED):
        return _saved(path, path / next(name for name in names if name.suffix == ".arrow"))
    exported = {name.with_suffix("") for name in names if format_of(name)}
    parts = [
        part
        for name in names
        if format_of(name)
        or (name.suffix.lower() == WORKBOOK and name.with_suffix("") not in exported)
        for part in _file(path / name, description, _split_in(str(name)))
    ]
    if not parts:
        raise refuse(f"The folder {path} holds no JSONL, JSON, CSV, Excel or Parquet file.")
    if any(part.split for part in parts):
        header = header_of(description.columns)
        parts = [part for part in parts if part.split or not _is_metadata(part, header)]
    return _all_or_none_split(parts)


def _is_metadata(part: Part, header: Header) -> bool:
    """A JSON file with one object, such as `dataset_info.json`, that does not look like a row."""
    if not part.name.endswith(".json"):
        return False
    objects = [record for _, record in islice(part.records(header), 2) if isinstance(record, dict)]
    return len(objects) < 2 and not any(is_row(record) for record in objects)


def _all_or_none_split(parts: list[Part]) -> list[Part]:
    stray = [part.name for part in parts if not part.split]
    if 0 < len(stray) < len(parts):
        advice = "Put train, validation or test in its name, or move it away."
        raise refuse(f"{stray[0]} is in no split. {advice}")
    return parts


def _saved(folder: Path, file: Path) -> list[Part]:
    import datasets

    try:
        found = datasets.load_from_disk(folder)
    except (OSError, ValueError, KeyError) as error:
        raise refuse(f"{folder} cannot be read as a saved data set: {error}") from None
    if isinstance(found, datasets.Dataset):
        return [Part(str(folder), None, partial(_arrow_records, found), file)]
    return [part._replace(path=file) for part in _splits(str(folder), found)]


def _hub(source: str, description: Description) -> list[Part]:
    import datasets

    name, _, subset = source.removeprefix(HUB_PREFIX).removeprefix("datasets/").partition(":")
    try:
        found = datasets.load_dataset(
            name, subset or description.subset, revision=description.revision
        )
    except (
        Exception
    ) as error:  # The library, the hub's client and its HTTP client each have theirs.
        cause = " ".join(str(error).partition("Example of usage")[0].split())[:600]
        advice = f"A subset is named as {name}:SUBSET. For a local source, check the path."
        raise refuse(f"Cannot load {name} from the hub: {cause} {advice}") from error
    return _splits(name, found)


def _splits(name: str, found: Any) -> list[Part]:
    splits = {str(split): SPLIT_NAMES.get(str(split)) for split in found}
    if not any(splits.values()):
        splits = {split: _split_in(split) for split in splits}
    if any(splits.values()) and (others := [split for split, own in splits.items() if not own]):
        log.warning("These splits of %s are not read: %s.", name, ", ".join(others))
    return [
        Part(f"{name}, split {split}", own, partial(_arrow_records, found[split]))
        for split, own in splits.items()
        if own or not any(splits.values())
    ]


def _arrow_records(split: Any, header: Header) -> Iterator[Record]:
    batches = split.with_format("arrow").iter(BATCH_ROWS)
    return numbered(chain.from_iterable(batch.to_pylist() for batch in batches))
