"""Two writes that stand or fall together."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Move {amount} between {items}")


@feature.rule(
    "`POST /transfers` takes the ids `source` and `target` and a `quantity`, moves that much "
    "`{amount}` from one {item} to the other, and answers 201. If the source has too little it is "
    "409."
)
def move_the_quantity(s: Script) -> None:
    source, target = s.record(), s.record()
    quantity = source[s.amount]
    s.post("/transfers", {"source": 1, "target": 2, "quantity": quantity + 1}).fails("conflict")
    s.post("/transfers", {"source": 1, "target": 2, "quantity": quantity}).creates()
    s.get(s.url).gives({"items": [{s.amount: 0}, {s.amount: target[s.amount] + quantity}]})


@feature.rule(
    "A transfer that would take the target over {max_amount} is 409, and changes neither {item}."
)
def are_atomic(s: Script) -> None:
    rows = [s.record(), s.record(amount=s.max_amount - 1)]
    s.post("/transfers", {"source": 1, "target": 2, "quantity": s.number(2, 9)}).fails("conflict")
    s.get(s.url).gives({"items": rows})


@feature.rule("A transfer of a quantity under 1 is 422.")
def need_a_quantity(s: Script) -> None:
    s.record()
    s.record()
    s.post("/transfers", {"source": 1, "target": 2, "quantity": -s.number(0, 9)}).fails("invalid")
