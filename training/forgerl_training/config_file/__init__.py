"""Reading a training config from YAML, as people write it."""

from forgerl_training.config_file.training import read_config

__all__ = ["read_config"]
