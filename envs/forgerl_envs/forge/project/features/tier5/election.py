"""One leader a term."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Json, Script

feature = Feature(__name__, "Elect a leader", needs=("cluster",))


def ballot(candidate: str, term: int) -> Json:
    return {"candidate": candidate, "term": term}


@feature.rule(
    "`POST /elections` takes a `candidate` (a node) and a `term`, asks every node for its vote, "
    "and gives the `votes` won and whether they are a majority, as `elected`. A node votes for "
    "one candidate a term, the first to ask."
)
def allows_one_leader_a_term(s: Script) -> None:
    term, few, most = s.number(2, 50), len(s.minority), len(s.majority)
    s.network(*s.minority)
    s.post("/elections", ballot("n3", term)).gives({"votes": most, "elected": True})
    s.network()
    s.post("/elections", ballot("n1", term)).gives({"votes": few, "elected": False})
    s.post("/elections", ballot("n1", term + 1)).gives({"votes": s.node_count, "elected": True})


@feature.rule("A node that has voted in a later term gives no vote in an earlier one.")
def ignores_old_terms(s: Script) -> None:
    term = s.number(2, 50)
    s.post("/elections", ballot("n1", term)).prepares(200)
    s.post("/elections", ballot("n2", term - 1)).gives({"votes": 0, "elected": False})


@feature.rule("A candidate that is no node is 422.")
def knows_the_candidates(s: Script) -> None:
    s.post("/elections", ballot(s.word(), 1)).fails("invalid")
