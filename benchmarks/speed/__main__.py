"""Runs the measurements, and prints each beside its bound. Name some to run only those."""

import argparse
import platform
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from itertools import count, islice
from statistics import median

import psutil
from benchmarks.speed.bounds import flood, long_replies, stalls
from benchmarks.speed.figures import Figure
from benchmarks.speed.loads import (
    BATCH,
    FORGE_FIELDS,
    MAZE_FIELDS,
    Batches,
    Seen,
    chooser,
    over_sockets,
)
from benchmarks.speed.processes import Server, serving

MAZE = {"env": "logic_maze", "level": 3}
FORGE = {"env": "forge", "level": 2}
ROUNDS = 15
SOAK_STEPS = 1_000_000
FILLING_STEPS = 650_000
"""About 2,500 Forge projects: memory grows until they have filled its bounded caches."""


Load = Callable[[int], int]


def on_sockets(params: Seen, fields: str | None = None) -> Callable[[Server], Load]:
    return lambda server: partial(over_sockets, server.url, params, fields, count())


def in_batches(params: Seen, policy: str, fields: str | None = None) -> Callable[[Server], Load]:
    return lambda server: partial(Batches(server.url, fields).play_groups, params, policy, count())


# The work, its server, its load, its steps in a round, and its floor. The first is the yardstick.
# A floor is about three quarters of the ratio in docs/results.md, so that it catches a slowdown.
WORKS = (
    ("Stock OpenEnv echo, 32 sockets", "stock", on_sockets({}), 8000, None),
    ("Bare FastAPI echo, 32 sockets", "bare", on_sockets({}), 8000, None),
    ("LogicMaze level 3, 32 sockets", "ours", on_sockets(MAZE, MAZE_FIELDS), 8000, 0.85),
    ("The same, all fields", "ours", on_sockets(MAZE), 8000, None),
    ("LogicMaze level 3, batches", "ours", in_batches(MAZE, "random", MAZE_FIELDS), 15_000, 2.4),
    ("The same, all fields", "ours", in_batches(MAZE, "random"), 15_000, None),
    ("Forge tier 2, batches", "ours", in_batches(FORGE, "random", FORGE_FIELDS), 1, 0.32),
    ("Forge tier 2, batches, `expert`", "ours", in_batches(FORGE, "expert", FORGE_FIELDS), 1, 0.22),
    (
        "The same, no two replies alike",
        "ours",
        in_batches(FORGE, "wordy expert", FORGE_FIELDS),
        1,
        None,
    ),
)


def throughput(repeats: int = ROUNDS) -> Iterator[Figure]:
    """Servers take turns, and a ratio is taken within a round: a machine's speed drifts."""
    with ExitStack() as stack:
        turns = []
        for _, kind, load, steps, _ in WORKS:
            server = stack.enter_context(serving(kind))
            turns.append(partial(steps_per_cpu_second, server, load(server), steps))
        # The first round is dropped: imports and worker start-up happen once in a server's life.
        rounds = [[turn() for turn in turns] for _ in range(1 + repeats)][1:]
    for place, (work, *_, floor) in enumerate(WORKS):
        ratios = [rates[place] / rates[0] for rates in rounds]
        rate = median(rates[place] for rates in rounds)
        spread = f"; ratios {min(ratios):.2f} to {max(ratios):.2f}" if place else ""
        yield Figure(work, f"{rate:,.0f} steps per CPU second{spread}", median(ratios), floor)


def steps_per_cpu_second(server: Server, load: Load, steps: int) -> float:
    before = server.cpu_seconds()
    return load(steps) / (server.cpu_seconds() - before)


def fork() -> Iterator[Figure]:
    """Replay is given its best case: every test run that it needs is already cached."""
    with serving("ours") as server:
        batches, choose = Batches(server.url), chooser("forge", "expert")
        playing = batches.reset({"env": "forge", "level": 4}, range(8))
        for _ in range(30):
            playing = batches.step(playing, choose)
        episode = f"/episodes/{playing[0]['episode_id']}"
        record = batches.http.get(episode).json()

        def cpu_each(path: str, body: Seen, times: int) -> float:
            before = server.cpu_seconds()
            for _ in range(times):
                batches.post(path, body)
            return (server.cpu_seconds() - before) / times

        forking = cpu_each(f"{episode}/fork", {"count": 1}, 3000)
        replaying = cpu_each("/episodes", record, 300)
    measured = f"{forking * 1000:.2f} ms against {replaying * 1000:.1f} ms"
    yield Figure("One fork, against replaying 30 steps", measured, forking / replaying, None, 0.1)


def crowd() -> Iterator[Figure]:
    """Every episode has a seed of its own, and is played as far as its first code and tests."""
    with serving("ours") as server:
        batches, seeds, choose = Batches(server.url), count(), chooser("forge", "heuristic")

        def open_episodes(number: int, steps: int) -> list[Seen]:
            playing = batches.reset(FORGE, list(islice(seeds, number)))
            for _ in range(steps):
                playing = batches.step(playing, choose)
            return playing

        def step_seconds() -> float:
            rounds = []
            for _ in range(3):
                playing, taken, before = open_episodes(100, 0), 0, server.cpu_seconds()
                while playing:
                    taken += len(playing)
                    playing = batches.step(playing, choose)
                rounds.append((server.cpu_seconds() - before) / taken)
            return median(rounds)

        few, empty = step_seconds(), server.resident_bytes()
        live = sum(len(open_episodes(250, 6)) for _ in range(40))
        kilobytes = (server.resident_bytes() - empty) / live / 1000
        many = step_seconds()
    yield Figure(f"KB for each of {live:,} live tier-2 episodes", "resident", kilobytes, None, 50)
    measured = f"{many * 1000:.2f} ms against {few * 1000:.2f} ms"
    yield Figure("Step time among them, against that at 100", measured, many / few, None, 1.5)


def start() -> Iterator[Figure]:
    def seconds(kind: str) -> float:
        with serving(kind) as server:
            return server.seconds_to_healthy

    ours, stock = (median(seconds(kind) for _ in range(3)) for kind in ("ours", "stock"))
    measured = f"{ours:.2f} s against {stock:.2f} s"
    yield Figure("Start to healthy, against stock", measured, ours / stock, None, 1.25)


def soak() -> Iterator[Figure]:
    """Mazes and some Forge are played out, others are abandoned, and nothing is ever deleted."""
    with serving("ours", "--max-idle-seconds=10") as server:
        batches, seeds, taken, sizes = Batches(server.url), count(), 0, []
        batches.play_groups(FORGE, "random", seeds, FILLING_STEPS)
        while taken < SOAK_STEPS:
            taken += batches.play_groups({**MAZE, "curriculum": "soak"}, "random", seeds, 20_000)
            taken += batches.play_groups(FORGE, "random", seeds, 1)
            batches.reset(MAZE, list(islice(seeds, BATCH)))
            sizes.append(server.resident_bytes() / 1e6)
    third = len(sizes) // 3
    first, last = max(sizes[:third]), max(sizes[-third:])
    work = f"Peak memory in the last third of {taken:,} steps, against the first"
    yield Figure(work, f"{last:.0f} MB against {first:.0f} MB", last / first, None, 1.1)


MEASUREMENTS = {
    work.__name__: work
    for work in (throughput, fork, crowd, start, soak, long_replies, flood, stalls)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help=", ".join(MEASUREMENTS))
    parser.add_argument("--rounds", type=int, default=ROUNDS, help="of throughput")
    arguments = parser.parse_args()
    names = arguments.only or list(MEASUREMENTS)
    measurements = MEASUREMENTS | {"throughput": partial(throughput, arguments.rounds)}
    if unknown := set(names) - set(MEASUREMENTS):
        parser.error(f"choose from {', '.join(MEASUREMENTS)}, not {', '.join(unknown)}")
    machine = (
        f"{psutil.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    )
    print(f"{machine}; {psutil.cpu_percent(1):.0f}% busy at the start.\n")
    print("| Work | Measured | Figure | Bound |\n|---|---|---|---|")
    started, failed = time.monotonic(), 0
    for name in names:
        for figure in measurements[name]():
            print(figure, flush=True)
            failed += not figure.met
    print(f"\nTook {time.monotonic() - started:.0f} s.")
    sys.exit(f"Figures out of bounds: {failed}." if failed else 0)


if __name__ == "__main__":
    main()
