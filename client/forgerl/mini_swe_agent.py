"""A repository's task as an environment of mini-swe-agent, which keeps its own loop and prompts.

It needs the `mini-swe-agent` package. A failure of the server raises `ForgeRLError`, which ends the
agent's run: it is never shown to the model, and never becomes a reward.
"""

import os
import shlex
from typing import TYPE_CHECKING, Any

from minisweagent.agents.default import DefaultAgent
from minisweagent.config import builtin_config_dir, get_config_from_spec
from minisweagent.exceptions import LimitsExceeded, Submitted
from minisweagent.models import get_model
from pydantic import BaseModel, Field, field_serializer

from forgerl.addresses import without_secrets
from forgerl.calls import server_of
from forgerl.client import Client, Episode

if TYPE_CHECKING:
    from forgerl.capture import ModelAddress

__all__ = ["ForgeRLEnvironment", "play"]

_SUBMIT = "COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
_SYSTEM = {"system": "Linux", "node": "", "release": "", "version": "", "machine": ""}
"""What the stock prompts ask about the machine. The rest would differ from server to server."""


class Config(BaseModel):
    """The `environment` section of mini-swe-agent's config. Limits on time are the server's."""

    reset: dict[str, Any] = {}
    url: str | None = None
    token: str | None = Field(None, exclude=True, repr=False)
    cwd: str = ""
    env: dict[str, str] = {}
    """Variables for every command."""

    @field_serializer("url", when_used="unless-none")
    def _without_password(self, url: str) -> str:
        """The config is written into the trajectory."""
        return without_secrets(url)


class ForgeRLEnvironment:
    """Runs each command as a `bash` step of `episode`, and submits when the agent does.

    With no `episode`, it starts one from the parameters in `reset`, on the server at `url` and
    `token`, or FORGERL_URL and FORGERL_TOKEN. Give the agent `statement` as its task.
    """

    def __init__(self, episode: Episode | None = None, **config: Any) -> None:
        self.config = Config(**config)
        if episode is None:
            client = Client(*server_of(self.config.url, self.config.token))
            episode = client.reset(**{"tools": ["bash", "submit"], **self.config.reset})
        seen = episode.observation
        tools = [tool["function"]["name"] for tool in seen.tools]
        if "bash" not in tools or "statement" not in seen.info:
            raise ValueError(f"{episode} is no new episode of a repository that offers bash.")
        self.episode = episode
        self.statement: str = "{statement}\n\nYou can run {steps_left} commands.".format(
            **seen.info
        )

    def execute(
        self, action: dict[str, Any], cwd: str = "", *, timeout: int | None = None
    ) -> dict[str, Any]:
        """Raises mini-swe-agent's `Submitted` or `LimitsExceeded` once the episode has ended."""
        if self.episode.done:
            raise LimitsExceeded(self._exit("LimitsExceeded"))
        command = self._prepared(action.get("command", ""), cwd or self.config.cwd)
        seen = self.episode.step({"tool": "bash", "arguments": {"command": command}}).observation
        output, code = seen.info.get("output", ""), seen.info.get("exit_code")
        first, _, rest = output.lstrip().partition("\n")
        if code == 0 and first.strip() == _SUBMIT:
            if not self.episode.done:
                self.episode.step({"tool": "submit"})
            raise Submitted(self._exit("Submitted", rest))
        if self.episode.done:  # It has had its last call, and was graded as it stood.
            raise LimitsExceeded(self._exit("LimitsExceeded"))
        if code is None:
            return {"output": "", "returncode": -1, "exception_info": seen.feedback}
        return {"output": output, "returncode": code, "exception_info": ""}

    def get_template_vars(self, **kwargs: Any) -> dict[str, Any]:
        return {**self.config.model_dump(), **_SYSTEM, "statement": self.statement, **kwargs}

    def serialize(self) -> dict[str, Any]:
        """The trajectory holds the episode's record, so that it can be replayed."""
        config = {
            "environment": self.config.model_dump(mode="json"),
            "environment_type": f"{__name__}.{type(self).__name__}",
        }
        record = self.episode.record().model_dump(mode="json", exclude_unset=True)
        return {"info": {"config": config, **self._outcome(), "forgerl_record": record}}

    def _prepared(self, command: Any, cwd: str) -> Any:
        """All on the command's first line, so that errors keep their line numbers."""
        steps = [f"export {shlex.quote(f'{k}={v}')}; " for k, v in self.config.env.items()]
        steps += [f"cd {shlex.quote(cwd)} || exit; "] if cwd else []
        return "".join(steps) + command if isinstance(command, str) else command

    def _outcome(self) -> dict[str, Any]:
        return {"reward": self.episode.total_reward, "success": self.episode.observation.success}

    def _exit(self, status: str, submission: str = "") -> dict[str, Any]:
        extra = {"exit_status": status, "submission": submission, **self._outcome()}
        return {"role": "exit", "content": self.episode.observation.feedback, "extra": extra}


def play(episode: Episode, model: "ModelAddress") -> None:
    """An `agent` for `SessionFactory`: mini-swe-agent with its stock prompts."""
    for name in ("LITELLM_OFFLINE_MODE", "LITELLM_LOCAL_MODEL_COST_MAP"):
        os.environ.setdefault(name, "true")  # Or LiteLLM downloads a price list at its import.
    stock = get_config_from_spec(builtin_config_dir / "mini.yaml")
    stock["model"]["model_kwargs"] |= {"api_base": model.base_url, "api_key": model.api_key}
    stock["model"]["cost_tracking"] = "ignore_errors"
    llm = get_model(f"hosted_vllm/{model.model}", stock["model"])
    environment = ForgeRLEnvironment(episode)
    DefaultAgent(llm, environment, **stock["agent"]).run(environment.statement)
