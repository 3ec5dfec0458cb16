from copy import copy

import pytest

from forgerl_envs import registry
from forgerl_envs.forge.project import compose
from forgerl_envs.forge.project.features import catalogue
from versions import pins


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=[pytest.mark.slow] if n.startswith("rg/") else []) for n in pins.NAMES],
)
def test_an_environment_changes_only_with_its_version(local, name):
    assert not (found := list(pins.differences(local, registry.get(name)))), "\n".join(found)


def test_rewording_a_sentence_asks_for_a_minor_version(local, tmp_path, monkeypatch):
    reworded = 0
    for path in (pins.PACKAGE / "forge").rglob("*.py"):
        target = tmp_path / path.relative_to(pins.PACKAGE)
        target.parent.mkdir(parents=True, exist_ok=True)
        reworded += "Out of steps." in path.read_text()
        target.write_text(path.read_text().replace("Out of steps.", "No steps are left."))
    assert reworded
    monkeypatch.setattr(pins, "PACKAGE", tmp_path)
    assert "Raise its minor `version`" in next(pins.differences(local, registry.get("forge")))


def test_a_new_feature_asks_for_a_major_version_and_then_leaves_the_old_one_alone(
    local, monkeypatch
):
    forge, feature = registry.get("forge"), copy(catalogue()["counting"])
    monkeypatch.setitem(catalogue(), "tallying", feature)
    monkeypatch.setattr(feature, "since", 99)
    compose.generate.cache_clear()
    assert not list(pins.differences(local, forge))
    monkeypatch.setattr(feature, "since", 1)
    advice = next(pins.differences(local, forge))
    compose.generate.cache_clear()
    assert "feature tallying" in advice
    assert "Raise the major `version`" in advice
