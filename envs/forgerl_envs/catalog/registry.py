"""Environments by name. Built-in ones are imported when first asked for."""

import importlib
import importlib.util
import inspect
import sys
from functools import cache
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from forgerl_envs.catalog.user_code import code_digest
from forgerl_envs.core.environment import AnyEnvironment, Environment
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import RequestError, quoted, suggest
from forgerl_envs.core.runner import Runner

ENTRY_POINT_GROUP = "forgerl.environments"

E = TypeVar("E", bound=type[AnyEnvironment])

_BUILT_IN = {
    "forge": ("forgerl_envs.forge", "Forge"),
    "logic_maze": ("forgerl_envs.arenas.logic_maze", "LogicMaze"),
    "debate_ring": ("forgerl_envs.arenas.debate_ring", "DebateRing"),
    "code_puzzle": ("forgerl_envs.arenas.code_puzzle", "CodePuzzle"),
    "ethics_simulator": ("forgerl_envs.arenas.ethics_simulator", "EthicsSimulator"),
}
_HOW_TO_ADD = {
    "data": "Name its source with --dataset NAME=SOURCE.",
    "repo": "Add it with `forgerl repo add`, and give both commands the same --data-dir.",
}
_loaded: dict[str, AnyEnvironment] = {}
_refused: dict[str, RequestError] = {}


def register(cls: E) -> E:
    """Serve an environment class under its `name`. Works as a decorator."""
    name = getattr(cls, "name", None)
    if not isinstance(name, str) or not name:
        raise RequestError("bad_plugin", f"{cls.__name__} needs a `name`, such as 'my_arena'.")
    taken = name in _loaded and type(_loaded[name]).__qualname__ != cls.__qualname__
    if taken or name in _BUILT_IN or name.startswith("rg/"):
        raise RequestError("bad_plugin", f"The name {name!r} is taken: rename {cls.__name__}'s.")
    _loaded[name] = env = cls()
    env.code_digest = code_digest(sys.modules.get(cls.__module__))
    return cls


def add(env: AnyEnvironment) -> None:
    """Serve one instance, such as a data set's, in place of any that had its name."""
    _loaded[env.name] = env


def refuse(name: str, cause: RequestError) -> None:
    """Answer with `cause` whoever asks for an environment that could not be opened."""
    _loaded.pop(name, None)
    _refused[name] = cause


def get(name: str) -> AnyEnvironment:
    if name not in _loaded:
        if name in _BUILT_IN:
            module, attribute = _BUILT_IN[name]
            _loaded[name] = getattr(importlib.import_module(module), attribute)()
        elif cause := _refused.get(name):
            raise RequestError(cause.code, cause.message, cause.status)
        elif name not in names():
            message = f"There is no environment {quoted(name)}. {suggest(name, names())}"
            advice = _HOW_TO_ADD.get(name.partition("/")[0], "GET /envs lists them all.")
            raise RequestError("unknown_env", f"{message} {advice}")
        elif name.startswith("rg/"):
            _loaded[name] = _reasoning_gym().ReasoningGym(name.removeprefix("rg/"))
    return _loaded[name]


def names() -> list[str]:
    _load_entry_points()
    tasks = [f"rg/{task}" for task in _reasoning_gym().task_names()]
    plugins = [name for name in _loaded if name not in _BUILT_IN and not name.startswith("rg/")]
    return [*_BUILT_IN, *sorted(plugins), *tasks]


def installed() -> EntryPoints:
    """The plugins that installed packages declare, which every server loads."""
    return entry_points(group=ENTRY_POINT_GROUP)


async def start(runner: Runner, env: str = "forge", **params: Any) -> Episode:
    """Start an episode in process: `await start(runner, "logic_maze", seed=7, level=3)`."""
    environment = get(env)
    return await Episode.start(environment, environment.parse({"env": env, **params}), runner)


def load_plugin(file_or_module: str) -> list[str]:
    """Import a file or a module, register the environments that it defines, and name them."""
    before = set(_loaded)
    try:
        module = import_source(file_or_module)
    except RequestError:
        raise
    except Exception as error:
        message = f"Cannot load the plugin {file_or_module!r}: {type(error).__name__}: {error}"
        raise RequestError("bad_plugin", message) from error
    found = [name for name in _loaded if name not in before]
    for _, cls in inspect.getmembers(module, inspect.isclass):
        own = f"{cls.__module__}.".startswith(f"{module.__name__}.")
        if own and issubclass(cls, Environment) and hasattr(cls, "name"):
            if inspect.isabstract(cls):
                missing = ", ".join(sorted(cls.__abstractmethods__))
                raise RequestError("bad_plugin", f"{cls.__name__} must define: {missing}.")
            found.append(register(cls).name)
    if not found:
        message = f"The plugin {file_or_module!r} defines no Environment subclass with a `name`."
        raise RequestError("bad_plugin", message)
    return list(dict.fromkeys(found))


def import_source(file_or_module: str) -> ModuleType:
    """A user's `.py` file, which is run anew, or a module that may lie in the working folder."""
    if not file_or_module.endswith(".py"):
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        return importlib.import_module(file_or_module)
    path = Path(file_or_module).resolve(strict=True)
    name = f"forgerl_plugin_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None  # True of any `.py` path.
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # So that it can import the files beside it.
    spec.loader.exec_module(module)
    return module


def _reasoning_gym() -> ModuleType:
    from forgerl_envs import rg

    return rg


@cache
def _load_entry_points() -> None:
    for entry in installed():
        if entry.attr:
            register(entry.load())
        else:
            load_plugin(entry.module)
