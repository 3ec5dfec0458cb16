"""A step that runs a short command, against plain `bash -c` in a copy of the same files.

    python benchmarks/shell.py DATA_DIR NAME

A step is timed from the reply's text to the new prompt, in a server's episode store, and so is a
fork. The larger repository is the same one with nine more copies of its files. All are timed in
turns, in CPU time, with every process that they use counted.
"""

import asyncio
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from forgerl.actions import tool_call
from forgerl_envs.catalog import registry
from forgerl_envs.catalog.sources import Sources
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner, RunnerSettings
from forgerl_envs.repo import storage
from forgerl_envs.repo.checkout import Checkout, stored_files
from forgerl_envs.repo.workspace import Workspace
from forgerl_envs.sandbox.pool import Pool
from forgerl_server.episodes.store import EpisodeStore, Slot
from forgerl_server.settings import Limits

COMMANDS = ("ls", "grep -c def {path} | cat", "sed -i '1s/$/ /' {path}")
TARGETS = {"plain": 3.0, "larger": 2.0, "fork": 0.2}
ROUNDS, RUNS, HISTORY = 5, 40, 20


def cpu_ms(runner: Runner) -> float:
    """Of this process, its workers, and all that either has waited for."""
    seconds = time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for worker in runner.resource(Pool).workers:
        fields = Path(f"/proc/{worker.pid}/stat").read_text().rpartition(")")[2].split()
        own = int(Path(f"/proc/{worker.pid}/schedstat").read_text().split()[0]) / 1e9
        seconds += own + (int(fields[13]) + int(fields[14])) / 100
    return 1000 * seconds


async def cost(runner: Runner, work: Callable[[], Awaitable[object]], runs: int = RUNS) -> float:
    before = cpu_ms(runner)
    for _ in range(runs):
        await work()
    return (cpu_ms(runner) - before) / runs


def ten_times(start: Episode, folder: Path) -> Episode:
    checkout = start.state.workspace.checkout
    corpus, files = checkout.corpus, stored_files(checkout.corpus)
    prefixes = ["tree", *(f"tree/copies/{number}" for number in range(9))]
    stored = {f"{prefix}/{path}": raw for prefix in prefixes for path, raw in files.items()}
    stored["metadata/none"] = b""
    library = corpus.library or corpus.folder / "packages"
    larger = storage.unpack(corpus.name, folder, corpus.index, stored, library)
    workspace = Workspace(Checkout(larger, checkout.posed, checkout.hidden))
    return start._replace(state=replace(start.state, workspace=workspace))


class Player:
    """Plays one command again and again, in episodes of `HISTORY` steps."""

    def __init__(self, runner: Runner, start: Episode, command: str) -> None:
        self._runner, self._start, self._call = (
            runner,
            start,
            tool_call("bash", {"command": command}),
        )
        self._store, self._slot = EpisodeStore(Limits()), Slot("parent", start, None)
        self._store.add(self._slot)

    async def step(self) -> None:
        episode = self._slot.episode if len(self._slot.episode.steps) < HISTORY else self._start
        episode = await episode.step(self._call, self._runner)
        assert episode.view.info["exit_code"] == 0, episode.feedback
        self._store.update(self._slot, episode)

    async def fork(self) -> None:
        assert len(self._slot.episode.steps) == HISTORY
        pasts = self._store.share_past(self._slot)
        self._store.add(Slot("child", self._slot.episode, None, pasts=pasts))


async def measure(runner: Runner, episodes: list[Episode], folder: Path, command: str) -> bool:
    async def plain() -> None:
        subprocess.run(["bash", "-c", command], cwd=folder, capture_output=True, check=True)

    small, large = (Player(runner, start, command) for start in episodes)
    rounds = []
    for _ in range(ROUNDS + 1):  # The first makes the folders.
        works = (plain, small.step, large.step, small.fork)
        rounds.append([await cost(runner, work) for work in works])
    ratios = {
        name: statistics.median(each[top] / each[bottom] for each in rounds[1:])
        for name, top, bottom in (("plain", 1, 0), ("larger", 2, 1), ("fork", 3, 1))
    }
    times = [statistics.median(column) for column in zip(*rounds[1:], strict=True)]
    print(command)
    print(
        "  bash -c {:.1f} ms, step {:.1f} ms, ten times the size {:.1f} ms, fork {:.3f} ms".format(
            *times
        )
    )
    print("  " + ", ".join(f"{n} {ratios[n]:.3f} (at most {most})" for n, most in TARGETS.items()))
    return all(ratios[name] <= most for name, most in TARGETS.items())


async def main(data_dir: str, name: str, scratch: Path) -> bool:
    Sources(data_dir=data_dir).load()
    async with Runner(RunnerSettings(workers=1)) as runner:
        start = await registry.start(runner, f"repo/{name}", seed=0)
        files = start.state.workspace.checkout.files()
        storage.write_tree(scratch / "plain", files, {})
        episodes = [start, ten_times(start, scratch / "larger")]
        other = await registry.start(runner, f"repo/{name}", seed=1)
        await Player(runner, other, "true").step()
        for episode, count in zip(episodes, (len(files), 10 * len(files)), strict=True):
            first = await cost(runner, Player(runner, episode, "true").step, 1)
            print(f"A task's first command, which writes its {count} files: {first:.0f} ms")
        commands = (command.format(path=min(start.state.posed)) for command in COMMANDS)
        return all([await measure(runner, episodes, scratch / "plain", each) for each in commands])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(0 if asyncio.run(main(sys.argv[1], sys.argv[2], Path(temporary))) else 1)
