"""Changing a credential."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Change passwords", needs=("accounts",))


@feature.rule(
    "Signed in, `PUT /me/password` takes a new `password` and answers 204. From then on only that "
    "one signs in."
)
def are_replaced(s: Script) -> None:
    name, password = s.word(), s.word() * 4
    s.put("/me/password", {"password": password}, s.sign_in(name)).gives(status=204)
    s.post("/sessions", {"name": name, "password": password}).creates()


@feature.rule("Changing a password ends every session of that account, and no other.")
def end_sessions(s: Script) -> None:
    other, user = s.sign_in(), s.sign_in()
    s.put("/me/password", {"password": s.word() * 4}, user).gives(status=204)
    s.get("/me", user).fails("unauthorized")
    s.get("/me", other).gives({"id": 1})


@feature.rule("A new password of under {shortest_password} characters is 422.")
def stay_long(s: Script) -> None:
    body = {"password": s.word()[: s.shortest_password - 1]}
    s.put("/me/password", body, s.sign_in()).fails("invalid")
