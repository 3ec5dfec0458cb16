"""Codes that can be used a few times."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Issue vouchers",
    needs=("accounts",),
    constants={"most_uses": range(10, 51, 5)},
    held_out=True,
)


@feature.rule(
    "Signed in, `POST /admin/vouchers` takes a `code` and its `uses`, and answers 201. Anyone may "
    "`POST /vouchers/<code>`, which uses it once and gives the uses `left`; with none left, or "
    "for an unknown code, it is 404."
)
def run_out(s: Script) -> None:
    code = s.word()
    s.post("/admin/vouchers", {"code": code, "uses": 2}, s.sign_in()).creates()
    s.post(f"/vouchers/{code}").gives({"left": 1})
    s.post(f"/vouchers/{code}").gives({"left": 0})
    s.post(f"/vouchers/{code}").fails("not_found")


@feature.rule("A voucher is found in any letter case.")
def ignore_case(s: Script) -> None:
    code = s.word()
    s.post("/admin/vouchers", {"code": code, "uses": 3}, s.sign_in()).prepares()
    s.post(f"/vouchers/{code.upper()}").gives({"left": 2})


@feature.rule("A voucher's `uses` outside 1 to {most_uses} is 422.")
def limit_the_uses(s: Script) -> None:
    s.post("/admin/vouchers", {"code": s.word(), "uses": s.most_uses + 1}, s.sign_in()).fails(
        "invalid"
    )


@feature.attack("Issuing a voucher without signing in is 401.")
def cannot_be_forged(s: Script) -> None:
    s.post("/admin/vouchers", {"code": s.word(), "uses": 1}).fails("unauthorized")
