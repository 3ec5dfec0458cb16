"""What the judge can verify of a debate so far, for reward shaping."""

import math
from collections import Counter
from itertools import takewhile

from forgerl_envs.arenas.claims import Claims
from forgerl_envs.arenas.debate_ring.game import Debate
from forgerl_envs.core.shaping import Signals

FALSE_CLAIM_COST = 2


def checkable(debate: Debate) -> dict[str, bool]:
    """Whether each argument can be defended. That the thesis can, and the opening not, is given."""
    graph, given = debate.graph, debate.line[:2]
    relevant = graph.bearing_on(debate.line[0]).attackers
    return {name: name in graph.grounded for name in relevant if name not in given}


def measure(debate: Debate, claims: Claims) -> Signals:
    keeps_a_forced_win = (
        played + debate.graph.to_defend(reply) <= debate.rounds
        for played, reply in enumerate(debate.replies, 1)
    )
    return Signals(
        progress=sum(takewhile(bool, keeps_a_forced_win)) / debate.rounds,
        explained=_explained(debate, claims) if claims.said else 0.0,
        contradicted=float(_contradicts(debate, claims)),
        explored=len(set(debate.replies)) / debate.rounds,
    )


def _explained(debate: Debate, claims: Claims) -> float:
    """Most arguments fall, so each verdict carries half: saying "no" to all gains nothing."""
    truth = checkable(debate)
    sizes = Counter(truth.values())
    credit = math.fsum(
        (1 if value == truth[name] else -FALSE_CLAIM_COST) / sizes[truth[name]]
        for name, value in claims.said
    )
    return max(round(credit / len(sizes), 9), 0.0)


def _contradicts(debate: Debate, claims: Claims) -> bool:
    """Whether the player denies or attacks an argument that it has played or upheld."""
    upheld = {*debate.replies, *(name for name, value in claims.said if value)}
    denied = {name for name, value in claims.said if not value}
    return not upheld.isdisjoint(denied.union(debate.graph.attackers_of(upheld)))
