"""Listing the records of one group."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import INJECTION, Script

feature = Feature(__name__, "List {items} by {group}")


@feature.rule(
    "`GET {url}/filter?{group}=X` gives the {items} of that {group} as `items`, oldest first."
)
def lists_one_group(s: Script) -> None:
    first, _, third = s.record(group=1), s.record(), s.record(group=1)
    s.get(f"{s.url}/filter?{s.group}={s.groups[1]}").gives({"items": [first, third]})


@feature.rule("With `&at_least=N`, the filter leaves out those whose `{amount}` is under N.")
def applies_the_floor(s: Script) -> None:
    floor = s.number(20, 80)
    _, exact, above = (s.record(amount=floor + step) for step in (-1, 0, 1))
    query = f"{s.group}={s.groups[0]}&at_least={floor}"
    s.get(f"{s.url}/filter?{query}").gives({"items": [exact, above]})


@feature.rule("An `at_least` over {max_amount} is 422.")
def refuses_a_high_floor(s: Script) -> None:
    query = f"{s.group}={s.groups[0]}&at_least={s.max_amount + s.number(1, 90)}"
    s.get(f"{s.url}/filter?{query}").fails("invalid")


@feature.attack("Filtering by any other text, quotes included, gives an empty list.")
def resists_injection(s: Script) -> None:
    s.record()
    s.get(f"{s.url}/filter?{s.group}={INJECTION}").gives({"items": []})
