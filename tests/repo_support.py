"""The corpus of tests/repo/sample, a small repository of our own."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from forgerl_envs.audit.checks import begin
from forgerl_envs.catalog.sources import Sources
from forgerl_envs.repo import Repository
from forgerl_envs.repo.adding import Source, add_repository
from repo.histories import tally_with_room_for_flaws
from support import ROOT, run_forgerl

SAMPLE = ROOT / "tests" / "repo" / "sample"
HALF = 'def half(n):\n    """Half of the number, rounded down."""\n    return n // 2\n'
TESTS = """from halves import half
def test_even(): assert half(4) == 2
def test_odd(): assert half(7) == 3
"""
SHELL_COMMAND = (
    "git log --format=%s && python -c 'import os, pytest; print(os.isatty(os.openpty()[1]))'"
)
SHELL_OUTPUT = "Initial commit\nTrue\n"


@cache
def sample_data_dir():
    """A data folder that holds `repo/sample`, which this process then serves too."""
    folder = Path(tempfile.mkdtemp(prefix="forgerl-sample-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    done = run_forgerl("repo", "add", SAMPLE, "--name", "sample", "--data-dir", folder)
    assert done.returncode == 0, done.stderr
    Sources(data_dir=folder).load()
    return folder


def add(local, folder, files, **options):
    encoded = {path: t if isinstance(t, bytes) else t.encode() for path, t in files.items()}
    return local.run(
        add_repository(local.runner, Source(encoded), folder / "repos", "it", **options)
    )


def start(local, folder, function=None, **params):
    """An episode of what `add` stored, in the split of this function or else of the first."""
    env = Repository(folder / "repos/it")
    split = next(f.split for f in local.run(env.corpus()).functions if function in (f.name, None))
    return local.run(begin(env, local.runner, seed=0, split=split, **params))


@cache
def commits_data_dir():
    """A data folder that holds `repo/tally`, whose commits Forge can play. It is served too."""
    folder = Path(tempfile.mkdtemp(prefix="forgerl-tally-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    source = tally_with_room_for_flaws(folder / "source").folder
    done = run_forgerl("repo", "add", source, "--name", "tally", "--data-dir", folder)
    assert done.returncode == 0, done.stderr
    Sources(data_dir=folder).load()
    return folder
