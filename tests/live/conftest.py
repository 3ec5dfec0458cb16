from dataclasses import replace
from types import SimpleNamespace

import pytest

from forgerl_envs.core.runner import RunnerSettings
from forgerl_envs.llm import endpoint as module
from forgerl_envs.llm import failures as endpoint_failures
from forgerl_envs.llm.settings import LlmSettings
from live.scripted import KEY, ScriptedEndpoint, capable
from support import Local


@pytest.fixture(scope="package")
def _endpoint():
    endpoint = ScriptedEndpoint()
    yield endpoint
    endpoint.close()


@pytest.fixture
def endpoint(_endpoint):
    _endpoint.reset()
    return _endpoint


@pytest.fixture(scope="package")
def _player(_endpoint):
    llm = LlmSettings(_endpoint.url, "team-model", KEY, retries=0)
    player = Local(RunnerSettings(workers=1, llm=llm))
    yield player
    player.close()


@pytest.fixture
def live(_player, endpoint):
    """Plays in process. `live.begin` starts an episode whose roles the endpoint plays well."""
    usual = _player.runner.settings

    def begin(*moves, settings=None, seed=1, level=1, **params):
        _player.runner.settings = replace(usual, llm=replace(usual.llm, **(settings or {})))
        episode = _player.reset("forge", agents="live", seed=seed, level=level, **params)
        endpoint.script = capable(episode.state.project)
        return _player.step(episode, *moves)

    _player.begin = begin
    yield _player
    _player.runner.settings = usual


@pytest.fixture
def clock(monkeypatch):
    """Lists the pauses of the code under test, and lets them pass at once."""
    pauses = []

    async def sleep(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(
        module, "asyncio", SimpleNamespace(**vars(module.asyncio) | {"sleep": sleep})
    )
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: sum(pauses)))
    monkeypatch.setattr(endpoint_failures, "time", SimpleNamespace(time=float))
    return pauses
