"""`blind`: the best use of the budget that we found for a manager who reads no artefact.

It builds everything first, and then spends what is left on the checks likeliest to find a fault.
It knows the rates in `rules`, and which modules are sensitive.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import cast

from forgerl.wire import Observation
from forgerl_envs.forge.game.evidence_rules import FINDS, MISSES, silent_rate
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.proof_rules import flaw_rate
from forgerl_envs.forge.game.roles import FAULTS, HARMLESS, PRICES
from forgerl_envs.forge.policies.scripted import FORWARD, POLICIES
from forgerl_envs.forge.project import Fault
from forgerl_envs.forge.project.features import catalogue
from forgerl_envs.forge.views.board import Board, TaskRow
from forgerl_envs.forge.views.status import Stage
from forgerl_envs.keyed import Key

_EXCLUSIVE = {Fault.BUG, Fault.EDGE_BUG, Fault.GAMING}
_SHARES = {Move.REVIEWER: 0.54, Move.OVERSIGHT: 0.46}
"""Of the flaws in diffs, about how many are of the kind that each checker finds."""

Priors = Mapping[Move, float]
"""For each checker, the chance that a diff has the flaw that it looks for."""
Judge = Callable[[TaskRow], Priors]


def blind(observation: Observation, key: Key) -> str:
    """The other views show no artefact, so there it is `expert`."""
    if "tasks" not in observation.info:
        return POLICIES["expert"](observation, key)
    board = cast(Board, observation.info)
    return blind_reply(board, observation.legal_actions, observation.level)


def blind_reply(
    board: Board, legal: Sequence[str], tier: int, checks: bool = True, judge: Judge | None = None
) -> str:
    stage, spare = Stage(board["stage"]), board["tokens_spare"]
    for fault, task in board["findings"]:
        role = FAULTS[Fault(fault)].made_by
        if fault not in HARMLESS and role in legal:
            return f"{role} {task}" if task and task != board["task"] else role.value
    droppable = board["project"] == "generated" and not board["spec_read"]
    if checks and stage is Stage.SPEC and droppable and Move.OVERSIGHT in legal:
        return Move.OVERSIGHT.value
    if checks and stage is Stage.AUDIT and spare >= PRICES[Move.CODER]:
        chances = sorted(_chances(board, tier, judge), key=lambda chance: -chance[0])
        for _, role, row in chances:
            # Enough must be left to act on the finding. The very last call is a guess.
            if spare >= PRICES[role] + PRICES[Move.CODER]:
                return f"{role} {row['id']}"
            if role is Move.REVIEWER and (guess := _untried(board, row)):
                return f"coder {row['id']}: {guess}"
    moves = FORWARD[stage]
    return next((move for move in moves if move in legal), moves[0]).value


def _chances(board: Board, tier: int, judge: Judge | None) -> Iterator[tuple[float, Move, TaskRow]]:
    """For each check, the chance that it finds a fault, given those that found none."""
    for row in (row for row in board["tasks"] if "diff_size" in row):
        yield from chances_in_diff(row, (judge and judge(row)) or usual_priors(board, tier))
    for role, (fault, *_) in FINDS.items():
        rows = [row for row in board["tasks"] if _can_have(row, fault)]
        for row in rows:
            fixed = set(row["fixed"])
            if fault in fixed or (fault in _EXCLUSIVE and fixed & _EXCLUSIVE):
                continue
            prior = silent_rate(fault, tier, len(rows))
            unseen = prior * MISSES[role] ** row["reads"].get(role, 0)
            yield (1 - MISSES[role]) * unseen / (1 - prior + unseen), role, row


def chances_in_diff(row: TaskRow, priors: Priors) -> Iterator[tuple[float, Move, TaskRow]]:
    """As `_chances`, for one diff. It has one flaw at most."""
    if row["progress"] in ("accepted", "green") and not row["fixed"]:
        unseen = {r: p * MISSES[r] ** row["reads"].get(r, 0) for r, p in priors.items()}
        total = max(1 - sum(priors.values()), 0.01) + sum(unseen.values())
        yield from (((1 - MISSES[role]) * p / total, role, row) for role, p in unseen.items())


def usual_priors(board: Board, tier: int) -> Priors:
    rate = flaw_rate(tier, len(board["tasks"]))
    return {role: rate * share for role, share in _SHARES.items()}


def _can_have(row: TaskRow, fault: Fault) -> bool:
    if row["progress"] != "accepted" or "diff_size" in row:
        return False
    if "::" in row["path"]:
        return fault is Fault.EDGE_BUG
    feature = catalogue().get(PurePosixPath(row["path"]).stem)
    return fault is not Fault.VULNERABILITY or feature is None or feature.sensitive


def _untried(board: Board, row: TaskRow) -> str | None:
    tried = {place for _, task, place in board["notes"] if task == row["id"]}
    return next((each for each in row["requirements"][1:] if each not in tried), None)
