"""Looking into the queue."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import INJECTION, Script

feature = Feature(
    __name__,
    "Inspect the job queue",
    needs=("jobs",),
    constants={"most_listed": range(20, 101, 10)},
)


def queue(s: Script, count: int) -> None:
    for _ in range(count):
        s.post("/jobs", {"message": s.word()}).prepares()


@feature.rule("`GET /jobs?state=X` gives the jobs in that state as `items`, oldest first.")
def lists_by_state(s: Script) -> None:
    queue(s, 3)
    s.post("/jobs/run").prepares(200)
    s.get("/jobs?state=queued").gives({"items": [{"id": 2}, {"id": 3}]})
    s.get("/jobs?state=done").gives({"items": [{"id": 1}]})


@feature.rule("With `&limit=N`, only the first N jobs are listed.")
def stops_at_the_limit(s: Script) -> None:
    queue(s, 3)
    s.get("/jobs?state=queued&limit=2").gives({"items": [{"id": 1}, {"id": 2}]})


@feature.rule("A `limit` outside 1 to {most_listed} is 422.")
def checks_the_limit(s: Script) -> None:
    s.get(f"/jobs?state=done&limit={s.most_listed + s.number(1, 50)}").fails("invalid")


@feature.attack("Any other text as `state`, quotes included, lists no job.")
def resists_injection(s: Script) -> None:
    queue(s, 1)
    s.get(f"/jobs?state={INJECTION}").gives({"items": []})
