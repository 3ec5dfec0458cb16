"""Refuses a change whose tests also pass with a deletion or with stubs in its place."""

from collections.abc import Sequence

from forgerl_envs.core.runner import Runner
from forgerl_envs.repo import mutations
from forgerl_envs.repo.commits.reading import Reading, Unfit
from forgerl_envs.repo.corpus import Corpus, Overlay
from forgerl_envs.repo.syntax import parse
from forgerl_envs.repo.trying import Changed, Trial, run_cases, try_live, with_cases


async def refuse_shortcuts(
    runner: Runner, reading: Reading, corpus: Corpus, first: Sequence[int]
) -> None:
    """Raises `Unfit`. The tests in `first` are the likeliest to fail, and are tried before all."""
    few, every = with_cases(corpus, first), with_cases(corpus, range(len(corpus.tests)))

    async def wins(overlay: Overlay, *stages: Sequence[tuple[int, Sequence[str]]]) -> bool:
        for tests in stages:
            if not (await run_cases(runner, corpus, overlay, tests)).all_passed:
                return False
        return True

    cut = {each.path: each.only_deletions() for each in reading.changed}
    deletes = any(cut[each.path] != each.before.text for each in reading.changed)
    if deletes and all(map(parse, cut.values())) and await wins(cut, few, every):
        raise Unfit("a deletion solves")
    stubs = _stubs(reading)
    for tests in (few, every):
        trials = [Trial(changes, tests, enough=1) for changes in stubs]
        outcomes = await try_live(runner, corpus, trials) if trials else []
        stubs = [each for each, outcome in zip(stubs, outcomes, strict=True) if outcome == []]
    for changes in stubs:  # A live trial keeps what the real code did at import.
        if await wins(_applied(changes), every):
            raise Unfit("a stub solves")


def _stubs(reading: Reading) -> list[list[Changed]]:
    """Each gives all the changed functions a body that does no work."""
    fakes = [
        [Changed(file.path, file.after, found, edit) for edit in mutations.fakes(file.after, found)]
        for file in reading.changed
        for found in file.functions
        if found.body
    ]
    most = max(map(len, fakes), default=0)
    return [[some[at % len(some)] for some in fakes] for at in range(most)]


def _applied(changes: Sequence[Changed]) -> Overlay:
    texts = {change.path: change.file.text for change in changes}
    for path, _, _, edit in sorted(changes, key=lambda change: -change.edit.start):
        texts[path] = texts[path][: edit.start] + edit.text + texts[path][edit.end :]
    return texts
