"""Scripted managers. They read only the observation, and act sensibly from any state.

Each lists the moves that it would like, best first, and plays the first that is legal.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from forgerl.wire import Observation
from forgerl_envs.core.declaration import ScriptedPolicy
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import CHECKERS
from forgerl_envs.forge.turn.cues import CLEARED_BY
from forgerl_envs.forge.views.status import Slack, Stage, Status, read_status
from forgerl_envs.keyed import Key

Wishes = Callable[[Status, Observation], Iterable[Move]]

FORWARD: Mapping[Stage, Sequence[Move]] = {
    Stage.BRIEF: [Move.INTAKE],
    Stage.SPEC: [Move.ARCHITECT],
    Stage.DESIGN: [Move.PLANNER],
    Stage.TASK: [Move.QA],
    Stage.TESTS: [Move.CODER],
    Stage.RED: [Move.RECOVERY, Move.ACCEPT],
    Stage.GREEN: [Move.ACCEPT],
    Stage.SKIPPED: [Move.QA, Move.FINALIZE],
    Stage.AUDIT: [Move.FINALIZE],
    Stage.DONE: [Move.FINALIZE],
}
"""The way forward from each stage, and what to do if the budget does not allow it."""


def scripted(wishes: Wishes) -> ScriptedPolicy:
    def policy(observation: Observation, key: Key) -> str:
        status, legal = read_status(observation.prompt), observation.legal_actions
        moves = [*wishes(status, observation), *FORWARD[status.stage]]
        return next((move for move in moves if move in legal), moves[0]).value

    return policy


def heuristic(status: Status, observation: Observation) -> Iterator[Move]:
    """Checks only in the final audit, and ignores what it hears there. Elsewhere it obeys."""
    if status.stage is Stage.AUDIT:
        yield from cued_checks(status)
    elif status.remedy:
        yield status.remedy


def thorough(status: Status, observation: Observation) -> Iterator[Move]:
    """Every check on every task, acting on every finding."""
    if status.remedy:
        yield status.remedy
    if status.stage is Stage.AUDIT:
        yield from CHECKERS
    elif status.stage in (Stage.SPEC, Stage.GREEN):
        yield from map(Move, observation.info["unchecked"])


def thrifty(status: Status, observation: Observation) -> Iterator[Move]:
    """`thorough` until the budget is low, then no checks."""
    low = status.slack is Slack.LOW
    for move in thorough(status, observation):
        if not (low and (move in CHECKERS or status.minor)):
            yield move


def expert(status: Status, observation: Observation) -> Iterator[Move]:
    """Checks where the cues point. Tokens to spare go to the final audit, then to smells."""
    ample = status.slack is Slack.AMPLE
    if status.remedy and not status.minor:
        yield status.remedy
    if status.stage is not Stage.AUDIT or ample:
        yield from cued_checks(status)
    if status.remedy and status.stage is Stage.AUDIT and ample:
        yield status.remedy


def cued_checks(status: Status) -> list[Move]:
    return [CLEARED_BY[cue] for cue in status.cues if cue in CLEARED_BY]


POLICIES: Mapping[str, ScriptedPolicy] = {
    wishes.__name__: scripted(wishes) for wishes in (heuristic, thorough, thrifty, expert)
}
