"""A user's own data set as the environment `data/<name>`."""

from forgerl_envs.data.environment import Dataset
from forgerl_envs.data.loading import absolute, load_dataset

__all__ = ["Dataset", "absolute", "load_dataset"]
