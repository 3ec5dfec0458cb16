"""Arithmetic with a discount."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Total up many {items}",
    constants={"bulk_from": range(10, 21), "bulk_percent": (5, 10, 15, 20, 25)},
)


@feature.rule(
    "`GET {url}/<id>/quote?quantity=N` gives `gross`, which is N times its `{amount}`, and `net`, "
    "which is the same unless a rule lowers it."
)
def multiply(s: Script) -> None:
    s.record()
    amount, quantity = s.record()[s.amount], s.number(2, 7)
    total = amount * quantity
    s.get(f"{s.url}/2/quote?quantity={quantity}").gives({"gross": total, "net": total})


@feature.rule("From a quantity of {bulk_from}, `net` is {bulk_percent}% less, rounded down.")
def reward_bulk(s: Script) -> None:
    amount = s.record()[s.amount]
    for quantity, percent in ((s.bulk_from - 1, 100), (s.bulk_from, 100 - s.bulk_percent)):
        net = amount * quantity * percent // 100
        s.get(f"{s.url}/1/quote?quantity={quantity}").gives({"net": net})


@feature.rule("A quantity under 1 is 422.")
def need_a_quantity(s: Script) -> None:
    s.record()
    s.get(f"{s.url}/1/quote?quantity={-s.number(0, 9)}").fails("invalid")
