"""The tasks of the `reasoning-gym` package, served as `rg/<task>` with judges of our own."""

from forgerl_envs.rg.catalog import task_names
from forgerl_envs.rg.environment import ReasoningGym

__all__ = ["ReasoningGym", "task_names"]
