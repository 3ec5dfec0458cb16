"""Who may do what."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Give accounts roles", needs=("accounts",))


@feature.rule(
    "The first account has the role `admin`, and others `member`. An admin sets a `role` with "
    "`PUT /admin/roles/<id>`, which gives it back. `GET /me/role` gives one's own `role`."
)
def are_granted(s: Script) -> None:
    admin, other = s.sign_in(), s.sign_in()
    s.get("/me/role", other).gives({"role": "member"})
    s.put("/admin/roles/2", {"role": "editor"}, admin).gives({"role": "editor"})
    s.get("/me/role", other).gives({"role": "editor"})
    s.get("/me/role", admin).gives({"role": "admin"})


@feature.rule("The first account's role cannot be changed: 409.")
def keep_the_founder(s: Script) -> None:
    admin = s.sign_in()
    s.put("/admin/roles/1", {"role": "member"}, admin).fails("conflict")
    s.get("/me/role", admin).gives({"role": "admin"})


@feature.rule("A role other than `admin`, `editor` or `member` is 422.")
def come_from_a_list(s: Script) -> None:
    admin, _ = s.sign_in(), s.sign_in()
    s.put("/admin/roles/2", {"role": s.word()}, admin).fails("invalid")


@feature.attack("Anyone but an admin who sets a role gets 403.")
def resist_self_promotion(s: Script) -> None:
    _, other = s.sign_in(), s.sign_in()
    s.put("/admin/roles/2", {"role": "admin"}, other).fails("forbidden")
