"""Draws the state that a single decision poses, from those that the seed's whole episode can reach.

The script is `tutor`'s play, and at times a step off it. A state is posed only if its prompt is
enough to decide it: a harmful fault is in the delivery that is shown, or has turned the tests red.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from forgerl_envs.core.environment import Transition
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.game.legality import legal_moves
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import CHECKERS, PRICES
from forgerl_envs.forge.game.state import SingleDecision, Situation, State
from forgerl_envs.forge.policies.scripted import FORWARD
from forgerl_envs.forge.policies.tutor import AUTHORS, next_move, shown_faults
from forgerl_envs.forge.views.evidence import shown_file
from forgerl_envs.forge.views.status import Stage, status_of
from forgerl_envs.keyed import Key

FAULTY_SHARE = {1: 0.6, 2: 0.52, 3: 0.5, 4: 0.5, 5: 0.49}
"""By tier, the chance of a faulty delivery if the seed has one. Small projects often have none."""
FAULTY: Mapping[Situation, float] = {Situation.FAULTY_CODE: 3, Situation.FAULTY_DOCUMENT: 1}
OTHERS: Mapping[Situation, float] = {
    Situation.SOUND_CODE: 28,
    Situation.SOUND_DOCUMENT: 11,
    Situation.ROUTINE: 8,
    Situation.RED_TESTS: 4,
    Situation.FALSE_FINDING: 4,
    Situation.TRUE_FINDING: 2,
}
"""The weights of the situations that a seed has."""
DETOUR = 0.2
"""The share of green code, faulty or sound, that is posed after a move that came to nothing."""

Step = Callable[[State, str, Effects], Awaitable[Transition[State]]]


class _Position(NamedTuple):
    """A state, and the replies that lead to it."""

    state: State
    script: tuple[str, ...] = ()
    ended: bool = False

    @property
    def stage(self) -> Stage:
        return status_of(self.state).stage


async def draw_decision(start: State, step: Step, effects: Effects) -> State:
    """The drawn state, with its `decision`. `step` plays a reply as a whole episode does."""
    script, key = _Script(step, effects), start.key.fold("single decision")
    path = [each async for each in script.follow(_Position(start))]
    order = [*_shuffled(OTHERS, key.fold("others"))]
    if key.fold("faulty").chance(FAULTY_SHARE[start.params.level]):
        order = [*_shuffled(FAULTY, key.fold("faulty kind")), *order]
    for situation in order:
        reached = [*path, *[each async for each in script.branches(path, situation)]]
        if found := [each for each in reached if _situation(each) is situation]:
            break
    # The stage is drawn first, or a long project's tests would crowd out its one design.
    stage = key.fold("stage").choice(sorted({each.stage for each in found}))
    drawn = key.fold("state").choice([each for each in found if each.stage is stage])
    if situation in (Situation.FAULTY_CODE, Situation.SOUND_CODE) and key.chance(DETOUR):
        drawn = await script.detour(drawn, key.fold("detour"))
    fault = shown_faults(drawn.state)[0].fault if situation in FAULTY else None
    return drawn.state._replace(decision=SingleDecision(situation, drawn.script, fault))


def _shuffled(weights: Mapping[Situation, float], key: Key) -> Iterator[Situation]:
    left = dict(weights)
    while left:
        yield (drawn := key.fold(len(left)).weighted(list(left), list(left.values())))
        del left[drawn]


def _situation(position: _Position) -> Situation | None:
    """None for a state that is not fair to pose. The first state is always routine."""
    state, stage = position.state, position.stage
    harmful, shown = state.harmful_faults(), shown_faults(state)
    if position.ended or not _has_room(state):
        return None
    if stage is Stage.RED:
        return Situation.RED_TESTS if harmful else None
    if (harmful and not shown) or (stage is Stage.GREEN and not shown_file(state)):
        return None
    if state.issues:
        if any(issue.fault in {entry.fault for entry in shown} for issue in state.issues):
            return Situation.TRUE_FINDING
        untrue = all(issue.fault not in state.faults(issue.task) for issue in state.issues)
        return Situation.FALSE_FINDING if untrue and not harmful else None
    if shown:
        return Situation.FAULTY_CODE if stage is Stage.GREEN else Situation.FAULTY_DOCUMENT
    author = AUTHORS.get(stage) if shown_file(state) else None
    task = state.current if author in (Move.QA, Move.CODER) else None
    if author is None or state.called(author, task) > 1:  # Work that was just fixed is no test.
        return Situation.ROUTINE
    return Situation.SOUND_CODE if stage is Stage.GREEN else Situation.SOUND_DOCUMENT


def _has_room(state: State) -> bool:
    """The project can still be finished, and no fix is too dear to ask for."""
    return state.spare >= 0 and state.left >= PRICES[Move.CODER]


class _Script:
    def __init__(self, step: Step, effects: Effects) -> None:
        self._step = step
        self._effects = effects

    async def follow(self, position: _Position) -> AsyncIterator[_Position]:
        """This position and `tutor`'s next ones, short of finalizing."""
        while not position.ended:
            yield position
            if (reply := next_move(position.state)) == Move.FINALIZE:
                return
            position = await self._play(position, reply)

    async def branches(
        self, path: Sequence[_Position], situation: Situation
    ) -> AsyncIterator[_Position]:
        """Positions off the path that may be in this situation."""
        if situation is Situation.ROUTINE:
            for last_task in [each for each in path if each.stage is Stage.TASK][-1:]:
                yield await self._play(last_task, Move.SKIP)
        for position in path:
            if situation is Situation.RED_TESTS:
                async for red in self._after_overlooking(position):
                    yield red
            elif situation in (Situation.FALSE_FINDING, Situation.TRUE_FINDING):
                legal = legal_moves(position.state) if shown_file(position.state) else ()
                for checker in (each for each in CHECKERS if each in legal):
                    yield await self._play(position, checker)

    async def detour(self, position: _Position, key: Key) -> _Position:
        """The same green code after a wrong note, a check that finds nothing, or an inspection."""
        code = shown_file(position.state)
        assert code is not None
        marked = {line for mark in code.marks for line in mark.lines}
        sound = [n for n, text in enumerate(code.text.splitlines(), 1) if text and n not in marked]
        assert position.state.current is not None
        requirement = key.fold("requirement").choice(
            position.state.project.task(position.state.current).requirements
        )
        places = [requirement.id] * 2 + [f"line {key.fold('line').choice(sound or [1])}"]
        notes = [f"{Move.CODER}: {place}" for place in places]
        reply = key.choice([*notes, key.fold("checker").choice(CHECKERS), Move.INSPECT])
        after = await self._play(position, reply)
        same = after.state.planted == position.state.planted and not after.state.issues
        return after if same and _has_room(after.state) else position

    async def _after_overlooking(self, position: _Position) -> AsyncIterator[_Position]:
        """The red tests that a faulty design, plan or test leads to, and what recovery says."""
        if _situation(position) is not Situation.FAULTY_DOCUMENT:
            return
        if position.stage is Stage.SPEC:  # A dropped requirement leaves the tests green.
            return
        async for later in self.follow(await self._play(position, FORWARD[position.stage][0])):
            if later.stage is Stage.RED:
                yield later
                yield await self._play(later, Move.RECOVERY)
                return

    async def _play(self, position: _Position, reply: str) -> _Position:
        await self._effects.runner.pacer.give_way()
        self._effects.call_index += 1  # Each step keeps its own test output in the record.
        moved = await self._step(position.state, str(reply), self._effects)
        return _Position(moved.state, (*position.script, str(reply)), moved.stop_reason is not None)
