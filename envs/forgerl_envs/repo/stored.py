"""A repository's folder, open for playing. Each part is read when it is first needed."""

import asyncio
import threading
from collections import deque
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from forgerl_envs.core.errors import EpisodeError
from forgerl_envs.repo import snapshots, storage
from forgerl_envs.repo.checkout import runtime_for
from forgerl_envs.repo.corpus import Corpus, Index, Task
from forgerl_envs.repo.drawing import TaskList, by_level

_SNAPSHOTS_KEPT = 8
"""Beyond those that an episode holds."""


class StoredRepository:
    """Raises `RequestError` where the folder is damaged, and `Outage` where it was replaced."""

    def __init__(self, folder: Path) -> None:
        self.manifest = storage.read_manifest(folder)
        self.folder, self._loading = folder.resolve(), threading.Lock()
        self._corpus: Corpus | None = None
        self._open: WeakValueDictionary[str, Corpus] = WeakValueDictionary()
        self._recent: deque[Corpus] = deque(maxlen=_SNAPSHOTS_KEPT)

    @cached_property
    def tasks(self) -> TaskList:
        return TaskList(self._index)

    def sizes(self) -> dict[str, Any]:
        """For `/envs`, under the names that a data set uses. Nothing if they cannot be read."""
        with suppress(EpisodeError):
            counts = self.manifest.counts or self.tasks.counts
            levels = by_level(counts)
            return {
                "rows": {split: sum(each) for split, each in levels.items()},
                "rows_by_level": levels,
                "rows_by_kind": counts,
                "held_out": self.manifest.split_by != "function",
            }
        return {}

    async def corpus(self) -> Corpus:
        """The one that the tasks other than commits are played on."""
        return self._corpus or await asyncio.to_thread(self._load)

    async def corpus_of(self, task: Task) -> Corpus:
        """A commit task's snapshot stays on disk for as long as something holds its corpus."""
        corpus = await self.corpus()  # This verifies the list of tasks.
        if not task.snapshot:
            return corpus
        return self._open.get(task.snapshot) or await asyncio.to_thread(self._unpack, task)

    def verify(self) -> None:
        """Check every file, of every snapshot too. It blocks."""
        corpus = storage.load(self.folder, self.manifest.version, self._index)
        with storage.reading(self.folder):
            for task in corpus.index.tasks:
                if task.snapshot:
                    self._archive.read(task.snapshot)

    @cached_property
    def _index(self) -> Index:
        return storage.read_index(self.folder, self.manifest.version)

    @cached_property
    def _archive(self) -> snapshots.Archive:
        return snapshots.Archive(self.folder)

    def _load(self) -> Corpus:
        with self._loading:
            if self._corpus is None:
                corpus = storage.load(self.folder, self.manifest.version, self._index)
                self._corpus = self._runnable(corpus)
            return self._corpus

    def _unpack(self, task: Task) -> Corpus:
        with self._loading:
            if (corpus := self._open.get(task.snapshot)) is None:
                storage.require_version(self.folder, self.manifest.version)
                with storage.reading(self.folder):
                    snapshot = self._archive.read(task.snapshot)
                corpus = snapshot.unpack(self.folder.name, self.folder / "packages")
                self._open[task.snapshot] = self._runnable(corpus)
                self._recent.append(corpus)
            return corpus

    def _runnable(self, corpus: Corpus) -> Corpus:
        """Raises if a dependency is missing here."""
        storage.require_packages(self.folder, corpus)
        runtime_for(corpus)
        return corpus
