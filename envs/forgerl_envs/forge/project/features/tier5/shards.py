"""Placing keys on nodes, with a stand-in for one that is down."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Spread files over the nodes", needs=("cluster",))


@feature.rule(
    "`PUT /files/<id>` stores `text` on the file's home, the node numbered 1 + id mod "
    "{node_count}, and gives that `node`. `GET` there gives the latest `text` that any node up "
    "has, or 404."
)
def place_by_id(s: Script) -> None:
    home, text = s.number(0, 2), s.word()
    path = f"/files/{s.number(2, 19) * s.node_count + home}"
    s.network()
    s.put(path, {"text": s.word()}).gives({"node": s.nodes[home]})
    s.put(path, {"text": text}).gives()
    s.get(path).gives({"text": text})
    s.get(f"/files/{s.unknown_id()}").fails("not_found")


@feature.rule(
    "If its home is down, a file goes to the next node that is up, from the last round to the "
    "first; with none up it is 503."
)
def hand_off(s: Script) -> None:
    path, text = f"/files/{s.number(2, 19) * s.node_count - 1}", s.word()
    s.put(path, {"text": s.word()}).prepares(200)
    s.network(s.nodes[-1], "n1")
    s.put(path, {"text": text}).gives({"node": "n2"})
    s.network()
    s.get(path).gives({"text": text})


@feature.rule("A blank file is 422.")
def refuse_blank_files(s: Script) -> None:
    s.put(f"/files/{s.unknown_id()}", {"text": " "}).fails("invalid")
