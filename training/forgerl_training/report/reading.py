"""From run folders to what they have logged so far. A damaged line costs only that line."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from forgerl_training.errors import TrainingError
from forgerl_training.report import logs
from forgerl_training.report.kept import Kept, read_kept
from forgerl_training.run_folder import EVALUATIONS, JOURNAL, METRICS, RECORDS, TRANSFER, WARMUP

# Not `config.json`, which a model's folder has too.
_SIGNS = (METRICS, WARMUP, JOURNAL, EVALUATIONS, TRANSFER, "versions.json")

L = TypeVar("L", bound=logs.Line)
M = TypeVar("M", bound=logs.Measured)


@dataclass(frozen=True)
class Run:
    name: str
    config: dict[str, Any]
    updates: list[logs.Update]
    lessons: list[logs.Lesson]
    records: list[logs.Played]
    """Those of scenario trees, or one of each update where no rollouts are kept."""
    kept: Kept
    evaluations: list[logs.Evaluation]
    journal: list[logs.Entry]
    transfer: logs.Transfer | None
    problems: list[str]
    """What could not be read, a sentence each."""

    @property
    def planned(self) -> int | None:
        steps = self.config.get("steps")
        return steps if isinstance(steps, int) else None

    @property
    def taken(self) -> int:
        return self.updates[-1].step if self.updates else 0

    @property
    def seconds(self) -> float:
        return sum(line.seconds for line in (*self.lessons, *self.updates))


def read_runs(folders: Sequence[Path]) -> list[Run]:
    for folder in folders:
        _check(folder)
    places = list(dict.fromkeys(folder.resolve() for folder in folders))
    return [_read(place, name) for place, name in zip(places, _names(places), strict=True)]


def _is_run(folder: Path) -> bool:
    return any((folder / name).is_file() for name in _SIGNS)


def _check(folder: Path) -> None:
    if _is_run(folder):
        return
    if not folder.exists():
        raise TrainingError(f"There is no run folder {folder}.")
    nearby = [folder.parent, *(sorted(folder.iterdir()) if folder.is_dir() else ())]
    runs = [str(place) for place in nearby if _is_run(place)][:5]
    advice = f"Did you mean {' or '.join(runs)}?" if runs else "Give the --output of a run."
    raise TrainingError(f"{folder} is not a run folder: it holds no {METRICS}. {advice}")


def _names(places: Sequence[Path]) -> list[str]:
    """The shortest ends of the paths that tell them apart."""
    length = 1
    while len({place.parts[-length:] for place in places}) < len(places):
        length += 1
    return [Path(*place.parts[-length:]).as_posix() for place in places]


def _read(folder: Path, name: str) -> Run:
    reader = _Reader(folder)
    updates = {line.step: line for line in reader.lines(METRICS, logs.Update)}
    config, transfer = reader.document("config.json"), reader.document(TRANSFER)
    kept = read_kept(folder, reader.problems.append)
    return Run(
        name,
        config if isinstance(config, dict) else {},
        [updates[step] for step in sorted(updates)],
        list(reader.lines(WARMUP, logs.Lesson)),
        kept.trees if kept.training.files else list(reader.lines(RECORDS, logs.Played)),
        kept,
        _in_order(reader.lines(EVALUATIONS, logs.Evaluation)),
        _in_order({e.checkpoint: e for e in reader.lines(JOURNAL, logs.Entry)}.values()),
        None if transfer is None else reader.checked(transfer, logs.Transfer, TRANSFER),
        reader.problems,
    )


def _in_order(lines: Iterable[M]) -> list[M]:
    return sorted(lines, key=lambda line: line.checkpoint)


class _Reader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.problems: list[str] = []

    def lines(self, name: str, kind: type[L]) -> Iterator[L]:
        lines = self._text(name).split("\n")
        for number, line in enumerate(lines, start=1):
            # The last line has no line end yet: the run may be in the middle of writing it.
            where = f"{name}, line {number}"
            data = self._parsed(line, where, complain=number < len(lines))
            if data is not None and (checked := self.checked(data, kind, where)):
                yield checked

    def document(self, name: str) -> Any:
        return self._parsed(self._text(name), name, complain=True)

    def checked(self, data: Any, kind: type[L], where: str) -> L | None:
        version = data.get("format") if isinstance(data, dict) else None
        if isinstance(version, int) and version > kind.newest_format:
            self.problems.append(f"{where} is left out: a later ForgeRL wrote it. Upgrade.")
            return None
        try:
            return kind.model_validate(data)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"])) or "the whole"
            self.problems.append(f"{where} is left out: {key}: {first['msg']}.")
            return None

    def _parsed(self, text: str, where: str, complain: bool) -> Any:
        if not (text := text.strip("\ufeff\r\n\t ")):
            return None
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            if complain:
                self.problems.append(f"{where} is left out: it is not JSON.")
            return None

    def _text(self, name: str) -> str:
        file = self._folder / name
        raw = file.read_bytes() if file.is_file() else b""
        # A file that is being written may end inside a character.
        return raw.decode(json.detect_encoding(raw), "replace")
