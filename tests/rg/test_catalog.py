import subprocess
import sys

import pytest
from reasoning_gym.factory import CURRICULA, DATASETS

from forgerl_envs import ReasoningGym, RequestError
from forgerl_envs.rg.catalog import TASKS
from forgerl_envs.rg.rules import RULES
from forgerl_envs.rg.worker.levels import level_config
from support import ROOT


def test_the_static_table_is_the_librarys():
    modules = {name: dataset.__module__ for name, (dataset, _) in DATASETS.items()}
    del modules["composite"]
    assert {name: task.module for name, task in TASKS.items()} == modules
    assert all(task.module.split(".")[1] == task.category for task in TASKS.values())
    assert RULES.keys() == TASKS.keys()
    assert len(TASKS) == 105


def test_levels_come_from_the_curriculum_and_each_is_valid_and_new():
    for name, task in TASKS.items():
        attributes = CURRICULA[name]().attributes.values() if name in CURRICULA else ()
        offered = max((len(attribute.levels) for attribute in attributes), default=1)
        assert max(1, offered - 1) <= task.levels <= offered, name
        configs = [level_config(name, level) for level in range(1, task.levels + 1)]
        assert len(set(map(repr, configs))) == task.levels, name
        for config in configs:
            getattr(config, "validate", bool)()


def test_describing_and_playing_import_neither_the_library_nor_sympy():
    script = """
import asyncio, sys
from forgerl_envs.catalog import registry
from forgerl_envs.core import runner
assert len([registry.get(n).describe() for n in registry.names() if n.startswith("rg/")]) == 105
async def play():
    async with runner.Runner() as shared:
        start = await registry.start(shared, "rg/gsm_symbolic", seed=1)
        assert (await start.step(await start.best_reply(shared), shared)).success
asyncio.run(play())
print([name for name in ("reasoning_gym", "sympy", "numpy") if name in sys.modules])
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.stdout, run.stderr) == ("[]\n", "")


def test_a_misspelt_task_names_the_nearest():
    with pytest.raises(RequestError, match="'countdown'"):
        ReasoningGym("count_down")


def test_the_manual_names_every_task():
    manual = (ROOT / "docs/reasoning-gym.md").read_text("utf-8")
    assert [name for name in TASKS if f"`{name}`" not in manual] == []


def test_a_server_mixes_a_whole_category(client):
    episodes = [client.reset(mix={"rg:graphs": 1}, seed=seed) for seed in range(8)]
    names = {episode.observation.env.removeprefix("rg/") for episode in episodes}
    assert len(names) > 1
    assert {DATASETS[name][0].__module__.split(".")[1] for name in names} == {"graphs"}
