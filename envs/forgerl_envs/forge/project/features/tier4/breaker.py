"""A circuit breaker."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Send alerts through a circuit breaker",
    needs=(),
    constants={"trip_after": (2, 3, 4), "cool_seconds": range(20, 121, 20)},
)


def fail(s: Script, times: int) -> None:
    s.simulate(failures=times)
    for _ in range(times):
        s.post("/alerts", {"message": s.word()}).fails("upstream")


@feature.rule(
    "`POST /alerts` sends its `message` upstream once, and answers 200 or 502. After {trip_after} "
    "failures in a row, alerts are 503 for {cool_seconds} s, and the upstream is left alone."
)
def opens_and_closes(s: Script) -> None:
    fail(s, s.trip_after)
    s.simulate(seconds=s.cool_seconds - 1)
    s.post("/alerts", {"message": s.word()}).fails("unavailable")
    s.simulate(seconds=1)
    message = s.word()
    s.post("/alerts", {"message": message}).gives()
    s.get("/sim").gives({"calls": s.trip_after + 1, "received": [message]})


@feature.rule("An alert that gets through sets the count of failures back to 0.")
def forgets_after_success(s: Script) -> None:
    for _ in range(2):
        fail(s, s.trip_after - 1)
        s.post("/alerts", {"message": s.word()}).gives()


@feature.rule("A blank alert is 422.")
def needs_a_message(s: Script) -> None:
    s.post("/alerts", {"message": " " * s.number(0, 7)}).fails("invalid")
