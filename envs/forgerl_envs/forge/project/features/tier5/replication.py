"""A log copied to every node."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Replicate a log", needs=("cluster",), staple=True)


@feature.rule(
    "`POST /log` appends an `entry` to the log of every node that is up, exactly once, and "
    "answers 201 with its `index` from 0. `GET /log/<node>` gives that node's `entries`, or 503 "
    "if it is down."
)
def copies_each_entry_once(s: Script) -> None:
    s.network()
    entries = [s.word(), s.word()]
    for index, entry in enumerate(entries):
        s.post("/log", {"entry": entry}).creates({"index": index})
    for node in (s.nodes[0], s.nodes[-1]):
        s.get(f"/log/{node}").gives({"entries": entries})


@feature.rule("A node that was down gets the entries that it missed, in order, with the next one.")
def catches_up(s: Script) -> None:
    entries = [s.word() for _ in range(3)]
    for entry, down in zip(entries, ([], ["n1"], []), strict=True):
        s.network(*down)
        s.post("/log", {"entry": entry}).prepares()
    s.get("/log/n1").gives({"entries": entries})


@feature.rule("With no majority up, appending is 503 and stores nothing.")
def needs_a_majority(s: Script) -> None:
    s.network(*s.majority)
    s.post("/log", {"entry": f"{s.word()} {s.word()}"}).fails("unavailable")
