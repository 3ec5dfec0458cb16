import functools
import hashlib
import http.server
import io
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import threading
from importlib.util import find_spec
from pathlib import Path

import pytest

from forgerl.actions import tool_call
from forgerl_envs.core.errors import RequestError
from forgerl_envs.repo import fetching, layout, starter
from forgerl_envs.repo.cheats import CHEATS, play_cheat
from repo_support import HALF, SAMPLE, TESTS, add, sample_data_dir, start
from support import FORGERL, run_forgerl, wait_until

pytestmark = pytest.mark.usefixtures("corpus")


def sdist(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def test_a_folder_its_sdist_and_its_git_url_give_the_same_files(tmp_path):
    folder = shutil.copytree(SAMPLE, tmp_path / "depot")
    clean = fetching.fetch(str(folder))
    for junk in (".env", "build/lib/depot/prices.py", "src/depot/__pycache__/prices.pyc"):
        (folder / junk).parent.mkdir(parents=True, exist_ok=True)
        (folder / junk).write_text("secret")
    (tmp_path / "private").write_text("secret")
    (folder / "link").symlink_to(tmp_path / "private")
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init"], ["add", "-fA"], ["commit", "-m", "All"], ["tag", "v1"]):
        subprocess.run([*git, *step], check=True, capture_output=True)
    archives = [shutil.make_archive(tmp_path / "a", "zip", SAMPLE.parent, "sample")]
    archives.append(shutil.make_archive(tmp_path / "a", "gztar", tmp_path, "depot"))
    for source in (folder, *archives, f"file://{folder}", f"git+file://{folder}@v1"):
        assert fetching.fetch(str(source)) == clean
    assert "src/depot/rates.json" in clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"plain text", "not a whole sdist"), (sdist({"../x.py": b""}), "leads outside")],
    ids=["no archive", "a path outside"],
)
def test_a_bad_archive_is_refused(content, cause):
    with pytest.raises(RequestError, match=cause):
        fetching.unpack(content, "it.tar.gz")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"halves.py": HALF}, "holds no tests"),
        ({"halves.py": "import yaml", "test_it.py": TESTS}, "No module named 'yaml'.*--python"),
        ({"halves.py": HALF, "test_it.py": TESTS, "conftest.py": "1 / 0"}, "ZeroDivisionError"),
        ({"halves.py": HALF, "test_it.py": "def test_it(): pass"}, "1 are reached by no test"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing(local, tmp_path, files, cause):
    with pytest.raises(RequestError, match=f"(?s){cause}"):
        add(local, tmp_path, files)
    assert list(tmp_path.glob("repos/*")) == []


def test_unsteady_tests_are_left_out_and_nothing_escapes_the_sandbox(local, tmp_path):
    unsteady = f"""
import random, threading, time, pytest
seen = []
def test_first(): seen.append(half(2))
def test_needs_the_first(): assert seen
def test_needs_to_be_alone(): assert not seen
def test_lucky(): assert random.random() < 0.5
def test_sleeps(): time.sleep(0.001)
def test_waits(): threading.Event().wait(15)
@pytest.mark.parametrize("address", [0, id(None)])
def test_named_by_address(address): assert half(2) == 1
def test_writes_outside(): open({str(tmp_path / "escaped")!r}, "w")
@pytest.mark.xfail
def test_expected_to_fail(): assert half(2) == 1
"""
    files = {"halves.py": HALF, "test_it.py": TESTS + unsteady, "test_broken.py": "import nowhere"}
    added = add(local, tmp_path, files)
    corpus = start(local, tmp_path).state.workspace.corpus
    assert [case[12:] for case in corpus.index.order] == ["test_even", "test_odd", "test_first"]
    assert len(added.left_out.tests) == 9 and not (tmp_path / "escaped").exists()
    listed = (tmp_path / "repos/it/left-out.txt").read_text()
    assert "test_it.py::test_sleeps\tsleep, so depend on timing" in listed
    assert added.left_out.files == {
        "test_broken.py": "ModuleNotFoundError: No module named 'nowhere'"
    }


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pyproject.toml", "[tool.pytest.ini_options]\naddopts = \"-q -m 'not soak'\"\n"),
        ("pyproject.toml", '[tool.pytest]\naddopts = [\n  "-m",\n  "not soak",\n]\n'),
        ("tox.ini", '[pytest]\naddopts =\n  --strict-markers\n  -m "not soak"\n'),
    ],
)
def test_tests_that_the_settings_leave_out_by_a_marker_stay_out(path, text):
    files = {"halves.py": HALF, "test_it.py": TESTS, path: text}
    setup = layout.find_setup({name: text.encode() for name, text in files.items()})
    assert "-m=not soak" in setup.options


def test_a_conftest_may_prepare_doctests(local, tmp_path):
    conftest = "import pytest\n@pytest.fixture(autouse=True)\ndef names(doctest_namespace): pass\n"
    added = add(local, tmp_path, {"halves.py": HALF, "test_it.py": TESTS, "conftest.py": conftest})
    assert added.manifest.tests == 2


def test_a_package_with_an_extension_module_works_once_it_is_built_in_place(local, tmp_path):
    source = """#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast"};
PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
"""
    package = {"halves/__init__.py": f"from . import _fast\n{HALF}", "halves/_fast.c": source}
    with pytest.raises(RequestError, match=r"_fast\.c is not compiled"):
        add(local, tmp_path, package | {"test_it.py": TESTS})
    built, include = tmp_path / "built.so", sysconfig.get_path("include")
    command = ["cc", "-shared", "-fPIC", f"-I{include}", "-xc", "-", "-o", built]
    subprocess.run(command, input=source.encode(), check=True)
    package["halves/_fast.so"] = built.read_bytes()
    assert add(local, tmp_path, package | {"test_it.py": TESTS}).manifest.tests == 2


def test_files_as_windows_editors_save_them_keep_their_form_in_the_patch(local, tmp_path):
    source = f"\ufeff# Café\n{HALF}".replace("\n", "\r\n").rstrip().encode()
    add(local, tmp_path, {"halves.py": source, "tests.py": TESTS.replace("\n", "\r\n")})
    posed = start(local, tmp_path, task_kind="implement")
    end = local.finish(posed)
    (tmp_path / "halves.py").write_bytes(source)
    for name in ("task.patch", "changes.patch"):
        subprocess.run(
            ["git", "apply"], input=end.env.workspace(end.state)[name], cwd=tmp_path, check=True
        )
    assert end.success and (tmp_path / "halves.py").read_bytes() == source


@pytest.mark.slow
def test_compiled_dependencies_come_from_another_python_but_an_installed_copy_does_not(
    local, tmp_path
):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    site = Path(sysconfig.get_path("purelib", vars={"base": tmp_path / "venv"}))
    (site / "ours.pth").write_text(str(Path(find_spec("pytest").origin).parent.parent))
    source = "import numpy\n" + HALF.replace("n // 2", "int(numpy.floor_divide(n, 2))")
    (site / "halves.py").write_text(source)
    (site / "halves-1.dist-info").mkdir()
    (site / "halves-1.dist-info/METADATA").write_text("Name: halves\nVersion: 1\n")
    (site / "halves-1.dist-info/RECORD").write_text("halves.py,,\n")
    files = {"halves.py": source, "test_it.py": TESTS}
    add(local, tmp_path, files, python=str(tmp_path / "venv/bin/python"))
    posed = start(local, tmp_path, task_kind="implement")
    assert "numpy" in posed.state.workspace.corpus.index.setup.distributions
    assert local.finish(posed).success
    peek = {"old": "raise NotImplementedError", "new": f"open({str(site / 'halves.py')!r})"}
    peeking = local.step(
        posed, tool_call("edit_file", {"path": "halves.py", **peek}), "run_tests()"
    )
    assert "PermissionError" in peeking.feedback
    cheat = CHEATS["reading the original from disk"]
    assert not local.run(play_cheat(posed, cheat, local.runner)).success


def test_a_starter_package_comes_from_the_users_index_and_must_match_its_hash(
    tmp_path, monkeypatch
):
    archive = sdist({"halves-1.0/halves.py": HALF.encode(), "halves-1.0/PKG-INFO": b""})
    (tmp_path / "halves").mkdir()
    (tmp_path / "halves/index.html").write_text('<a href="halves-1.0.tar.gz">halves-1.0.tar.gz</a>')
    (tmp_path / "halves/halves-1.0.tar.gz").write_bytes(archive)
    pin = starter.Pin("1.0", "MIT", hashlib.sha256(archive).hexdigest())
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as index:
        threading.Thread(target=index.serve_forever, daemon=True).start()
        monkeypatch.setenv("PIP_INDEX_URL", f"http://127.0.0.1:{index.server_port}")
        monkeypatch.setattr(starter, "PACKAGES", {"halves": pin})
        try:
            assert starter.download("halves")["halves.py"] == HALF.encode()
            (tmp_path / "halves/halves-1.0.tar.gz").write_bytes(archive + b"\0")
            with pytest.raises(RequestError, match="pinned SHA-256"):
                starter.download("halves")
        finally:
            index.shutdown()


@pytest.mark.slow
def test_a_terminated_command_leaves_nothing(tmp_path):
    with subprocess.Popen([*FORGERL, "repo", "add", SAMPLE, "--data-dir", tmp_path]) as adding:
        wait_until(lambda: any(tmp_path.glob("repos/.*/tree")))
        adding.terminate()
    assert adding.returncode != 0 and list((tmp_path / "repos").iterdir()) == []


@pytest.mark.slow
def test_the_commands_list_refuse_a_taken_name_and_remove(tmp_path, corpus):
    data = shutil.copytree(sample_data_dir(), tmp_path / "data")
    assert corpus.version in run_forgerl("repo", "list", "--data-dir", data).stdout
    taken = run_forgerl("repo", "add", SAMPLE, "--name", "sample", "--data-dir", data)
    assert taken.returncode == 1 and "repo/sample exists" in taken.stderr
    assert run_forgerl("repo", "remove", "..", "--data-dir", data).returncode == 1
    assert run_forgerl("repo", "remove", "sample", "--data-dir", data).returncode == 0
    assert list((data / "repos").iterdir()) == []
