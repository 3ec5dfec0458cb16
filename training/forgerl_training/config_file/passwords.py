"""Finds the passwords that a run's stored config leaves out."""

from pathlib import Path

from forgerl.addresses import HIDDEN, without_secrets
from forgerl_training.config import RunConfig
from forgerl_training.config_file.training import read_config
from forgerl_training.errors import TrainingError

_WHERE = {"url": "with --url, or in a config file", "vllm.url": "in a config file"}


def with_passwords(config: RunConfig) -> RunConfig:
    """Each address with `***` becomes the same one from `config_file`. Raises if that has none."""
    if not _hidden(config):
        return config
    if config.config_file and (file := Path(config.config_file)).is_file():
        remote, sources = bool(config.url), config.model_dump(include={"datasets", "data_dir"})
        written = read_config(file, config.plugins, remote, **sources)
        whole = {without_secrets(url): url for url in written.addresses.values()}
        config = config.with_addresses(lambda url: whole.get(url, url) if HIDDEN in url else url)
    for key in _hidden(config):
        raise TrainingError(
            f"A run's folder keeps no password, so `{key}` is {config.addresses[key]}. Give the "
            f"whole address again, {_WHERE[key]}."
        )
    return config


def _hidden(config: RunConfig) -> list[str]:
    urls = config.addresses.items()
    return [key for key, url in urls if HIDDEN in url and url == without_secrets(url)]
