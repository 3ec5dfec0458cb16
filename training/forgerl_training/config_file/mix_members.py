"""What the members of a mix support, going by what `/envs` says of them."""

from collections.abc import Mapping, Sequence
from typing import Any

from forgerl.wire import EnvInfo
from forgerl_envs.core.errors import RequestError, quoted, suggest
from forgerl_training.config import RunConfig, Source


def members(source: Source, infos: Sequence[EnvInfo]) -> list[EnvInfo]:
    """The one environment that a source names, or all those of its `mix` parameter."""
    weights = source.params.get("mix") or {source.env: 1}
    wanted = {name for name, weight in weights.items() if weight}
    return [info for info in infos if wanted & _names(info)]


def _names(info: EnvInfo) -> set[str]:
    groups = {"rg:all", f"rg:{info.category}"} if info.name.startswith("rg/") else set()
    return {info.name, *groups}


def top_level(source: Source, infos: Sequence[EnvInfo]) -> int:
    return max(info.levels for info in members(source, infos))


def rows_of(source: Source, infos: Sequence[EnvInfo]) -> dict[str, list[int]]:
    """How many rows or tasks each split has at each level. Nothing where seeds make problems."""
    return rows_for({"env": source.name, **source.params}, infos)


def rows_for(params: Mapping[str, Any], infos: Sequence[EnvInfo]) -> dict[str, list[int]]:
    """As `rows_of`, for a reset of a data set or a repository."""
    extra = _extra(params.get("env"), infos)
    by_kind = extra.get("rows_by_kind", {}).get(str(params.get("task_kind")))
    return dict(by_kind or extra.get("rows_by_level") or {})


def is_held_out(params: Mapping[str, Any], infos: Sequence[EnvInfo]) -> bool:
    """False for a repository whose `train` tasks show the solutions of its other splits."""
    names = (params.get("env"), params.get("project"), *(params.get("mix") or ()))
    return all(_extra(name, infos).get("held_out", True) for name in names)


def _extra(name: object, infos: Sequence[EnvInfo]) -> dict[str, Any]:
    return next((info.model_extra or {} for info in infos if info.name == name), {})


def reward_keys(source: Source, infos: Sequence[EnvInfo]) -> list[str]:
    """Those that every reset of this source accepts."""
    first, *others = (info.reward for info in members(source, infos))
    return [key for key in first if all(key in keys for keys in others)]


def spread_reward(config: RunConfig, infos: Sequence[EnvInfo]) -> RunConfig:
    """Give each key of `reward` to the sources that support it. A source's own keys win.

    Raises `RequestError` for a key that none of them supports.
    """
    if not config.reward:
        return config
    supported = [reward_keys(source, infos) for source in config.environments]
    offered = [key for keys in supported for key in keys]
    for key in config.reward:
        if key not in offered:
            raise unsupported_reward(key, offered)
    sources = [source.model_dump() for source in config.environments]
    for source, keys in zip(sources, supported, strict=True):
        if shared := {key: value for key, value in config.reward.items() if key in keys}:
            source["params"]["reward"] = shared | (source["params"].get("reward") or {})
    return config.with_changes(environments=sources)


def unsupported_reward(key: str, offered: Sequence[str]) -> RequestError:
    message = f"No environment of this mix supports the reward key {quoted(key)}."
    return RequestError("unsupported", f"{message} {suggest(key, offered)}")
