"""The entity that every project is about."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Create and read {items}",
    needs=(),
    constants={"max_label": range(24, 81), "max_amount": range(500, 10_001, 50)},
)


@feature.rule(
    "`POST {url}` takes `{label}` (text), `{amount}` (a whole number) and `{group}`, and answers "
    "201 with the {item} and its `id`. `GET {url}/<id>` gives it back, and `GET {url}` gives all "
    "as `items`, oldest first."
)
def are_stored(s: Script) -> None:
    first = s.record()
    second = s.draft(group=1)
    s.post(s.url, second).creates({"id": 2, **second})
    s.get(f"{s.url}/1").gives(first)
    s.get(s.url).gives({"items": [first, {"id": 2, **second}]})


@feature.rule("`{amount}` is from 0 to {max_amount}, or the answer is 422.")
def limit_the_amount(s: Script) -> None:
    for amount in (0, s.max_amount):
        s.post(s.url, s.draft(amount=amount)).creates({s.amount: amount})
    for amount in (-1, s.max_amount + 1):
        s.post(s.url, s.draft(amount=amount)).fails("invalid")


@feature.rule(
    "`{label}` is not blank and has at most {max_label} characters, or the answer is 422."
)
def limit_the_label(s: Script) -> None:
    s.post(s.url, s.draft(s.word().ljust(s.max_label, "s"))).creates({"id": 1})
    s.post(s.url, s.draft(s.word().ljust(s.max_label + 1, "s"))).fails("invalid")
    s.post(s.url, s.draft("  ")).fails("invalid")


@feature.rule("`{group}` is one of {group_list}, or the answer is 422.")
def refuse_other_groups(s: Script) -> None:
    s.post(s.url, s.draft() | {s.group: s.word()}).fails("invalid")
