import asyncio
import os
import signal
import subprocess
import sys

import psutil
import pytest

from forgerl_envs import Outage, RequestError
from forgerl_envs.catalog import registry
from forgerl_envs.catalog.registry import start
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import RunnerSettings
from forgerl_envs.rg.pool import Pool
from support import Local

ENDLESS = {"seed": 1, "config": {"min_value": 1, "max_value": 1}}
"""No four ones make 24, and the library never stops looking."""


@pytest.fixture
def alone():
    player = Local(RunnerSettings(workers=1))
    yield player
    player.close()


def test_a_killed_worker_is_replaced_and_costs_no_reward(alone):
    episode = alone.reset("rg/gcd", seed=1)
    (pid,) = alone.runner.resource(Pool).pids
    os.kill(pid, signal.SIGKILL)
    assert alone.finish(episode).success
    assert pid not in alone.runner.resource(Pool).pids


def test_a_worker_that_cannot_start_is_an_outage(alone, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/bin/false")
    with pytest.raises(Outage, match="worker"):
        alone.reset("rg/gcd", seed=1)


def test_an_endless_item_is_refused_while_other_episodes_go_on(alone):
    async def race():
        slow = asyncio.create_task(start(alone.runner, "rg/puzzle24", seed=0, item=ENDLESS))
        await asyncio.sleep(0)
        await start(alone.runner, "rg/gcd", seed=2)
        assert not slow.done()
        await slow

    with pytest.raises(RequestError, match="over 3 CPU seconds"):
        alone.run(race())
    assert alone.play("rg/puzzle24", seed=0).success


def test_a_recorded_stall_gives_the_same_item_on_restore(local):
    env = registry.get("rg/gcd")
    params = env.parse({"env": env.name, "seed": 1})
    stall = [{"index": 0, "kind": "reasoning_gym", "result": {"stalled_at": 40}}]
    restored = local.run(Episode.start(env, params, local.runner, stall))
    assert restored.record()["inputs"] == stall
    assert restored.view.prompt != local.reset("rg/gcd", seed=1).view.prompt
    stall[0]["result"] = {"stalled_at": "40"}
    with pytest.raises(RequestError, match="malformed"):
        local.run(Episode.start(env, params, local.runner, stall))


def test_a_busy_worker_dies_with_its_parent():
    script = f"""
import asyncio
from forgerl_envs.catalog.registry import start
from forgerl_envs.core.runner import Runner
async def main():
    runner = Runner()
    await start(runner, "rg/gcd", seed=0)
    slow = asyncio.create_task(start(runner, "rg/puzzle24", seed=0, item={ENDLESS}))
    await asyncio.sleep(0.1)
    print(flush=True)
    await slow
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (worker,) = psutil.Process(parent.pid).children()
        parent.kill()
    _, alive = psutil.wait_procs([worker], timeout=5)
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive)
