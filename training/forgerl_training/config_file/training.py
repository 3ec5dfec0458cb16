"""From a file's `training:` section to a `RunConfig`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from yaml import Node, ScalarNode

from forgerl_envs import registry
from forgerl_envs.errors import quoted
from forgerl_training.config import RunConfig, parse_config
from forgerl_training.config_file.arenas import PLURALS, SHARED, Member, read_member
from forgerl_training.config_file.document import (
    Entry,
    Mistake,
    blaming,
    compose,
    entries,
    items,
    located,
    repeated,
    spelling,
)
from forgerl_training.config_file.values import known_key, model_of, read
from forgerl_training.mix_members import unsupported_reward

# Other names for a key: Gymnasium's, and the ways to give the mix.
_ALIASES = {"backend_model": "model", "max_iterations": "steps"}
_ALIASES |= dict.fromkeys(("arenas", "environment", "environment_mix", "env"), "environments")
_FIELDS = {key: field.annotation for key, field in RunConfig.model_fields.items()}
_KEYS = _FIELDS | dict.fromkeys([*_ALIASES, *SHARED, *PLURALS])
# These are checked against each other, once all are read.
_LEVEL_KEYS = ("difficulty_curve", "curriculum", "max_level")


def read_config(path: Path, plugins: Sequence[str] = (), remote: bool = False) -> RunConfig:
    """Raises a `RequestError` that names the line of the first mistake.

    `plugins` are loaded beside the file's own. With `remote`, or a `url` in the file, the mix may
    name environments that only the server has.
    """
    with located(path):
        training = _training(compose(path))
        given, shared = _sort(entries(training.value, "`training`"))
        data = {
            key: _read_key(key, entry)
            for key, entry in given.items()
            if key not in ("environments", "reward")
        }
        data["plugins"] = [_beside(path, plugin) for plugin in data.get("plugins", ())]
        for plugin in plugins:
            registry.load_plugin(plugin)
        for plugin in data["plugins"]:
            with blaming(given["plugins"].key):
                registry.load_plugin(plugin)
        mixed = given.get("environments")
        members = _members(mixed, shared, training.key, remote or bool(data.get("url")))
        data["environments"] = [member.source for member in members]
        if mixed and spelling(mixed.name, ["arenas", "environment_mix"]):
            data.setdefault("mix", "progress")
        if "reward" in given:
            data["reward"] = _reward(given["reward"].value, members)
        with blaming(next((given[key].key for key in _LEVEL_KEYS if key in given), training.key)):
            return parse_config(data)


def _training(root: Node) -> Entry:
    found = entries(root, "a config") if not isinstance(root, ScalarNode) else []
    for entry in found:
        if not spelling(entry.name, ["training"]):
            advice = "A config has one top-level key, `training:`, with the rest indented below it."
            raise Mistake(entry.key, f"{quoted(entry.name)} cannot stand here. {advice}")
    if not found:
        raise Mistake(root, "a config begins with `training:`.")
    return found[0]


def _sort(found: Sequence[Entry]) -> tuple[dict[str, Entry], list[Entry]]:
    """The config's keys by their proper names, and the reset parameters for every arena."""
    given: dict[str, Entry] = {}
    shared = []
    for entry in found:
        key = known_key(entry, _KEYS, "`training`")
        key = _ALIASES.get(key, key)
        if key not in _FIELDS:
            shared.append(entry)
        elif key in given:
            raise repeated(entry, given[key])
        else:
            given[key] = entry
    return given, shared


def _read_key(key: str, entry: Entry) -> Any:
    value = read(entry.value, _FIELDS[key], key)
    if key == "warmup" and ":" not in value.get("policy", ":"):
        value["policy"] = value["policy"].lower()
    if key == "twins" and isinstance(value, list):
        value = ["_".join(domain.lower().replace("-", " ").split()) for domain in value]
    with blaming(entry.key):
        parse_config({key: value} | ({"difficulty_curve": "linear"} if key == "max_level" else {}))
    return value


def _beside(config: Path, plugin: str) -> str:
    """A file next to the config is found from any directory."""
    file = config.parent / plugin
    return str(file.resolve()) if plugin.endswith(".py") and file.is_file() else plugin


def _members(mixed: Entry | None, shared: Sequence[Entry], at: Node, remote: bool) -> list[Member]:
    default = ScalarNode("tag:yaml.org,2002:str", "forge", at.start_mark, at.end_mark)
    nodes = items(mixed.value) if mixed else [default]
    if mixed and not nodes:
        raise Mistake(mixed.key, f"{quoted(mixed.name)} names no environment.")
    return [read_member(node, shared, remote) for node in nodes]


def _reward(node: Node, members: Sequence[Member]) -> dict[str, Any]:
    """Each key is read and checked by an environment of the mix that supports it."""
    supporters = {
        key: env for member in members for env in member.envs for key in env.reward_keys()
    }
    reward = {}
    for entry in entries(node, "`reward`"):
        with blaming(entry.key):
            if key := spelling(entry.name, supporters):
                env = supporters[key]
                model = model_of(env.params_type.model_fields["reward"].annotation)
                field = model.model_fields.get(key) if model else None
                reward[key] = read(entry.value, field.annotation if field else Any, key)
                env.parse({"env": env.name, "seed": 0, "reward": {key: reward[key]}})
            elif all(member.envs for member in members):
                raise unsupported_reward(entry.name, list(supporters))
            else:
                reward[entry.name] = read(entry.value, Any, entry.name)
    return reward
