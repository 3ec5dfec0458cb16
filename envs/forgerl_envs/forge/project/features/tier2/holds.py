"""A relation between two entities, with a limit."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Let {persons} hold {items}",
    needs=("records", "people"),
    constants={"most_holds": (2, 3)},
)


def register(s: Script, count: int) -> None:
    for _ in range(count):
        s.post(f"/{s.persons}", {"name": s.word(), "email": f"{s.word()}@example.org"}).prepares()


@feature.rule(
    "`POST {url}/<id>/hold` takes `{person}_id` and answers 201, or 409 while anyone holds that "
    "{item}. `DELETE` there frees it, with 204."
)
def are_exclusive(s: Script) -> None:
    register(s, 2)
    s.record()
    s.post(f"{s.url}/1/hold", {f"{s.person}_id": 2}).creates()
    s.post(f"{s.url}/1/hold", {f"{s.person}_id": 1}).fails("conflict")
    s.delete(f"{s.url}/1/hold").gives(status=204)
    s.post(f"{s.url}/1/hold", {f"{s.person}_id": 1}).creates()


@feature.rule("Each {person} holds at most {most_holds} {items}; one more is 409.")
def are_limited(s: Script) -> None:
    register(s, 1)
    for _ in range(s.most_holds):
        s.post(f"{s.url}/{s.record()['id']}/hold", {f"{s.person}_id": 1}).prepares()
    s.post(f"{s.url}/{s.record()['id']}/hold", {f"{s.person}_id": 1}).fails("conflict")


@feature.rule("A hold for an unknown {person} is 404.")
def need_a_known_person(s: Script) -> None:
    s.record()
    s.post(f"{s.url}/1/hold", {f"{s.person}_id": s.unknown_id()}).fails("not_found")
