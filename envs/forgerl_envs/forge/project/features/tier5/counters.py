"""A grow-only counter that converges by gossip."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Count visits on every node", needs=("cluster",))


@feature.rule(
    "`PUT /visits/<node>` takes `count`, the visits that this node has seen so far, and gives the "
    "`total` that the node knows of. `POST /gossip` lets the nodes that are up share what they "
    "know, and gives their common `total`. Gossiping again adds nothing. A node that is down or "
    "unknown is 503."
)
def converge(s: Script) -> None:
    first, second = s.number(10, 40), s.number(50, 90)
    s.network()
    s.put("/visits/n1", {"count": first}).gives({"total": first})
    s.put("/visits/n2", {"count": second}).gives({"total": second})
    s.post("/gossip").gives({"total": first + second})
    s.post("/gossip").gives({"total": first + second})
    s.put("/visits/n3", {"count": 1}).gives({"total": first + second + 1})


@feature.rule("A count lower than the node's last is late news, and is ignored.")
def only_grow(s: Script) -> None:
    count = s.number(20, 90)
    s.put("/visits/n1", {"count": count}).prepares(200)
    s.put("/visits/n1", {"count": count - 7}).gives({"total": count})


@feature.rule("A negative count of visits is 422.")
def refuse_negatives(s: Script) -> None:
    s.put("/visits/n1", {"count": -s.number(1, 90)}).fails("invalid")
