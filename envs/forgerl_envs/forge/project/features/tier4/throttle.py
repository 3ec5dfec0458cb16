"""A sliding-window rate limit."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Limit the rate of exports",
    constants={"most_exports": (2, 3, 4), "export_window": (30, 60, 120, 300)},
)


def export(s: Script, client: str) -> str:
    return f"{s.url}/export?client={client}"


@feature.rule(
    "`GET {url}/export?client=X` gives all {items} as `items`. Each client gets {most_exports} "
    "exports in any {export_window} s; one more is 429."
)
def limits_each_client(s: Script) -> None:
    record, client = s.record(), s.word()
    for _ in range(s.most_exports):
        s.get(export(s, client)).gives({"items": [record]})
    s.simulate(seconds=s.export_window - 1)
    s.get(export(s, client)).fails("too_many")
    s.get(export(s, s.word())).gives()
    s.simulate(seconds=1)
    s.get(export(s, client)).gives()


@feature.rule("An export says how many the client has `remaining` for now.")
def counts_down(s: Script) -> None:
    client = s.word()
    for used in range(1, s.most_exports + 1):
        s.get(export(s, client)).gives({"remaining": s.most_exports - used})


@feature.rule("A client name that is not all letters and digits is 422.")
def checks_the_client(s: Script) -> None:
    s.get(export(s, f"{s.word()}!")).fails("invalid")
