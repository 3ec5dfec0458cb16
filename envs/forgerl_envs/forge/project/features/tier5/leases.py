"""Locks that expire, agreed by a majority."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Lease locks from a majority",
    needs=("cluster",),
    constants={"lease_seconds": range(10, 61, 10)},
)


@feature.rule(
    "`POST /leases/<name>` takes a `holder`, records on the nodes that it has the lease for "
    "{lease_seconds} s, and answers 201 with a `token` that is 1 at first and rises by one with "
    "each grant. While another holds it, as far as any node up knows, the answer is 409."
)
def exclude_until_expiry(s: Script) -> None:
    path, rival = f"/leases/{s.word()}", {"holder": s.word()}
    s.network(*s.minority)
    s.post(path, {"holder": s.word()}).creates({"token": 1})
    s.network(*s.majority[1:])
    s.simulate(seconds=s.lease_seconds - 1)
    s.post(path, rival).fails("conflict")
    s.simulate(seconds=1)
    s.post(path, rival).creates({"token": 2})


@feature.rule(
    "The holder may ask again before the lease ends: that renews it in full, with the same token."
)
def are_renewed(s: Script) -> None:
    path, holder = f"/leases/{s.word()}", {"holder": s.word()}
    s.post(path, holder).prepares()
    s.simulate(seconds=s.lease_seconds - 1)
    s.post(path, holder).creates({"token": 1})
    s.simulate(seconds=s.lease_seconds - 1)
    s.post(path, {"holder": s.word()}).fails("conflict")


@feature.rule("With no majority up, asking for a lease is 503.")
def need_a_majority(s: Script) -> None:
    s.network(*s.majority)
    s.post(f"/leases/{s.word()}", {"holder": f"{s.word()} {s.word()}"}).fails("unavailable")
