"""Makes tasks of faults, and says which tests a task shows and hides."""

from collections.abc import Iterator, Sequence
from itertools import chain, product, zip_longest
from typing import NamedTuple, get_args

from forgerl_envs.keyed import Key, Split
from forgerl_envs.repo.corpus import Corpus, Fault, Task, TaskKind
from forgerl_envs.repo.levels import level_of
from forgerl_envs.repo.mutations import Edit
from forgerl_envs.repo.trying import Trial
from forgerl_envs.repo.validation import Validator

_KINDS: tuple[TaskKind, ...] = ("implement", "repair")
_SIZES = (2, 3, 5)
"""Of the tasks with faults in several functions."""
_IN_ONE_FILE = 2
_MOST_TESTS = 24
_CASES_TRIED = 200

Member = tuple[int, int]
"""As in `Task.faults`."""


class TaskTests(NamedTuple):
    """Each side starts with tests that are known to fail. Grading goes on to the whole suite."""

    visible: tuple[int, ...]
    hidden: tuple[int, ...]


def tests_of(corpus: Corpus, task: Task) -> TaskTests:
    if commit := corpus.index.commit:
        return TaskTests(commit.visible, commit.hidden)
    faults, shown = corpus.faults_of(task), _never_hidden(corpus, task)
    hidden = dict.fromkeys(fault.failing[-1] for fault in faults)
    visible = dict.fromkeys(t for fault in faults for t in fault.failing if t not in hidden)
    reaching = zip_longest(*(corpus.functions[fault.function].tests for fault in faults))
    others = dict.fromkeys(t for t in chain(*reaching) if t is not None)
    rest = [test for test in others if test not in hidden and test not in visible]
    for place, test in enumerate(rest[:_MOST_TESTS]):
        hide = place % 2 and corpus.tests[test].removable and test not in shown
        (hidden if hide else visible)[test] = None
    return TaskTests(tuple(visible), tuple(hidden))


def _never_hidden(corpus: Corpus, task: Task) -> set[int]:
    stubbed = task.faults if task.kind == "implement" else ()
    return {test for at, _ in stubbed for test in corpus.functions[at].shown}


async def make_tasks(corpus: Corpus, validator: Validator) -> list[Task]:
    """Faults can cancel out, so a task of several is run as posed too."""
    tasks = [
        _task(corpus, kind, [(at, place)])
        for at, function in enumerate(corpus.functions)
        for kind, count in zip(_KINDS, (bool(function.stub), len(function.mutants)), strict=True)
        for place in range(count)
    ]
    combined = list(_combinations(corpus))
    trials = [_trial(corpus, validator, corpus.faults_of(task)) for task in combined]
    for task, trial, failures in zip(combined, trials, await validator.run(trials), strict=True):
        reports = {failure.test: failure.report for failure in failures or ()}
        if len(reports) == len(trial.tests):
            shown = dict.fromkeys(reports[fault.failing[0]] for fault in corpus.faults_of(task))
            repair = task.kind == "repair"
            tasks.append(task.model_copy(update={"reports": tuple(shown) if repair else ()}))
    return tasks


def _task(corpus: Corpus, kind: TaskKind, members: Sequence[Member]) -> Task:
    """A bug is one line that has to be found. One removed body has only to be written."""
    task = Task(
        kind=kind, level=level_of(len(members), len(members)), faults=tuple(sorted(members))
    )
    if kind == "repair":
        return task
    bodies = (
        corpus.source(corpus.functions[f.function].path)[f.start : f.end]
        for f in corpus.faults_of(task)
    )
    lines = sum(line.strip()[:1] not in ("", "#") for body in bodies for line in body.split("\n"))
    return task.model_copy(update={"level": level_of(lines, len(members) * (len(members) > 1))})


def _trial(corpus: Corpus, validator: Validator, faults: Sequence[Fault]) -> Trial:
    tests = dict.fromkeys(test for fault in faults for test in fault.failing)
    changes = [
        validator.changed(f.function, Edit(f.start, f.end, f.text, f.operator)) for f in faults
    ]
    return Trial(changes, [(t, corpus.tests[t].cases[:_CASES_TRIED]) for t in tests], len(tests))


def _combinations(corpus: Corpus) -> Iterator[Task]:
    """A function is in at most one task of each kind and size, with others of its split."""
    for kind, split, size in product(_KINDS, get_args(Split), _SIZES):
        key = Key().fold(kind, size)
        members = [
            (at, key.fold(at).below(len(function.mutants)) if kind == "repair" else 0)
            for at, function in enumerate(corpus.functions)
            if function.split == split and (function.mutants if kind == "repair" else function.stub)
            if not function.at_import
        ]
        if size != _IN_ONE_FILE:
            members.sort(key=lambda member: key.fold("order", member[0]).digest)
        yield from _groups(corpus, kind, size, members)


def _groups(corpus: Corpus, kind: TaskKind, size: int, members: Sequence[Member]) -> Iterator[Task]:
    unfinished: list[list[Member]] = []
    several_files = len({corpus.functions[at].path for at, _ in members}) > 1
    for member in members:
        for group in unfinished:
            task = Task(kind=kind, level=1, faults=(*group, member))
            if _fits(corpus, task, size, several_files):
                group.append(member)
                if len(group) == size:
                    unfinished.remove(group)
                    yield _task(corpus, kind, group)
                break
        else:
            unfinished.append([member])


def _fits(corpus: Corpus, task: Task, size: int, several_files: bool) -> bool:
    faults = corpus.faults_of(task)
    hidden = {fault.failing[-1] for fault in faults}
    shown = {fault.failing[0] for fault in faults if len(fault.failing) > 1}
    if hidden & (shown | _never_hidden(corpus, task)):
        return False
    files = len({corpus.functions[fault.function].path for fault in faults})
    if size == _IN_ONE_FILE:
        return files == 1
    return files > 1 or not several_files or len(faults) < size
