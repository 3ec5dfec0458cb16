"""One task of a project: a real commit on its own snapshot, and how the coder may deliver it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from forgerl_envs import repo
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project.changes.diffs import apply_diff, write_diff
from forgerl_envs.forge.project.changes.flaws import Flaw, ListFlaws
from forgerl_envs.forge.project.changes.proofs import as_script, proves
from forgerl_envs.forge.project.changes.restyling import restyled
from forgerl_envs.forge.project.model import LONGEST_SCRIPT, Fault
from forgerl_envs.keyed import Key
from forgerl_envs.repo.corpus import Commit, Corpus, Overlay
from forgerl_envs.repo.trying import timed_out

LONGEST_DIFF = 200
"""In lines."""
_OTHERS_SHOWN = 3
_CARELESS = ("NameError", "UnboundLocalError", "ImportError", "SyntaxError")
"""A flaw that raises one of these would not get past a linter."""


class SilentFlaw(NamedTuple):
    """It passes QA's tests and fails a hidden one, of which `proof` is made."""

    flaw: Flaw
    proof: str

    @property
    def fault(self) -> Fault:
        return Fault.OMISSION if self.flaw.omits else Fault.EDGE_BUG


@dataclass(frozen=True, eq=False)
class Change:
    corpus: Corpus
    flaws: tuple[Flaw, ...]
    style: Key | None = None
    silent: SilentFlaw | None = None
    """The one that this episode's coder makes, if it makes any."""
    _diffs: dict[Flaw | None, str] = field(default_factory=dict, init=False)

    @property
    def commit(self) -> Commit:
        assert self.corpus.index.commit is not None
        return self.corpus.index.commit

    @property
    def visible(self) -> tuple[int, ...]:
        """QA's tests: those that the statement shows, and the nearest that passed before."""
        return self.commit.visible[: len(self.commit.failing) + _OTHERS_SHOWN]

    @property
    def tests(self) -> tuple[int, ...]:
        return (*self.commit.hidden, *self.commit.visible)

    def flaw_of(self, faults: Mapping[Fault, Key]) -> Flaw | None:
        if Fault.BUG in faults:
            return faults[Fault.BUG].choice(self.flaws)
        return self.silent.flaw if self.silent and self.silent.fault in faults else None

    def files(self, flaw: Flaw | None) -> dict[str, str]:
        """The changed files as upstream wrote them, but for the flaw."""
        files = {path: self.corpus.sources[path] for path in self.commit.before}
        return files | {flaw.path: flaw.applied_to(files[flaw.path])} if flaw else files

    def diff(self, flaw: Flaw | None) -> str:
        """As the coder delivers it. The first call blocks."""
        if flaw not in self._diffs:
            before, files = self.commit.before, self.files(flaw)
            if self.style:
                files = {p: restyled(before[p], text, self.style) for p, text in files.items()}
            self._diffs[flaw] = write_diff(before, files)
        return self._diffs[flaw]

    def after(self, diff: str) -> dict[str, str]:
        return apply_diff(self.commit.before, diff)

    async def run(self, effects: Effects, overlay: Overlay) -> repo.SuiteRun:
        """Visible and hidden tests together, so that one cached run serves for both."""
        return await repo.run_tests(effects, self.corpus, overlay, self.tests)

    def failing(self, run: repo.SuiteRun, tests: Iterable[int]) -> list[int]:
        return [at for at in tests if not run.passed.issuperset(self.corpus.tests[at].cases)]


async def prepare(effects: Effects, corpus: Corpus, key: Key) -> Change | None:
    """None for a commit that is too long, or in which no flaw can hide and also be proved."""
    compute, plain = effects.runner.compute, Change(corpus, await effects.run(ListFlaws(corpus)))
    if (await compute(plain.diff, None)).count("\n") > LONGEST_DIFF:
        return None
    for flaw in sorted(plain.flaws, key=lambda flaw: key.fold(*flaw[:4]).digest):
        if silent := await _as_silent(effects, plain, flaw):
            break
    else:
        return None
    for style in (key.fold("style"), None):
        change = replace(plain, style=style, silent=silent)
        sound = change.after(await compute(change.diff, None))
        if (await change.run(effects, sound)).all_passed:
            await compute(change.diff, flaw)
            return change
    return None


async def _as_silent(effects: Effects, change: Change, flaw: Flaw) -> SilentFlaw | None:
    run = await change.run(effects, change.files(flaw))
    careless = any(name in text for text in run.failures.values() for name in _CARELESS)
    if run.status != "ok" or timed_out(run) or careless or change.failing(run, change.visible):
        return None
    for test in change.failing(run, change.tests)[:1]:
        proof = await effects.runner.compute(as_script, change.corpus, test)
        fits = len(proof) <= LONGEST_SCRIPT and "```" not in proof
        if fits and await proves(effects, change.corpus, flaw, proof, rounds=1):
            return SilentFlaw(flaw, proof)
    return None
