"""Sets of records with a combined limit."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__, "Bundle {items}", constants={"bundle_limit": range(200, 401, 10)}, held_out=True
)


@feature.rule(
    "`POST /bundles` takes `ids` of {items}, and answers 201 with its `id` and the `total` of "
    "their `{amount}`. `GET /bundles/<id>` gives them as `items`, in the order given."
)
def keep_their_order(s: Script) -> None:
    first, _, third = s.record(), s.record(), s.record()
    s.post("/bundles", {"ids": [3, 1]}).creates(
        {"id": 1, "total": first[s.amount] + third[s.amount]}
    )
    s.get("/bundles/1").gives({"items": [third, first]})


@feature.rule("A bundle whose total is over {bundle_limit} is 409.")
def are_limited(s: Script) -> None:
    amount = s.record()[s.amount]
    s.record(amount=s.bundle_limit - amount)
    s.record(amount=1)
    s.post("/bundles", {"ids": [1, 2, 3]}).fails("conflict")
    s.post("/bundles", {"ids": [1, 2]}).creates({"total": s.bundle_limit})


@feature.rule("A bundle that names {an_item} twice is 422.")
def hold_no_repeats(s: Script) -> None:
    s.record(amount=1)
    s.post("/bundles", {"ids": [1] * s.number(2, 5)}).fails("invalid")
