"""Adapters for your own TRL script. `docs/integrations.md` describes each.

All three take their problems from `dataset`, and can be pickled. A failure of the server raises
`ForgeRLError`: it never becomes a reward. Importing this package loads neither TRL nor torch.
"""

from forgerl.trl.conversations import episode_reward, rollout_func
from forgerl.trl.rows import dataset, reward_function
from forgerl.trl.tools import ToolEnvironment, environment_factory
from forgerl.trl.trainer import portable

__all__ = [
    "ToolEnvironment",
    "dataset",
    "environment_factory",
    "episode_reward",
    "portable",
    "reward_function",
    "rollout_func",
]
