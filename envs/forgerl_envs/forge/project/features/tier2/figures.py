"""Aggregates over the records."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Report figures on {items}")


@feature.rule(
    "`GET {url}/figures` gives the `total`, `lowest` and `highest` of `{amount}`; the last two "
    "are null with no {items}."
)
def cover_all_records(s: Script) -> None:
    s.get(f"{s.url}/figures").gives({"total": 0, "lowest": None, "highest": None})
    low = s.number(10, 50)
    for step in (4, 0, 11):
        s.record(amount=low + step)
    s.get(f"{s.url}/figures").gives({"total": 3 * low + 15, "lowest": low, "highest": low + 11})


@feature.rule("The figures include the `median`: for an even count, the mean of the middle two.")
def include_the_median(s: Script) -> None:
    low = s.number(10, 50)
    for step in (30, 0, 4):
        s.record(amount=low + step)
    s.get(f"{s.url}/figures").gives({"median": low + 4})
    s.record(amount=low + 7)
    s.get(f"{s.url}/figures").gives({"median": low + 5.5})


@feature.rule("With `?{group}=X` the figures cover that {group} alone.")
def narrow_to_a_group(s: Script) -> None:
    group = s.number(0, 3)
    wanted = s.record(group=group)
    s.record(group=(group + 1) % 4)
    s.get(f"{s.url}/figures?{s.group}={s.groups[group]}").gives({"total": wanted[s.amount]})
