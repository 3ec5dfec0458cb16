"""The flags of `LlmSettings`, for each command that calls a model."""

from typing import Annotated, Any

import typer

from forgerl_envs.llm.settings import LlmSettings


def _flag(help: str, **settings: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Models", **settings)


Url = Annotated[
    str | None, _flag("An OpenAI-compatible endpoint. Its key is read from FORGERL_LLM_KEY.")
]
Model = Annotated[str | None, _flag("The model for live agents and for rubrics.")]
Roles = Annotated[
    list[str] | None,
    _flag("Another model for one role, or `simulated`. May be repeated.", metavar="ROLE=MODEL"),
]
Timeout = Annotated[float, _flag("Seconds to wait for the model.", min=0.1)]
Retries = Annotated[int, _flag("After a 429, a 5xx or a time-out.", min=0)]
MaxTokens = Annotated[int, _flag("In the reply of a live agent or a rubric's judge.", min=1)]
Concurrency = Annotated[int, _flag("Requests to the model at once.", min=1)]
Scale = Annotated[int, _flag("A live call's price, in simulated ones.", min=1, max=1000)]


def settings(roles: list[str] | None = None, **flags: Any) -> LlmSettings:
    """Checked now, so that a misspelt role or address does not wait for the first call."""
    found = LlmSettings(roles=_role_models(roles), **flags)
    if found.roles or found.url:
        from forgerl_envs.forge.teams.live import check_settings

        check_settings(found)
    return found


def _role_models(assignments: list[str] | None) -> dict[str, str]:
    pairs = [assignment.partition("=") for assignment in assignments or ()]
    for role, equals, model in pairs:
        if not (role and equals and model):
            raise typer.BadParameter(f"{role!r} is not ROLE=MODEL.", param_hint="--llm-role")
    return {role.strip().lower(): model.strip() for role, _, model in pairs}
