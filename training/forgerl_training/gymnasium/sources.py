"""From arena classes, configured instances and names to the sources of a config."""

import inspect
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from forgerl_envs.catalog import registry
from forgerl_envs.core.environment import AnyEnvironment, Environment
from forgerl_envs.core.errors import RequestError, quoted
from forgerl_training.config import Source
from forgerl_training.config_file.values import takes_a_list

Arena = str | AnyEnvironment | type[AnyEnvironment]
Mix = Arena | Iterable[Arena] | Mapping[Any, float]


def read_mix(mix: Mix) -> tuple[list[dict[str, Any]], list[str]]:
    """The sources, and the plugins that a server needs for them."""
    arenas = mix if isinstance(mix, Iterable) and not isinstance(mix, str) else [mix]
    sources, plugins = [], []
    for arena in arenas:
        weight = mix[arena] if isinstance(mix, Mapping) else Source().weight
        if isinstance(arena, str):
            named = {"params": {"mix": {arena: 1.0}}} if arena.startswith("rg:") else {"env": arena}
            sources.append({**named, "weight": weight})
            continue
        env = _instance(arena)
        if not type(env).__module__.startswith("forgerl_envs."):
            plugins.append(_plugin(type(env)))
        sources.append({"env": env.name, "weight": weight, **_settings(env)})
    return sources, list(dict.fromkeys(plugins))


def _instance(arena: Any) -> AnyEnvironment:
    if isinstance(arena, Environment):
        return arena
    if not (isinstance(arena, type) and issubclass(arena, Environment)):
        message = f"{quoted(arena)} is no arena. Give a class, an instance of one, or a name."
        raise RequestError("bad_mix", message)
    try:
        return arena()
    except TypeError as error:
        message = f"{arena.__name__} cannot stand in a mix as a class: {error}."
        raise RequestError("bad_mix", message) from None


def _settings(env: AnyEnvironment) -> dict[str, Any]:
    """A list, for a parameter that takes one value, is the values to draw from."""
    fields = env.params_type.model_fields
    vary = {
        key: list(value)
        for key, value in env.settings.items()
        if isinstance(value, list | tuple)
        and key in fields
        and not takes_a_list(fields[key].annotation)
    }
    params = {key: value for key, value in env.settings.items() if key not in vary}
    return {"params": params, "vary": vary}


def _plugin(cls: type[AnyEnvironment]) -> str:
    """The server is another process, so it must be able to import the class for itself."""
    module = sys.modules.get(cls.__module__)
    file = getattr(module, "__file__", None)
    if cls.__module__ == "__main__" or not file or not Path(file).is_file():
        place = "in the running script or notebook"
    elif cls not in dict(inspect.getmembers(module, inspect.isclass)).values():
        place = "inside a function or another class"
    else:
        registry.register(cls)
        return cls.__module__ if getattr(module, "__package__", "") else str(Path(file).resolve())
    raise RequestError(
        "bad_plugin",
        f"{cls.__name__} is defined {place}, where the environment server cannot import it. Move "
        "it to the top level of a file of its own, such as my_arena.py (in a notebook, with "
        f"%%writefile), and write `from my_arena import {cls.__name__}`.",
    )
