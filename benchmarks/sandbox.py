"""A confined Python run against pytest, on the same module and the same tests.

    python benchmarks/sandbox.py

Both sides are timed in turns, in CPU time, with every process that they use counted. Each run has
a source file of its own, so no cache helps the sandbox. pytest loads no third-party plugins, and
keeps its compiled test module between runs.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from forgerl_envs.core.runner import Runner, RunnerSettings
from forgerl_envs.sandbox import RunPython, isolation

TARGET = 30
ROUNDS, PYTEST_RUNS, CONFINED_RUNS = 5, 4, 200

MODULE = """
def price(cents, quantity):
    if quantity < 1:
        raise ValueError("quantity must be positive")
    total = cents * quantity
    return total - total // 10 if quantity >= 10 else total
"""
CASES = [(250, 1, 250), (250, 9, 2250), (250, 10, 2250), (99, 11, 981), (0, 5, 0), (1, 100, 90)]
TESTS = "from shop import price\n" + "".join(
    f"\ndef test_{number}():\n    assert price({cents}, {quantity}) == {total}\n"
    for number, (cents, quantity, total) in enumerate(CASES)
)
COLLECTOR = """
import test_shop

def run(_):
    return len([test() for name, test in vars(test_shop).items() if name.startswith("test_")])
"""


def cpu_seconds() -> float:
    """Of this process and all its descendants, living or ended."""
    me = psutil.Process()
    return sum(sum(process.cpu_times()[:4]) for process in (me, *me.children(recursive=True)))


def with_pytest(folder: Path) -> None:
    variables = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-q", "-pno:cacheprovider"]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert f"{len(CASES)} passed" in done.stdout, done.stdout


async def confined(runner: Runner) -> None:
    source = f"{MODULE}\n# {time.monotonic_ns()}"
    files = {"shop.py": source, "test_shop.py": TESTS, "collector.py": COLLECTOR}
    run = await runner.run(RunPython(files, "collector:run"))
    assert run.value == len(CASES), run


async def main(folder: Path) -> bool:
    (folder / "shop.py").write_text(MODULE)
    (folder / "test_shop.py").write_text(TESTS)
    with_pytest(folder)
    theirs, ours = [], []
    async with Runner(RunnerSettings(workers=1)) as runner:
        print("Isolation:", (await isolation(runner)).describe())
        for _ in range(ROUNDS):
            start = cpu_seconds()
            for _ in range(PYTEST_RUNS):
                with_pytest(folder)
            middle = cpu_seconds()
            for _ in range(CONFINED_RUNS):
                await confined(runner)
            theirs.append((middle - start) / PYTEST_RUNS * 1000)
            ours.append((cpu_seconds() - middle) / CONFINED_RUNS * 1000)
    ratios = [slow / fast for slow, fast in zip(theirs, ours, strict=True)]
    ratio = statistics.median(ratios)
    print(f"pytest:       {statistics.median(theirs):6.1f} ms of CPU a run")
    print(f"confined run: {statistics.median(ours):6.1f} ms of CPU a run")
    print(f"ratio:        {ratio:6.1f} ({min(ratios):.0f} to {max(ratios):.0f}; target {TARGET})")
    return ratio >= TARGET


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if asyncio.run(main(Path(scratch))) else 1)
