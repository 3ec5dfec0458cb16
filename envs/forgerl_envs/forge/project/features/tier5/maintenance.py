"""Taking nodes out of service without losing the majority."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Drain nodes for maintenance", needs=("cluster", "accounts"))


@feature.rule(
    "Signed in, `PUT /admin/drained/<node>` marks that node as drained, on the node itself, and "
    "gives all `drained` nodes that are up, in order. If the node is down it is 503."
)
def marks_nodes(s: Script) -> None:
    user = s.sign_in()
    s.network("n1")
    s.put("/admin/drained/n1", None, user).fails("unavailable")
    s.network()
    s.put("/admin/drained/n2", None, user).gives({"drained": ["n2"]})


@feature.rule(
    "Draining is 409 if it would leave less than a majority of nodes both up and undrained."
)
def spares_a_majority(s: Script) -> None:
    user = s.sign_in()
    s.network(*s.minority[1:])
    s.put("/admin/drained/n1", None, user).gives()
    s.put("/admin/drained/n1", None, user).gives()
    s.put(f"/admin/drained/{s.nodes[-1]}", None, user).fails("conflict")


@feature.rule("Draining an unknown node is 404.")
def knows_its_nodes(s: Script) -> None:
    s.put(f"/admin/drained/{s.word()}", None, s.sign_in()).fails("not_found")


@feature.attack("Draining a node without signing in is 401.")
def is_closed_to_strangers(s: Script) -> None:
    s.put("/admin/drained/n1").fails("unauthorized")
