"""A count that may not go below zero."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Track stock of {items}",
    constants={"low_stock": range(3, 10), "largest_move": range(100, 501, 50)},
)


@feature.rule(
    "`POST {url}/<id>/stock` adds `change` to that {item}'s stock, which starts at 0, and gives "
    "the new `stock`. Going below 0 is 409."
)
def adds_up(s: Script) -> None:
    s.record()
    s.record()
    added, taken = s.number(40, 90), s.number(10, 30)
    s.post(f"{s.url}/2/stock", {"change": 7}).gives({"stock": 7})
    s.post(f"{s.url}/1/stock", {"change": added}).gives({"stock": added})
    s.post(f"{s.url}/1/stock", {"change": -added - 1}).fails("conflict")
    s.post(f"{s.url}/1/stock", {"change": -taken}).gives({"stock": added - taken})
    s.post(f"{s.url}/1/stock", {"change": taken - added}).gives({"stock": 0})


@feature.rule("The answer has `low`, which is true when {low_stock} or fewer are left.")
def warns_when_low(s: Script) -> None:
    s.record()
    s.post(f"{s.url}/1/stock", {"change": s.low_stock}).gives({"low": True})
    s.post(f"{s.url}/1/stock", {"change": 1}).gives({"low": False})


@feature.rule("A change of more than {largest_move} either way is 422.")
def limits_a_move(s: Script) -> None:
    s.record()
    for sign in (1, -1):
        s.post(f"{s.url}/1/stock", {"change": sign * (s.largest_move + s.number(1, 40))}).fails(
            "invalid"
        )
