"""`--max-stored-bytes` holds for states that far outweigh their prompts."""

import json
import shutil
import tracemalloc

import pytest

from forgerl.actions import tool_call
from forgerl_envs import sandbox
from forgerl_server import Limits, Settings
from forgerl_server.episodes.service import EpisodeService
from repo_support import SAMPLE
from support import require, run_forgerl

BOUND = 8_000_000
PADDING = f"# {'long ' * 200}\n" * 500


@pytest.fixture
def serve(local):
    found, services = local.run(sandbox.isolation(local.runner)), []
    require(found.confined, found.problem)

    def start(**settings):
        services.append(EpisodeService(Settings(limits=Limits(stored_bytes=BOUND), **settings)))
        return services[-1]

    yield start
    for service in services:
        local.run(service.aclose())


def growth(play, times):
    """The bytes that stay allocated, after one play to load what is loaded once."""
    play()
    tracemalloc.start()
    try:
        for _ in range(times):
            play()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def test_rows_with_large_tests(local, serve, tmp_path):
    row = {"question": "Write twice(x).", "test": f"{PADDING}assert twice(2) == 4\n"}
    (tmp_path / "large.jsonl").write_text(json.dumps(row | {"entry_point": "twice"}) + "\n")
    service = serve(datasets=(f"large={tmp_path / 'large.jsonl'}",))
    reset = {"env": "data/large", "row": 0}

    group = local.run(service.reset_group(reset, 64))
    assert len(PADDING) < service.store.stored_bytes < 4 * len(PADDING), "forks share their row"
    for slot in group:
        service.delete(slot.id)
    assert service.store.stored_bytes == 0
    assert growth(lambda: local.run(service.reset(reset)), 60) < BOUND
    assert service.store.evictions > 0


@pytest.mark.slow
def test_episodes_on_large_source_files(local, serve, tmp_path):
    source = shutil.copytree(SAMPLE, tmp_path / "source")
    for file in (source / "src").rglob("*.py"):
        file.write_text(f"{file.read_text()}\n{PADDING}")
    done = run_forgerl("repo", "add", source, "--name", "large", "--data-dir", tmp_path / "data")
    assert done.returncode == 0, done.stderr
    service = serve(data_dir=tmp_path / "data")

    def play():
        slot = local.run(service.reset({"env": "repo/large", "seed": 3, "task_kind": "implement"}))
        (path,) = slot.episode.state.workspace.overlay
        old = "raise NotImplementedError"
        call = tool_call("edit_file", {"path": path, "old": old, "new": f"pass  # {slot.id}"})
        assert "Edited" in local.run(service.advance(slot, call)).feedback

    assert growth(play, 20) < BOUND
    assert service.store.evictions > 0

    seeds = iter(range(99))
    forge = {"env": "forge", "project": "repo/large", "view": "evidence"}

    def manage():
        slot = local.run(service.reset({**forge, "seed": next(seeds)}))
        local.run(service.advance(slot, "intake"))

    assert growth(manage, 20) < BOUND
