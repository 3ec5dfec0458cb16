"""Names a repository's tasks, and says which of them a seed poses."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple, get_args

from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.core.order import position
from forgerl_envs.keyed import Key, Split
from forgerl_envs.repo.corpus import LEVELS, Index, Task, TaskKind

Counts = Mapping[str, Mapping[str, Sequence[int]]]
"""By kind and by split, how many tasks each level has."""


class Entry(NamedTuple):
    id: str
    """The same wherever and whenever this commit, or these faults, are added."""
    split: Split
    task: Task


def by_level(counts: Counts) -> dict[str, list[int]]:
    """Of all kinds together, by split."""
    return {
        split: [sum(kind[split][at] for kind in counts.values()) for at in range(LEVELS)]
        for split in get_args(Split)
    }


class TaskList:
    def __init__(self, index: Index) -> None:
        self._split_by = index.split_by
        self._by_id: dict[str, Entry] = {}
        self._pools: dict[tuple[Split, TaskKind | None, int | None], list[Entry]] = {}
        copies: Counter[str] = Counter()
        for task in index.tasks:
            name = task.id or _name(index, task)
            copies[name] += 1  # Two definitions may share a name, as a getter and its setter do.
            name += f"-{copies[name]}" * (copies[name] > 1)
            split = task.split or index.functions[task.faults[0][0]].split
            entry = self._by_id[name] = Entry(name, split, task)
            for kind in (task.kind, None):
                for level in (task.level, None):
                    self._pools.setdefault((split, kind, level), []).append(entry)

    @property
    def counts(self) -> Counts:
        levels = range(1, LEVELS + 1)
        return {
            kind: {s: [len(self.pool(s, kind, at)) for at in levels] for s in get_args(Split)}
            for kind in get_args(TaskKind)
        }

    @property
    def entries(self) -> Sequence[Entry]:
        """Commit tasks come last, the oldest first."""
        return list(self._by_id.values())

    def pool(self, split: Split, kind: TaskKind | None, level: int | None) -> Sequence[Entry]:
        return self._pools.get((split, kind, level), ())

    def find(self, name: str, kind: TaskKind | None = None) -> Entry:
        if (entry := self._by_id.get(name)) is None:
            message = f"The repository has no task {quoted(name)}. `info` names an episode's task."
            raise RequestError("invalid_request", message)
        if kind not in (None, entry.task.kind):
            message = f"The task {name} is of the kind {entry.task.kind}, not {kind}."
            raise RequestError("invalid_request", message)
        return entry

    def draw(self, seed: int, split: Split, kind: TaskKind | None, level: int | None) -> Entry:
        """With n tasks to choose from, the n seeds from a multiple of n pose each of them once."""
        nearest = self._nearest(split, kind, level or 1)
        pool = self.pool(split, kind, level and nearest)
        return pool[position(seed, len(pool), Key().fold(split, kind or "", level or 0))]

    def draw_at_random(self, key: Key, split: Split, kind: TaskKind | None, level: int) -> Entry:
        """As the first major version of a corpus of format 1 draws."""
        level = self._nearest(split, kind, level)
        pools = [self.pool(split, each, level) for each in ([kind] if kind else get_args(TaskKind))]
        return key.fold("task").choice(key.fold("kind").choice(list(filter(None, pools))))

    def _nearest(self, split: Split, kind: TaskKind | None, level: int) -> int:
        """Where a small repository has no task of a level, the nearest level stands in."""
        filled = [at for at in range(1, LEVELS + 1) if self.pool(split, kind, at)]
        if not filled:
            present = sorted(f"{k} in {s}" for s, k, at in self._pools if k and not at)
            what = f"{kind} task" if kind else "task"
            message = f"The repository has no {what} in the split {split}."
            why = _WHY_EMPTY.get(self._split_by or "", "")
            raise RequestError("no_tasks", f"{message} It has: {', '.join(present)}.{why}")
        return min(filled, key=lambda at: abs(at - level))


_WHY_EMPTY = {
    "time": " Only its newest commits are held out.",
    "repository": " It is in one split as a whole: `forgerl repo list` shows those of the others.",
}


def _name(index: Index, task: Task) -> str:
    key = Key()
    for at, place in task.faults:
        function = index.functions[at]
        key = key.fold(function.path, function.name)
        if task.kind == "repair":
            fault = function.mutants[place]
            key = key.fold(fault.line - function.first, fault.operator, fault.text)
    return f"{task.kind}-{key.digest.hex()[:10]}"
