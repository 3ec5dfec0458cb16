"""Requests that are safe to send twice."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Json, Script

feature = Feature(__name__, "Order {items} upstream, once only")


def order(s: Script, key: str, quantity: int) -> Json:
    return {f"{s.item}_id": 1, "key": key, "quantity": quantity}


@feature.rule(
    "`POST /orders` takes `{item}_id`, `quantity` and a `key`, tells the upstream, and answers "
    "201 with the order's `id`, or 502 and stores nothing. A key seen before gives that order "
    "again with 200, and the upstream is not called."
)
def are_idempotent(s: Script) -> None:
    s.record()
    body = order(s, s.word(), s.number(2, 9))
    s.simulate(failures=1)
    s.post("/orders", body).fails("upstream")
    s.post("/orders", body).creates({"id": 1})
    s.post("/orders", body).gives({"id": 1})
    s.post("/orders", order(s, s.word(), 1)).creates({"id": 2})
    s.get("/sim").gives({"calls": 3})


@feature.rule("A key seen before, sent with another quantity, is 409.")
def refuse_a_changed_repeat(s: Script) -> None:
    s.record()
    key = s.word()
    s.post("/orders", order(s, key, 5)).prepares()
    s.post("/orders", order(s, key, 4)).fails("conflict")
    s.post("/orders", order(s, key, 6)).fails("conflict")


@feature.rule("An order for an unknown {item} is 404.")
def need_a_known_record(s: Script) -> None:
    s.post("/orders", order(s, s.word(), 1) | {f"{s.item}_id": s.unknown_id()}).fails("not_found")
