"""Events stored with the write, and sent later in order."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Announce new {items} through an outbox",
    constants={"largest_flush": range(10, 51, 10)},
    held_out=True,
)


@feature.rule(
    "Each new {item}'s `{label}` waits in an outbox. `POST /outbox/flush` sends them upstream, "
    "oldest first and once each, and gives how many it `sent`, how many are `waiting`, and the "
    "`total` of {items}."
)
def sends_each_once(s: Script) -> None:
    labels = [s.record()[s.label] for _ in range(2)]
    s.post("/outbox/flush").gives({"sent": 2, "waiting": 0, "total": 2})
    s.post("/outbox/flush").gives({"sent": 0, "waiting": 0})
    s.get("/sim").gives({"received": labels})


@feature.rule("A flush stops at the first failure, so that nothing is lost or overtaken.")
def keeps_the_order(s: Script) -> None:
    labels = [s.record()[s.label] for _ in range(2)]
    s.simulate(failures=1)
    s.post("/outbox/flush").gives({"sent": 0, "waiting": 2})
    s.post("/outbox/flush").gives({"sent": 2})
    s.get("/sim").gives({"received": labels})


@feature.rule("A flush sends at most `limit`, by default {largest_flush}; a larger limit is 422.")
def limits_a_flush(s: Script) -> None:
    s.post("/outbox/flush", {"limit": s.largest_flush + s.number(1, 40)}).fails("invalid")
