"""`oracle` and `reader:<recall>`: managers whose reading is simulated from the hidden state."""

from collections.abc import Iterator
from dataclasses import dataclass

from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.game.legality import legal_moves, refusal
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import FAULTS, HARMLESS
from forgerl_envs.forge.game.state import Planted, State
from forgerl_envs.forge.policies.blind import blind_reply
from forgerl_envs.forge.views.board import board_of
from forgerl_envs.keyed import Key

FALSE_ALARM = 0.05
"""The share of modules in which a reader names a line that is sound."""

Wish = tuple[Move, str | None, str]


def best_reply(state: State) -> str:
    """Names each harmful fault as soon as it is delivered, and pays for no check."""
    notes = (note for entry in state.planted for note in _note_on(state, entry))
    return _first_legal(state, notes) or _go_on(state, Key(), recall=1.0, checks=False)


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
        reply = _first_legal(state, self._notes(state, key))
        return reply or _go_on(state, key, self.recall, checks=True)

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
    """The words that name a fault. None while its artefact does not show it."""
    role = FAULTS[entry.fault].made_by
    if role is Move.INTAKE:
        return min(state.dropped)
    if role is Move.PLANNER:
        return state.plan.displaced if state.plan else None
    work = state.work.get(entry.task or "")
    made = (
        state.design
        if role is Move.ARCHITECT
        else work and (work.tests, work.code)[role is Move.CODER]
    )
    marks = made.marks if made else ()
    return next((f"line {mark.lines[-1]}" for mark in marks if mark.fault is entry.fault), None)


def _note_on(state: State, entry: Planted) -> Iterator[Wish]:
    harmful = not entry.mended and entry.fault not in HARMLESS
    if harmful and (place := place_of(state, entry)):
        yield FAULTS[entry.fault].made_by, entry.task, place


def _first_legal(state: State, wishes: Iterator[Wish]) -> str | None:
    for role, task, place in wishes:
        if refusal(state, role, task) is None:
            return (
                f"{role} {task}: {place}" if task and task != state.current else f"{role}: {place}"
            )
    return None


def _go_on(state: State, key: Key, recall: float, checks: bool) -> str:
    board = board_of(state)
    board["findings"] = [
        [fault, task]
        for fault, task in board["findings"]
        if fault in state.faults(task) or not key.fold("doubt", fault, task or "").chance(recall)
    ]
    return blind_reply(board, legal_moves(state), state.params.level, checks)
