"""What to reset."""

from forgerl import Client
from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig, Source
from forgerl_training.grpo.rollouts import Assignment


def assign(config: RunConfig, source: Source, key: Key) -> Assignment:
    params = {"seed": key.below(2**31), **source.params}
    if "mix" not in params:
        params["env"] = source.env
    if config.curriculum and not params.keys() & {"level", "tier"}:
        params.setdefault("curriculum", config.curriculum)
    return Assignment(params)


def draw(config: RunConfig, count: int, key: Key) -> list[Assignment]:
    """`count` assignments from the configured mix."""
    sources = config.environments
    weights = [source.weight for source in sources]
    return [
        assign(config, key.fold("source", i).weighted(sources, weights), key.fold("seed", i))
        for i in range(count)
    ]


def try_resets(config: RunConfig, client: Client) -> None:
    """Raises `ForgeRLError` for a parameter that the server refuses, before any model loads."""
    for source in config.environments:
        client.reset(**assign(config, source, Key()).params).close()


def settle_views(config: RunConfig, client: Client) -> RunConfig:
    """A model that only chooses gets the compact view wherever there is one, unless told not to."""
    if config.decoding != "choice":
        return config
    compact = {env.name for env in client.envs() if "compact" in env.views}
    sources = [source.model_dump() for source in config.environments]
    for source in sources:
        if source["env"] in compact and "mix" not in source["params"]:
            source["params"].setdefault("view", "compact")
    return config.with_changes(environments=sources)
