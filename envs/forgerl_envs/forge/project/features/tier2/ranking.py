"""The records with the largest amounts."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__, "Rank {items} by {amount}", constants={"longest_ranking": range(10, 51, 5)}
)


@feature.rule(
    "`GET {url}/top?count=N` gives the N {items} of highest `{amount}` as `items`, highest first."
)
def puts_the_highest_first(s: Script) -> None:
    base = s.number(10, 60)
    middle, _, high = (s.record(amount=base + step) for step in (5, 0, 9))
    s.get(f"{s.url}/top?count=2").gives({"items": [high, middle]})


@feature.rule(
    "Each has a `rank` from 1. Equal ones share a rank, oldest first, and the next rank is skipped."
)
def shares_ranks(s: Script) -> None:
    amount = s.number(10, 60)
    for step in (0, 3, 3):
        s.record(amount=amount + step)
    ranks = [{"id": 2, "rank": 1}, {"id": 3, "rank": 1}, {"id": 1, "rank": 3}]
    s.get(f"{s.url}/top?count=3").gives({"items": ranks})


@feature.rule("A `count` outside 1 to {longest_ranking} is 422.")
def limits_the_count(s: Script) -> None:
    s.get(f"{s.url}/top?count={s.longest_ranking + s.number(1, 9)}").fails("invalid")
    s.get(f"{s.url}/top?count={-s.number(0, 9)}").fails("invalid")
