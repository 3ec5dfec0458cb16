"""Messages that take effect exactly once."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Deliver credits exactly once",
    needs=("cluster",),
    constants={"largest_credit": range(200, 1001, 100)},
)


@feature.rule(
    "`POST /credits/<node>` takes a `message_id` (text) and a `quantity`, adds it to that node's "
    "balance exactly once, however often it is sent or delivered, and gives the `balance`. If the "
    "node is down or unknown it is 503."
)
def count_once(s: Script) -> None:
    small, large = s.number(10, 40), s.number(50, 90)
    first, second = ({"message_id": s.word(), "quantity": each} for each in (small, large))
    s.network("n1")
    s.post("/credits/n2", first).gives({"balance": small})
    total = {"balance": small + large}
    s.post("/credits/n2", second).gives(total)
    s.post("/credits/n2", first).gives(total)
    s.post("/credits/n1", first).fails("unavailable")


@feature.rule("A message id that comes again with another quantity is 409, and the first stands.")
def refuse_a_changed_repeat(s: Script) -> None:
    body = {"message_id": s.word(), "quantity": s.number(10, 90)}
    s.post("/credits/n1", body).prepares(200)
    s.post("/credits/n1", body | {"quantity": 5}).fails("conflict")
    s.post("/credits/n1", body).gives({"balance": body["quantity"]})


@feature.rule("A credit outside 1 to {largest_credit} is 422.")
def are_limited(s: Script) -> None:
    s.post("/credits/n1", {"message_id": s.word(), "quantity": s.largest_credit + 1}).fails(
        "invalid"
    )
