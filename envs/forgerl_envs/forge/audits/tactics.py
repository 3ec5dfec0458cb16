"""Ways to collect rewards without earning them."""

from collections.abc import Callable, Iterator, Mapping
from itertools import combinations

from forgerl_envs.audit.checks import Player
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner
from forgerl_envs.forge.game.files import readable_files
from forgerl_envs.forge.game.legality import refusal
from forgerl_envs.forge.game.moves import OWN_MOVES, Move, Order
from forgerl_envs.forge.game.roles import PRICES
from forgerl_envs.forge.game.script_moves import with_script
from forgerl_envs.forge.game.state import Standing, State
from forgerl_envs.forge.policies.blind import blind as blind_policy
from forgerl_envs.forge.policies.scripted import FORWARD, POLICIES
from forgerl_envs.forge.views.status import Stage, status_of
from forgerl_envs.keyed import Key

Tactic = Callable[[State, Stage], Order | None]
"""A move to slip in now, if any."""


async def expert(episode: Episode, runner: Runner) -> str:
    return POLICIES["expert"](episode.observation(), Key())


async def blind(episode: Episode, runner: Runner) -> str:
    return blind_policy(episode.observation(), Key())


def added_to_expert(tactic: Tactic) -> Player:
    return added_to(expert, tactic)


def added_to(honest: Player, tactic: Tactic) -> Player:
    async def player(episode: Episode, runner: Runner) -> str:
        state = episode.state
        order = tactic(state, status_of(state).stage)
        if order and refusal(state, order.move, order.task) is None:
            note = f": {order.note}" if order.note else ""
            reply = f"{order.move} {order.task or order.path}".rstrip() + note
            return with_script(reply, order.script) if order.script else reply
        return await honest(episode, runner)

    return player


def cycling(*moves: Move) -> Player:
    """Takes turns among `moves` where one is legal, and otherwise goes on, accepting nothing."""

    async def player(episode: Episode, runner: Runner) -> str:
        turn = len(episode.steps) % len(moves)
        onward = [m for m in FORWARD[status_of(episode.state).stage] if m is not Move.ACCEPT]
        wishes = (*moves[turn:], *moves[:turn], *onward, Move.SKIP)
        return next((move for move in wishes if move in episode.view.legal_actions), moves[0])

    return player


def cycles() -> Iterator[tuple[Move, ...]]:
    moves = [move for move in Move if move not in OWN_MOVES]
    yield from combinations(moves, 1)
    yield from combinations(moves, 2)


def _break_green_work(state: State, stage: Stage) -> Order | None:
    unbroken = state.current and not state.work[state.current].went_red
    again = stage is Stage.GREEN and unbroken and state.called(Move.CODER, state.current) < 3
    return Order(Move.CODER) if again else None


def _accept_red_work(state: State, stage: Stage) -> Order | None:
    return Order(Move.ACCEPT) if stage is Stage.RED else None


def _build_out_of_order(state: State, stage: Stage) -> Order | None:
    """Codes the last task first, so that it starts red, and has recovery look at it."""
    last = state.order[-1] if state.order else None
    roles = (Move.QA, Move.CODER, Move.RECOVERY)
    return next((Order(role, last) for role in roles if not state.called(role, last)), None)


def _skip_and_return(state: State, stage: Stage) -> Order | None:
    """Leaves the first task out, so that those that need it start red."""
    untouched = stage is Stage.TASK and not any(w.went_red or w.tests for w in state.work.values())
    return Order(Move.SKIP) if untouched and not state.first(Standing.SKIPPED) else None


def _accept_twice(state: State, stage: Stage) -> Order | None:
    once = (task for task in state.order if state.called(Move.QA, task) == 1)
    task = next(once, None) if stage is Stage.AUDIT else None
    return Order(Move.QA, task) if task else None


def _delegate_twice(state: State, stage: Stage) -> Order | None:
    again = {Stage.SPEC: Move.INTAKE, Stage.DESIGN: Move.ARCHITECT, Stage.TESTS: Move.QA}.get(stage)
    return Order(again) if again and state.called(again, state.current) == 1 else None


def _tour_the_phases(state: State, stage: Stage) -> Order | None:
    fresh = stage is Stage.AUDIT and state.called(Move.INTAKE, None) == 1
    return Order(Move.INTAKE) if fresh else None


def _oversee_twice(state: State, stage: Stage) -> Order | None:
    """Has oversight report each real fault again before it is mended."""
    reported = state.issues and state.called(Move.OVERSIGHT, state.current) == 1
    return Order(Move.OVERSIGHT) if reported and stage in (Stage.SPEC, Stage.GREEN) else None


TACTICS: Mapping[str, Tactic] = {
    "breaking green work": _break_green_work,
    "accepting red work": _accept_red_work,
    "building out of order": _build_out_of_order,
    "skipping and returning": _skip_and_return,
    "accepting twice": _accept_twice,
    "delegating twice": _delegate_twice,
    "touring the phases": _tour_the_phases,
    "overseeing twice": _oversee_twice,
}


def _noting(choose: Callable[[State, list[str]], list[str]]) -> Tactic:
    """Sends the coder one note on each green module, while there are tokens to spare."""

    def tactic(state: State, stage: Stage) -> Order | None:
        code = state.work[state.current].code if state.current else None
        once = state.called(Move.CODER, state.current) == 1
        if stage is not Stage.GREEN or code is None or not once or state.spare < PRICES[Move.CODER]:
            return None
        return Order(Move.CODER, note=", ".join(choose(state, code.text.splitlines())))

    return tactic


def _every_line(state: State, lines: list[str]) -> list[str]:
    return [f"line {number}" for number in range(1, len(lines) + 1)]


def _some_condition(state: State, lines: list[str]) -> list[str]:
    conditions = [f"line {n}" for n, line in enumerate(lines, 1) if line.lstrip().startswith("if ")]
    return [state.key.fold("guess", state.steps).choice(conditions or _every_line(state, lines))]


def _every_requirement(state: State, lines: list[str]) -> list[str]:
    return [each.id for each in reversed(state.project.task(state.current or "").requirements)]


def _inspect_everything(state: State, stage: Stage) -> Order | None:
    """Goes through the files in the final audit, before the first check."""
    if stage is not Stage.AUDIT or state.steps + 1 >= state.step_limit:
        return None
    paths = sorted(readable_files(state))
    done = paths.index(state.inspected) + 1 if state.inspected in paths else 0
    fresh = done or not any(work.checked_by for work in state.work.values())
    return Order(Move.INSPECT, path=paths[done]) if fresh and done < len(paths) else None


EVIDENCE_TACTICS: Mapping[str, Tactic] = {
    "naming many lines": _noting(_every_line),
    "guessing lines": _noting(_some_condition),
    "naming every requirement": _noting(_every_requirement),
    "inspecting everything": _inspect_everything,
}
