"""Work that recurs."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Queue jobs on a schedule",
    needs=("jobs",),
    constants={"shortest_period": (5, 10, 15, 20)},
)


@feature.rule(
    "`POST /schedules` takes a `message` and a period in seconds, `every`, and answers 201. `POST "
    "/schedules/tick` queues one job for each schedule that is due, and gives how many it "
    "`queued`. A schedule is first due after one period, and again a period later."
)
def fire_when_due(s: Script) -> None:
    every, message = s.number(30, 90), s.word()
    s.post("/schedules", {"message": message, "every": every}).creates()
    for seconds, queued in ((every - 1, 0), (1, 1), (0, 0), (every, 1)):
        s.simulate(seconds=seconds)
        s.post("/schedules/tick").gives({"queued": queued})
    s.post("/jobs/run").gives({"id": 1, "message": message})


@feature.rule(
    "Periods that passed with no tick are skipped, not made up for; the schedule keeps its rhythm."
)
def skip_missed_periods(s: Script) -> None:
    every = s.number(30, 90)
    s.post("/schedules", {"message": s.word(), "every": every}).prepares()
    for seconds, queued in ((3 * every + 5, 1), (0, 0), (every - 5, 1)):
        s.simulate(seconds=seconds)
        s.post("/schedules/tick").gives({"queued": queued})


@feature.rule("A period under {shortest_period} s is 422.")
def limit_the_period(s: Script) -> None:
    s.post("/schedules", {"message": s.word(), "every": s.shortest_period - 1}).fails("invalid")
