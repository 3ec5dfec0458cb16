"""Giving failed jobs another chance."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Retry failed jobs, and bury the hopeless",
    needs=("jobs",),
    constants={"most_redrives": (2, 3)},
)


def fail_next_job(s: Script) -> None:
    s.simulate(failures=1)
    s.post("/jobs/run").prepares(200)


@feature.rule(
    "`POST /jobs/<id>/retry` puts a failed job back in the queue, and gives its `state`. For a "
    "job in any other state it is 409."
)
def requeues_failures(s: Script) -> None:
    s.post("/jobs", {"message": s.word()}).prepares()
    fail_next_job(s)
    s.post("/jobs/1/retry").gives({"state": "queued"})
    s.post("/jobs/run").gives({"id": 1, "state": "done"})
    s.post("/jobs/1/retry").fails("conflict")


@feature.rule(
    "Each job may be put back {most_redrives} times. Asking once more makes its state `dead`."
)
def gives_up(s: Script) -> None:
    s.post("/jobs", {"message": s.word()}).prepares()
    for state in ["queued"] * s.most_redrives + ["dead"]:
        fail_next_job(s)
        s.post("/jobs/1/retry").gives({"state": state})
    s.post("/jobs/run").fails("not_found")


@feature.rule("Retrying an unknown job is 404.")
def needs_a_known_job(s: Script) -> None:
    s.post(f"/jobs/{s.unknown_id()}/retry").fails("not_found")
