"""The one door for effects: running code, calling a model, any slow work.

The runner caches by content, shares one run among concurrent askers, and owns the pools that do
the work. `Effects` is its face for a single step: it records what is not deterministic and plays
that back on restore.
"""

import asyncio
import json
import os
from abc import ABC, abstractmethod
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from hashlib import blake2b
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, cast

from pydantic import TypeAdapter

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.pacing import Pacer
from forgerl_envs.core.sizes import deep_size

T = TypeVar("T")

CALLER: ContextVar[Hashable] = ContextVar("caller", default=None)
"""Whose request the current task serves. Pools share their workers fairly among callers."""
_KEPT = "kept:"
VERDICT = "verdict:"
"""How the kind of a recorded verdict begins. Its number within the step follows."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class RunnerSettings:
    """The operator's choices. No request can set or read them."""

    workers: int = field(default_factory=usable_cores)
    cache_entries: int = 8192
    allow_unconfined: bool = False
    """Run model-written code even where the sandbox cannot isolate it."""
    cache_bytes: int = 256 * 2**20
    llm: Any = None
    """An `LlmSettings`, whose package lies above this one. Read it with `LlmSettings.of`."""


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
        self.pacer = Pacer()
        self.cached_bytes = 0
        self._results: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._running: dict[Hashable, asyncio.Task[Any]] = {}
        self._resources: dict[object, Resource] = {}
        self._computing = ThreadPoolExecutor(1, thread_name_prefix="compute")

    def resource(self, make: Callable[[RunnerSettings], R]) -> R:
        """This runner's one instance of a resource class, closed with the runner."""
        if make not in self._resources:
            self._resources[make] = make(self.settings)
        return cast(R, self._resources[make])

    async def compute(self, work: Callable[..., T], *arguments: object) -> T:
        """Run long Python code off the event loop.

        One thread does it all: more would finish no sooner, and each would hold up the loop.
        """
        return await asyncio.get_running_loop().run_in_executor(self._computing, work, *arguments)

    async def run(self, effect: Effect[T]) -> T:
        content = effect.key()
        if content is None:
            self.misses[effect.kind] += 1
            return await effect.perform(self)
        key = (effect.kind, content)
        if key in self._results:
            self.hits[effect.kind] += 1
            self._results.move_to_end(key)
            return cast(T, self._results[key][0])
        if key in self._running:
            self.hits[effect.kind] += 1
        else:
            self.misses[effect.kind] += 1
            self._running[key] = asyncio.create_task(self._perform(key, effect))
        # Shielded, so that an asker who gives up does not cancel the work for its siblings.
        result = await asyncio.shield(self._running[key])
        await self.pacer.give_way()  # All who shared the run wake at once.
        return cast(T, result)

    async def _perform(self, key: Hashable, effect: Effect[T]) -> T:
        try:
            result = await effect.perform(self)
        finally:
            del self._running[key]
        # An accident such as a time-out must not be served to later episodes as a fact.
        if effect.always_recorded or effect.to_record(result) is None:
            self._cache(key, result)
        return result

    def _cache(self, key: Hashable, result: Any) -> None:
        size, settings = deep_size((key, result)), self.settings
        if size > settings.cache_bytes:
            return
        self._results[key] = (result, size)
        self.cached_bytes += size
        while (
            len(self._results) > settings.cache_entries or self.cached_bytes > settings.cache_bytes
        ):
            _, (_, freed) = self._results.popitem(last=False)
            self.cached_bytes -= freed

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

    __slots__ = ("_count", "_judged", "_playback", "_verdicts", "call_index", "inputs", "runner")

    def __init__(self, runner: Runner, playback: Sequence[Mapping[str, Any]] | None = None) -> None:
        self.runner = runner
        self.inputs: list[Mapping[str, Any]] = []
        self._playback = None if playback is None else {_place(item): item for item in playback}
        self._count = 0
        self._verdicts = 0
        self._judged = 0
        """How many effects had run at the last verdict."""
        self.call_index = 0
        """Which of the reply's tool calls is running. Each keeps its own texts."""

    @property
    def replaying(self) -> bool:
        return self._playback is not None

    async def run(self, effect: Effect[T]) -> T:
        index = self._count
        self._count += 1
        if self._playback is not None:
            item, verdict = self._playback.get(index), self._playback.get(self._next_verdict)
            # Code that now behaves otherwise may need more runs than its verdict first took.
            extra = verdict is not None and index >= verdict["index"]
            if effect.always_recorded or (item and not extra):
                return self._play_back(effect, item)
        result = await self.runner.run(effect)
        if (data := effect.to_record(result)) is not None:
            self.inputs.append({"index": index, "kind": effect.kind, "result": data})
        return result

    def keep(self, name: str, text: str) -> str:
        """Text for the prompt that another run might word otherwise, such as a program's output.

        It goes into the record, and a replay gets it back in place of `text`. A record can claim
        any text, so no reward may depend on it. A name holds one text for a reset, a step
        or a tool call.
        """
        kind = f"{_KEPT}{name}#{self.call_index}" if self.call_index else _KEPT + name
        item = next((item for item in self.inputs if item["kind"] == kind), None)
        if item is None:
            item = (self._playback or {}).get(kind) or {"index": 0, "kind": kind, "result": text}
            self.inputs.append(item)
        if not isinstance(kept := item["result"], str):
            raise RequestError("record_altered", f"The record's {kind!r} input is not text.")
        return kept

    def keep_verdict(self, found: T) -> T:
        """What the runs just made of model-written code came to. Other runs might differ.

        It goes into the record, and a replay gets it back in place of `found`. Where the two
        differ, the input is marked `unconfirmed`: the code may use chance or the clock, or the
        record is forged. So never cache what this returns. `found` is a bool, or a dataclass
        whose annotations say what a record may claim.
        """
        kind, shape = self._next_verdict, _shape(cast(type, type(found)))
        self._verdicts += 1
        if self._playback is None:
            result = shape.dump_python(found, mode="json")
            self.inputs.append({"index": self._count, "kind": kind, "result": result})
            return found
        if (item := self._playback.get(kind)) is None:  # The first release recorded no verdicts.
            return found
        try:
            recorded: T = shape.validate_json(json.dumps(item["result"]), strict=True)
        except ValueError as error:
            raise _malformed(kind, error) from None
        self._take_recorded_runs(self._playback, item["index"])
        entry = {"index": item["index"], "kind": kind, "result": item["result"]}
        self.inputs.append(entry if recorded == found else {**entry, "unconfirmed": True})
        return recorded

    @property
    def _next_verdict(self) -> str:
        return f"{VERDICT}{self._verdicts}"

    def _take_recorded_runs(self, playback: Mapping[Hashable, Mapping[str, Any]], end: int) -> None:
        """Go on as if the runs since the last verdict had been the record's."""

        def since(item: Mapping[str, Any]) -> bool:
            return isinstance(place := _place(item), int) and place >= self._judged

        self.inputs[:] = [item for item in self.inputs if not since(item)]
        self.inputs += [item for item in playback.values() if since(item) and item["index"] < end]
        self._count = self._judged = end

    def _play_back(self, effect: Effect[T], item: Mapping[str, Any] | None) -> T:
        if item is None or item["kind"] != effect.kind:
            message = f"The record lacks the {effect.kind!r} input that this step needs."
            raise RequestError("record_altered", message)
        try:
            result = effect.from_record(item["result"])
        except (ValueError, TypeError, KeyError) as error:
            raise _malformed(effect.kind, error) from None
        self.inputs.append(item)
        return result


def _place(item: Mapping[str, Any]) -> Hashable:
    """What is kept is found by its kind, so that it does not shift the indices of effects."""
    kept = item["kind"].startswith((_KEPT, VERDICT))
    return cast(Hashable, item["kind"] if kept else item["index"])


@cache
def _shape(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def _malformed(kind: str, error: Exception) -> RequestError:
    message = f"The record's {kind!r} input is malformed: {str(error)[:200]}"
    return RequestError("record_altered", message)
