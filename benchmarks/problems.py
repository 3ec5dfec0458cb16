"""The CPU time and the peak memory of `forgerl problems`, as the number of rollouts grows.

    python benchmarks/problems.py

The rollouts are copies of one real episode, each with a problem of its own, which is the worst case
for memory. It fails if four times the rollouts take a quarter more time each, or a quarter
more memory.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from forgerl import Record
from forgerl_training.local_server import connect
from forgerl_training.rollout_store import RolloutStore

AN_UPDATE, SIZES = 1000, (1000, 25_000, 100_000)


def add_updates(store: RolloutStore, record: Record, updates: range) -> None:
    for update in updates:
        copies = (
            record.model_copy(
                update={
                    "params": record.params | {"seed": seed},
                    "problem": f"{seed * 2654435761 % 2**32:016x}",  # Scattered, as real ids are.
                    "success": seed % 3 == 0,
                }
            )
            for seed in range(update * AN_UPDATE, (update + 1) * AN_UPDATE)
        )
        store.add(update, copies, 2**30)


def measure(run: Path, rollouts: int) -> tuple[float, float]:
    """CPU seconds, and MiB."""
    output = run / f"{rollouts}.jsonl"
    command = [sys.executable, "-m", "forgerl_cli", "problems", run, "--json", "--output", output]
    with (run / "printed.json").open("w+") as printed:
        process = subprocess.Popen(command, stdout=printed, stderr=subprocess.DEVNULL)
        _, process.returncode, used = os.wait4(process.pid, 0)
    with output.open() as lines:
        assert process.returncode == 0 and sum("params" in json.loads(n) for n in lines) == rollouts
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return used.ru_utime + used.ru_stime, used.ru_maxrss / unit


def main() -> None:
    with connect(None) as client:
        episode = client.reset("ethics_simulator", seed=0)
        episode.step(episode.observation.legal_actions[0])
    figures, kept = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        store = RolloutStore(Path(scratch))
        for size in SIZES:
            add_updates(store, episode.record(), range(kept + 1, size // AN_UPDATE + 1))
            kept = size // AN_UPDATE
            figures.append(measure(store.run, size))
            print(f"{size:>7,} rollouts: {figures[-1][0]:5.1f} s, {figures[-1][1]:4.0f} MiB")
    (start, _), (some, some_mib), (many, many_mib) = figures
    slower = (many - start) / (some - start) * (SIZES[1] - SIZES[0]) / (SIZES[2] - SIZES[0])
    print(f"From 25,000 to 100,000: {slower:.2f}x the time a rollout, ", end="")
    print(f"and {many_mib / some_mib:.2f}x the memory.")
    sys.exit(slower > 1.25 or many_mib / some_mib > 1.25)


if __name__ == "__main__":
    main()
