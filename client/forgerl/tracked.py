"""The client's own copy of an episode: enough to put it back on any server."""

from typing import Any

from forgerl.wire import (
    OPTIONAL_FIELDS,
    RECORD_FORMAT,
    Correction,
    Observation,
    Record,
    Result,
    ToolResult,
    compact,
    shown_after_step,
    shown_at_reset,
)

_LOST = ("unknown_episode", "episode_behind")
_MOVED_ON = ("step_conflict", "episode_replaced")


class Tracked:
    """What `Episode` and `AsyncEpisode` share."""

    def __init__(self, reply: dict[str, Any], steps: list[dict[str, Any]]) -> None:
        self._header: dict[str, Any] = reply.pop("log")
        # A restore onto a newer minor version scores the steps again, and sends them.
        self._steps: list[dict[str, Any]] = self._header.pop("steps", steps)
        if not self._steps:
            self._header |= shown_at_reset(reply["observation"])
        self.corrections = [Correction(**each) for each in reply.pop("corrections", ())]
        """After `restore`: the record's steps that are now judged otherwise."""
        self._digest: str | None = reply.pop("digest", None)
        self._unanswered = False
        """Whether a step was ever given up on, which the server may have taken all the same."""
        self.result = _read(reply)
        self.closed = False

    def __repr__(self) -> str:
        seen = self.observation
        return f"<{seen.env} episode, seed {seen.seed}, level {seen.level}, step {seen.step_count}>"

    @property
    def id(self) -> str:
        return self.result.observation.episode_id

    @property
    def observation(self) -> Observation:
        return self.result.observation

    @property
    def problem(self) -> str | None:
        """The id that episodes of the same problem share. An older server gives none."""
        return self._header.get("problem")

    @property
    def done(self) -> bool:
        return self.result.done

    @property
    def reward(self) -> float:
        """Of the last step."""
        return self.result.reward

    @property
    def total_reward(self) -> float:
        return float(sum(step["reward"] for step in self._steps))

    def record(self) -> Record:
        """The episode so far, with its first prompt and each update. It makes no request."""
        return Record.model_validate(self._whole_record())

    def _record_data(self) -> dict[str, Any]:
        """The record as the server holds it."""
        return compact(self._whole_record())

    def _whole_record(self) -> dict[str, Any]:
        return {
            "format": RECORD_FORMAT,
            "episode_id": self.id,
            **self._header,
            "steps": list(self._steps),
            "success": self.observation.success,
        }

    def _advance(self, text: str, reply: dict[str, Any]) -> Result:
        entry = reply.pop("log")
        result = _read(reply)
        # Two callers who send the same step at once both get its result, but it is one step.
        if result.observation.step_count > len(self._steps):
            self._steps.append({"text": text, **entry, **shown_after_step(reply["observation"])})
            self._digest = self._digest and entry["digest"]
            self.result = result
        return result

    def _position(self) -> dict[str, Any]:
        """Where a request expects the episode to be. An older server knows no digest."""
        position = {"step_count": self.observation.step_count}
        return {**position, "digest": self._digest} if self._digest else position

    def _needs_record(self, code: str) -> bool:
        """Whether sending the record overcomes a refusal."""
        return not self.closed and (code in _LOST or (self._unanswered and code in _MOVED_ON))


def _read(reply: dict[str, Any]) -> Result:
    """Reading a field that was left out raises `AttributeError`, so that it never looks empty."""
    left_out = OPTIONAL_FIELDS - reply["observation"].keys()
    if not left_out:
        return Result.model_validate(reply)
    observation = Observation.model_construct(**reply["observation"])
    if "tool_results" not in left_out:
        observation.tool_results = list(map(ToolResult.model_validate, observation.tool_results))
    for name in left_out:
        vars(observation).pop(name, None)
    return Result.model_construct(**{**reply, "observation": observation})
