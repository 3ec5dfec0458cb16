"""Finds the parts of a source: one file, a folder's files, or the splits of a hub data set."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, get_args

from forgerl_envs.core.errors import quoted, suggest
from forgerl_envs.data.description import Description, refuse
from forgerl_envs.data.formats import BATCH_ROWS, Header, Record, format_of, numbered, read_records
from forgerl_envs.keyed import Split

SPLITS: tuple[Split, ...] = get_args(Split)
SPLIT_NAMES: dict[str, Split] = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "eval"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}
HUB_PREFIX = "hf://"
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?::[\w.-]+)?")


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
    local = path.parent.exists() or format_of(path) or path.suffix in (".yaml", ".yml", ".gz")
    return bool(_HUB_NAME.fullmatch(source)) and not local


def find_parts(description: Description, base: Path) -> list[Part]:
    """In the order that `row` counts them: train, validation, test. Paths are from `base`."""
    source = description.source
    if isinstance(source, str) and is_hub_name(source, base):
        parts = _hub(source, description)
    elif isinstance(source, str):
        parts = _local(base / Path(source).expanduser())
    else:
        parts = [
            part._replace(split=_named_split(name))
            for name, path in source.items()
            for part in _local(base / Path(path).expanduser())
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


def _file(path: Path, split: Split | None = None) -> Part:
    return Part(str(path), split, partial(read_records, path), path)


def _local(path: Path) -> list[Part]:
    if not path.exists():
        raise refuse(f"There is no file or folder {path}. A hub name is {HUB_PREFIX}OWNER/NAME.")
    if not path.is_dir():
        return [_file(path)]
    names = sorted(file.relative_to(path) for file in path.rglob("*") if file.is_file())
    names = [n for n in names if format_of(n) and not any(p[0] in "._" for p in n.parts)]
    parts = [_file(path / name, _split_in(str(name))) for name in names]
    if not parts:
        raise refuse(f"The folder {path} holds no JSONL, JSON, CSV or Parquet file.")
    if not any(part.split for part in parts):
        return parts
    # Beside split files, a JSON file is metadata. Rows in any other would go missing unnoticed.
    if stray := [p.name for p in parts if not p.split and not p.name.endswith(".json")]:
        advice = "Put train, validation or test in its name, or move it out of the folder."
        raise refuse(f"{stray[0]} is in no split. {advice}")
    return [part for part in parts if part.split]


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
    splits = {str(split): SPLIT_NAMES.get(str(split)) for split in found}
    if not any(splits.values()):
        splits = {split: _split_in(split) for split in splits}
    return [
        Part(f"{name}, split {split}", own, partial(_hub_records, found[split]))
        for split, own in splits.items()
        if own or not any(splits.values())
    ]


def _hub_records(split: Any, header: Header) -> Iterator[Record]:
    batches = split.with_format("arrow").iter(BATCH_ROWS)
    return numbered(chain.from_iterable(batch.to_pylist() for batch in batches))
