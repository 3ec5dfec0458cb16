"""The asyncio client. Each method does what its namesake in `forgerl.client` does."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any, Self, TypeVar

import httpx

from forgerl.actions import Action
from forgerl.calls import DEFAULT_URL, Call, Calls, Send, http_options
from forgerl.errors import ForgeRLError
from forgerl.tracked import Tracked
from forgerl.wire import EnvInfo, Record, Result, State

T = TypeVar("T")


class AsyncEpisode(Tracked):
    def __init__(self, client: "AsyncClient", reply: dict[str, Any], steps: list[Any]) -> None:
        super().__init__(reply, steps)
        self.client = client

    async def step(self, text: Action) -> Result:
        return await self.client._run(self.client._calls.step(self, text))

    async def fork(self, count: int = 1) -> "list[AsyncEpisode]":
        return await self.client._run(self.client._calls.fork(self, count))

    async def workspace(self) -> bytes:
        return await self.client._run(self.client._calls.workspace(self))

    async def mcp_url(self) -> str:
        return await self.client._run(self.client._calls.mcp_url(self))

    async def state(self) -> State:
        return await self.client._run(self.client._calls.state(self))

    async def close(self) -> None:
        await self.client.free([self])


class AsyncClient:
    """`Client` for asyncio. At most `connections` requests are under way; the rest queue."""

    def __init__(
        self,
        url: str = DEFAULT_URL,
        token: str | None = None,
        timeout: float = 300.0,
        retries: int = 10,
        batch_size: int = 256,
        connections: int = 32,
        fields: Sequence[str] | None = None,
    ) -> None:
        self.url = url
        limits = httpx.Limits(max_connections=connections, max_keepalive_connections=connections)
        self._http = httpx.AsyncClient(limits=limits, **http_options(url, token, timeout))
        # httpx's own queue takes time quadratic in its length.
        self._turns = asyncio.Semaphore(connections)
        self._calls: Calls[AsyncEpisode] = Calls(
            url, partial(AsyncEpisode, self), retries, batch_size, fields
        )

    async def reset(self, env: str | None = None, **params: Any) -> AsyncEpisode:
        return await self._run(self._calls.reset(env, params))

    async def reset_batch(
        self, items: Sequence[Mapping[str, Any]]
    ) -> list[AsyncEpisode | ForgeRLError]:
        return await self._run(self._calls.reset_batch(items))

    async def reset_group(
        self, count: int, /, env: str | None = None, **params: Any
    ) -> list[AsyncEpisode]:
        return await self._run(self._calls.reset_group(count, env, params))

    async def reset_groups(
        self, items: Sequence[Mapping[str, Any]], count: int
    ) -> list[list[AsyncEpisode] | ForgeRLError]:
        return await self._run(self._calls.reset_groups(items, count))

    async def step_batch(
        self, moves: Sequence[tuple[AsyncEpisode, Action]]
    ) -> list[Result | ForgeRLError]:
        return await self._run(self._calls.step_batch(moves))

    async def restore(self, record: Record | Mapping[str, Any]) -> AsyncEpisode:
        return await self._run(self._calls.restore(record))

    async def free(self, episodes: Sequence[AsyncEpisode]) -> None:
        await self._run(self._calls.free(episodes))

    async def envs(self) -> list[EnvInfo]:
        return await self._run(self._calls.envs())

    async def curriculum(self) -> dict[str, Any]:
        return await self._run(self._calls.get("/curriculum"))

    async def health(self) -> dict[str, Any]:
        return await self._run(self._calls.get("/health"))

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def _run(self, call: Call[T]) -> T:
        outcome = None
        with closing(call):  # Tells the call at once that it was cancelled.
            while True:
                try:
                    order = call.send(outcome)
                except StopIteration as finished:
                    return finished.value  # type: ignore[no-any-return]
                outcome = await self._carry_out(order)

    async def _carry_out(self, order: Send | float) -> httpx.Response | httpx.TransportError | None:
        if not isinstance(order, Send):
            await asyncio.sleep(order)
            return None
        try:
            async with self._turns:
                return await self._http.request(
                    order.method, order.path, content=order.content, headers=order.headers
                )
        except httpx.TransportError as error:
            return error
