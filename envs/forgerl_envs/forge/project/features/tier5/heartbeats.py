"""A failure detector."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(
    __name__,
    "Detect failed nodes",
    needs=("cluster",),
    constants={"dead_after": range(20, 91, 10)},
    held_out=True,
)


@feature.rule(
    "`POST /heartbeats` asks every node, and gives each one's health by name: `alive` if it "
    "answered, or else `suspect`."
)
def suspect_the_silent(s: Script) -> None:
    s.network("n2")
    s.post("/heartbeats").gives({node: "suspect" if node == "n2" else "alive" for node in s.nodes})
    s.network()
    s.post("/heartbeats").gives(dict.fromkeys(s.nodes, "alive"))


@feature.rule(
    "A silent node is `dead` once {dead_after} s have passed since its last heartbeat, or since "
    "the start."
)
def give_up_in_time(s: Script) -> None:
    s.simulate(seconds=s.number(10, 90))
    s.post("/heartbeats").prepares(200)
    s.network("n1")
    for seconds, health in ((s.dead_after - 1, "suspect"), (1, "dead")):
        s.simulate(seconds=seconds)
        s.post("/heartbeats").gives({"n1": health, "n2": "alive"})


@feature.rule("With `only`, just that node is asked; an unknown one is 404.")
def know_their_nodes(s: Script) -> None:
    s.post("/heartbeats", {"only": s.word()}).fails("not_found")
