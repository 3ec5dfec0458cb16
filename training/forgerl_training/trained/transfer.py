"""The matrix of trained-on against tested-on domains."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from forgerl import Client
from forgerl.wire import EnvInfo
from forgerl_envs.core.errors import RequestError, quoted, suggest
from forgerl_training.config import RunConfig, Source
from forgerl_training.config_file.mix_members import spread_reward
from forgerl_training.evaluation.summary import evaluate_resets
from forgerl_training.hooks.held_out import first_levels, problems
from forgerl_training.policies import PolicySettings, load_policy
from forgerl_training.run_folder import RunFolder, base_model, find_adapter

FORMAT = 1
UNTRAINED = "untrained"


@dataclass(frozen=True)
class Trial:
    """Every model meets the same held-out problems, and meets each of them in every domain."""

    env: EnvInfo
    source: Source
    level: int
    split: str
    episodes: int
    domains: Sequence[str]

    def resets(self, domain: str) -> list[dict[str, Any]]:
        posed = problems(self.source, self.level, self.split, self.episodes)
        return [params | {"domain": domain} for params in posed]


def read_runs(paths: Sequence[Path]) -> dict[Path, RunConfig]:
    configs = {}
    for path in paths:
        if not (path / "versions.json").is_file() or not (config := RunFolder(path).config()):
            raise RequestError("no_run", f"There is no run in {path}. `forgerl train` makes one.")
        find_adapter(path)  # Refuses a run that has no checkpoint yet.
        configs[path] = config
    return configs


def design(
    config: RunConfig,
    infos: Sequence[EnvInfo],
    env: str | None = None,
    level: int | None = None,
    split: str = "test",
    episodes: int = 100,
    domains: Sequence[str] = (),
    params: Mapping[str, Any] | None = None,
) -> Trial:
    """What is not given is as `config` was trained, in its first environment that has domains."""
    having = {info.name: info for info in infos if len(info.domains) > 1}
    sources = [s for s in spread_reward(config, infos).environments if s.name in having]
    if env is None and not sources:
        advice = f"Give --env: {', '.join(having)}."
        raise RequestError("unsupported", f"The run has no environment with domains. {advice}")
    env = env or sources[0].name
    if env not in having:
        raise RequestError("unsupported", f"{quoted(env)} has no domains. {suggest(env, having)}")
    for domain in domains:
        if domain not in having[env].domains:
            advice = suggest(domain, having[env].domains)
            raise RequestError("unsupported", f"{env} has no domain {quoted(domain)}. {advice}")
    source = next((source for source in sources if source.name == env), Source(env=env))
    source = source.model_copy(update={"params": source.params | dict(params or {})})
    level = level or first_levels(source)[0]
    return Trial(having[env], source, level, split, episodes, domains or having[env].domains)


def trained_on(config: RunConfig, env: EnvInfo) -> str:
    """The domains of `env` that a run was trained in; or else what it was trained on instead."""
    found: list[str] = []
    for source in (source for source in config.environments if source.name == env.name):
        given = source.vary | {name: [value] for name, value in source.params.items()}
        found += [domain or env.domains[0] for domain in given.get("domain", [None])]
    if not found:
        return " + ".join(dict.fromkeys(source.name for source in config.environments))
    return " + ".join([*dict.fromkeys(found), *(["twins"] if config.twins else [])])


def measure(
    client: Client,
    trial: Trial,
    runs: Mapping[Path, RunConfig],
    baseline: bool = True,
    on_played: Callable[[Any], None] = lambda played: None,
) -> dict[str, Any]:
    """What `transfer.json` holds. With `baseline`, the first row is the first run's base model."""
    rows = []
    for label, name, policy_name, config in _players(trial, runs, baseline):
        settings = PolicySettings(max_tokens=config.max_tokens)
        cells = {}
        with closing(load_policy(policy_name, settings)) as policy:
            for domain in trial.domains:
                figures = evaluate_resets(
                    client, policy, trial.resets(domain), 1, on_played
                ).to_json()
                cells[domain] = {
                    key: figures[key] for key in ("success_rate", "success_rate_interval")
                }
        rows.append({"trained_on": label, "run": name, "cells": cells})
    header = {"format": FORMAT, "env": trial.env.name, "level": trial.level, "split": trial.split}
    return header | {"episodes": trial.episodes, "domains": list(trial.domains), "rows": rows}


def _players(
    trial: Trial, runs: Mapping[Path, RunConfig], baseline: bool
) -> Iterator[tuple[str, str, str, RunConfig]]:
    if baseline:
        path, config = next(iter(runs.items()))
        adapter = find_adapter(path)
        base = base_model(adapter) if adapter else str(config.model)
        yield UNTRAINED, base, f"hf:{base}#{config.decoding}", config
    for path, config in runs.items():
        yield trained_on(config, trial.env), str(path), f"hf:{path}", config
