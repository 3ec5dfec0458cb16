"""A queue of work for the upstream service."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Queue jobs for the upstream",
    needs=(),
    constants={"top_priority": range(5, 10)},
    staple=True,
)


@feature.rule(
    "`POST /jobs` takes a `message`, and answers 201 with the job's `id`, `message` and the "
    "`state` `queued`. `POST /jobs/run` sends the oldest queued message upstream and gives that "
    "job, now `done` or `failed`; with none queued it is 404."
)
def run_in_order(s: Script) -> None:
    messages = [s.word(), s.word()]
    for number, message in enumerate(messages, 1):
        s.post("/jobs", {"message": message}).creates({"id": number, "state": "queued"})
    s.simulate(failures=1)
    s.post("/jobs/run").gives({"id": 1, "state": "failed"})
    s.post("/jobs/run").gives({"id": 2, "state": "done"})
    s.post("/jobs/run").fails("not_found")
    s.get("/sim").gives({"received": messages[1:]})


@feature.rule("A job may have a `priority`, by default 0. Higher ones run first.")
def obey_priorities(s: Script) -> None:
    for priority in (0, s.top_priority, 1):
        s.post("/jobs", {"message": s.word(), "priority": priority}).prepares()
    for job_id in (2, 3, 1):
        s.post("/jobs/run").gives({"id": job_id})


@feature.rule("A priority outside 0 to {top_priority} is 422.")
def limit_priorities(s: Script) -> None:
    s.post("/jobs", {"message": s.word(), "priority": s.top_priority + 1}).fails("invalid")
