"""An environment from plain typed methods. Each call works on a copy of the task's attributes."""

import asyncio
import inspect
import random
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, ClassVar, NamedTuple

from pydantic_core import to_json

from forgerl.actions import tool_call
from forgerl.wire import Observation
from forgerl_envs.answers.reasoning import visible
from forgerl_envs.answers.tool_calls import Schema, read_tool_call, read_tool_calls
from forgerl_envs.core.environment import Change, Environment, StopReason, Transition, View
from forgerl_envs.core.errors import Outage, RequestError, quoted, suggest
from forgerl_envs.core.identity import problem_id
from forgerl_envs.core.method_tools import MethodTool, sample_call
from forgerl_envs.core.params import Params
from forgerl_envs.core.runner import Effects
from forgerl_envs.keyed import Key
from forgerl_envs.variations.splits import owned_key

_SAMPLES = 4
_HOOKS = ("setup", "on_text", "best_reply")


class ToolError(Exception):
    """The model's mistake. It is shown the message, and the call changes nothing."""


@dataclass(frozen=True)
class Done:
    """What a tool returns to end the episode."""

    reward: float
    """True counts as 1, and False as 0."""
    text: str = ""
    success: bool | None = None
    """By default, whether the reward is at least 1."""


class TaskState(NamedTuple):
    params: Params
    attributes: Mapping[str, Any]
    task: str
    history: tuple[tuple[str, str], ...] = ()
    """Each call or text, and its result."""


class ToolTask(Environment[Any, TaskState]):
    """Set `name` and define `setup`. Every other public method, plain or async, is a tool.

    Keep an episode's data in attributes that `copy.deepcopy` can copy. A tool returns text, JSON
    data or `Done`, and must do the same whenever it has the same attributes and arguments.
    """

    params_type: type[Params] = Params
    max_calls: int = 20
    """An episode that has not ended after this many calls, valid or not, fails. `setup` may
    set it."""
    separates_splits: bool = True
    """Whether to call `setup` again until it poses a task that the split owns. Turn it off where
    `setup` reads `self.params.split` itself."""
    params: Params
    """The episode's reset parameters, such as `level` and `split`."""
    _tools: ClassVar[Mapping[str, MethodTool]] = MappingProxyType({})

    @abstractmethod
    def setup(self, rng: random.Random) -> str:
        """Set the episode's attributes, with luck from `rng` alone, and return the task."""

    def on_text(self, text: str) -> Any:
        """Answer a reply that calls no tool, as a tool would. Its reasoning has been dropped."""
        raise ToolError(f"That is no tool call. The tools are: {', '.join(self._tools)}.")

    def best_reply(self) -> str:
        """Optional: the next call of a right solution, for warm-ups and the audit."""
        raise NotImplementedError

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        tools: dict[str, MethodTool] = {}
        for base in reversed(cls.__mro__):
            if "_tools" in vars(base):
                tools |= vars(base)["_tools"]
            elif not issubclass(ToolTask, base):
                tools |= {name: MethodTool(name, method) for name, method in _methods(base)}
        for name in tools.keys() & dir(ToolTask):  # A tool may be named `guess` or `step`.
            setattr(cls, name, getattr(ToolTask, name))
        cls._tools = MappingProxyType(tools)
        cls.has_oracle = cls.best_reply is not ToolTask.best_reply

    async def reset(self, params: Params, effects: Effects) -> TaskState:
        posed: dict[Key, TaskState] = {}
        own, setup = {k: v for k, v in vars(self).items() if k != "settings"}, type(self).setup

        async def pose(key: Key) -> str:
            if key not in posed:
                task, attributes = await self._call(params, own, setup, rng=key.rng())
                if not isinstance(task, str):
                    raise Outage("task_failed", f"`setup` of {self.name} must return text.", 500)
                posed[key] = TaskState(params, attributes, task)
            return posed[key].task

        async def identify(key: Key) -> str:
            await pose(key)
            return problem_id("1", {}, self.problem_content(params, posed[key]))

        key = params.key
        if self.separates_splits:
            # Where the task's text never varies, the attributes tell the problems apart.
            texts = {await pose(Key().fold("sample", n)) for n in range(_SAMPLES)}
            key = await owned_key(key, params.split, pose if len(texts) > 1 else identify)
        await pose(key)
        return posed[key]

    async def step(self, state: TaskState, text: str, effects: Effects) -> Transition[TaskState]:
        call = read_tool_call(text, self.list_tools(state))
        said, attributes = tool_call(*call) if call else visible(text), state.attributes
        try:
            method, arguments = self._find(*call) if call else (type(self).on_text, {"text": said})
            value, attributes = await self._call(state.params, attributes, method, **arguments)
        except ToolError as error:
            value = f"Error: {error}"
        result = value.text if isinstance(value, Done) else _as_text(value)
        state = state._replace(attributes=attributes, history=(*state.history, (said, result)))
        if isinstance(value, Done):
            won = bool(value.reward >= 1 if value.success is None else value.success)
            reason = StopReason.SOLVED if won else StopReason.FAILED
            return Transition(state, {"task": float(value.reward)}, result, reason, won)
        over = len(state.history) >= self._limit(state)
        return Transition(state, {"task": 0.0}, result, StopReason.STEP_LIMIT if over else None)

    def observe(self, state: TaskState) -> View:
        task = f"{state.task}\nYou may make up to {self._limit(state)} calls."
        return View("\n\n".join([task, *map("\n".join, state.history)]))

    async def oracle(self, state: TaskState, effects: Effects) -> str:
        if not self.has_oracle:
            message = f"{self.name} has no `oracle` policy. Give it the method `best_reply`."
            raise RequestError("unknown_policy", message)
        return str((await self._call(state.params, state.attributes, type(self).best_reply))[0])

    def guess(self, observation: Observation, key: Key) -> str:
        words: list[str] = re.findall(r"\w+", observation.prompt)
        if not observation.tools:
            return key.choice(words)
        function = key.fold("tool").choice(observation.tools)["function"]
        return sample_call(function, words, key.below(len(words)))

    def list_tools(self, state: TaskState) -> Sequence[Schema]:
        return [tool.schema for tool in self._tools.values()]

    def read_reply(self, state: TaskState, text: str) -> str | None:
        if calls := read_tool_calls(text, self.list_tools(state)):
            return "\n".join(tool_call(*call) for call in calls)
        return None if type(self).on_text is ToolTask.on_text else visible(text) or None

    def describe_update(self, change: Change[TaskState]) -> str:
        return change.feedback

    def problem_content(self, params: Params, state: TaskState) -> object:
        return state.task, state.attributes

    def large_parts(self, state: TaskState) -> Iterable[object]:
        return state.attributes.values()

    def _limit(self, state: TaskState) -> int:
        return int(state.attributes.get("max_calls", self.max_calls))

    def _find(self, name: str, arguments: Any) -> tuple[Callable[..., Any], dict[str, Any]]:
        if name not in self._tools:
            raise ToolError(f"There is no tool {quoted(name)}. {suggest(name, self._tools)}")
        try:
            return self._tools[name].method, self._tools[name].parse(arguments)
        except RequestError as error:
            raise ToolError(error.message) from None

    async def _call(
        self,
        params: Params,
        attributes: Mapping[str, Any],
        method: Callable[..., Any],
        /,
        **arguments: Any,
    ) -> tuple[Any, Mapping[str, Any]]:
        """What a method returns, and the attributes that it leaves."""
        task = object.__new__(type(self))

        def work() -> Any:
            task.__dict__ = deepcopy(dict(attributes)) | {"params": params}
            return method(task, **arguments)

        try:
            value = await asyncio.to_thread(work)
            value = await value if inspect.isawaitable(value) else value
            return value, {k: v for k, v in vars(task).items() if k != "params"}
        except (ToolError, Outage):
            raise
        except Exception as error:
            message = (
                f"{method.__qualname__} raised {type(error).__name__}: {str(error)[:300]}. "
                "If the model is at fault, raise ToolError."
            )
            raise Outage("task_failed", message, 500) from error


def _methods(cls: type) -> Iterable[tuple[str, Callable[..., Any]]]:
    for name, member in vars(cls).items():
        if inspect.isfunction(member) and not name.startswith("_") and name not in _HOOKS:
            yield name, member


def _as_text(value: object) -> str:
    if value is None:
        return "Done."
    if isinstance(value, str):
        return value
    # A set's order differs between processes.
    return to_json(sorted(value, key=repr) if isinstance(value, set) else value).decode()
