"""Two-phase commit."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Roll out releases by two-phase commit", needs=("cluster",))


@feature.rule(
    "`POST /rollouts` takes a `release` number. Every node is asked to prepare; only if all do is "
    "it committed on all, and the `outcome` is `committed`, or else `aborted`. `GET /rollouts` "
    "gives, by the name of each node that is up, its release, at first 0."
)
def are_all_or_nothing(s: Script) -> None:
    release = s.number(2, 50)
    s.network()
    s.post("/rollouts", {"release": release}).gives({"outcome": "committed"})
    s.network(s.nodes[-1])
    s.post("/rollouts", {"release": release + 1}).gives({"outcome": "aborted"})
    s.network()
    s.get("/rollouts").gives(dict.fromkeys(s.nodes, release))


@feature.rule("A node refuses to prepare a release that is not higher than its own.")
def never_go_back(s: Script) -> None:
    release = s.number(2, 50)
    s.post("/rollouts", {"release": release}).prepares(200)
    for again in (release, release - 1):
        s.post("/rollouts", {"release": again}).gives({"outcome": "aborted"})


@feature.rule("A negative release is 422.")
def need_a_release(s: Script) -> None:
    s.post("/rollouts", {"release": -s.number(1, 90)}).fails("invalid")
