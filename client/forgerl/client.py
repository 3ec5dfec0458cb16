"""The blocking client."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from importlib import import_module
from typing import Any, Self, TypeVar

import httpx

from forgerl.actions import Action
from forgerl.calls import DEFAULT_URL, Call, Calls, Send, http_options
from forgerl.errors import ForgeRLError
from forgerl.tracked import Tracked
from forgerl.wire import EnvInfo, Record, Result, State

T = TypeVar("T")


class Episode(Tracked):
    """One episode on a server. `observation`, `reward` and `done` follow its last step."""

    def __init__(self, client: "Client", reply: dict[str, Any], steps: list[Any]) -> None:
        super().__init__(reply, steps)
        self.client = client

    def step(self, text: Action) -> Result:
        """Send the model's raw reply, or a tool call as `{"tool": NAME, "arguments": {...}}`."""
        return self.client._run(self.client._calls.step(self, text))

    def fork(self, count: int = 1) -> "list[Episode]":
        """Independent copies of the episode as it stands, which will meet the same luck."""
        return self.client._run(self.client._calls.fork(self, count))

    def workspace(self) -> bytes:
        """A zip of the project that a finished Forge episode built."""
        return self.client._run(self.client._calls.workspace(self))

    def mcp_url(self) -> str:
        """An address at which an agent plays this episode, and nothing else, with no token."""
        return self.client._run(self.client._calls.mcp_url(self))

    def state(self) -> State:
        """Where the episode stands on the server, with the steps that an agent took over MCP."""
        return self.client._run(self.client._calls.state(self))

    def close(self) -> None:
        """Free the episode on the server. Its record stays readable here."""
        self.client.free([self])


class Client:
    """Plays episodes over HTTP.

    A request that meets an outage is sent again up to `retries` times, with back-off, and an
    episode that the server has lost is restored from its record. What still fails raises
    `ServerFailure`. A wrong request raises `RequestRefused` at once.

    `fields` names the optional fields of an observation that the caller reads, such as
    `["prompt"]`. The server then computes and sends no other.

    A client can be pickled, with its token, and used after `fork()`.
    """

    def __init__(
        self,
        url: str = DEFAULT_URL,
        token: str | None = None,
        timeout: float = 300.0,
        retries: int = 10,
        batch_size: int = 256,
        fields: Sequence[str] | None = None,
    ) -> None:
        self.url = url
        self._arguments = (url, token, timeout, retries, batch_size, fields)
        self._options = http_options(url, token, timeout)
        self._pools = {os.getpid(): httpx.Client(**self._options)}
        self._calls: Calls[Episode] = Calls(
            url, partial(Episode, self), retries, batch_size, fields
        )

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        return type(self), self._arguments

    @property
    def _http(self) -> httpx.Client:
        """A forked child must not read from its parent's connections, so it opens its own."""
        if (process := os.getpid()) not in self._pools:
            self._pools[process] = httpx.Client(**self._options)
        return self._pools[process]

    def reset(self, env: str | None = None, **params: Any) -> Episode:
        return self._run(self._calls.reset(env, params))

    def reset_batch(self, items: Sequence[Mapping[str, Any]]) -> list[Episode | ForgeRLError]:
        """An episode for each set of reset parameters, or its error, in order."""
        return self._run(self._calls.reset_batch(items))

    def reset_group(self, count: int, /, env: str | None = None, **params: Any) -> list[Episode]:
        """`count` episodes of one reset, which share their problem and their random draws."""
        return self._run(self._calls.reset_group(count, env, params))

    def reset_groups(
        self, items: Sequence[Mapping[str, Any]], count: int
    ) -> list[list[Episode] | ForgeRLError]:
        """A group for each set of reset parameters, or its error, in order."""
        return self._run(self._calls.reset_groups(items, count))

    def step_batch(self, moves: Sequence[tuple[Episode, Action]]) -> list[Result | ForgeRLError]:
        """A result for each episode and reply, or its error, in order."""
        return self._run(self._calls.step_batch(moves))

    def restore(self, record: Record | Mapping[str, Any]) -> Episode:
        return self._run(self._calls.restore(record))

    def free(self, episodes: Sequence[Episode]) -> None:
        """Best effort: the server reclaims by itself what this misses."""
        self._run(self._calls.free(episodes))

    def envs(self) -> list[EnvInfo]:
        return self._run(self._calls.envs())

    def curriculum(self) -> dict[str, Any]:
        return self._run(self._calls.get("/curriculum"))

    def health(self) -> dict[str, Any]:
        return self._run(self._calls.get("/health"))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _run(self, call: Call[T]) -> T:
        outcome = None
        with closing(call):  # Tells the call at once that it was interrupted.
            while True:
                try:
                    order = call.send(outcome)
                except StopIteration as finished:
                    return finished.value  # type: ignore[no-any-return]
                outcome = self._carry_out(order)

    def _carry_out(self, order: Send | float) -> httpx.Response | httpx.TransportError | None:
        if not isinstance(order, Send):
            time.sleep(order)
            return None
        try:
            return self._http.request(
                order.method, order.path, content=order.content, headers=order.headers
            )
        except httpx.TransportError as error:
            return error


def __getattr__(name: str) -> Any:
    """OpenEnv's `AutoEnv` looks for its classes here. They are imported only then."""
    if name not in ("ForgerlEnv", "ForgerlAction", "ForgerlObservation"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("forgerl.openenv_client"), name)
