import shutil
from copy import copy

import pytest

from forgerl_envs.forge.project import compose
from forgerl_envs.forge.project.features import catalogue
from support import require
from versions import pins

QUICK = [name for name in pins.NAMES if not name.startswith("rg/")]
SLOW = [name for name in pins.NAMES if not name.startswith("data/")]


def assert_pinned(local, name, slow):
    found = list(pins.differences(local, pins.environment(name), slow))
    assert not found, "\n".join(found)


@pytest.mark.parametrize("name", QUICK)
def test_an_environment_changes_only_with_its_version(local, name):
    assert_pinned(local, name, slow=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", SLOW)
def test_the_other_cases_change_only_with_the_version(local, name):
    if name == "code_puzzle":
        require(shutil.which("node") and shutil.which("rustc"), "This needs node and rustc.")
    assert_pinned(local, name, slow=True)


def test_rewording_a_prompt_asks_for_a_minor_version(local, monkeypatch):
    env = pins.environment("data/pinned-text")
    observe = env.observe
    monkeypatch.setattr(env, "observe", lambda state: observe(state)._replace(prompt="Answer."))
    assert "Raise its minor `version`" in next(pins.differences(local, env, slow=False))


@pytest.mark.parametrize(("of_success", "number"), [(True, "major"), (False, "minor")])
def test_paying_otherwise_asks_for_a_version(local, monkeypatch, of_success, number):
    env = pins.environment("data/pinned-text")
    step = env.step

    async def pay_otherwise(*arguments):
        moved = await step(*arguments)
        return moved._replace(rewards={"correct": 0.5}) if moved.success == of_success else moved

    monkeypatch.setattr(env, "step", pay_otherwise)
    assert f"{number} `version`" in next(pins.differences(local, env, slow=False))


def test_the_pinned_projects_hold_every_feature():
    forge = pins.environment("forge")
    newest = max(forge.playable_versions())
    tiers = range(1, forge.levels + 1)
    posed = [project for tier in tiers for project in pins.generated_projects(tier, newest)]
    paths = {task.path for project in posed for task in project.tasks}
    assert {f"app/{name}.py" for name in catalogue()} - paths == set()


def test_a_new_feature_changes_the_pins_unless_it_waits_for_a_new_major(monkeypatch):
    pinned, feature = pins.stored("forge")["forge 1.x"], copy(catalogue()["counting"])
    monkeypatch.setitem(catalogue(), "tallying", feature)
    unchanged = {}
    for since in (99, 1):
        monkeypatch.setattr(feature, "since", since)
        compose.generate.cache_clear()
        unchanged[since] = pins.measure_projects(1, 1)[0] == pinned["projects of tier 1"]
    compose.generate.cache_clear()
    assert unchanged == {99: True, 1: False}
