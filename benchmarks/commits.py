"""Adds repositories with no flag, and measures the yield and the cost of their commit tasks.

    python benchmarks/commits.py DATA_DIR PATH...

Each PATH is a Git clone. The CPU time for each candidate counts every process, from the command's
start until the snapshots are stored, so it includes installing the dependencies. Give a new
DATA_DIR, since one that was used before holds validated commits.
"""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

TARGET_TASKS, TARGET_SHARE, TARGET_SECONDS, TARGET_KB = 1000, 0.5, 5, 100
COLUMNS = (
    "Repository|Commit|Candidates|Commit tasks|CPU s a candidate|KB a task|Wheels"
    "|Other tasks|CPU s for them"
)


def cpu_seconds(process: psutil.Process) -> float:
    """Of a process and all its descendants, living or ended."""
    total = 0.0
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


def add(source: Path, data_dir: Path) -> tuple[str, float, float]:
    """What the command printed, and its CPU time up to the end of mining and in all."""
    me, mining = psutil.Process(), None
    command = [sys.executable, "-m", "forgerl_cli", "repo", "add", source, "--data-dir", data_dir]

    def used() -> float:
        return cpu_seconds(me) - time.process_time()

    start, others = used(), set(data_dir.glob("repos/.*/tree"))
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(command, stdout=output, stderr=output) as adding:
            while adding.poll() is None:
                if mining is None and set(data_dir.glob("repos/.*/tree")) - others:
                    mining = used() - start
                time.sleep(0.5)
        output.seek(0)
        return output.read(), mining or used() - start, used() - start


def main(data_dir: Path, sources: list[Path]) -> bool:
    print(f"| {COLUMNS.replace('|', ' | ')} |\n|{'---|' * (COLUMNS.count('|') + 1)}", flush=True)
    tasks = candidates = size = 0
    seconds = 0.0
    for source in sources:
        printed, mining, whole = add(source, data_dir)
        print(printed, file=sys.stderr, flush=True)
        head = subprocess.check_output(["git", "-C", source, "rev-parse", "HEAD"], text=True)[:10]
        plain = printed.replace(",", "")
        added = re.search(r"^repo/(\S+): (\d+) tasks", plain, re.MULTILINE)
        mined = re.search(r"(\d+) of (\d+) candidate", plain)
        if not (added and mined and int(mined[1])):
            print(f"| {source.name} | {head} | {'no commit task' if added else 'not added'} |")
            continue
        folder, valid, tried = data_dir / "repos" / added[1], int(mined[1]), int(mined[2])
        stored = (folder / "snapshots.zip").stat().st_size
        wheels = sum(file.stat().st_size for file in folder.glob("packages/**/*") if file.is_file())
        cells = (
            *(
                added[1],
                head,
                tried,
                valid,
                f"{mining / tried:.1f}",
                f"{stored / valid / 1000:.0f}",
            ),
            *(f"{wheels / 1e6:.0f} MB", int(added[2]) - valid, f"{whole - mining:.0f}"),
        )
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        tasks, candidates = tasks + valid, candidates + tried
        seconds, size = seconds + mining, size + stored
    share, each, kb = (
        tasks / (candidates or 1),
        seconds / (candidates or 1),
        size / (tasks or 1) / 1000,
    )
    print(
        f"{tasks} of {candidates} ({share:.0%}), {each:.1f} CPU s a candidate, {kb:.0f} KB a task"
    )
    return (
        tasks >= TARGET_TASKS and share >= TARGET_SHARE and each < TARGET_SECONDS and kb < TARGET_KB
    )


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1]), [Path(each) for each in sys.argv[2:]]) else 1)
