"""Counting records."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Count {items}")


@feature.rule(
    "`GET {url}/count` gives the number of {items} as `count`, and how many each {group} has as "
    "`by_{group}`."
)
def counts_by_group(s: Script) -> None:
    for group in (0, 2, 2):
        s.record(group=group)
    by_group = dict(zip(s.groups, (1, 0, 2, 0), strict=True))
    s.get(f"{s.url}/count").gives({"count": 3, f"by_{s.group}": by_group})


@feature.rule("With `?below=N`, only {items} whose `{amount}` is under N are counted.")
def applies_the_ceiling(s: Script) -> None:
    ceiling = s.number(20, 80)
    for step in (-1, 0, 1):
        s.record(amount=ceiling + step)
    s.get(f"{s.url}/count?below={ceiling}").gives({"count": 1})


@feature.rule("A `below` under 1 is 422.")
def refuses_a_low_ceiling(s: Script) -> None:
    s.get(f"{s.url}/count?below={-s.number(0, 50)}").fails("invalid")
