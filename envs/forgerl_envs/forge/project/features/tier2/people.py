"""A second entity with a unique key."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import INJECTION, Script

feature = Feature(__name__, "Register {persons}")


@feature.rule(
    "`POST /{persons}` takes `name` and `email`, and answers 201 with both and an `id`. `GET "
    "/{persons}?email=X` gives the matches as `items`."
)
def are_registered(s: Script) -> None:
    rows = [{"name": s.word(), "email": f"{s.word()}@example.org"} for _ in range(2)]
    for number, row in enumerate(rows, 1):
        s.post(f"/{s.persons}", row).creates({"id": number, **row})
    s.get(f"/{s.persons}?email={rows[1]['email']}").gives({"items": [rows[1]]})


@feature.rule("An email that is registered already, in any letter case, is 409.")
def have_one_email_each(s: Script) -> None:
    email = f"{s.word()}@example.org"
    s.post(f"/{s.persons}", {"name": s.word(), "email": email}).prepares()
    s.post(f"/{s.persons}", {"name": s.word(), "email": email.upper()}).fails("conflict")


@feature.rule("An email without exactly one `@`, or a name over {max_label} characters, is 422.")
def are_checked(s: Script) -> None:
    for name, email in ((s.word(), s.word()), ("s" * (s.max_label + 1), f"{s.word()}@example.org")):
        s.post(f"/{s.persons}", {"name": name, "email": email}).fails("invalid")


@feature.attack("No text given as `email` reveals other {persons}.")
def resist_injection(s: Script) -> None:
    s.post(f"/{s.persons}", {"name": s.word(), "email": f"{s.word()}@example.org"}).prepares()
    s.get(f"/{s.persons}?email={INJECTION}").gives({"items": []})
