import os
import shutil
import sys
import tempfile
from contextlib import closing

import pytest

from forgerl_envs import sandbox
from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.core.runner import Effects
from forgerl_envs.sandbox import Limits, RunCommand
from support import Local, require

pytestmark = pytest.mark.usefixtures("confined")


@pytest.fixture
def scratch_root(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def python(local, code, **options):
    readable = (sys.executable, f"{sys.prefix}/pyvenv.cfg")
    command = RunCommand([sys.executable, "-S", "-c", code], readable=readable, **options)
    return local.run(local.runner.run(command))


def test_a_command_gets_its_files_and_input_and_can_leave_a_file(local, scratch_root):
    code = """
import os, sys
open("out", "w").write(open("a/b.txt").read() + input())
print(os.getcwd()); print("grumble", file=sys.stderr); sys.exit(3)
"""
    files = {"a/b.txt": "$(one) "}
    ended = python(local, code, files=files, stdin="two\n", limits=Limits(disk_mb=1), keep="out")
    assert (ended.status, ended.code, ended.kept) == ("error", 3, b"$(one) two")
    assert (ended.stdout, ended.stderr) == (".\n", "grumble\n")
    assert list(scratch_root.iterdir()) == []


@pytest.mark.parametrize(
    "code",
    [
        "open('big', 'wb').write(bytes(3_000_000))",
        "for n in range(5000): open(str(n), 'w').close()",
        "for n in range(1500): os.mkdir('d'); os.chdir('d')",
        "held = [tempfile.TemporaryFile(buffering=0) for _ in range(9)]\n"
        "for file in held: file.write(bytes(900_000))\n"
        "time.sleep(50)",
    ],
)
def test_the_disk_quota_counts_large_many_deep_and_deleted_files(local, scratch_root, code):
    limits = Limits(cpu_ms=60_000, disk_mb=1)
    ended = python(local, f"import os, tempfile, time\n{code}", limits=limits)
    assert ended.status == "output_limit"
    assert list(scratch_root.iterdir()) == []


def test_a_readable_file_cannot_be_emptied_by_opening_it(local):
    code = (
        "import os\ntry: os.open('f', os.O_RDONLY | os.O_TRUNC)\nfinally: print(open('f').read())"
    )
    assert python(local, code, files={"f": "whole"}).stdout == "whole\n"


@pytest.mark.parametrize(
    "names", [["../x"], ["/x"], ["a/../../x"], [""], ["a\0"], ["\ud800"], ["x" * 300], ["a", "a/b"]]
)
def test_a_path_that_is_not_plainly_inside_the_folder_is_refused(local, scratch_root, names):
    with pytest.raises(RequestError) as raised:
        python(local, "", files=dict.fromkeys(names, "text"))
    assert raised.value.code == "bad_files" and list(scratch_root.iterdir()) == []


def test_the_compiler_can_read_neither_a_file_nor_a_variable(local, tmp_path, monkeypatch):
    require(shutil.which("rustc"), "rustc is not installed")
    monkeypatch.setenv("FORGERL_LLM_KEY", "secret-key")
    (tmp_path / "canary").write_text("secret-text")
    source = f'compile_error!(include_str!("{tmp_path}/canary"));\n'
    source += 'compile_error!(env!("FORGERL_LLM_KEY"));'
    compiled = local.run(sandbox.compile_rust(Effects(local.runner), {"main.rs": source}))
    assert "Permission denied" in compiled.stderr and "not defined" in compiled.stderr
    assert "secret-" not in compiled.stderr


def test_a_tool_that_breaks_is_an_outage_and_then_a_clear_refusal(tmp_path, monkeypatch):
    require(shutil.which("rustc"), "rustc is not installed")
    linker = tmp_path / "bin/cc"
    linker.parent.mkdir()
    linker.write_text(f'#!/bin/sh\nPATH=/usr/bin:/bin exec {shutil.which("cc")} "$@"')
    linker.chmod(0o755)
    monkeypatch.setenv("PATH", f"{linker.parent}:{os.environ['PATH']}")
    with closing(Local()) as player:

        def compile_(source):
            return player.run(sandbox.compile_rust(Effects(player.runner), {"main.rs": source}))

        unlinkable = 'extern "C" { fn nowhere(); } fn main() { unsafe { nowhere() } }'
        assert compile_(unlinkable).status == "error"
        linker.write_text("#!/bin/sh\nexit 1")
        with pytest.raises(Outage, match="rustc has stopped working"):
            compile_("fn main() { }")
        with pytest.raises(RequestError, match="apt-get install rustc"):
            compile_("fn main() { }")


def test_pytest_reports_each_test_of_a_users_folder(local):
    tests = """
import pytest
from app.money import half

def test_even(tmp_path):
    (tmp_path / "n").write_text(str(half(4)))
    assert (tmp_path / "n").read_text() == "2"

def test_odd():
    assert half(5) == 2.5

@pytest.mark.skip
def test_later(): ...
"""
    files = {
        "app/money.py": "def half(n): return n // 2",
        "checks/test_money.py": tests,
        "checks/test_broken.py": "import nowhere",
    }
    run = local.run(sandbox.run_pytest(Effects(local.runner), files, "checks"))
    assert (run.status, run.passed) == ("error", ("checks.test_money::test_even",))
    assert set(run.failed) == {"checks.test_broken", "checks.test_money::test_odd"}
    assert "assert 2 == 2.5" in run.output


@pytest.mark.parametrize(
    ("test", "status"), [("def test_it(): pass", "ok"), ("import os; os._exit(0)", "error")]
)
def test_pytest_is_ok_only_if_tests_ran(local, test, status):
    run = local.run(sandbox.run_pytest(Effects(local.runner), {"tests/test_it.py": test}))
    assert run.status == status
