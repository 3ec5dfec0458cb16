"""A stored repository is played only as it was added."""

import shutil
import tarfile

import pytest

from forgerl import Client
from forgerl.actions import tool_call
from forgerl_envs.catalog import registry
from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.repo import Repository, load_repositories, storage
from forgerl_training.local_server import LocalServer
from repo_support import HALF, TESTS, add, start
from support import ROOT, run_forgerl

pytestmark = pytest.mark.usefixtures("corpus")

RELEASED = ROOT / "tests/released/80ee6fd"
TWICE = "def twice(n):\n    return n + n\n"
CASES = """import pathlib, doubles
def test_each_case():
    for case in pathlib.Path("cases").glob("*.txt"):
        assert doubles.twice(3) == int(case.read_text())
"""


@pytest.fixture
def released(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_loaded", dict(registry._loaded))
    monkeypatch.setattr(registry, "_refused", {})
    with tarfile.open(RELEASED / "repos.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "repos/calc"


def test_a_released_repository_is_whole_even_with_a_file_managers_litter(local, released):
    (released / "tree/.DS_Store").write_text("icons")
    corpus = local.run(Repository(released).corpus())
    assert corpus.version == "cb4b24e7ce544" and ".DS_Store" not in corpus.paths


DAMAGE = {
    "a missing data file": lambda folder: (folder / "tree/tests/data/7.json").unlink(),
    "a changed data file": lambda folder: (folder / "tree/tests/data/7.json").write_text("[]"),
    "an added file": lambda folder: (folder / "tree/conftest.py").write_text(""),
    "source in the tree": lambda folder: (folder / "tree/calc/__init__.py").write_text("x = 1"),
    "no metadata": lambda folder: shutil.rmtree(folder / "metadata"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_partial_or_changed_copy_is_refused(local, released, damage):
    DAMAGE[damage](released)
    with pytest.raises(RequestError, match="is damaged"):
        local.run(Repository(released).corpus())


def test_a_file_that_goes_missing_in_use_is_an_error_until_it_is_back(local, tmp_path):
    files = {"halves.py": HALF, "test_it.py": TESTS, "doubles.py": TWICE, "test_cases.py": CASES}
    add(local, tmp_path, files | {"cases/three.txt": "6"})
    posed = start(local, tmp_path, "half", task_kind="implement")
    edit = {"path": "halves.py", "old": "raise NotImplementedError", "new": "return n >> 1"}
    right = local.step(posed, tool_call("edit_file", edit))
    breaking = tool_call("edit_file", {"path": "doubles.py", "old": "n + n", "new": "n"})
    broken = local.step(right, breaking)
    (case := tmp_path / "repos/it/tree/cases/three.txt").unlink()
    for episode, call in ((right, "submit()"), (broken, "submit()"), (right, 'search("6")')):
        with pytest.raises(Outage, match=r"cases/three\.txt is missing"):
            local.step(episode, call)
    case.write_text("6")
    assert [local.step(each, "submit()").total_reward for each in (right, broken)] == [1, 0]


def test_one_that_is_added_again_before_its_first_reset_is_not_played(local, tmp_path):
    files = {"halves.py": HALF, "test_it.py": TESTS}
    add(local, tmp_path, files)
    served = Repository(tmp_path / "repos/it")
    storage.remove(tmp_path / "repos", "it")
    add(local, tmp_path, files | {"halves.py": HALF.replace("n // 2", "n >> 1")})
    with pytest.raises(Outage) as refused:
        local.run(served.corpus())
    assert refused.value.code == "repository_changed"


def test_a_folder_with_no_manifest_is_named_and_the_others_are_served(released, caplog):
    (released.parent / "bare").mkdir()
    load_repositories(released.parent)
    assert "repo/calc" in registry.names() and "repo/bare" not in registry.names()
    assert "repo/bare is not served" in caplog.text
    with pytest.raises(RequestError, match=r"no manifest\.json"):
        registry.get("repo/bare")


@pytest.mark.slow
def test_the_server_and_the_list_go_on_past_a_folder_with_no_manifest(released, tmp_path):
    (released.parent / "bare").mkdir()
    listed = run_forgerl("repo", "list", "--data-dir", tmp_path)
    assert listed.returncode == 0 and "repo/calc" in listed.stdout and "repo/bare" in listed.stderr
    with LocalServer(data_dir=tmp_path) as server, Client(server.url) as client:
        assert "calc" in client.reset("repo/calc", seed=0).observation.prompt


def test_remove_deletes_only_what_was_stored(released):
    (released.parent / "clone").mkdir()
    (mine := released.parent / "clone/notes.txt").write_text("mine")
    with pytest.raises(RequestError, match="did not write"):
        storage.remove(released.parent, "clone")
    (released / "manifest.json").unlink()
    storage.remove(released.parent, "calc")
    assert mine.exists() and [path.name for path in released.parent.iterdir()] == ["clone"]
