import json

import pytest
import yaml

from forgerl_envs.catalog import registry
from forgerl_envs.data import load_dataset


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    """Other tests go through all the environments that are registered."""
    monkeypatch.setattr(registry, "_loaded", dict(registry._loaded))


@pytest.fixture
def load(tmp_path):
    """Serves rows, or a file's content, as `data/mine`. Keywords go into a YAML description."""

    def load(content, name="rows.jsonl", **description):
        if isinstance(content, list):
            content = "".join(json.dumps(row) + "\n" for row in content)
        source = tmp_path / name
        source.unlink(missing_ok=True)
        source.write_bytes(content if isinstance(content, bytes) else content.encode())
        if description:
            source = tmp_path / "mine.yaml"
            source.write_text(yaml.safe_dump({"source": name, **description}))
        return load_dataset(f"mine={source}")

    return load


@pytest.fixture
def start(local):
    return lambda row=0: local.reset("data/mine", seed=0, row=row)


@pytest.fixture
def wins(local, start):
    return lambda reply, row=0: local.step(start(row), reply).success
