"""The flags that set up live agents, shared by `serve`, `eval` and `build`."""

import os
from typing import Annotated, Any

import typer

from forgerl_cli.options import LlmUrl, role_models
from forgerl_envs.core.runner import RunnerSettings


def _flag(help: str, **settings: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Models", **settings)


Url = LlmUrl
Model = Annotated[str | None, _flag("The model for live agents.")]
Roles = Annotated[
    list[str] | None,
    _flag("Another model for one role, or `simulated`. May be repeated.", metavar="ROLE=MODEL"),
]
Timeout = Annotated[float, _flag("Seconds to wait for the model.", min=0.1)]
Retries = Annotated[int, _flag("After a 429, a 5xx or a time-out.", min=0)]
MaxTokens = Annotated[int, _flag("In a live agent's reply.", min=1)]
Concurrency = Annotated[int, _flag("Requests to the model at once.", min=1)]
Scale = Annotated[
    int | None,
    _flag("A live call's price, in simulated ones. Default: 2.", min=1, max=1000),
]


def key() -> str | None:
    """Never a flag, which any user of the machine could read from the list of processes."""
    return os.environ.get("FORGERL_LLM_KEY")


def runner_settings(llm_role: list[str] | None, **settings: Any) -> RunnerSettings:
    """Checked now, so that a misspelt role does not wait for the first live episode."""
    from forgerl_envs.forge.teams.live import check_settings

    checked = RunnerSettings(llm_key=key(), llm_roles=role_models(llm_role), **settings)
    check_settings(checked)
    return checked
