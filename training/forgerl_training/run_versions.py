"""The versions that a run used, and the check that a resume meets the same problems."""

import os
import platform
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from typing import Any

from forgerl.wire import EnvInfo
from forgerl_envs.core.versions import major
from forgerl_training.config import RunConfig, Source
from forgerl_training.errors import TrainingError
from forgerl_training.grpo.listed import ProblemList
from forgerl_training.run_folder import RunFolder

_PACKAGES = ("openenv-forgerl", "torch", "transformers", "trl", "peft", "accelerate", "unsloth")


def describe_versions(
    config: RunConfig, served: Iterable[EnvInfo], processes: int
) -> dict[str, Any]:
    """What `versions.json` holds."""
    packages = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            packages[package] = metadata.version(package)
    used = used_by(config, served)
    environments = {env.name: env.version for env in used}
    code = {env.name: env.code_digest for env in used if env.code_digest}
    machine = {"system": platform.system(), "cores": os.cpu_count(), "processes": processes}
    return {"packages": packages, "environments": environments, "code": code, "machine": machine}


def used_by(config: RunConfig, served: Iterable[EnvInfo]) -> list[EnvInfo]:
    used = [name for source in config.environments for name in _draws_on(source)]
    return [env for env in served if env.name in used]


def require_same_problems(
    folder: RunFolder, served: Iterable[EnvInfo], listed: ProblemList | None
) -> None:
    """Refuse to resume where the run's records could no longer be replayed, or its rewards differ.

    The major version of a data set or a repository is a digest of its content.
    """
    versions = folder.versions()
    if versions.get("problems") != (listed and listed.digest):
        raise TrainingError(
            f"The run in {folder.path} cannot resume with another list of `problems`. To go on "
            f"from its weights, start a new run with --model {folder.path}."
        )
    played = versions.get("environments", {})
    for env in served:
        was = played.get(env.name)
        if was is not None and major(was) not in (major(env.version), *env.versions):
            raise TrainingError(
                f"{env.name} has changed: the run in {folder.path} played version {was}, and "
                f"cannot resume with {env.version}. Put it back as it was or, to go on from the "
                f"run's weights, start a new run with --model {folder.path}."
            )
        if versions.get("code", {}).get(env.name, env.code_digest) != env.code_digest:
            raise TrainingError(
                f"The code of {env.name} has changed since the run in {folder.path} began: its "
                "plugin or reward function, or a file that this imports. Put it back as it was "
                f"or, to go on from the run's weights, start a new run with --model {folder.path}."
            )


def _draws_on(source: Source) -> list[Any]:
    """Its environment, the members of its mix, and the repositories that Forge rebuilds."""
    given = source.vary | {name: [value] for name, value in source.params.items()}
    members = [name for mix in given.get("mix", ()) if isinstance(mix, dict) for name in mix]
    return [source.env, *members, *given.get("project", ())]
