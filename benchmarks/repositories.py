"""Checks a seeded sample of tasks against plain pytest, and times both.

    python benchmarks/repositories.py DATA_DIR [TASKS] [KIND]

For each task: `oracle` must win, as must the original code with a comment added, and submitting at
once must lose. Plain pytest must agree on both exported workspaces, and `git apply` must take the
patches. The task's visible tests are then timed in the sandbox and in a new pytest process, in CPU
time with every process counted. Each timed run has a new edit, so no result is cached, and both
sides keep the bytecode of the other files.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from forgerl.actions import tool_call
from forgerl_envs.audit.checks import oracle, play
from forgerl_envs.catalog import registry
from forgerl_envs.catalog.sources import Sources
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Effects, Runner, RunnerSettings
from forgerl_envs.keyed import Key
from forgerl_envs.repo import Corpus, run_tests
from forgerl_envs.repo.grading import grade
from forgerl_envs.repo.suite import Suite, shell_options

TARGET_RATIO, TARGET_RESET_MS = 4, 50
CONFINED_RUNS = 3


def cpu_ms() -> float:
    """Of this process and all its descendants, living or ended."""
    me = psutil.Process()
    return 1000 * sum(sum(each.cpu_times()[:4]) for each in (me, *me.children(recursive=True)))


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def plain_pytest(folder: Path, corpus: Corpus, cases: Sequence[str], *options: str) -> int:
    (folder / "cases.txt").write_text("\n".join(cases))
    # As when they are installed, a backport such as enum34 comes after the standard library.
    folders = *corpus.index.setup.roots, sysconfig.get_path("stdlib"), *map(str, corpus.packages)
    roots = os.pathsep.join(folders)
    variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": roots}
    variables["PYTEST_ADDOPTS"] = shell_options(corpus)
    variables.pop("PYTHONDONTWRITEBYTECODE", None)
    python = corpus.index.setup.python or sys.executable
    command = [python, "-m", "pytest", "-q", "--tb=short", "@cases.txt"]
    done = subprocess.run([*command, *options], cwd=folder, env=variables, capture_output=True)
    return done.returncode


async def speed_up(start: Episode, folder: Path, runner: Runner) -> tuple[float, float]:
    """CPU time of cold pytest and of a confined run, on the task as posed."""
    corpus, posed, tests = start.state.workspace.corpus, start.state.posed, start.state.tests
    chosen, path = tests.visible or tests.hidden, min(posed)
    await run_tests(Effects(runner), corpus, posed, chosen)
    with (folder / path).open("a") as file:
        file.write("\n# An edit.\n")
    before = cpu_ms()
    plain_pytest(folder, corpus, [case for test in chosen for case in corpus.tests[test].cases])
    middle = cpu_ms()
    for run in range(CONFINED_RUNS):
        await run_tests(
            Effects(runner),
            corpus,
            {**posed, path: f"{posed[path]}\n# {run} {folder.name}"},
            chosen,
        )
    return middle - before, (cpu_ms() - middle) / CONFINED_RUNS


async def grade_twice(start: Episode, runner: Runner) -> tuple[bool, list[float]]:
    """Whether two right submissions win, and the CPU seconds of each.

    Each is the original with a comment. With no edit, grading would skip a commit's distant tests.
    """
    corpus, won, seconds = start.state.workspace.corpus, True, []
    for number in range(2):
        edits = {path: f"{corpus.sources[path]}\n# {number}\n" for path in start.state.posed}
        before = cpu_ms()
        won &= (await grade(Effects(runner), corpus, edits, start.state.tests)).solved
        seconds.append((cpu_ms() - before) / 1000)
    return won, seconds


async def check(start: Episode, folder: Path, runner: Runner) -> dict[str, bool]:
    """It leaves the task in `folder`, as posed."""
    corpus, tests = start.state.workspace.corpus, start.state.tests
    cases = Suite(corpus, {}, (*tests.visible, *tests.hidden)).cases  # In pytest's own order.
    won = (await play(start, oracle, runner))[-1]
    lost = await start.step(tool_call("submit"), runner)
    write(folder, won.env.workspace(won.state))  # type: ignore[attr-defined]
    right = plain_pytest(folder, corpus, cases)
    undo = subprocess.run(["git", "apply", "-R", "changes.patch"], cwd=folder, capture_output=True)
    for path in start.state.posed:  # Bytecode outlives an edit of equal size in the same second.
        for stale in (folder / path).parent.glob(f"__pycache__/{Path(path).stem}.*"):
            stale.unlink()
    wrong = plain_pytest(folder, corpus, cases, "-x")
    return {
        "oracle wins": bool(won.success),
        "submitting at once loses": not lost.success,
        "pytest passes the oracle's workspace": right == 0,
        "git applies the patch": undo.returncode == 0,
        # 2 and 4 are for a test file that cannot import what the change adds.
        "pytest fails the task as posed": wrong in (1, 2, 4),
    }


async def main(data_dir: str, count: int, kind: str | None) -> bool:
    Sources(data_dir=data_dir).load()
    names = [name for name in registry.names() if name.startswith("repo/")]
    held: Counter[str] = Counter()
    times, resets, gradings = [], [], []
    async with Runner(RunnerSettings(workers=1)) as runner:
        for seed in range(count):
            name, level = names[seed % len(names)], 1 + Key().fold("level", seed).below(5)
            sizes = registry.get(name).describe().model_dump()["rows"]
            asked = {"task_kind": kind, "split": max(sizes, key=sizes.get)}
            await registry.start(runner, name, seed=count, **asked)  # This reads the corpus.
            before = time.process_time()
            start = await registry.start(runner, name, seed=seed, level=level, **asked)
            resets.append(1000 * (time.process_time() - before))
            with tempfile.TemporaryDirectory() as folder:
                found = await check(start, Path(folder), runner)
                found["the original with a comment wins"], seconds = await grade_twice(
                    start, runner
                )
                gradings.append(seconds)
                times.append(await speed_up(start, Path(folder), runner))
            held.update({what: int(true) for what, true in found.items()})
            for what in (what for what, true in found.items() if not true):
                print(f"NOT SO for {name}, seed {seed}, level {level}: {what}", flush=True)
    for what, number in held.items():
        print(f"{what}: {number} of {count}")
    ratios = sorted(cold / confined for cold, confined in times)
    cold, confined = (statistics.median(side) for side in zip(*times, strict=True))
    ratio = statistics.median(ratios)
    print(f"cold pytest {cold:.0f} ms, confined run {confined:.0f} ms of CPU (medians)")
    print(f"ratio: {ratio:.1f} ({ratios[0]:.1f} to {ratios[-1]:.1f}; target {TARGET_RATIO})")
    print(f"reset: median {statistics.median(resets):.1f} ms, longest {max(resets):.1f} ms of CPU")
    for which, each in zip(("first", "second"), zip(*gradings, strict=True), strict=True):
        print(f"{which} win: median {statistics.median(each):.1f}, longest {max(each):.1f} CPU s")
    fast = ratio >= TARGET_RATIO and max(resets) < TARGET_RESET_MS
    return fast and min(held.values()) == count


if __name__ == "__main__":
    tasks, kind = int((*sys.argv[2:], 40)[0]), next(iter(sys.argv[3:]), None)
    sys.exit(0 if asyncio.run(main(sys.argv[1], tasks, kind)) else 1)
