"""From a file's `training:` section to a `RunConfig`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from forgerl_envs.catalog.sources import Sources
from forgerl_envs.core.errors import RequestError, quoted
from forgerl_training.config import RunConfig, locate_datasets, parse_config
from forgerl_training.config_file.arenas import PLURALS, SHARED, Entry, Member, read_member
from forgerl_training.config_file.document import (
    Mistake,
    Text,
    as_dict,
    as_list,
    blaming,
    load,
    repeated,
    spelling,
)
from forgerl_training.config_file.mix_members import unsupported_reward
from forgerl_training.config_file.values import fields_of, known_key, model_of, read

# Other names for a key: Gymnasium's, and the ways to give the mix.
_ALIASES = {"backend_model": "model", "max_iterations": "steps"}
_ALIASES |= dict.fromkeys(("arenas", "environment", "environment_mix", "env"), "environments")
_FIELDS = fields_of(RunConfig)
_KEYS = _FIELDS | dict.fromkeys([*_ALIASES, *SHARED, *PLURALS])
# What a key needs beside it to be checked alone.
_NEEDS: dict[str, dict[str, Any]]
_NEEDS = {"max_level": {"difficulty_curve": "linear"}, "vllm": {"sampler": "vllm"}}
_NEEDS |= {"prompts_in_8bit": {"lora": {"tokens": "reply"}}}
# These are checked against others, once all are read.
_RELATED = (
    *("prompts_in_8bit", "vllm", "sampler", "finetune"),
    *("difficulty_curve", "curriculum", "max_level", "lora"),
)


def read_config(
    path: Path,
    plugins: Sequence[str] = (),
    remote: bool = False,
    *,
    datasets: Mapping[str, str] | None = None,
    data_dir: str | None = None,
) -> RunConfig:
    """Raises a `RequestError` that names the line of the first mistake.

    `plugins` and `datasets` are loaded beside the file's own, and `data_dir` replaces its own. With
    `remote`, or a `url` in the file, the mix may name environments that only the server has.
    """
    try:
        training, given, shared = _sort(load(path), path)
        data = {
            name: _read_key(name, *entry, path)
            for name, entry in given.items()
            if name not in ("environments", "reward")
        }
        data["datasets"] = data.get("datasets", {}) | dict(datasets or {})
        data |= {"data_dir": data_dir} if data_dir else {}
        Sources(plugins).load()
        with blaming(given.get("plugins", (training,))[0]):
            Sources(data.get("plugins", ())).load()
        sources = {name: data[name] for name in ("datasets", "data_dir") if name in data}
        parse_config(sources).sources().load()
        default: list[Any] = [Text(f"data/{name}") for name in data["datasets"]] or [{}]
        key, mixed = given.get("environments", (training, default))
        remote = remote or bool(data.get("url"))
        members = [read_member(key, value, shared, remote) for value in as_list(mixed)]
        if not members:
            raise Mistake(key, f"{quoted(key)} names no environment.")
        data["environments"] = [member.source for member in members]
        if spelling(key, ["arenas", "environment_mix"]):
            data.setdefault("mix", "progress")
        if "reward" in given:
            data["reward"] = _reward(*given["reward"], members)
        with blaming(next((given[name][0] for name in _RELATED if name in given), training)):
            return parse_config(data)
    except Mistake as mistake:
        raise RequestError("bad_config", f"{path}, {mistake}") from None


def _sort(root: Any, path: Path) -> tuple[Text, dict[str, Entry], list[Entry]]:
    """The key `training`, its keys by their proper names, and every arena's reset parameters."""
    if not root or not isinstance(root, dict):
        problem = "is no config" if root else "is empty"
        raise RequestError("bad_config", f"{path} {problem}. A config begins with `training:`.")
    for key in root:
        if not spelling(key, ["training"]):
            advice = "A config has one top-level key, `training:`, with the rest indented below it."
            raise Mistake(key, f"{quoted(key)} cannot stand here. {advice}")
    ((training, section),) = root.items()
    given: dict[str, Entry] = {}
    shared = []
    for key, value in as_dict(section, training).items():
        name = known_key(key, _KEYS, "`training`")
        name = _ALIASES.get(name, name)
        if name not in _FIELDS:
            shared.append((key, value))
        elif name in given:
            raise repeated(key, given[name][0])
        else:
            given[name] = key, value
    return training, given, shared


def _read_key(name: str, key: Text, given: Any, path: Path) -> Any:
    value = read(key, given, _FIELDS[name])
    if name == "warmup" and ":" not in value.get("policy", ":"):
        value["policy"] = value["policy"].lower()
    if name == "twins" and isinstance(value, list):
        value = ["_".join(domain.lower().replace("-", " ").split()) for domain in value]
    if name == "plugins":
        value = [_beside(path, plugin) for plugin in value]
    if name == "problems" and value and (path.parent / value).is_file():
        value = str((path.parent / value).resolve())
    with blaming(key):
        parse_config({name: value} | _NEEDS.get(name, {}))
        return locate_datasets(value, path.parent) if name == "datasets" else value


def _beside(config: Path, plugin: str) -> str:
    """A file next to the config is found from any directory."""
    file = config.parent / plugin
    return str(file.resolve()) if plugin.endswith(".py") and file.is_file() else plugin


def _reward(section: Text, given: Any, members: Sequence[Member]) -> dict[str, Any]:
    """Each key is read and checked by an environment of the mix that supports it."""
    supporters = {
        key: env for member in members for env in member.envs for key in env.reward_keys()
    }
    reward = {}
    for key, value in as_dict(given, section).items():
        with blaming(key):
            if name := spelling(key, supporters):
                env = supporters[name]
                model = model_of(fields_of(env.params_type)["reward"])
                reward[name] = read(key, value, fields_of(model).get(name, Any) if model else Any)
                env.parse({"env": env.name, "seed": 0, "reward": {name: reward[name]}})
            elif all(member.envs for member in members):
                raise unsupported_reward(key, list(supporters))
            else:
                reward[str(key)] = read(key, value, Any)
    return reward
