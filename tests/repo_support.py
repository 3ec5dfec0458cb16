"""The corpus of tests/repo/sample, a small repository of our own."""

import atexit
import shutil
import tempfile
from functools import cache
from pathlib import Path

from forgerl_envs.sources import Sources
from support import ROOT, run_forgerl

SAMPLE = ROOT / "tests" / "repo" / "sample"


@cache
def sample_data_dir():
    """A data folder that holds `repo/sample`, which this process then serves too."""
    folder = Path(tempfile.mkdtemp(prefix="forgerl-sample-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    done = run_forgerl("repo", "add", SAMPLE, "--name", "sample", "--data-dir", folder)
    assert done.returncode == 0, done.stderr
    Sources(data_dir=folder).load()
    return folder
