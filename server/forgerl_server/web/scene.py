"""A Forge episode at one step, as the templates want it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.failures import FailedTest, failed_tests
from forgerl_envs.forge.game.evidence_rules import FIX_PRICE
from forgerl_envs.forge.game.files import documents
from forgerl_envs.forge.game.legality import subjects
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.phases import Phase
from forgerl_envs.forge.game.rewards import REWARDS
from forgerl_envs.forge.game.roles import MADE_BY
from forgerl_envs.forge.game.state import State
from forgerl_envs.forge.project import Task, suite_file
from forgerl_envs.forge.snapshot import Reveal, Snapshot, snapshot
from forgerl_envs.forge.views.evidence import shown_file
from forgerl_envs.forge.views.status import Status, status_of
from forgerl_server.web import listing
from forgerl_server.web.review import Review
from forgerl_server.web.trail import Trail

_BRIEF, _PLAN = "BRIEF.md", "PLAN.md"
_REQUIREMENT = re.compile(r"\bR\d+\b")
PHASE_GROUPS = [
    (for_each_task, list(phases))
    for for_each_task, phases in groupby(Phase, lambda phase: phase.startswith("task_"))
]


@dataclass(frozen=True, slots=True)
class OpenFile:
    path: str
    lines: list[listing.Line]
    rewritten: bool
    as_diff: bool


@dataclass(frozen=True)
class Scene:
    trail: Trail
    failures: Sequence[FailedTest] = ()

    @classmethod
    async def of(cls, trail: Trail) -> "Scene":
        return cls(trail, await failed_tests(trail.now.state, Effects(trail.service.runner)))

    @property
    def episode(self) -> Episode:
        return self.trail.now

    @property
    def state(self) -> State:
        state: State = self.episode.state
        return state

    @cached_property
    def shot(self) -> Snapshot:
        return snapshot(self.episode.state)

    @cached_property
    def files(self) -> Mapping[str, str]:
        return _files_of(self.state)

    def review(self, opened: str | None = None) -> Review:
        """On commits, the diffs and what else the manager has paid for."""
        at = self.trail.at
        return Review(self.state, self.trail.values[at - 1].state if at else None, opened)

    @property
    def status(self) -> Status:
        return status_of(self.episode.state)

    @property
    def rewards(self) -> Mapping[str, float]:
        """Every component's total so far."""
        steps = self.episode.steps
        return {r.name: sum(step.rewards.get(r.name, 0.0) for step in steps) for r in REWARDS}

    @property
    def task(self) -> Task | None:
        return self.state.project.task(self.state.current) if self.state.current else None

    @property
    def by_evidence(self) -> bool:
        """Whether the manager now has to read the work, and pays to inspect other files."""
        return self.state.shows_evidence and not self.episode.done

    def fix_price(self, move: str) -> int | None:
        """The lower price of a move that acts on an open finding, should the finding be true."""
        state = self.state
        if not state.rules.notes_fix_faults or not (move in MADE_BY and MADE_BY[Move(move)]):
            return None
        tasks = subjects(state, Move(move))
        acts = any(issue.concerns(Move(move), task) for issue in state.issues for task in tasks)
        return FIX_PRICE if acts else None

    @cached_property
    def seen(self) -> set[str]:
        """The files that a prompt has shown so far."""
        states: list[State] = [value.state for value in self.trail.values[: self.trail.at + 1]]
        shown = (artefact.path for artefact in map(shown_file, states) if artefact)
        return {_BRIEF, *shown, *filter(None, map(_inspected, states))}

    def breaks_a_test(self, fault: Reveal) -> bool:
        """A fault of the specification or the design has no task, and shows in a task's code."""
        return fault.fate == "left in" and any(
            cause.fault == fault.fault and fault.task in (cause.task, None)
            for test in self.failures
            for cause in test.causes
        )

    def notes_on(self, file: OpenFile) -> dict[int, str]:
        """By line number, for the lines that can be picked."""
        numbers = [line.number for line in file.lines if line.number and self.by_evidence]
        return {n: note for n in numbers if (note := self._note_on(file.path, n))}

    def _note_on(self, path: str, number: int) -> str | None:
        """The reply that sends a line back to the agent that wrote it. None if no agent did."""
        state = self.state
        if state.rules.needs_proof and path != _PLAN:
            return None  # No other document can have a fault.
        if path == _BRIEF:
            named = _REQUIREMENT.search(
                "".join(state.project.brief.split("\n")[number - 1 : number])
            )
            return named and f"intake: {named[0]} is missing"
        return (author := self.authors.get(path)) and f"{author}: line {number}"

    @cached_property
    def authors(self) -> Mapping[str, str]:
        """The move that has each delivered file written again."""
        state = self.state
        authors = {_PLAN: "planner"}
        for role, artefact in (
            ("intake", state.spec.document if state.spec else None),
            ("architect", state.design),
        ):
            if artefact:
                authors[artefact.path] = role
        for task, work in state.work.items():
            for role, artefact in (
                ("qa", suite_file(work.tests) if work.tests else None),
                ("coder", work.code),
            ):
                if artefact:
                    authors[artefact.path] = f"{role} {task}"
        return authors

    def open_file(self, path: str | None = None, diff: bool = True) -> OpenFile:
        """By default the file in the prompt, or the last written. A diff is of its last change."""
        files = self.files
        earlier = self.trail.values[: self.trail.at][::-1]
        if path not in files and self.by_evidence:
            path, diff = _inspected(self.state) or next(iter(self.shot.shown), _BRIEF), False
        if path not in files and self.state.rules.needs_proof:
            path = _PLAN if _PLAN in files else _BRIEF
        if path is None or path not in files:
            changed = (
                name
                for value in earlier
                for old in [_files_of(value.state)]
                for name in files
                if old.get(name) != files[name]
            )
            path = next(changed, _BRIEF)
        versions = (_files_of(value.state).get(path) for value in earlier)
        before = next((text for text in versions if text not in (None, files[path])), None)
        if before is not None and diff:
            return OpenFile(path, listing.changes(before, files[path], path), True, True)
        return OpenFile(path, listing.whole(files[path], path), before is not None, False)


def _files_of(state: State) -> Mapping[str, str]:
    """On commits only the documents, since code is shown as far as it was paid for."""
    return documents(state) if state.rules.needs_proof else snapshot(state).files


def _inspected(state: State) -> str | None:
    return state.inspected and re.sub(r":\d+$", "", state.inspected)
