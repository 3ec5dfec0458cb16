"""An episode as TRL's `environment_factory` wants it: an object whose methods are the tools."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from inspect import Parameter, Signature
from typing import Any

from forgerl import problems
from forgerl.actions import ACT_TOOL, Action, spelling
from forgerl.client import Client, Episode
from forgerl.errors import ForgeRLError
from forgerl.trl.rows import Messages, reset_of, tools_met

Schema = Mapping[str, Any]
_TYPES = {"integer": int, "number": float, "boolean": bool, "array": list, "object": dict}


class _Player:
    """TRL takes every public method but `reset` and `get_reward` for a tool."""

    _schemas: Sequence[Schema] = (ACT_TOOL,)

    def __init__(self, client: Client) -> None:
        self._client = client
        self._episode: Episode | None = None
        self._failure: ForgeRLError | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _player, (self._client, self._schemas), self.__dict__

    def reset(self, prompt: Messages, **_: Any) -> str:
        self._episode, self._failure = self._client.reset(**reset_of(prompt)), None
        own = self._episode.observation.tools
        if not own:
            return "\n\nSend each reply by calling the tool `act`."
        if missing := [name for tool in own if not hasattr(self, name := tool["function"]["name"])]:
            raise ValueError(
                f"{self._episode.observation.env} has the tool {missing[0]!r}, which the trainer "
                "was not given. Name the environment: environment_factory(client, env)."
            )
        return ""

    def get_reward(self) -> float:
        if self._episode is None:
            raise RuntimeError("Call reset() first.")
        self._episode.close()
        if self._failure:
            raise self._failure
        return self._episode.total_reward

    def _step(self, action: Action) -> str:
        if self._episode is None or self._episode.done:
            return "The episode is over."
        try:
            return self._episode.step(action).observation.update
        except ForgeRLError as error:
            # TRL would show the error to the model and train on; `get_reward` raises it instead.
            self._failure = error
            raise


class ToolEnvironment(_Player):
    """An episode whose replies are plain text. The model plays by calling `act`."""

    def act(self, reply: str) -> str:
        """Send your next move or answer, and learn what it caused.

        Args:
            reply: The move or answer, in the format that the task asks for.
        """
        return self._step(spelling(reply))


def environment_factory(client: Client, env: str | None = None, **params: Any) -> Callable[[], Any]:
    """For `environment_factory`. The model's chat template must support tool calls.

    The model gets the tools of `env`, or by default those of the data sets that `dataset` has made
    with this client. An environment with no tools of its own is played through `act`.
    """
    if env is None:
        return _Factory(client, tools_met.setdefault(client, {}))
    with problems.opened(client, [{"env": env, **params}]) as (episode,):
        tools = episode.observation.tools
    return _Factory(client, {tool["function"]["name"]: tool for tool in tools})


@dataclass(eq=False)
class _Factory:
    client: Client
    tools: Mapping[str, Schema]

    def __call__(self) -> _Player:
        return _player(self.client, [*self.tools.values()] or [ACT_TOOL])


def _player(client: Client, schemas: Sequence[Schema]) -> _Player:
    return _player_class(json.dumps(schemas))(client)


@cache  # TRL matches an instance to its reward by its class.
def _player_class(schemas: str) -> type[_Player]:
    tools = json.loads(schemas)
    own = {
        tool["function"]["name"]: _method(tool["function"]) for tool in tools if tool != ACT_TOOL
    }
    if not own:
        return ToolEnvironment
    parent = ToolEnvironment if ACT_TOOL in tools else _Player
    return type("ToolEnvironment", (parent,), {**own, "_schemas": tools})


def _method(function: Schema) -> Callable[..., str]:
    """A method from whose signature and docstring transformers derives the schema again."""
    name, schema = function["name"], function.get("parameters", {})
    properties, required = schema.get("properties", {}), schema.get("required", ())

    def call(self: _Player, /, **arguments: Any) -> str:
        return self._step({"tool": name, "arguments": arguments})

    hints = {key: _hint(spec) for key, spec in properties.items()}
    parameters = [
        Parameter(
            key, Parameter.KEYWORD_ONLY, default=Parameter.empty if key in required else None
        ).replace(annotation=hint)
        for key, hint in hints.items()
    ]
    lines = "".join(f"\n    {key}: {_help(key, spec)}" for key, spec in properties.items())
    call.__name__, call.__annotations__ = name, hints
    call.__doc__ = (function.get("description") or name) + (lines and f"\n\nArgs:{lines}")
    this = Parameter("self", Parameter.POSITIONAL_ONLY)
    call.__dict__["__signature__"] = Signature([this, *parameters])
    return call


def _hint(spec: Schema) -> Any:
    kind = spec.get("type")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "array" and "items" in spec:
        return list.__class_getitem__(_hint(spec["items"]))
    return _TYPES.get(str(kind), str)


def _help(key: str, spec: Schema) -> str:
    text = " ".join(spec.get("description", key).split())
    choices = spec.get("enum")
    return f"{text} (choices: {json.dumps(choices)})" if choices else text
