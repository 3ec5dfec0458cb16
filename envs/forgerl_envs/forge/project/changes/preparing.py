"""Finds a flaw that can hide in a commit, and a style for its deliveries, by running its tests.

Each trial is cached as a whole, so a flaw that hangs is run once and not at every reset.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from forgerl_envs.core.runner import Effect, Effects, Runner
from forgerl_envs.forge.project.changes.change import Change, SilentFlaw
from forgerl_envs.forge.project.changes.flaws import Flaw, ListFlaws
from forgerl_envs.forge.project.changes.proofs import as_script, proves
from forgerl_envs.forge.project.model import LONGEST_SCRIPT
from forgerl_envs.keyed import Key
from forgerl_envs.repo.corpus import Corpus
from forgerl_envs.repo.trying import timed_out

STYLES = 3
"""For each commit. Every new one costs test runs, and no style tells anything of a flaw."""
_CARELESS = ("NameError", "UnboundLocalError", "ImportError", "SyntaxError")
"""A flaw that raises one of these would not get past a linter."""


async def prepare(effects: Effects, corpus: Corpus, key: Key) -> Change | None:
    """None for a commit in which no flaw can hide and also be proved."""
    plain = Change(corpus, await effects.run(ListFlaws(corpus)))
    for flaw in sorted(plain.flaws, key=lambda flaw: key.fold(*flaw[:4]).digest):
        if silent := await effects.run(_TryFlaw(plain, flaw)):
            break
    else:
        return None
    for style in (Key().fold(corpus.version, key.fold("style").below(STYLES)), None):
        change = replace(plain, style=style, silent=silent, diffs={})
        for each in (None, flaw):
            change.diffs[each] = await effects.run(_WriteDiff(change, each))
        if (await change.run(effects, change.after(change.diff(None)))).all_passed:
            return change
    return None


@dataclass(frozen=True)
class _WriteDiff(Effect[str]):
    kind = "diff"

    change: Change
    flaw: Flaw | None

    def key(self) -> Hashable:
        return self.change.corpus.version, self.change.style, self.flaw

    async def perform(self, runner: Runner) -> str:
        return await runner.compute(self.change.diff, self.flaw)


@dataclass(frozen=True)
class _TryFlaw(Effect[SilentFlaw | None]):
    kind = "flaw"

    change: Change
    flaw: Flaw

    def key(self) -> Hashable:
        return self.change.corpus.version, self.flaw

    async def perform(self, runner: Runner) -> SilentFlaw | None:
        change, flaw, effects = self.change, self.flaw, Effects(runner)
        run = await change.run(effects, change.files(flaw))
        careless = any(name in text for text in run.failures.values() for name in _CARELESS)
        if run.status != "ok" or timed_out(run) or careless or change.failing(run, change.visible):
            return None
        for test in change.failing(run, change.tests)[:1]:
            proof = await runner.compute(as_script, change.corpus, test)
            fits = len(proof) <= LONGEST_SCRIPT and "```" not in proof
            if fits and await proves(effects, change.corpus, flaw, proof, rounds=1):
                return SilentFlaw(flaw, proof)
        return None
