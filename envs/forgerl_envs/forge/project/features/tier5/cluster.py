"""Nodes, and calls that outlast the lossy network."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Reach the nodes of the cluster",
    needs=(),
    constants={"node_count": (3, 5)},
    staple=True,
)


@feature.rule(
    "The cluster has the nodes `n1` to `n{node_count}`, each with its own storage. A node counts "
    "as down only after three messages in a row go unanswered. `GET /cluster` asks each node, and "
    "lists those that are `up`."
)
def outlasts_lost_messages(s: Script) -> None:
    s.network()
    s.get("/cluster").gives({"up": s.nodes})
    s.network(*s.minority)
    s.get("/cluster").gives({"up": s.majority})


@feature.rule("It also says whether a majority is up, as `quorate`.")
def knows_a_majority(s: Script) -> None:
    s.network(*s.minority)
    s.get("/cluster").gives({"quorate": True})
    s.network(*s.majority)
    s.get("/cluster").gives({"quorate": False})


@feature.rule("`GET /cluster/<node>` says whether one node is `up`; for an unknown node it is 404.")
def knows_its_nodes(s: Script) -> None:
    s.get("/cluster/n2").prepares(200)
    s.get(f"/cluster/{s.word()}").fails("not_found")
