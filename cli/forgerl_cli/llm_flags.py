"""The flags of `LlmSettings`, for each command that calls a model."""

import inspect
from collections.abc import Callable, Collection
from functools import wraps
from typing import Annotated, Any

import typer

from forgerl_envs.llm.settings import LlmSettings

Command = Callable[..., None]


def _flag(kind: Any, help: str, **settings: Any) -> Any:
    return Annotated[kind, typer.Option(help=help, rich_help_panel="Models", **settings)]


_FLAGS = {
    "url": _flag(
        str | None, "An OpenAI-compatible endpoint. Its key is read from FORGERL_LLM_KEY."
    ),
    "model": _flag(str | None, "The model for live agents and for rubrics."),
    "role": _flag(
        list[str] | None,
        "Another model for one role, or `simulated`. May be repeated.",
        metavar="ROLE=MODEL",
    ),
    "timeout": _flag(float, "Seconds to wait for the model.", min=0.1),
    "retries": _flag(int, "After a 429, a 5xx or a time-out.", min=0),
    "max_tokens": _flag(int, "In the reply of a live agent or a rubric's judge.", min=1),
    "concurrency": _flag(int, "Requests to the model at once.", min=1),
    "scale": _flag(int, "A live call's price, in simulated ones.", min=1, max=1000),
}


def added(without: Collection[str] = (), **defaults: Any) -> Callable[[Command], Command]:
    """Gives a command the flags `--llm-…`, which it then gets as its parameter `llm`."""
    names = [name for name in _FLAGS if name not in without]
    flags = [
        inspect.Parameter(
            f"llm_{name}",
            inspect.Parameter.KEYWORD_ONLY,
            default=defaults.get(name, getattr(LlmSettings, name, None)),
            annotation=_FLAGS[name],
        )
        for name in names
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(**given: Any) -> None:
            llm = _settings(**{name: given.pop(f"llm_{name}") for name in names})
            command(llm=llm, **given)

        own = [
            each for each in inspect.signature(command).parameters.values() if each.name != "llm"
        ]
        vars(with_flags)["__signature__"] = inspect.Signature([*own, *flags])
        return with_flags

    return decorate


def _settings(role: list[str] | None = None, **flags: Any) -> LlmSettings:
    """Checked now, so that a misspelt role or address does not wait for the first call."""
    found = LlmSettings(roles=_role_models(role), **flags)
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
