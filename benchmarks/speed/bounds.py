"""What the largest requests cost: memory, time, and how long they keep others waiting."""

import json
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import orjson
from benchmarks.speed.figures import Figure
from benchmarks.speed.loads import Batches, chooser
from benchmarks.speed.processes import Server, serving

from forgerl import Client

STORED_BYTES = 128 * 2**20
BODY_BYTES = 64 * 2**20
FORGE = {"env": "forge", "level": 2}


def reasoning(size: int) -> str:
    sentence = "The tests are red, so the coder may be wrong, or else the plan is. "
    return f"<think>😀 {sentence * (size // len(sentence))}</think>\n"


def long_replies() -> Iterator[Figure]:
    """Forge groups are played to the end and never deleted, until twice the bound has been sent."""
    seconds = {}
    for size in (30_000, 300_000):
        with serving("ours", f"--max-stored-bytes={STORED_BYTES}") as server:
            play_wordily(server, "", range(1000, 1002))  # Imports, templates and workers.
            memory, cpu, steps, seed = server.resident_bytes(), server.own_cpu_seconds(), 0, 0
            while steps * size < 2 * STORED_BYTES:
                steps += play_wordily(server, reasoning(size), range(seed, seed + 1))
                seed += 1
            seconds[size] = (server.own_cpu_seconds() - cpu) / steps
            grown = server.peak_resident_bytes() - memory
        work = f"Peak growth of memory in {steps:,} steps of {size // 1000} KB, against the bound"
        measured = f"{grown / 1e6:.0f} MB against {STORED_BYTES / 1e6:.0f} MB"
        yield Figure(work, measured, grown / STORED_BYTES, None, 1)
    short, long = seconds.values()
    measured = f"{long * 1000:.2f} ms against {short * 1000:.2f} ms"
    yield Figure("CPU time of a 300 KB step, against a 30 KB one", measured, long / short, None, 10)


def play_wordily(server: Server, preamble: str, seeds: range) -> int:
    choose, steps = chooser("forge", "wordy expert"), 0
    with Client(server.url) as client:
        for seed in seeds:
            group = client.reset_group(4, **FORGE, seed=seed)
            while playing := [episode for episode in group if not episode.done]:
                moves = [(each, preamble + choose(dict(each.observation))) for each in playing]
                if errors := [r for r in client.step_batch(moves) if isinstance(r, Exception)]:
                    raise errors[0]
                steps += len(moves)
    return steps


def flood() -> Iterator[Figure]:
    body = b'{"items":[' + b"[]," * (BODY_BYTES // 3 - 10) + b"[]]}"
    with serving("ours") as server:
        memory, cpu = server.resident_bytes(), server.own_cpu_seconds()
        response = Batches(server.url).http.post("/batch/step", content=body)
        if response.status_code != 413:
            raise RuntimeError(f"The flood was answered with {response.status_code}.")
        cpu, grown = server.own_cpu_seconds() - cpu, server.peak_resident_bytes() - memory
    yield Figure("Refusing a 64 MiB batch of `[]`", "CPU seconds", cpu, None, 0.5)
    yield Figure("The same", "peak growth of memory, in MB", grown / 1e6, None, 200)


def stalls() -> Iterator[Figure]:
    with serving("ours") as server:
        for work, path, body in heavy_requests(Batches(server.url)):
            wait = longest_wait_for_health(server, path, body)
            yield Figure(f"`/health` during {work}", "server's CPU ms", wait * 1000, None, 100)


def heavy_requests(batches: Batches) -> Iterator[tuple[str, str, bytes | None]]:
    """Each environment has been used before its request, so its imports are not counted."""

    def steps(params: dict[str, Any], count: int, text: str) -> bytes:
        (started,) = batches.reset(params, [0])
        batches.step([started], lambda _: "intake")
        ids = [seen["episode_id"] for seen in batches.reset(params, range(1, count + 1))]
        items = [{"episode_id": each, "action": {"text": text}} for each in ids]
        return json.dumps({"items": items}).encode()

    def resets(params: dict[str, Any], count: int) -> bytes:
        batches.reset(params, [0])
        return orjson.dumps({"items": [{**params, "seed": seed + 1} for seed in range(count)]})

    ethics, maze = {"env": "ethics_simulator", "level": 12, "traps": 0.5}, {"env": "logic_maze"}
    yield "an Ethics reply of a million newlines", "/batch/step", steps(ethics, 1, "\n" * 10**6)
    repeated = "intake " * (300_000 // 7)
    yield "16 Forge replies of 300 KB of `intake`", "/batch/step", steps(FORGE, 16, repeated)
    yield "128 Ethics level-12 resets with traps", "/batch/reset", resets(ethics, 128)
    code = {"env": "code_puzzle", "level": 8}
    yield "32 CodePuzzle level-8 resets", "/batch/reset", resets(code, 32)
    yield "4,096 LogicMaze steps", "/batch/step", steps(maze, 4096, "A")
    yield "a 64 MB batch of long replies", "/batch/step", steps(maze, 64, reasoning(999_000))
    (played,) = batches.reset({"env": "forge", "level": 4}, [0])
    for _ in range(30):
        batches.step([played], lambda _: reasoning(999_000))
    episode = f"/episodes/{played['episode_id']}"
    yield "1,024 forks", f"{episode}/fork", b'{"count": 1024}'
    yield "sending a 30 MB record", episode, None
    yield "restoring it", "/episodes", batches.http.get(episode).content


def longest_wait_for_health(server: Server, path: str, body: bytes | None) -> float:
    """The most CPU time that the server spends between one answer to /health and the next.

    It is an upper bound: it includes the time that this process takes to ask again.
    """
    http, prober, finished = Batches(server.url).http, Batches(server.url).http, threading.Event()

    def probe() -> float:
        longest, before = 0.0, server.own_cpu_seconds()
        while not finished.is_set():
            prober.get("/health").raise_for_status()
            now = server.own_cpu_seconds()
            longest, before = max(longest, now - before), now
            time.sleep(0.002)
        return longest

    with ThreadPoolExecutor(1) as pool:
        probing = pool.submit(probe)
        try:
            response = http.request("POST" if body else "GET", path, content=body)
        finally:
            finished.set()
    if b'{"error":' in response.raise_for_status().content:
        raise RuntimeError(f"An item of {path} failed.")
    return probing.result()
