"""Forge: the policy manages nine fallible agents that build real software.

The rules are tables: `phases`, `roles`, `rewards` and `tiers`. `turn` plays one step by them.
"""

from forgerl_envs.forge.environment import Forge
from forgerl_envs.forge.moves import Move
from forgerl_envs.forge.phases import ONWARD, TRANSITIONS, Phase
from forgerl_envs.forge.rewards import REWARDS
from forgerl_envs.forge.roles import AGENTS, FAULTS
from forgerl_envs.forge.snapshot import Snapshot
from forgerl_envs.forge.tiers import TIERS
from forgerl_envs.forge.views import COMPACT_PREFIX

__all__ = [
    "AGENTS",
    "COMPACT_PREFIX",
    "FAULTS",
    "ONWARD",
    "REWARDS",
    "TIERS",
    "TRANSITIONS",
    "Forge",
    "Move",
    "Phase",
    "Snapshot",
]
