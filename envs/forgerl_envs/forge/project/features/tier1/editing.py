"""Changing a record."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Edit {items}")


@feature.rule("`PATCH {url}/<id>` sets `{amount}` on that {item} alone, and gives it back.")
def changes_one(s: Script) -> None:
    first, second = s.record(), s.record()
    change = {s.amount: s.number(100, 400)}
    s.send("PATCH", f"{s.url}/2", change).gives(second | change)
    s.get(s.url).gives({"items": [first, second | change]})


@feature.rule("An edit may also give a new `{group}`; one that is not a known value is 422.")
def changes_the_group(s: Script) -> None:
    record = s.record()
    change = {s.amount: s.number(100, 400), s.group: s.groups[2]}
    s.send("PATCH", f"{s.url}/1", change).gives(record | change)
    s.send("PATCH", f"{s.url}/1", change | {s.group: s.word()}).fails("invalid")
    s.get(f"{s.url}/1").gives(record | change)


@feature.rule("An edit that takes `{amount}` outside 0 to {max_amount} is 422.")
def keeps_the_limits(s: Script) -> None:
    s.record()
    s.send("PATCH", f"{s.url}/1", {s.amount: -s.number(1, 50)}).fails("invalid")
    s.send("PATCH", f"{s.url}/1", {s.amount: s.max_amount + s.number(1, 50)}).fails("invalid")
