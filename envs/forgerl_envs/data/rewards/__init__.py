"""The `rewards` of a description: the user's own functions, and rubrics that a model scores."""

from forgerl_envs.data.rewards.components import Rewards, function_files
from forgerl_envs.data.rewards.score import Submission

__all__ = ["Rewards", "Submission", "function_files"]
