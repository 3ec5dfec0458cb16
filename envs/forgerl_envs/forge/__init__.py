"""Forge: the policy manages nine fallible agents that build real software.

The rules are the tables in `game`. `turn` plays one step by them.
"""

from forgerl_envs.forge.environment import Forge
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.phases import ONWARD, TRANSITIONS, Phase
from forgerl_envs.forge.game.rewards import REWARDS
from forgerl_envs.forge.game.roles import AGENTS, FAULTS
from forgerl_envs.forge.game.tiers import TIERS
from forgerl_envs.forge.snapshot import Snapshot
from forgerl_envs.forge.views.summary import COMPACT_PREFIX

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
