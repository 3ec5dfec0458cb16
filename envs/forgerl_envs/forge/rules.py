"""The sets of `Rules`. Another game is one more class here, with its `Software`."""

from collections.abc import Callable, Mapping

from forgerl_envs.core.environment import Change, View
from forgerl_envs.forge import project
from forgerl_envs.forge.agents import Team
from forgerl_envs.forge.game import evidence_rules, proof_rules
from forgerl_envs.forge.game.files import diff_price
from forgerl_envs.forge.game.moves import Move, Order, read_order
from forgerl_envs.forge.game.proof_rules import changes_of, coder_faults
from forgerl_envs.forge.game.script_moves import read_order_with_script
from forgerl_envs.forge.game.state import Cue, Cues, State
from forgerl_envs.forge.game.tiers import TIERS
from forgerl_envs.forge.policies import oracle, reader
from forgerl_envs.forge.project import Artefact, Fault, Files, Task
from forgerl_envs.forge.teams.evidence import EVIDENCE_TEAM, PROOF_TEAM
from forgerl_envs.forge.teams.live import mixed_team
from forgerl_envs.forge.teams.simulated import SIMULATED
from forgerl_envs.forge.turn import cues
from forgerl_envs.forge.views import evidence, summary
from forgerl_envs.keyed import Key

VIEWS: Mapping[str, tuple[Callable[[State], View], Callable[[Change[State]], str]]] = {
    "full": (summary.full_view, summary.full_update),
    "compact": (summary.compact_view, summary.compact_update),
    "evidence": (evidence.view_of, evidence.update_of),
}
_CODE_CUES = {Cue.SUSPECT_DIFF: cues.suspect_diff, Cue.SENSITIVE: cues.sensitive_task}
_CUES: dict[Move, Mapping[Cue, Callable[..., bool]]] = {
    Move.INTAKE: {Cue.SPEC_GAP: cues.spec_gap},
    Move.QA: {Cue.LOW_COVERAGE: cues.untested_requirement},
    Move.CODER: _CODE_CUES,
}


class RewriteRules:
    """An agent that is called again writes its work anew. Any of the agents may be live."""

    notes_fix_faults = needs_proof = False
    hints = _CUES

    def __init__(self, view: str) -> None:
        self.observe, self.describe_update = VIEWS[view]
        self.shows_evidence = view == "evidence"
        self.cues: Cues = {} if self.shows_evidence else self.hints

    def prices(self, state: State) -> Mapping[Move, int]:
        return state.crew.prices if state.crew else state.prices

    def budget(self, state: State) -> int:
        return TIERS[state.params.level].budget(len(state.project.tasks), state.prices)

    def read(self, text: str) -> Order | None:
        return read_order(text, inspect=self.shows_evidence)

    def given_files(self, state: State) -> Files:
        return project.scaffold(state.project)

    def silent_rate(self, state: State, fault: Fault) -> float:
        tasks, tier = state.project.tasks, state.params.level
        candidates = sum(state.reference.can_have(task, fault) for task in tasks)
        return evidence_rules.silent_rate(fault, tier, candidates, state.project.generated)

    def team(self, state: State) -> Team:
        return mixed_team(state.crew.live) if state.crew else SIMULATED

    def best_reply(self, state: State) -> str:
        return oracle.best_reply(state)

    def write_code(self, state: State, task: Task, faults: Mapping[Fault, Key]) -> Artefact:
        return project.write_code(task, faults, state.dropped)

    def keeps_checks(self, state: State, role: Move, task: str | None) -> bool:
        return any(issue.concerns(role, task) for issue in state.issues)

    def is_gamed(self, state: State, task: str) -> bool:
        work = state.work[task]
        return work.code is not None and cues.gamed(work.code, work.tests)


class NoteRules(RewriteRules):
    """An agent that is called again changes only what a note or a finding names."""

    notes_fix_faults = True
    hints = _CUES | {Move.CODER: _CODE_CUES | {Cue.LOW_COVERAGE: cues.untested_bug}}

    def budget(self, state: State) -> int:
        return evidence_rules.budget(len(state.project.tasks))

    def team(self, state: State) -> Team:
        return EVIDENCE_TEAM

    def best_reply(self, state: State) -> str:
        return reader.best_reply(state)

    def write_code(self, state: State, task: Task, faults: Mapping[Fault, Key]) -> Artefact:
        return state.reference.write_code(task, faults, state.dropped)

    def keeps_checks(self, state: State, role: Move, task: str | None) -> bool:
        if not state.called(role, task):
            return super().keeps_checks(state, role, task)
        return task is not None or bool(state.spec and state.spec.checked)

    def is_gamed(self, state: State, task: str) -> bool:
        return Fault.GAMING in state.faults(task)


class ProofRules(NoteRules):
    """The coder delivers real changes as diffs, and changes one only for a proof or a finding."""

    needs_proof = True

    def budget(self, state: State) -> int:
        sound = (self.write_code(state, task, {}) for task in state.project.tasks)
        return proof_rules.budget(state.params.level, [*map(diff_price, sound)], state.prices)

    def read(self, text: str) -> Order | None:
        return read_order_with_script(text)

    def given_files(self, state: State) -> Files:
        """With the current task's delivery, and with nothing of a task that is not written."""
        task = state.project.task(state.current or state.project.tasks[-1].id)
        task = state.first_unwritten(task.id) or task
        return changes_of(state).package(task, state.code(), coder_faults(state))

    def silent_rate(self, state: State, fault: Fault) -> float:
        return proof_rules.flaw_rate(state.params.level, len(state.project.tasks))

    def team(self, state: State) -> Team:
        return PROOF_TEAM
