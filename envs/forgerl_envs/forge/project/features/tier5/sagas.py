"""Steps on several nodes, undone when a later one fails."""

from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.script import Script

feature = Feature(__name__, "Ship {items} as a saga", needs=("cluster", "records"))

STEPS = ["reserve", "charge", "dispatch"]


@feature.rule(
    "`POST {url}/<id>/shipments` runs the steps `reserve` on `n1`, `charge` on `n2` and "
    "`dispatch` on `n3`, in that order and once each, and answers 201 with the `id`, the `state` "
    "`shipped` and the steps `done`. `GET /shipments` gives, by the name of each step whose node "
    "is up, how many stand."
)
def run_each_step_once(s: Script) -> None:
    s.record()
    s.network()
    for number in (1, 2):
        s.post(f"{s.url}/1/shipments").creates({"id": number, "state": "shipped", "done": STEPS})
    s.get("/shipments").gives(dict.fromkeys(STEPS, 2))


@feature.rule(
    "If a step's node is down, the shipment's state is `aborted`, and the steps done are undone, "
    "last first, and listed as `undone`."
)
def compensate(s: Script) -> None:
    s.record()
    s.post(f"{s.url}/1/shipments").prepares()
    s.network("n3")
    s.post(f"{s.url}/1/shipments").creates({"state": "aborted", "undone": ["charge", "reserve"]})
    s.network()
    s.get("/shipments").gives(dict.fromkeys(STEPS, 1))


@feature.rule("Shipping an unknown {item} is 404.")
def need_a_known_record(s: Script) -> None:
    s.post(f"{s.url}/{s.unknown_id()}/shipments").fails("not_found")
