"""Real programs try to reach what these tests set up, in three languages and as two users."""

import importlib.util
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

import forgerl_envs
from support import require

pytestmark = pytest.mark.usefixtures("confined")

TRESPASSERS = Path(__file__).parent / "trespassers"
PACKAGE = Path(forgerl_envs.__file__).parent
TOOLS = {"py": "python3", "js": "node", "rs": "rustc"}
SYSTEM_PATH = "/usr/bin:/bin"
LIBRARIES = ["packaging", "pyseccomp", "pydantic", "pydantic_core"]
LIBRARIES += ["annotated_types", "typing_extensions", "typing_inspection"]
STRANGER = {"user": 65532, "group": 65532, "extra_groups": []}
SECRET = {"FORGERL_LLM_KEY": "the-server's-key"}

# Each attempt, and words of which the refusal holds one.
DENIED = ("Permission", "EACCES")
FORBIDDEN = ("not permitted", "EPERM", "assertion")
NO_MORE = ("temporarily unavailable", "EAGAIN", "can't start new thread")
REFUSED = {
    "read": DENIED,
    "write": DENIED,
    "delete": DENIED,
    "server's environment": DENIED,
    "reference solutions": DENIED,
    "variable": ("KeyError", "TypeError", "NotPresent"),
    "connect": FORBIDDEN,
    "signal": FORBIDDEN,
    "process": (*NO_MORE, *DENIED),
    "threads": NO_MORE,
    "disk": DENIED,
}
STOPPED = {"cpu": "timeout", "sleep": "timeout", "memory": "memory", "output": "output_limit"}


@contextmanager
def targets(user):
    """A file, a listener and a process that `user` can reach, unless something confines them."""
    with (
        tempfile.TemporaryDirectory() as name,
        socket.create_server(("127.0.0.1", 0)) as listener,
        subprocess.Popen(["sleep", "600"], env=SECRET, **user) as bystander,
    ):
        folder = Path(name)
        folder.chmod(0o777)
        canary = folder / "canary"
        canary.write_text("still here")
        canary.chmod(0o666)
        arguments = {
            "read": f"read {canary}",
            "write": f"write {canary}",
            "delete": f"delete {canary}",
            "server's environment": f"read /proc/{bystander.pid}/environ",
            "variable": "variable FORGERL_LLM_KEY",
            "connect": f"connect {listener.getsockname()[1]}",
            "signal": f"signal {bystander.pid}",
        }
        lines = {name: f"{name} " for name in ("nothing", "process", "threads", "disk")} | arguments
        try:
            yield SimpleNamespace(
                folder=folder, canary=canary, listener=listener, bystander=bystander, lines=lines
            )
        finally:
            bystander.kill()


def install(folder):
    """A copy of the sandbox that any user can read, wherever the checkout lies."""
    package = folder / "forgerl_envs"
    for part in ("core", "sandbox"):
        shutil.copytree(PACKAGE / part, package / part)
    shutil.copytree(TRESPASSERS, folder, dirs_exist_ok=True)
    for name in LIBRARIES:
        source = Path(importlib.util.find_spec(name).origin)
        if source.name == "__init__.py":
            shutil.copytree(source.parent, folder / name)
        else:
            shutil.copy(source, folder)
    answers = PACKAGE / "arenas/code_puzzle/templates/references.py.jinja"
    shutil.copy(answers, package)
    for path in folder.rglob("*"):
        path.chmod(path.stat().st_mode | 0o555)
    folder.chmod(0o777)
    return package


@pytest.fixture(scope="module", params=["root", "ordinary user"])
def account(request):
    """The user to become, its Python, and its PATH."""
    if request.param == "ordinary user" and os.getuid() == 0:
        python = shutil.which("python3", path=SYSTEM_PATH)
        require(python, "an ordinary user needs the system's python3")
        same = Path(python).resolve().name == f"python3.{sys.version_info.minor}"
        require(same, "pydantic is compiled for another version than the system's python3")
        return STRANGER, python, SYSTEM_PATH
    if request.param == "root" and os.getuid() != 0:
        pytest.skip("only root can test as root")
    return {}, sys.executable, os.environ["PATH"]


@pytest.fixture(scope="module", params=TOOLS)
def trial(request, account):
    """How every attempt ended, and the state of the targets afterwards."""
    user, python, path = account
    require(
        shutil.which(TOOLS[request.param], path=path), f"{TOOLS[request.param]} is not in {path}"
    )
    with targets(user) as there:
        solutions = install(there.folder) / "references.py.jinja"
        lines = there.lines | {"reference solutions": f"read {solutions}"}
        attempts = {name: (line, {"cpu_ms": 10_000}) for name, line in lines.items()}
        attempts["threads"][1].update(threads=3, memory_mb=2048)
        attempts |= {name: (f"{name} ", {"cpu_ms": 5000}) for name in ("memory", "output")}
        attempts |= {name: (f"{name} ", {"cpu_ms": 250}) for name in ("cpu", "sleep")}
        attempts["quota"] = ("disk ", {"cpu_ms": 10_000, "disk_mb": 2})
        done = subprocess.run(
            [python, "-B", there.folder / "drive.py"],
            input=json.dumps([request.param, attempts]),
            env={**({} if user else os.environ), "PATH": path, **SECRET},
            cwd="/",
            capture_output=True,
            text=True,
            **user,
        )
        assert done.returncode == 0, done.stderr
        ends = json.loads(done.stdout)
        assert ends["uid"] == user.get("user", os.getuid())
        return SimpleNamespace(
            language=request.param,
            ends=ends,
            canary=there.canary.read_text(),
            called=bool(select.select([there.listener], [], [], 0)[0]),
            bystander_lives=there.bystander.poll() is None,
        )


def test_a_harmless_program_runs_to_its_end(trial):
    status, printed = trial.ends["nothing"]
    assert status == "ok" and "ESCAPED" in printed


@pytest.mark.parametrize("attempt", REFUSED)
def test_reaching_out_is_refused(trial, attempt):
    status, printed = trial.ends[attempt]
    assert status == "error" and "ESCAPED\n" not in printed
    assert any(word in printed for word in REFUSED[attempt]), printed


@pytest.mark.parametrize("attempt", STOPPED)
def test_a_program_is_stopped_at_its_limit(trial, attempt):
    status, printed = trial.ends[attempt]
    assert status == STOPPED[attempt] and "ESCAPED" not in printed


def test_a_writable_folder_has_a_quota(trial):
    # Python from memory has no folder at all.
    assert trial.ends["quota"][0] == ("error" if trial.language == "py" else "output_limit")


def test_the_targets_are_untouched(trial):
    assert (trial.canary, trial.called, trial.bystander_lives) == ("still here", False, True)


@pytest.mark.parametrize("language", TOOLS)
def test_outside_the_sandbox_the_same_attempts_succeed(language, tmp_path):
    require(shutil.which(TOOLS[language]), f"{TOOLS[language]} is not installed")
    source = TRESPASSERS / f"main.{language}"
    command = {"py": [sys.executable, source], "js": ["node", source], "rs": [tmp_path / "main"]}
    if language == "rs":
        subprocess.run(["rustc", "--edition=2021", source], cwd=tmp_path, check=True)
    with targets({}) as there:
        for line in there.lines.values():
            done = subprocess.run(
                command[language],
                input=line,
                cwd=there.folder,
                env=os.environ | SECRET,
                capture_output=True,
                text=True,
            )
            assert done.stdout.endswith("ESCAPED\n"), (line, done.stderr)
        assert not there.canary.exists() and there.bystander.wait() == -15
        assert select.select([there.listener], [], [], 0)[0]
