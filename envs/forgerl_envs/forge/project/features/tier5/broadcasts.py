"""Delivery in order, whatever the order of arrival."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Deliver bulletins in order", needs=("cluster",), held_out=True)


@feature.rule(
    "`PUT /bulletins/<id>` sends a `text` to every node that is up, and gives for each, by name, "
    "the texts it can show: those numbered from 1 up to the first that it lacks."
)
def wait_for_gaps(s: Script) -> None:
    first, second, third = s.word(), s.word(), s.word()
    s.network()
    s.put("/bulletins/2", {"text": second}).gives({"n1": []})
    s.put("/bulletins/1", {"text": first}).gives({"n1": [first, second]})
    s.put("/bulletins/4", {"text": third}).gives({"n3": [first, second]})


@feature.rule(
    "A node keeps the first text that it gets for a number, so sending again only fills gaps."
)
def keep_the_first_text(s: Script) -> None:
    first, second = s.word(), s.word()
    s.network("n1")
    s.put("/bulletins/1", {"text": first}).prepares(200)
    s.network()
    s.put("/bulletins/1", {"text": second}).gives({"n1": [second], "n2": [first]})


@feature.rule("Bulletin 0 is 422.")
def count_from_one(s: Script) -> None:
    s.put("/bulletins/0", {"text": s.word()}).fails("invalid")
