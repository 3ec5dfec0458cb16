"""Taking work out of the queue."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Let staff cancel jobs", needs=("jobs", "accounts"), held_out=True)


@feature.rule(
    "Signed in, `DELETE /admin/jobs/<id>` gives the job back with the `state` `cancelled`, and it "
    "never runs."
)
def skips_the_job(s: Script) -> None:
    for _ in range(2):
        s.post("/jobs", {"message": s.word()}).prepares()
    s.delete("/admin/jobs/1", s.sign_in()).gives({"state": "cancelled"})
    s.post("/jobs/run").gives({"id": 2})


@feature.rule("Cancelling a job that is not queued is 409.")
def comes_too_late(s: Script) -> None:
    s.post("/jobs", {"message": s.word()}).prepares()
    s.simulate(failures=1)
    s.post("/jobs/run").prepares(200)
    s.delete("/admin/jobs/1", s.sign_in()).fails("conflict")


@feature.rule("Cancelling an unknown job is 404.")
def needs_a_known_job(s: Script) -> None:
    s.delete(f"/admin/jobs/{s.unknown_id()}", s.sign_in()).fails("not_found")


@feature.attack("Cancelling a job without signing in is 401.")
def is_closed_to_strangers(s: Script) -> None:
    s.post("/jobs", {"message": s.word()}).prepares()
    s.delete("/admin/jobs/1").fails("unauthorized")
