"""From what a user names, such as a run folder, to the records in it."""

import math
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from forgerl import Record
from forgerl_envs.core.errors import RequestError
from forgerl_envs.records.files import read_records
from forgerl_envs.records.replay import read_record
from forgerl_training.rollout_store import RolloutStore, kept_in, update_of
from forgerl_training.run_folder import RECORDS


class RecordFile(NamedTuple):
    source: Path
    """The file or folder that the user named."""
    path: Path
    update: int | None = None
    """Of a file that a run has kept."""
    held_out: bool = False

    @property
    def checkpoint(self) -> str:
        """Such as `update 12`, or `start` and `warmup` for the evaluations before the first."""
        if self.update is None:
            return ""
        stage = self.path.name.partition(".")[0].partition("-")[2]
        return stage or f"update {self.update}"

    def records(self) -> Iterator[Record]:
        for line, data in read_records(self.path):
            try:
                yield read_record(data)
            except RequestError as error:
                raise RequestError(error.code, f"{self.path}, line {line}: {error}") from None


def record_files(
    sources: Sequence[Path], updates: Container[int] | None = None, held_out: bool = False
) -> list[RecordFile]:
    """A source is a file, a run folder, or one of a run's folders of rollouts.

    A run folder gives its training rollouts, and with `held_out` those of its evaluations too.
    `updates` picks among a run's files.
    """
    found = []
    for source in {source.resolve(): source for source in sources}.values():
        source.stat()  # Raises for one that is missing.
        files = files_in(source, held_out) if source.is_dir() else [RecordFile(source, source)]
        if not files:
            runs = [str(run) for run in sorted(source.iterdir()) if files_in(run)][:5]
            advice = f"Did you mean {' or '.join(runs)}?" if runs else "Give a run or a file."
            raise RequestError("no_records", f"{source} holds no rollouts. {advice}")
        if updates is not None:
            kept = [file.update for file in files if file.update is not None]
            files = [file for file in files if file.update is not None and file.update in updates]
            if not files:
                has = f"updates from {min(kept)} to {max(kept)}" if kept else "no files by update"
                raise RequestError("no_records", f"{source} has none of --updates. It has {has}.")
        found += files
    return found


def files_in(folder: Path, held_out: bool = False) -> list[RecordFile]:
    """A run that kept no rollouts, as those of the first release, gives its `records.jsonl`."""
    store = RolloutStore(folder)

    def kept(place: Path) -> list[RecordFile]:
        evaluated = place.resolve().name == store.held_out.name
        return [RecordFile(folder, file, update_of(file), evaluated) for file in kept_in(place)]

    files = kept(store.training) or kept(folder)
    if not files and (folder / RECORDS).is_file() and (folder / RECORDS).stat().st_size:
        files = [RecordFile(folder, folder / RECORDS)]
    return files + kept(store.held_out) if held_out else files


def spread(files: Sequence[RecordFile], most_bytes: int) -> list[RecordFile]:
    """A run's first file, and every nth back from its newest, to take about `most_bytes`."""
    runs: dict[tuple[Path, bool], list[RecordFile]] = {}
    for file in files:
        if file.update is not None:
            runs.setdefault((file.source, file.held_out), []).append(file)
    size = sum(file.path.stat().st_size for run in runs.values() for file in run)
    stride = max(1, math.ceil(size / most_bytes))
    chosen = {file for run in runs.values() for file in (run[0], *run[::-stride])}
    return [file for file in files if file.update is None or file in chosen]
