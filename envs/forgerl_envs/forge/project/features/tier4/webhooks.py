"""Signed calls from outside."""

import hashlib
import hmac

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Json, Script

feature = Feature(
    __name__, "Take signed webhooks", needs=("jobs",), constants={"shortest_secret": range(9, 15)}
)


def add_hook(s: Script) -> str:
    secret = s.word() * 4
    s.post("/hooks", {"secret": secret}).prepares()
    return secret


def signed(secret: str, event: str) -> Json:
    return {"X-Signature": hmac.new(secret.encode(), event.encode(), hashlib.sha256).hexdigest()}


@feature.rule(
    "`POST /hooks` takes a `secret`, and answers 201 with an `id`. `POST /internal/hooks/<id>` "
    "takes an `event`, with its HMAC-SHA256 under that secret in hex as `X-Signature`; it queues "
    "the event as a job's message, and answers 201 with the `job_id`."
)
def queue_events(s: Script) -> None:
    add_hook(s)
    secret, event = add_hook(s), s.word()
    s.post("/internal/hooks/2", {"event": event}, signed(secret, event)).creates({"job_id": 1})
    s.post("/jobs/run").gives({"id": 1, "message": event})


@feature.rule("An event that a hook has delivered before is 409.")
def refuse_replays(s: Script) -> None:
    secret, event = add_hook(s), s.word()
    s.post("/internal/hooks/1", {"event": event}, signed(secret, event)).prepares()
    s.post("/internal/hooks/1", {"event": event}, signed(secret, event)).fails("conflict")


@feature.rule("A secret of under {shortest_secret} characters is 422.")
def need_long_secrets(s: Script) -> None:
    s.post("/hooks", {"secret": s.word()}).fails("invalid")


@feature.attack("An event with a wrong signature, or for an unknown hook, is 401.")
def refuse_forgeries(s: Script) -> None:
    add_hook(s)
    event = s.word()
    s.post("/internal/hooks/1", {"event": event}, signed(s.word(), event)).fails("unauthorized")
