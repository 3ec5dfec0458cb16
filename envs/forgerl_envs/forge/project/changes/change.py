"""One task of a project: a real commit on its own snapshot, and how the coder may deliver it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from forgerl_envs import repo
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project.changes.diffs import apply_diff, write_diff
from forgerl_envs.forge.project.changes.flaws import Flaw
from forgerl_envs.forge.project.changes.restyling import restyled
from forgerl_envs.forge.project.model import Fault
from forgerl_envs.keyed import Key
from forgerl_envs.repo.corpus import Commit, Corpus, Overlay

_OTHERS_SHOWN = 3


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
    diffs: dict[Flaw | None, str] = field(default_factory=dict)
    """Those that have been written so far."""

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
        if flaw not in self.diffs:
            before, files = self.commit.before, self.files(flaw)
            if self.style:
                files = {p: restyled(before[p], text, self.style) for p, text in files.items()}
            self.diffs[flaw] = write_diff(before, files)
        return self.diffs[flaw]

    def after(self, diff: str) -> dict[str, str]:
        return apply_diff(self.commit.before, diff)

    async def run(self, effects: Effects, overlay: Overlay) -> repo.SuiteRun:
        """Visible and hidden tests together, so that one cached run serves for both."""
        return await repo.run_tests(effects, self.corpus, overlay, self.tests)

    def failing(self, run: repo.SuiteRun, tests: Iterable[int]) -> list[int]:
        return [at for at in tests if not run.passed.issuperset(self.corpus.tests[at].cases)]
