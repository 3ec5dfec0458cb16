"""Episodes as sessions of OpenEnv's harness API, which TRL's `HarnessAsyncGRPOTrainer` takes.

It needs the `openenv` package. A failure of the server raises: it never becomes a reward.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from openenv.core.env_server.mcp_types import Tool
from openenv.core.harness import ResourceSession, ResourceSessionFactory, ToolResult, VerifyResult

from forgerl.actions import ACT_TOOL
from forgerl.capture import ModelAddress, Recording
from forgerl.client import Client, Episode
from forgerl.messages import Message
from forgerl.trl.rows import reset_of

__all__ = ["ModelAddress", "SessionFactory"]

Agent = Callable[[Episode, ModelAddress], int | None]
"""Plays the episode, calling its model at the address. It may return an exit code, where
any but 0 says that it failed."""


@dataclass(eq=False)
class SessionFactory(ResourceSessionFactory):  # type: ignore[misc]
    """Makes a session for each rollout. It can be pickled if `agent` can.

    With no `agent`, the harness samples each reply and calls the session's tools. An `agent` owns
    its loop, and its calls of `model`, which vLLM or SGLang serves at `llm_url`, are recorded.
    """

    client: Client
    _: KW_ONLY
    agent: Agent | None = None
    llm_url: str = ""
    model: str = ""
    api_key: str | None = field(default=None, repr=False)
    """The engine's. The agent is never given it."""
    sampling: Mapping[str, Any] = field(default_factory=lambda: {"temperature": 1.0})
    """Replaces the agent's own settings. TRL passes its config's."""
    max_model_calls: int = 200
    timeout_s: float = 1800.0

    def __post_init__(self) -> None:
        if self.agent and not (self.llm_url and self.model):
            raise ValueError("An agent needs `llm_url` and `model`: where its model is served.")

    def create(
        self, task: Any, seed: int | None = None, episode_id: str | None = None
    ) -> "Session":
        """`task` is a prompt of `forgerl.trl.dataset`, or reset parameters. Its own seed wins."""
        params = task if isinstance(task, Mapping) else reset_of(task)
        episode = self.client.reset(**{"seed": seed, "episode_id": episode_id, **params})
        if self.agent is None:
            return Session(episode, [] if isinstance(task, Mapping) else task)
        try:
            engine = self.llm_url, self.model, self.api_key
            recording = Recording(*engine, self.sampling, self.max_model_calls)
        except BaseException:
            episode.close()
            raise
        return AgentSession(episode, self.agent, recording, self.timeout_s)


class Session(ResourceSession):  # type: ignore[misc]
    """One episode. Where its replies are plain text, its one tool is `act`."""

    def __init__(self, episode: Episode, prompt: list[Message]) -> None:
        self.episode = episode
        self._opening = prompt or [{"role": "user", "content": episode.observation.prompt}]
        self._tools: Sequence[Mapping[str, Any]] = episode.observation.tools

    def initial_messages(self) -> list[Message]:
        messages = [{"role": each["role"], "content": each["content"]} for each in self._opening]
        if not self._tools:
            messages[-1]["content"] += "\n\nSend each reply by calling the tool `act`."
        return messages

    def list_tools(self) -> list[Any]:
        functions = (tool["function"] for tool in self._tools or [ACT_TOOL])
        return [
            Tool(
                name=function["name"],
                description=function.get("description", ""),
                input_schema=function.get("parameters", {"type": "object"}),
            )
            for function in functions
        ]

    def call_tool(self, name: str, arguments: dict[str, Any]) -> Any:
        """A wrong name or argument is a scored step. The result's `data` is shown to the model."""
        if self.episode.done:
            return ToolResult("The episode is over.", done=True)
        result = self.episode.step({"tool": name, "arguments": arguments})
        return ToolResult(result.observation.update, done=result.done)

    def verify(self, transcript: list[Message], final_state: Any = None) -> Any:
        """The episode's return. One that was cut off keeps the reward that it has."""
        episode = self.episode
        success = bool(episode.observation.success)
        return VerifyResult(episode.total_reward, episode.done, {"success": success})

    def close(self) -> None:
        self.episode.close()


class AgentSession(Session):
    """An episode that an agent plays on a thread of its own, from the session's start."""

    def __init__(self, episode: Episode, agent: Agent, recording: Recording, timeout_s: float):
        super().__init__(episode, [])
        self._recording, self._timeout_s = recording, timeout_s
        self._exit_code: Future[int] = Future()
        self._ended_well = False
        threading.Thread(target=self._play, args=(agent,), daemon=True).start()

    def _play(self, agent: Agent) -> None:
        try:
            self._exit_code.set_result(agent(self.episode, self._recording.address) or 0)
        except BaseException as error:
            self._exit_code.set_exception(error)

    def wait_for_completion(self, timeout_s: float | None = None) -> int:
        """Raises what the agent raised, or `TimeoutError`. Its model then answers it no more."""
        try:
            code = self._exit_code.result(self._timeout_s if timeout_s is None else timeout_s)
        finally:
            self._recording.stop()
        self._ended_well = code == 0 and not self._recording.engine_failed
        return code

    def fetch_training_trace(self) -> Any:
        return self._recording.trace()

    def fetch_proxy_trace(self) -> Any:
        return self._recording.trace().to_trace_entries()

    def verify(self, transcript: list[Message], final_state: Any = None) -> Any:
        """An unfinished episode has no reward if the agent or engine failed, or time ran out."""
        if self.episode.done:
            return super().verify(transcript)
        state = self.episode.state()  # The agent may have played over MCP.
        reward = state.total_reward if state.done or self._ended_well else None
        return VerifyResult(reward, state.done, {"success": bool(state.success)})

    def close(self) -> None:
        self._recording.stop()
        super().close()
