"""The repository and the data set that a release's stored records were played on."""

import atexit
import shutil
import tarfile
import tempfile
from functools import cache
from pathlib import Path

from forgerl_envs.catalog.sources import Sources

FOLDER = Path(__file__).with_name("80ee6fd")


@cache
def serve_samples():
    """Serve `repo/calc` and `data/sums` in this process."""
    data_dir = tempfile.mkdtemp(prefix="forgerl-released-")
    atexit.register(shutil.rmtree, data_dir, ignore_errors=True)
    with tarfile.open(FOLDER / "repos.tar.xz") as archive:
        archive.extractall(data_dir, filter="data")
    Sources(datasets=[f"sums={FOLDER / 'sums.jsonl'}"], data_dir=data_dir).load()
