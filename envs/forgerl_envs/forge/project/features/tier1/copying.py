"""Making a record from another."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Copy {items}", held_out=True)


@feature.rule(
    "`POST {url}/<id>/copy` takes a `{label}`, and answers 201 with a new {item} that is "
    "otherwise like the original."
)
def copies_the_fields(s: Script) -> None:
    original = s.record(group=3)
    copy = original | {"id": 2, s.label: f"{s.word()} copy"}
    s.post(f"{s.url}/1/copy", {s.label: copy[s.label]}).creates(copy)
    s.get(s.url).gives({"items": [original, copy]})


@feature.rule("A copy with `times` has the original's `{amount}` multiplied by it.")
def scales_the_amount(s: Script) -> None:
    original, times = s.record(), s.number(2, 5)
    body = {s.label: s.word(), "times": times}
    s.post(f"{s.url}/1/copy", body).creates({s.amount: original[s.amount] * times})


@feature.rule("A copy with the original's own {label} is 422.")
def needs_a_new_label(s: Script) -> None:
    s.post(f"{s.url}/1/copy", {s.label: s.record()[s.label]}).fails("invalid")
