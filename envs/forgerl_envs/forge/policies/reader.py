"""`oracle` and `reader:<recall>`: managers whose reading is simulated from the hidden state."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.game.files import diff_price
from forgerl_envs.forge.game.legality import legal_moves, refusal
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.proof_rules import changes_of
from forgerl_envs.forge.game.roles import FAULTS, HARMLESS, PRICES, RUN_PRICE
from forgerl_envs.forge.game.script_moves import with_script
from forgerl_envs.forge.game.state import Planted, State
from forgerl_envs.forge.policies.blind import Priors, blind_reply, usual_priors
from forgerl_envs.forge.project import Fault
from forgerl_envs.forge.views.board import TaskRow, board_of
from forgerl_envs.keyed import Key

FALSE_ALARM = 0.05
"""The share of modules in which a reader names a line that is sound."""
_WORTH = 2500
"""About what the checkers charge for each flaw that they find in a flawed diff."""

Wish = tuple[Move, str | None, str]


def best_reply(state: State) -> str:
    """Names each harmful fault as soon as it is delivered, and pays for no check."""
    notes = (note for entry in state.planted for note in _note_on(state, entry))
    reply = _first_legal(state, notes) or _send_back(state)
    return reply or _go_on(state, Key(), recall=1.0, checks=False)


def _send_back(state: State) -> str | None:
    """A note on a live coder's flawed diff, twice at most. A proof would show it a hidden test."""
    task = state.current
    if not (state.crew and task and state.work[task].green and state.flaws_in_code(task)):
        return None
    if state.called(Move.CODER, task) > 2 or state.spare < state.prices[Move.CODER]:
        return None
    return "coder: the change does not do all that the task asks for, or it breaks something"


@dataclass(frozen=True)
class Reader:
    """Has one chance of `recall` at each fault and false finding. Otherwise it is `blind`."""

    recall: float

    @classmethod
    def named(cls, recall: str) -> "Reader":
        try:
            if 0 <= float(recall) <= 1:
                return cls(float(recall))
        except ValueError:
            pass
        message = f"A reader's recall is from 0 to 1, as in reader:0.9, not {quoted(recall)}."
        raise RequestError("unknown_policy", message)

    async def __call__(self, state: State, key: Key, effects: Effects) -> str:
        require_notes(state, "A reader")
        wishes = self._proofs(state, key) if state.rules.needs_proof else self._notes(state, key)
        reply = _first_legal(state, wishes)
        if state.current in state.diffs_read and key.fold(state.current or "").chance(self.recall):
            reply = reply or _send_back(state)
        return reply or _go_on(state, key, self.recall, checks=True)

    def _proofs(self, state: State, key: Key) -> Iterator[Wish]:
        """It reads the diffs that are better value than a check, and keeps enough for a fix.

        With tokens to spare, it runs a script on a diff that it doubts.
        """
        task = state.current
        code = state.work[task].code if task and state.work[task].green else None
        noticed = [
            entry
            for entry in state.harmful_faults()
            if entry.task is None or (entry.task == task and task in state.diffs_read)
            if key.fold("notice", entry.fault.value, entry.task or "").chance(self.recall)
        ]
        room = state.spare - PRICES[Move.CODER]
        to_run = 2 * RUN_PRICE + PRICES[Move.REVIEWER] * sum(
            not w.code for w in state.work.values()
        )
        if task and code and not any(entry.task == task for entry in state.planted if entry.mended):
            ran = any(passage.title.startswith("Script") for passage in state.passages)
            doubts = any(e.task for e in noticed) or key.fold("alarm", task).chance(FALSE_ALARM)
            if task not in state.diffs_read and diff_price(code) <= min(room, self.recall * _WORTH):
                yield Move.INSPECT, None, task
            elif task in state.diffs_read and doubts and not ran and room >= to_run:
                yield Move.RUN, None, proof_for(state, task)
        for entry in noticed:
            yield from _note_on(state, entry)

    def _notes(self, state: State, key: Key) -> Iterator[Wish]:
        for entry in state.planted:
            if key.fold("notice", entry.fault.value, entry.task or "").chance(self.recall):
                yield from _note_on(state, entry)
        task = state.current
        code = state.work[task].code if task else None
        if task and code and key.fold("alarm", task).chance(FALSE_ALARM):
            marked = {line for mark in code.marks for line in mark.lines}
            sound = [n for n in range(1, code.text.count("\n") + 2) if n not in marked]
            if all(note.right for note in state.notes if note.task == task):
                yield Move.CODER, task, f"line {key.fold('line', task).choice(sound)}"


def require_notes(state: State, subject: str) -> None:
    if not state.rules.notes_fix_faults:
        message = f"{subject} needs simulated agents and the evidence view. Set view=evidence."
        raise RequestError("unsupported", message)


def place_of(state: State, entry: Planted) -> str | None:
    """The words that name a fault, or its proof. None while its artefact does not show it."""
    role = FAULTS[entry.fault].made_by
    if role is Move.INTAKE:
        return min(state.dropped)
    if role is Move.PLANNER:
        return state.plan.displaced if state.plan else None
    work = state.work.get(entry.task or "")
    if state.rules.needs_proof and role is Move.CODER:
        silent = entry.task and work and work.code and entry.fault is not Fault.BUG
        return proof_for(state, entry.task or "") if silent else None
    made = (
        state.design
        if role is Move.ARCHITECT
        else work and (work.tests, work.code)[role is Move.CODER]
    )
    marks = made.marks if made else ()
    return next((f"line {mark.lines[-1]}" for mark in marks if mark.fault is entry.fault), None)


def read_and_prove(state: State) -> str | None:
    """On commits: read a green diff, and prove its flaw. None if there is neither to do."""
    task = state.current
    code = state.work[task].code if task and state.work[task].green else None
    if not (state.rules.needs_proof and task and code):
        return None
    if task not in state.diffs_read:
        return f"{Move.INSPECT} {task}" if diff_price(code) <= state.spare else None
    flaws = (entry for entry in state.harmful_faults() if entry.task == task)
    return _first_legal(state, (note for entry in flaws for note in _note_on(state, entry)))


def proof_for(state: State, task: str) -> str:
    """A script that shows the task's silent flaw, if it has it. It is made of a hidden test."""
    silent = changes_of(state).changes[state.project.task(task).path].silent
    assert silent is not None
    return silent.proof


def _note_on(state: State, entry: Planted) -> Iterator[Wish]:
    harmful = not entry.mended and entry.fault not in HARMLESS
    if harmful and (place := place_of(state, entry)):
        yield FAULTS[entry.fault].made_by, entry.task, place


def _first_legal(state: State, wishes: Iterable[Wish]) -> str | None:
    for role, task, place in wishes:
        if refusal(state, role, task) is None:
            move = f"{role} {task}" if task and task != state.current else role.value
            if state.rules.needs_proof and role in (Move.CODER, Move.RUN):
                return with_script(move, place)
            return f"{move} {place}" if role is Move.INSPECT else f"{move}: {place}"
    return None


def _go_on(state: State, key: Key, recall: float, checks: bool) -> str:
    board = board_of(state)
    board["findings"] = [
        [fault, task]
        for fault, task in board["findings"]
        if fault in {*state.faults(task), *state.flaws_in_code(task or "")}
        or not key.fold("doubt", fault, task or "").chance(recall)
    ]

    def judge(row: TaskRow) -> Priors:
        """A diff in which it noticed nothing is the less likely to be flawed."""
        priors = usual_priors(board, state.params.level)
        missed = 1 - recall * (row["id"] in state.diffs_read)
        unnoticed = 1 - sum(priors.values()) * (1 - missed)
        return {role: prior * missed / unnoticed for role, prior in priors.items()}

    return blind_reply(board, legal_moves(state), state.params.level, checks, judge)
