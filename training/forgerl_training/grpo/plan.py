"""What to reset."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import compress

from forgerl import Client
from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig, Source, takes_scripts
from forgerl_training.grpo.groups import Assignment


def assign(config: RunConfig, source: Source, key: Key) -> Assignment:
    varied = {name: key.fold("vary", name).choice(values) for name, values in source.vary.items()}
    params = {"seed": key.below(2**31), **varied, **source.params}
    if "mix" not in params:
        params["env"] = source.env
    if config.curriculum and not source.pinned:
        params.setdefault("curriculum", config.curriculum)
    return Assignment(params)


def draw(
    config: RunConfig, count: int, key: Key, weights: Sequence[float] | None = None
) -> list[Assignment]:
    """`count` assignments from the configured mix, by its own weights unless others are given."""
    sources = config.environments
    weights = weights or [source.weight for source in sources]
    places = [key.fold("source", i).weighted(range(len(sources)), weights) for i in range(count)]
    return [
        replace(assign(config, sources[place], key.fold("seed", i)), source=place)
        for i, place in enumerate(places)
    ]


def try_resets(config: RunConfig, client: Client) -> None:
    """Raises `ForgeRLError` for a parameter that the server refuses, before any model loads."""
    for source in config.environments:
        params = assign(config, source, Key()).params
        client.reset(**params).close()
        for name in source.vary.keys() - source.params.keys():
            for value in source.vary[name]:
                client.reset(**{**params, name: value}).close()


def settle_commits(config: RunConfig, client: Client) -> RunConfig:
    """Forge on a repository's commits is won by scripts, so `auto` must let the model write.

    It also pins the view that the server chose, which `settle_views` and an evaluation go by.
    """
    on_commits = [_plays_commits(config, source, client) for source in config.environments]
    if not any(on_commits):
        return config
    sources = [source.model_dump() for source in config.environments]
    for source in compress(sources, on_commits):
        if "view" not in source["vary"]:
            source["params"].setdefault("view", "evidence")
    decoding = "generate" if config.decoding == "auto" else config.decoding
    return config.with_changes(environments=sources, decoding=decoding)


def _plays_commits(config: RunConfig, source: Source, client: Client) -> bool:
    """With `decoding: choice`, only if the config asks for them."""
    params = assign(config, source, Key()).params
    if "project" not in params or (config.decoding == "choice" and "task_kind" not in params):
        return False
    for project in [params["project"]] if "project" in source.params else source.vary["project"]:
        with closing(client.reset(**{**params, "project": project})) as episode:
            if takes_scripts(episode.observation):
                return True
    return False


def settle_views(config: RunConfig, client: Client) -> RunConfig:
    """A model that only chooses gets the compact view wherever there is one, unless told not to."""
    if config.decoding != "choice":
        return config
    compact = {env.name for env in client.envs() if "compact" in env.views}
    sources = [source.model_dump() for source in config.environments]
    for source in sources:
        if (
            source["env"] in compact
            and "mix" not in source["params"]
            and "view" not in source["vary"]
        ):
            source["params"].setdefault("view", "compact")
    return config.with_changes(environments=sources)
