"""The one door for effects: running code, calling a model, any slow work.

The runner caches by content, shares one run among concurrent askers, and owns the pools that do
the work. `Effects` is its face for a single step: it records what is not deterministic and plays
that back on restore.
"""

import asyncio
import os
from abc import ABC, abstractmethod
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, cast

from forgerl_envs.errors import RequestError

T = TypeVar("T")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class RunnerSettings:
    """The operator's choices. No request can set or read them."""

    workers: int = field(default_factory=usable_cores)
    cache_entries: int = 8192
    allow_unconfined: bool = False
    """Run model-written code even where the sandbox cannot isolate it."""
    llm_url: str | None = None
    llm_model: str | None = None
    llm_key: str | None = field(default=None, repr=False)
    llm_roles: Mapping[str, str] = field(default_factory=dict)
    """A model name, or `simulated`, for each role that is not to use `llm_model`."""
    llm_timeout: float = 120.0
    llm_retries: int = 2
    llm_concurrency: int = 8
    llm_max_tokens: int = 4096
    """In one reply of a live agent."""
    llm_scale: int | None = None
    """A live call's expected cost, as a multiple of a simulated one's price. Default: 2."""


class Resource(Protocol):
    """A pool or a connection that effects share. It starts its work lazily."""

    async def aclose(self) -> None: ...


R = TypeVar("R", bound=Resource)


class Effect(ABC, Generic[T]):
    """A description of work. Its result is shared among episodes, so nobody may change it."""

    kind: ClassVar[str]
    """Names the effect in records and metrics."""
    always_recorded: ClassVar[bool] = False
    """True if no two runs need agree, as with a live model. A restore then never performs it."""

    @abstractmethod
    def key(self) -> Hashable | None:
        """Small, and equal for equal work (see `content_key`). None is never cached."""

    @abstractmethod
    async def perform(self, runner: "Runner") -> T:
        """Do the work without blocking the event loop. Raise `Outage` if we cannot."""

    def to_record(self, result: T) -> Any | None:
        """JSON for a result that another run might not give; None if any run would."""
        return None

    def from_record(self, data: Any) -> T:
        """Undo `to_record`. The data is untrusted: raise `ValueError` if it is malformed."""
        raise ValueError("this effect is never recorded")


def content_key(*parts: str | bytes) -> bytes:
    digest = blake2b(digest_size=20)
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8))
        digest.update(data)
    return digest.digest()


class Runner:
    """Belongs to one event loop. Use it as `async with Runner() as runner`."""

    def __init__(self, settings: RunnerSettings | None = None) -> None:
        self.settings = settings or RunnerSettings()
        self.hits: Counter[str] = Counter()
        self.misses: Counter[str] = Counter()
        self._results: OrderedDict[Hashable, Any] = OrderedDict()
        self._running: dict[Hashable, asyncio.Task[Any]] = {}
        self._resources: dict[object, Resource] = {}

    def resource(self, make: Callable[[RunnerSettings], R]) -> R:
        """This runner's one instance of a resource class, closed with the runner."""
        if make not in self._resources:
            self._resources[make] = make(self.settings)
        return cast(R, self._resources[make])

    async def run(self, effect: Effect[T]) -> T:
        content = effect.key()
        if content is None:
            self.misses[effect.kind] += 1
            return await effect.perform(self)
        key = (effect.kind, content)
        if key in self._results:
            self.hits[effect.kind] += 1
            self._results.move_to_end(key)
            return cast(T, self._results[key])
        if key in self._running:
            self.hits[effect.kind] += 1
        else:
            self.misses[effect.kind] += 1
            self._running[key] = asyncio.create_task(self._perform(key, effect))
        # Shielded, so that an asker who gives up does not cancel the work for its siblings.
        return cast(T, await asyncio.shield(self._running[key]))

    async def _perform(self, key: Hashable, effect: Effect[T]) -> T:
        try:
            result = await effect.perform(self)
        finally:
            del self._running[key]
        # An accident such as a time-out must not be served to later episodes as a fact.
        if effect.always_recorded or effect.to_record(result) is None:
            self._results[key] = result
            if len(self._results) > self.settings.cache_entries:
                self._results.popitem(last=False)
        return result

    async def aclose(self) -> None:
        running = list(self._running.values())
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        while self._resources:
            await self._resources.popitem()[1].aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


class Effects:
    """The runner as one reset or step sees it. Ask for effects in an order that never varies."""

    __slots__ = ("_count", "_playback", "inputs", "runner")

    def __init__(self, runner: Runner, playback: Sequence[Mapping[str, Any]] | None = None) -> None:
        self.runner = runner
        self.inputs: list[Mapping[str, Any]] = []
        self._playback = None if playback is None else {item["index"]: item for item in playback}
        self._count = 0

    @property
    def replaying(self) -> bool:
        return self._playback is not None

    async def run(self, effect: Effect[T]) -> T:
        index = self._count
        self._count += 1
        if self._playback is not None and (index in self._playback or effect.always_recorded):
            return self._play_back(effect, self._playback.get(index))
        result = await self.runner.run(effect)
        if (data := effect.to_record(result)) is not None:
            self.inputs.append({"index": index, "kind": effect.kind, "result": data})
        return result

    def _play_back(self, effect: Effect[T], item: Mapping[str, Any] | None) -> T:
        if item is None or item["kind"] != effect.kind:
            message = f"The record lacks the {effect.kind!r} input that this step needs."
            raise RequestError("record_altered", message)
        try:
            result = effect.from_record(item["result"])
        except (ValueError, TypeError, KeyError) as error:
            message = f"The record's {effect.kind!r} input is malformed: {str(error)[:200]}"
            raise RequestError("record_altered", message) from None
        self.inputs.append(item)
        return result
