"""A first-come, first-served line."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Keep a waiting list for each {item}",
    constants={"longest_name": range(16, 31)},
    held_out=True,
)


@feature.rule(
    "`POST {url}/<id>/waitlist` takes a `name`, and answers 201 with its `position` from 1. "
    "`DELETE` there takes off the first, and gives that `name`, or 404."
)
def serves_in_order(s: Script) -> None:
    s.record()
    names = [s.word(), s.word()]
    for position, name in enumerate(names, 1):
        s.post(f"{s.url}/1/waitlist", {"name": name}).creates({"position": position})
    for name in names:
        s.delete(f"{s.url}/1/waitlist").gives({"name": name})
    s.delete(f"{s.url}/1/waitlist").fails("not_found")


@feature.rule("Joining a list that one is on is 409.")
def takes_a_name_once(s: Script) -> None:
    s.record()
    body = {"name": s.word()}
    s.post(f"{s.url}/1/waitlist", {"name": s.word()}).prepares()
    s.post(f"{s.url}/1/waitlist", body).prepares()
    s.post(f"{s.url}/1/waitlist", body).fails("conflict")


@feature.rule("A waiting name of more than {longest_name} characters is 422.")
def limits_a_name(s: Script) -> None:
    s.record()
    s.post(f"{s.url}/1/waitlist", {"name": s.word().ljust(s.longest_name + 1, "s")}).fails(
        "invalid"
    )
