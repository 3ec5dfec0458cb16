"""Signing up and signing in."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Sign up and sign in",
    needs=(),
    constants={"shortest_password": range(8, 15)},
    staple=True,
)


@feature.rule(
    "`POST /accounts` takes `name` and `password`, and answers 201. `POST /sessions` with the "
    "same answers 201 with a `token`, or 401. `GET /me` with `Authorization: Bearer TOKEN` gives "
    "the account's `id` and `name`. Wherever signing in is needed, a missing or unknown token is "
    "401."
)
def sign_in(s: Script) -> None:
    first, second = s.word(), s.word()
    s.sign_in(first)
    s.get("/me", s.sign_in(second)).gives({"id": 2, "name": second})
    s.post("/sessions", {"name": first, "password": s.word() * 4}).fails("unauthorized")
    s.get("/me", {"Authorization": f"Bearer {s.word()}"}).fails("unauthorized")


@feature.rule("An account name that is taken is 409.")
def have_unique_names(s: Script) -> None:
    name = s.word()
    s.post("/accounts", {"name": name, "password": s.word() * 4}).prepares()
    s.post("/accounts", {"name": name, "password": s.word() * 4}).fails("conflict")


@feature.rule("A password of under {shortest_password} characters is 422.")
def need_long_passwords(s: Script) -> None:
    s.post("/accounts", {"name": s.word(), "password": "p" * (s.shortest_password - 1)}).fails(
        "invalid"
    )
