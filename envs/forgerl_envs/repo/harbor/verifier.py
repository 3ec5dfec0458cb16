"""Grades an exported task, as root in its container. It imports only the standard library.

As on the server, only the package's changes are taken, and the stored tests run on them. They run
as another user, who can neither read the solution nor write the reward. If they fail with the
reference code, or a busy machine may be why one fails, this raises and writes no reward.
"""

import asyncio
import json
import marshal
import os
import resource
import secrets
import shutil
import signal
import subprocess
import sys
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.util import decode_source
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from forgerl_envs.repo.graded import graded_paths
from forgerl_envs.repo.rules import broken_rules
from forgerl_envs.sandbox.pytest.reruns import run_despite_load
from forgerl_envs.sandbox.pytest.results import SuiteRun

Files = Mapping[str, bytes]

TESTBED, TESTS, LOGS = Path("/testbed"), Path("/tests"), Path("/logs/verifier")
DRIVER = "forgerl_pytest_driver"
_NOBODY = 65534
_FILE_BYTES = 8 * 2**20
# The driver writes its result to descriptor 3, and bytecode to 4. Its job holds the seal that
# marks a result as real, so the job is kept in no variable, and its file is closed.
_START = f"""
import marshal, os, sys

def job():
    given = marshal.load(sys.stdin.buffer)
    os.dup2(2, 0)
    return given

os.dup2(1, 3), os.dup2(2, 1), os.dup2(2, 4)
sys.path.append(os.environ["HOME"])
import {DRIVER} as driver
sys.path.pop()
driver.warm_up()
driver.run(job())
"""


def main() -> None:
    os.umask(0o022)
    LOGS.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for folder in filter(Path.exists, (TESTS, LOGS, Path("/solution"))):
            stack.enter_context(_owned(folder, 0o700))
        for stale in LOGS.glob("reward.*"):
            stale.unlink()
        submitted = dict(_files_in(TESTBED))
        stack.enter_context(_owned(TESTBED, 0o755))
        stack.enter_context(_emptied(TESTBED))
        objection = _objection(json.loads((TESTS / "task.json").read_bytes()), submitted)
    print(f"Not solved: {objection}" if objection else "Solved: every test passed.")
    (LOGS / "reward.txt").write_text("0\n" if objection else "1\n")


def _objection(task: dict[str, Any], submitted: Files) -> str | None:
    solved, shown = _unzipped("solved.zip"), _unzipped("shown.zip")
    posed = {**solved, **shown}
    changed = {
        p: submitted.get(p) for p in {*posed, *submitted} if submitted.get(p) != posed.get(p)
    }
    graded = graded_paths(changed, solved, task["sources"], task["roots"])
    taken = {path: posed[path] for path in task["sources"]} | {p: changed[p] for p in graded}
    edits = {path: content for path, content in taken.items() if content != solved.get(path)}
    package = _sources({path: solved[path] for path in task["sources"]})
    if broken := broken_rules(_sources(edits), package):
        return f"the code may reach the test runner. {broken[0]}"
    # The reference goes first, so that nothing which the submission leaves behind can upset it.
    failing, usual = asyncio.run(_judge(task, solved, solved, [*edits]))
    if failing:
        raise SystemExit(f"{min(failing)} fails here with the reference code. Nothing was scored.")
    files = {path: content for path, content in {**solved, **edits}.items() if content is not None}
    failing, tampering = asyncio.run(_judge(task, files, solved, [*edits]))
    if tampering - usual:
        return f"the code rigs the tests ({min(tampering - usual)[:200]})."
    cases = {case for run in task["runs"] for case in run["cases"]}
    return f"{len(failing)} of {len(cases)} tests did not pass." if failing else None


async def _judge(
    task: dict[str, Any], files: Files, solved: Files, edited: list[str]
) -> tuple[set[str], set[str]]:
    """The cases that failed twice, and the signs of tampering."""

    def drive(job: dict[str, Any], code: Files) -> dict[str, Any]:
        _place(code)
        return _run(task, job | {"sources": _sources(code), "edited": edited, "compiled": {}})

    async def run_once(job: dict[str, Any], code: Files) -> SuiteRun:
        result = drive(job, code)
        sets: Any = {k: frozenset(result.get(k, ())) for k in ("passed", "tampering", "delayed")}
        status = result.get("status", "crashed")
        return SuiteRun(status, job["cases"], seconds=result.get("seconds", {}), **sets)

    async def untimed(job: dict[str, Any]) -> set[str]:
        found = drive(job | {"mode": "clocks"}, solved).get("untimed", {})
        return {case for case, passed in found.items() if passed}

    failing, tampering = set[str](), set[str]()
    for job in (task["job"] | run for run in task["runs"]):
        failing = set(job["cases"])
        for _ in range(2):
            result = await run_despite_load(
                partial(run_once, job, files), partial(run_once, job, solved), partial(untimed, job)
            )
            failing -= result.passed
            tampering |= result.tampering
            if not failing or result.status != "ok":
                break
        if failing:
            break
    return failing, tampering


def _place(files: Files) -> None:
    _empty(TESTBED)
    for path, content in {**files, **_unzipped("without_tests.zip")}.items():
        # A new file cannot take the place of a stored folder.
        with suppress(FileExistsError, IsADirectoryError, NotADirectoryError):
            (TESTBED / path).parent.mkdir(parents=True, exist_ok=True)
            (TESTBED / path).write_bytes(content)
            (TESTBED / path).chmod(0o755 if content.startswith(b"#!") else 0o644)


def _run(task: dict[str, Any], job: dict[str, Any]) -> dict[str, Any]:
    """The driver's result. It is empty if the run was stopped, or crashed."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (task["cpu_seconds"],) * 2)
        resource.setrlimit(resource.RLIMIT_AS, (task["memory_mb"] * 2**20,) * 2)
        resource.setrlimit(resource.RLIMIT_FSIZE, (task["disk_mb"] * 2**20,) * 2)

    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as home,
        TemporaryFile() as order,
        TemporaryFile() as result,
    ):
        shutil.copytree(TESTS / DRIVER, Path(home, DRIVER))
        for path in (Path(home), *Path(home).rglob("*")):
            os.chown(path, _NOBODY, _NOBODY)
        variables, seal = job["variables"] | {"HOME": home, "TMPDIR": home}, secrets.token_bytes(16)
        order.write(marshal.dumps(job | {"variables": variables, "seal": seal}))
        order.seek(0)
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=order,
            stdout=result,
            stderr=subprocess.DEVNULL,
            env=variables,
            user=_NOBODY,
            group=_NOBODY,
            extra_groups=(),
            start_new_session=True,
            preexec_fn=limit,
        )
        with suppress(subprocess.TimeoutExpired):
            process.wait(task["wall_seconds"])
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        result.seek(0)
        with suppress(ValueError):
            return dict(json.loads(result.read().partition(seal)[2]))
    return {}


def _sources(files: Mapping[str, bytes | None]) -> dict[str, str]:
    """The Python files that hold text."""
    texts = {}
    for path, content in files.items():
        if path.endswith(".py") and content is not None:
            with suppress(SyntaxError, ValueError, LookupError):
                texts[path] = decode_source(content)
    return texts


def _unzipped(name: str) -> dict[str, bytes]:
    with zipfile.ZipFile(TESTS / name) as archive:
        return {path: archive.read(path) for path in archive.namelist()}


def _files_in(folder: Path) -> Iterator[tuple[str, bytes]]:
    """No link is followed, since it could lead to the solution."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name not in (".git", "__pycache__")]
        for file in (Path(parent, name) for name in names):
            if not file.is_symlink() and file.is_file() and file.stat().st_size <= _FILE_BYTES:
                yield str(file.relative_to(folder)), file.read_bytes()


@contextmanager
def _owned(folder: Path, mode: int) -> Iterator[None]:
    before = folder.stat()
    os.chown(folder, 0, 0)
    folder.chmod(mode)
    try:
        yield
    finally:
        os.chown(folder, before.st_uid, before.st_gid)
        folder.chmod(before.st_mode)


@contextmanager
def _emptied(folder: Path) -> Iterator[None]:
    """The project is installed from there, so that is where the graded files must lie."""
    with TemporaryDirectory() as aside:
        _move(folder, Path(aside))
        try:
            yield
        finally:
            _empty(folder)
            _move(Path(aside), folder)


def _move(source: Path, target: Path) -> None:
    """`mv` keeps owners and links, also from one file system to another."""
    if entries := [*source.iterdir()]:
        subprocess.run(["/bin/mv", "--", *entries, target], check=True)


def _empty(folder: Path) -> None:
    subprocess.run(["/bin/rm", "-rf", "--", *folder.iterdir()], check=True)
