"""Whether one reply was a best move: it fixed a real fault, or moved sound work on.

No script plays on to judge it. `oracle` would repair a missed fault at almost no cost, and under
`blind` a false note costs nothing, so either would teach the wrong thing.
"""

from forgerl_envs.core.environment import StopReason, Transition
from forgerl_envs.forge.game.legality import refusal, subjects
from forgerl_envs.forge.game.moves import Move, Order
from forgerl_envs.forge.game.roles import HARMLESS, MADE_BY
from forgerl_envs.forge.game.state import State
from forgerl_envs.forge.policies.scripted import FORWARD
from forgerl_envs.forge.project import Fault
from forgerl_envs.forge.views.status import Stage, status_of

REWARD = "best_move"


def judge_decision(before: State, text: str, moved: Transition[State]) -> Transition[State]:
    """The end of the episode. `moved` is what the reply does in a whole one."""
    assert before.decision is not None
    order, decision = before.read(text), before.decision
    legal = order is not None and refusal(before, order.move, order.task) is None
    ledger = zip(before.planted, moved.state.planted, strict=False)
    fixed = [old.fault for old, new in ledger if new.mended and not old.mended]
    right = order is not None and legal and _is_best(before, order, fixed)
    named = [fault for fault in fixed if fault not in HARMLESS]
    decision = decision._replace(
        right=right,
        fault=named[0] if decision.fault and named else decision.fault,
        accused=order is not None and legal and not fixed and _sends_back(before, order),
    )
    verdict = "That was a best move." if right else f"Best was: {before.rules.best_reply(before)}"
    return moved._replace(
        state=moved.state._replace(decision=decision, outcome=None),
        rewards={REWARD: float(right)},
        feedback=f"{moved.feedback}\n{verdict}",
        stop_reason=StopReason.SOLVED if right else StopReason.FAILED,
        success=right,
    )


def _is_best(state: State, order: Order, fixed: list[Fault]) -> bool:
    harmful, stage = state.harmful_faults(), status_of(state).stage
    on_current = subjects(state, order.move, order.task) == subjects(state, order.move)
    if not harmful:
        return bool(fixed) or (order.move is FORWARD[stage][0] and on_current)
    if any(fault not in HARMLESS for fault in fixed):
        return True
    # The cause of red tests may lie in a file that is not shown. Recovery's luck is not judged.
    found = {(issue.fault, issue.task) for issue in state.issues}
    traced = any((entry.fault, entry.task) in found for entry in harmful)
    return stage is Stage.RED and order.move is Move.RECOVERY and on_current and not traced


def _sends_back(state: State, order: Order) -> bool:
    """Whether the move asks an agent to redo work that it has delivered."""
    tasks = subjects(state, order.move, order.task) if MADE_BY.get(order.move) else []
    return any(state.called(order.move, task) for task in tasks)
