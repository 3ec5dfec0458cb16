"""Giving a record a new label."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Rename {items}")


@feature.rule(
    "`POST {url}/<id>/rename` takes a new `{label}`, and gives the {item} back with the old one "
    "as `was`."
)
def renames_one(s: Script) -> None:
    first, second = s.record(), s.record()
    change = {s.label: s.word()}
    s.post(f"{s.url}/1/rename", change).gives(first | change | {"was": first[s.label]})
    s.get(s.url).gives({"items": [first | change, second]})


@feature.rule("Renaming to a {label} that any {item} has is 409.")
def avoids_clashes(s: Script) -> None:
    s.record()
    other = s.record()
    s.post(f"{s.url}/1/rename", {s.label: other[s.label]}).fails("conflict")


@feature.rule("A new {label} that is blank or over {max_label} characters is 422.")
def keeps_the_limits(s: Script) -> None:
    s.record()
    s.post(f"{s.url}/1/rename", {s.label: " " * s.number(1, 6)}).fails("invalid")
    s.post(f"{s.url}/1/rename", {s.label: s.word().ljust(s.max_label + 1, "s")}).fails("invalid")


@feature.attack("A new {label} is stored exactly as given, quotes included.")
def resists_injection(s: Script) -> None:
    record, other = s.record(), s.record()
    change = {s.label: f"{s.word()}' --"}
    s.post(f"{s.url}/1/rename", change).gives(change)
    s.get(s.url).gives({"items": [record | change, other]})
