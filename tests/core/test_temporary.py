"""A killed process's temporary folders are removed by the next, and nothing else is."""

import os
import subprocess
import sys
from contextlib import contextmanager

from forgerl_envs.core.temporary import TemporaryFolder

FOLDERS = """
from forgerl_envs.core.temporary import TemporaryFolder
folder = TemporaryFolder("forgerl-")
(folder.path / "locked").mkdir(0)
"""
SNAPSHOT = """
from pathlib import Path
from forgerl_envs.repo.corpus import Index
from forgerl_envs.repo.layout import find_setup, stored
from forgerl_envs.repo.snapshots import Snapshot
files = {"a.py": b"def f(): return 1", "test_a.py": b"import a\\ndef test_f(): assert a.f()"}
tree = stored(files, "a")
corpus = Snapshot(Index(setup=find_setup(files)), tree).unpack("it", Path())
"""


@contextmanager
def holding(script, place):
    """A process that runs the script, and is killed at the end of the block."""
    command = [sys.executable, "-c", f"{script}\nprint(flush=True); input()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(place)}, **pipes) as process:
        assert process.stdout.readline()
        yield
        process.kill()


def test_only_a_killed_processs_folders_are_removed(tmp_path):
    (tmp_path / "forgerl-mine").mkdir()
    with holding(FOLDERS, tmp_path):
        others = set(tmp_path.iterdir())
        with holding(SNAPSHOT, tmp_path):
            assert list(tmp_path.glob("forgerl-snapshots-*/*/tree/a.py"))
        with TemporaryFolder("forgerl-", tmp_path) as folder:
            assert folder.is_dir() and not list(tmp_path.glob("forgerl-snapshots-*"))
        assert set(tmp_path.iterdir()) == others and len(others) == 3
    with holding(FOLDERS, tmp_path):
        assert others & set(tmp_path.iterdir()) == {tmp_path / "forgerl-mine"}


def test_a_folder_that_was_moved_into_place_stays(tmp_path):
    with TemporaryFolder(".draft-", tmp_path) as draft:
        draft.rename(tmp_path / "done")
    assert [path.name for path in tmp_path.iterdir()] == ["done"]
