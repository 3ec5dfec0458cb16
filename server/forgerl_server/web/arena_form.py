"""Between the Arenas tab's form and an environment's reset parameters."""

import json
from collections.abc import Mapping
from enum import Enum
from typing import Any, Literal, get_args, get_origin

import babel

from forgerl_envs.core.environment import AnyEnvironment
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import RequestError, quoted, suggest

_SHAPED = {"method": "shaped_utility"}


def _variant(env: AnyEnvironment) -> tuple[str, list[Any]]:
    """The first of the environment's own parameters that is a choice, such as a code language.

    A choice that the environment draws when it is left out is offered as "", and comes first.
    """
    for name in env.describe().params:
        declared = env.params_type.model_fields[name].annotation
        options = get_args(declared) if type(None) in get_args(declared) else (declared,)
        drawn = [""] * (len(options) > 1)
        if get_origin(options[0]) is Literal:
            return name, [*drawn, *get_args(options[0])]
        if isinstance(options[0], type) and issubclass(options[0], Enum):
            return name, [*drawn, *(member.value for member in options[0])]
    return "", []


def fitted(env: AnyEnvironment, form: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """For each field, what must change so that it offers just what `env` supports."""

    def among(key: str, labels: Mapping[Any, str]) -> dict[str, Any]:
        value = form[key] if form[key] in labels else next(iter(labels), None)
        choices = [(label, choice) for choice, label in labels.items()]
        return {"choices": choices, "value": value, "visible": key == "level" or len(labels) > 1}

    def only_if(key: str, supported: bool, off: Any) -> dict[str, Any]:
        return {"visible": supported, "value": form[key] if supported else off}

    variant, variants = _variant(env)
    others = [name for name in _own_keys(env) if name != variant]
    return {
        "level": among("level", {n: str(n) for n in range(1, env.levels + 1)}),
        "language": among("language", {tag: _language_name(tag) for tag in env.languages}),
        "domain": among("domain", {name: _spaced(name) for name in env.domains}),
        "variant": among("variant", {name: _spaced(name) or "any" for name in variants})
        | {"label": _spaced(variant).capitalize()},
        "traps": only_if("traps", env.traps, 0),
        "tree_depth": only_if("tree_depth", env.trees, 0),
        "shaped": only_if("shaped", bool(env.shaping), False),
        "compact": only_if("compact", "compact" in env.views, False),
        "more": {"value": form["more"], "placeholder": "{}", "info": f"Keys: {', '.join(others)}."},
    }


def _own_keys(env: AnyEnvironment) -> list[str]:
    optional = {"reward": env.reward_keys(), "version": env.older_versions}
    return [*env.describe().params, "split", *(key for key, offered in optional.items() if offered)]


def reset_params(env: AnyEnvironment, form: Mapping[str, Any], more: Any) -> dict[str, Any]:
    """All but the seed."""
    if not isinstance(more, dict):
        message = 'More parameters must be a JSON object, such as {"split": "test"}.'
        raise RequestError("invalid_request", message)
    for key in more:
        if key not in _own_keys(env):
            message = f"{quoted(key)} cannot be set here. {suggest(key, _own_keys(env))}"
            raise RequestError("invalid_request", message)
    chosen = {
        "level": form["level"],
        "language": form["language"],
        "domain": form["domain"] if form["domain"] in env.domains[1:] else None,
        "traps": form["traps"],
        "tree_depth": form["tree_depth"],
        "view": form["compact"] and "compact",
        "reward": form["shaped"] and _SHAPED,
        _variant(env)[0]: form["variant"],
    }
    params = {key: value for key, value in chosen.items() if key and value}
    return {**params, **more, "env": env.name}


def stated_params(episode: Episode) -> dict[str, Any]:
    """The parameters that differ from their defaults."""
    stated = episode.params.model_dump(mode="json", exclude_defaults=True, exclude={"env"})
    if episode.env.version_of(episode.params) == episode.env.version:
        stated.pop("version", None)
    return stated


def form_of(episode: Episode) -> dict[str, Any]:
    """The form that poses problems like this one."""
    params, stated = episode.params, stated_params(episode)
    variant = stated.pop(_variant(episode.env)[0], None)
    shaped = stated.get("reward") == _SHAPED
    keys = [key for key in _own_keys(episode.env) if not (shaped and key == "reward")]
    more = {key: stated[key] for key in keys if key in stated}
    return params.model_dump(include={"level", "language", "domain", "traps", "tree_depth"}) | {
        "variant": variant,
        "shaped": shaped,
        "compact": params.view == "compact",
        "more": json.dumps(more) if more else "",
    }


def locale_of(tag: str) -> babel.Locale | None:
    try:
        return babel.Locale.parse(tag, sep="-")
    except (ValueError, babel.UnknownLocaleError):
        return None


def _language_name(tag: str) -> str:
    locale = locale_of(tag)
    return f"{locale.english_name} ({tag})" if locale else tag


def _spaced(name: object) -> str:
    return str(name).replace("_", " ")
