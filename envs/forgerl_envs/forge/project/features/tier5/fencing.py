"""Writes that a former lease holder cannot make."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import INJECTION, Script

feature = Feature(__name__, "Fence writes with lease tokens", needs=("leases",))


def lease(s: Script) -> str:
    name = s.word()
    s.post(f"/leases/{name}", {"holder": s.word()}).prepares()
    return name


@feature.rule(
    "`PUT /documents/<name>` takes `text` and the `token` of the latest lease of that name, and "
    "answers 204; any other token is 409. `GET` there gives the `text`, or 404."
)
def shuts_out_old_holders(s: Script) -> None:
    name, text = lease(s), s.word()
    s.put(f"/documents/{name}", {"text": s.word(), "token": 1}).gives(status=204)
    s.simulate(seconds=s.lease_seconds)
    s.post(f"/leases/{name}", {"holder": s.word()}).prepares()
    s.put(f"/documents/{name}", {"text": text, "token": 2}).gives(status=204)
    s.put(f"/documents/{name}", {"text": s.word(), "token": 1}).fails("conflict")
    s.get(f"/documents/{name}").gives({"text": text})


@feature.rule("Writing a document after its lease has ended is 409.")
def ends_with_the_lease(s: Script) -> None:
    name = lease(s)
    s.simulate(seconds=s.lease_seconds)
    s.put(f"/documents/{name}", {"text": s.word(), "token": 1}).fails("conflict")


@feature.rule("A token under 1 is 422.")
def needs_a_real_token(s: Script) -> None:
    s.put(f"/documents/{s.word()}", {"text": s.word(), "token": 0}).fails("invalid")


@feature.attack("No name in `GET /documents/<name>`, quotes included, reveals another document.")
def resists_injection(s: Script) -> None:
    s.put(f"/documents/{lease(s)}", {"text": s.word(), "token": 1}).prepares(204)
    s.get(f"/documents/{INJECTION}").fails("not_found")
