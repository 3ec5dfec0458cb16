"""An episode is a value: stepping gives a new one, and forking is sharing one.

What every step builds is a named tuple: a frozen dataclass takes several times as long to make.
"""

import json
import math
import zlib
from collections.abc import Container, Mapping, Sequence
from typing import Any, NamedTuple

from forgerl.wire import COMPACT_FORMAT, OPTIONAL_FIELDS, Observation
from forgerl_envs.answers.tool_calls import unwrap_act
from forgerl_envs.core.environment import Change, Environment, StopReason, View
from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.core.identity import problem_id
from forgerl_envs.core.params import Params
from forgerl_envs.core.runner import Effects, Runner
from forgerl_envs.core.sizes import deep_size
from forgerl_envs.core.tool_steps import CallResult, joined, run_reply

Inputs = Sequence[Mapping[str, Any]]


class Step(NamedTuple):
    encoded: bytes
    """The reply in UTF-8. As a `str`, one emoji would make all of it take four bytes a letter."""
    reward: float
    rewards: Mapping[str, float]
    digest: int
    inputs: Inputs
    trace: Mapping[str, Any] | None

    @property
    def text(self) -> str:
        return self.encoded.decode(errors="surrogatepass")

    def to_record(self) -> dict[str, Any]:
        return {"text": self.text, **self.outcome()}

    def outcome(self) -> dict[str, Any]:
        """The step's entry in the record, less its text."""
        entry = {
            "reward": self.reward,
            "rewards": dict(self.rewards),
            "digest": f"{self.digest:08x}",
        }
        if self.inputs:
            entry["inputs"] = list(self.inputs)
        if self.trace:
            entry["trace"] = dict(self.trace)
        return entry


class Episode(NamedTuple):
    env: Environment[Any, Any]
    params: Params
    inputs: Inputs
    state: Any
    view: View
    first_digest: int
    problem: str
    """The id that episodes of the same problem share."""
    recorded_bytes: int
    """What the replies and the recorded inputs take in memory."""
    steps: tuple[Step, ...] = ()
    feedback: str = ""
    stop_reason: StopReason | None = None
    success: bool | None = None
    previous: tuple[Any, str] | None = None
    """The state and the prompt that the last reply answered."""
    tool_results: tuple[CallResult, ...] = ()

    @classmethod
    async def start(
        cls,
        env: Environment[Any, Any],
        params: Params,
        runner: Runner,
        playback: Inputs | None = None,
    ) -> "Episode":
        effects = Effects(runner, playback)
        state = await env.reset(params, effects)
        view = env.observe(state)
        stated = params.to_record()
        if env.older_versions:  # Records from before the second major version do not name theirs.
            stated.pop("version", None)
        digest = _checksum(0, json.dumps(stated, sort_keys=True).encode(), view.prompt)
        inputs = tuple(effects.inputs)
        problem = problem_id(env.version_of(params), stated, env.problem_content(params, state))
        size = deep_size(inputs) if inputs else 0
        return cls(env, params, inputs, state, view, digest, problem, size)

    @property
    def digest(self) -> int:
        """A checksum of the parameters, and of all replies and prompts so far."""
        return self.steps[-1].digest if self.steps else self.first_digest

    def digest_at(self, step_count: int) -> str:
        """As a record spells it."""
        return f"{self.steps[step_count - 1].digest if step_count else self.first_digest:08x}"

    @property
    def done(self) -> bool:
        return self.stop_reason is not None

    @property
    def total_reward(self) -> float:
        return math.fsum(step.reward for step in self.steps)

    @property
    def update(self) -> str:
        """The next user message of a conversation. The first is the prompt."""
        if self.previous is None:
            return self.view.prompt
        if self.tool_results:
            return joined(self.tool_results)
        state, prompt = self.previous
        change = Change(state, self.state, prompt, self.view.prompt, self.feedback)
        return self.env.describe_update(change)

    @property
    def unreadable(self) -> bool:
        """Whether the last reply held no move, answer or valid call. It reads the reply again."""
        if self.previous is None or self.steps[-1].reward > 0:
            return False
        if type(self.env).read_reply is not Environment.read_reply:
            return self.env.read_reply(self.previous[0], unwrap_act(self.steps[-1].text)) is None
        return "invalid_action" in self.steps[-1].rewards

    async def step(self, text: str, runner: Runner, playback: Inputs | None = None) -> "Episode":
        if self.stop_reason is not None:
            message = "This episode has ended. Reset to start another."
            raise RequestError("episode_done", message, 409)
        effects = Effects(runner, playback)
        moved, view, results = await run_reply(self.env, self.state, self.view, text, effects)
        reward = sum(moved.rewards.values(), 0.0)
        if not math.isfinite(reward):
            raise Outage("bad_reward", f"{self.env.name} gave a reward that is no number.", 500)
        encoded, inputs = _compact(text), tuple(effects.inputs)
        digest = _checksum(self.digest, encoded, view.prompt)
        step = Step(encoded, reward, moved.rewards, digest, inputs, moved.trace)
        return Episode(
            self.env,
            self.params,
            self.inputs,
            moved.state,
            view,
            self.first_digest,
            self.problem,
            self.recorded_bytes + len(encoded) + (deep_size(inputs) if inputs else 0),
            (*self.steps, step),
            moved.feedback,
            moved.stop_reason,
            None if moved.stop_reason is None else moved.success,
            (self.state, self.view.prompt),
            results,
        )

    async def best_reply(self, runner: Runner) -> str:
        """What the `oracle` policy says now."""
        return await self.env.oracle(self.state, Effects(runner))

    def result(self, episode_id: str, fields: Container[str] = OPTIONAL_FIELDS) -> dict[str, Any]:
        """OpenEnv's result, as plain JSON data: this is the hot path, so it builds no model.

        Of the optional fields, only those in `fields` are computed.
        """
        last, params, view = self.steps[-1] if self.steps else None, self.params, self.view
        observation: dict[str, Any] = {
            "episode_id": episode_id,
            "env": params.env,
            "seed": params.seed,
            "level": params.level,
            "step_count": len(self.steps),
            "success": self.success,
            "stop_reason": self.stop_reason,
        }
        if "prompt" in fields:
            observation["prompt"] = view.prompt
        if "feedback" in fields:
            observation["feedback"] = self.feedback
        if "update" in fields:
            observation["update"] = self.update
        if "tools" in fields:
            observation["tools"] = self.env.list_tools(self.state)
        if "tool_results" in fields:
            observation["tool_results"] = [result.to_wire() for result in self.tool_results]
        if "legal_actions" in fields:
            observation["legal_actions"] = view.legal_actions if self.stop_reason is None else ()
        if "rewards" in fields:
            observation["rewards"] = dict(last.rewards) if last else {}
        if "info" in fields:
            observation["info"] = dict(view.info)
        if "unreadable" in fields:
            observation["unreadable"] = self.unreadable
        return {
            "observation": observation,
            "reward": last.reward if last else 0.0,
            "done": self.stop_reason is not None,
        }

    def observation(self, episode_id: str = "local") -> Observation:
        return Observation.model_validate(self.result(episode_id)["observation"])

    def head(self) -> dict[str, Any]:
        """The part of the record that is fixed at reset."""
        head = {"env_version": self.env.version_of(self.params), "params": self.params.to_record()}
        return {**head, "inputs": list(self.inputs)} if self.inputs else head

    def record(self, episode_id: str = "local") -> dict[str, Any]:
        return {
            "format": COMPACT_FORMAT,
            "episode_id": episode_id,
            **self.head(),
            "steps": [step.to_record() for step in self.steps],
            "success": self.success,
        }


def _compact(text: str) -> bytes:
    if text.isascii():
        return text.encode()
    # The encoder takes room for the worst case and then shrinks it. Kept as they are, such blocks
    # leave holes in the heap that are too small for the next one, so keep an exact copy.
    return bytes(memoryview(text.encode(errors="surrogatepass")))


def _checksum(previous: int, cause: bytes, prompt: str) -> int:
    """Catches accidents and edits, not forgery: rewards are recomputed, never trusted."""
    return zlib.crc32(prompt.encode(errors="surrogatepass"), zlib.crc32(cause, previous))
