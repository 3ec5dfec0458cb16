"""Validates each candidate, keeps the result for a later run, and splits the tasks by time."""

import asyncio
import gzip
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib.util import decode_source
from pathlib import Path

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Runner, content_key
from forgerl_envs.keyed import Split
from forgerl_envs.repo import layout
from forgerl_envs.repo.commits.history import Change, History
from forgerl_envs.repo.commits.reading import Unfit, hunks, read_change, snapshot_files
from forgerl_envs.repo.commits.validating import ChangeValidator, Valid
from forgerl_envs.repo.corpus import Stored, Task
from forgerl_envs.repo.dependencies import Dependencies
from forgerl_envs.repo.snapshots import Snapshot, write_archive

_RULES = "2"
"""Raise it when validation or the statement changes, so that kept results are not reused."""
_REPEATED = "repeat code that an earlier task holds"


class _Result(Stored):
    valid: Valid | None = None
    reason: str = ""


@dataclass
class Mined:
    candidates: int = 0
    reused: int = 0
    """How many of them an earlier run had validated."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Why, by id."""
    tasks: list[Task] = field(default_factory=list)
    """The oldest first."""
    packages: set[str] = field(default_factory=set)
    cut: tuple[Change, Valid] | None = None
    """The oldest held-out change. Its parent holds the code of none."""


class Miner:
    """`work` is a folder for results that outlive this run."""

    def __init__(
        self, runner: Runner, history: History, name: str, dependencies: Dependencies, work: Path
    ) -> None:
        self._runner, self._history, self._name, self._work = runner, history, name, work
        self._validator = ChangeValidator(runner, name, dependencies)
        self._installed = dependencies.fingerprint
        self._mined = Mined()

    async def mine(
        self, changes: Sequence[Change], folder: Path, progress: Callable[[int], None]
    ) -> Mined:
        """Stores the snapshots in a corpus's folder. `progress` is told how many are done."""
        self._work.mkdir(parents=True, exist_ok=True)
        waiting, valid = list(changes)[::-1], list[Change]()

        async def work() -> None:
            while waiting:
                change = waiting.pop()
                if reason := (await self._result(change)).reason:
                    self._mined.left_out[change.id] = reason
                else:
                    valid.append(change)
                self._mined.candidates += 1
                progress(self._mined.candidates)

        # One more than can run, so that the next is read while the others' tests run.
        lanes = [asyncio.create_task(work()) for _ in range(self._runner.settings.workers + 1)]
        try:
            await asyncio.gather(*lanes)
        finally:
            for lane in lanes:
                lane.cancel()
            await asyncio.wait(lanes)
        if valid:
            await asyncio.to_thread(write_archive, folder, self._snapshots(valid))
        return self._mined

    async def _result(self, change: Change) -> _Result:
        if (file := self._file(change)).exists():
            self._mined.reused += 1
            return self._kept(change)
        try:
            reading = await self._runner.compute(read_change, self._history, change)
            result = _Result(valid=await self._validator.validate(reading))
        except Unfit as reason:
            result = _Result(reason=str(reason))
        except RequestError as error:
            if error.code != "bad_repository":
                raise
            result = _Result(reason=f"cannot be run: {' '.join(error.message.split())[:200]}")
        with tempfile.NamedTemporaryFile(dir=self._work, prefix=".", delete=False) as new:
            new.write(gzip.compress(result.model_dump_json(exclude_defaults=True).encode(), 3))
            new.flush()
            os.fsync(new.fileno())
        Path(new.name).replace(file)
        return result

    def _file(self, change: Change) -> Path:
        key = content_key(_RULES, self._installed, change.parent, change.result, change.message)
        return self._work / f"{key.hex()}.json.gz"

    def _kept(self, change: Change) -> _Result:
        return _Result.model_validate_json(gzip.decompress(self._file(change).read_bytes()))

    def _snapshots(self, changes: Sequence[Change]) -> Iterator[Snapshot]:
        """Each but those whose solution can be read in an earlier split, or that repeat a task."""
        mined, solutions = self._mined, set[tuple[str, ...]]()
        earlier: dict[str, set[bytes]] = {}
        in_split: dict[str, set[bytes]] = {}
        last: Split = "train"
        for change, split in zip(
            self._history.oldest_first(changes), _splits(len(changes)), strict=True
        ):
            valid = self._kept(change).valid
            assert valid and valid.index.commit
            files, before = snapshot_files(self._history, change), valid.index.commit.before
            if split != last:
                mined.cut = mined.cut or (change, valid)
                for path, versions in in_split.items():
                    earlier.setdefault(path, set()).update(versions)
                last, in_split = split, {}
            new = {path: list(_new_code(text, files[path])) for path, text in before.items()}
            solution = tuple(piece for pieces in new.values() for piece in pieces)
            readable = (
                any(
                    all(piece in decode_source(raw) for piece in pieces)
                    for raw in earlier.get(path, ())
                )
                for path, pieces in new.items()
            )
            if solution in solutions or all(readable):
                mined.left_out[change.id] = _REPEATED
                continue
            solutions.add(solution)
            for path in valid.index.setup.sources:
                in_split.setdefault(path, set()).add(files[path])
            for path, text in before.items():
                in_split[path].add(text.encode())
            snapshot = Snapshot(valid.index, layout.stored(files, self._name))
            about = {"id": change.id, "split": split, "snapshot": snapshot.version}
            mined.tasks.append(Task(kind="commit", level=valid.level, faults=(), **about))
            mined.packages.update(valid.index.setup.packages)
            yield snapshot


def _splits(count: int) -> list[Split]:
    """Oldest first. The newest tenth is `test`, and the tenth before it `validation`."""
    tenth = -(-count // 10)
    sizes: dict[Split, int] = {"validation": tenth * (count > 2), "test": tenth}
    sizes = {"train": count - sum(sizes.values()), **sizes}
    return [split for split, size in sizes.items() for _ in range(size)]


def _new_code(before: str, after: bytes) -> Iterator[str]:
    """Each stretch that a change writes, with a line on either side."""
    lines = decode_source(after).split("\n")
    for hunk in hunks(before.split("\n"), lines):
        yield "\n".join(lines[max(hunk.new.start - 1, 0) : hunk.new.stop + 1])
