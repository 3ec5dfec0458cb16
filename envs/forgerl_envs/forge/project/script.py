"""The small language in which a feature writes its scenarios.

A rule's function runs twice, for its visible test and for its hidden scenario. The two never
draw the same word or number, so code that only knows the visible values fails the hidden ones.
Expected values are worked out here, from the drawn data, and never by running the reference.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import Any

from forgerl_envs.forge.project.model import Call

Json = dict[str, Any]

STATUSES = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "invalid": 422,
    "too_many": 429,
    "upstream": 502,
    "unavailable": 503,
}
# No word is part of another, so a search for one finds only that one.
VISIBLE_WORDS = """
    amber birch cedar delta ember fjord grove heron indigo juniper kestrel lotus maple nectar onyx
    pebble quartz raven sorrel tundra umbra violet willow yarrow zephyr
""".split()  # noqa: SIM905
HIDDEN_WORDS = """
    acorn basalt coral dune elder falcon garnet hazel ivory jasper kelp lagoon meadow nimbus orchid
    prairie quill ripple summit thistle upland velvet walnut yonder zinnia
""".split()  # noqa: SIM905

INJECTION = "x%27%20OR%20%271%27=%271"
"""`x' OR '1'='1`, as it stands in a URL."""


@dataclass(frozen=True, slots=True)
class Sent:
    """A request that waits to be told its expected answer."""

    calls: list[Call]
    call: Call

    def gives(self, reply: Any = None, status: int = 200) -> None:
        self.calls.append(self.call._replace(status=status, reply=reply))

    def creates(self, reply: Any = None) -> None:
        self.gives(reply, 201)

    def fails(self, code: str) -> None:
        self.gives({"error": code}, STATUSES[code])

    def prepares(self, status: int = 201) -> None:
        self.calls.append(self.call._replace(status=status, setup=True))


class Script:
    """Collects calls. The project's words and constants are its attributes: `s.url`, `s.label`."""

    def __init__(self, words: Mapping[str, Any], rng: Random, hidden: bool) -> None:
        self.calls: list[Call] = []
        self._words = words
        self._rng = rng
        self._hidden = hidden
        self._unused = list(HIDDEN_WORDS if hidden else VISIBLE_WORDS)
        self._records = 0

    def __getattr__(self, name: str) -> Any:
        return self._words[name]

    def word(self) -> str:
        """One that this scenario has not used."""
        return self._unused.pop(self._rng.randrange(len(self._unused)))

    def number(self, low: int, high: int) -> int:
        """Within both bounds: odd in a hidden scenario, and even in a visible test."""
        return self._rng.randrange(low + (low + self._hidden) % 2, high + 1, 2)

    def unknown_id(self) -> int:
        return self.number(100, 999)

    def send(self, method: str, target: str, body: Any = None, headers: Json | None = None) -> Sent:
        return Sent(self.calls, Call(method, target, body, headers=headers))

    def get(self, target: str, headers: Json | None = None) -> Sent:
        return self.send("GET", target, None, headers)

    def post(self, target: str, body: Any = None, headers: Json | None = None) -> Sent:
        return self.send("POST", target, body, headers)

    def put(self, target: str, body: Any = None, headers: Json | None = None) -> Sent:
        return self.send("PUT", target, body, headers)

    def delete(self, target: str, headers: Json | None = None) -> Sent:
        return self.send("DELETE", target, None, headers)

    def latest(self, key: str) -> str:
        """Stands for a key of the latest answer, in a later request."""
        return f"${{{len(self.calls)}.{key}}}"

    def draft(self, label: str | None = None, amount: int | None = None, group: int = 0) -> Json:
        """The body of a new record. `group` counts through the domain's groups."""
        return {
            self.label: self.word() if label is None else label,
            self.amount: self.number(10, 90) if amount is None else amount,
            self.group: self.groups[group],
        }

    def record(self, label: str | None = None, amount: int | None = None, group: int = 0) -> Json:
        """Create a record, and return it as the service should."""
        body = self.draft(label, amount, group)
        self.post(self.url, body).prepares()
        self._records += 1
        return {"id": self._records, **body}

    def sign_in(self, name: str | None = None) -> Json:
        """Open an account, and return the headers of its session."""
        credentials = {"name": name or self.word(), "password": self.word() * 4}
        self.post("/accounts", credentials).prepares()
        self.post("/sessions", credentials).prepares()
        return {"Authorization": f"Bearer {self.latest('token')}"}

    def simulate(self, **changes: int) -> None:
        """Let `seconds` pass, or set the upstream's `value` or its coming `failures`."""
        self.post("/sim", changes).prepares(200)

    @property
    def nodes(self) -> list[str]:
        return [f"n{number}" for number in range(1, self.node_count + 1)]

    @property
    def minority(self) -> list[str]:
        """As many of the first nodes as may be down while a majority is up."""
        return self.nodes[: self.node_count // 2]

    @property
    def majority(self) -> list[str]:
        """The other nodes."""
        return self.nodes[self.node_count // 2 :]

    def network(self, *down: str) -> None:
        """Seed the network afresh, with only these nodes cut off."""
        self.post("/sim/network", {"seed": self.number(1, 9999), "down": list(down)}).prepares(200)
