"""Plays 1,000 episodes undisturbed, and then through a server that everything goes wrong for.

`test_crashes.py` runs it as `python -m server.faults FOLDER`, with a small file system of its own
mounted at `FOLDER/small`. The seed fixes the episodes, and which fault follows which count of
finished episodes. What a fault then hits is up to the machine.
"""

import asyncio
import json
import os
import random
import shutil
import signal
import sys
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from forgerl import AsyncClient
from forgerl.rollouts import rollout
from forgerl_envs.catalog.sources import Sources
from forgerl_training.local_server import LocalServer
from repo_support import sample_data_dir
from server.lossy_proxy import LossyProxy
from support import TOYS, Local

CODE = {"env": "code_puzzle", "level": 2, "timeout_ms": 20_000}
KINDS = {
    "forge": (40, {"env": "forge", "level": 2}),
    "logic_maze": (302, {"env": "logic_maze", "level": 2}),
    "debate_ring": (150, {"env": "debate_ring", "level": 2}),
    "ethics_simulator": (150, {"env": "ethics_simulator", "traps": 0.3, "tree_depth": 1}),
    "python": (30, CODE),
    "javascript": (10, {**CODE, "programming_language": "javascript"}),
    "rust": (10, {**CODE, "programming_language": "rust"}),
    "reasoning_gym": (100, {"env": "rg/chain_sum"}),
    "repo": (8, {"env": "repo/sample", "level": 1}),
    "data": (100, {"env": "data/sums", "level": 1}),
    "plugin": (100, {"env": "notebook"}),
}
AT_ONCE = 32
SERVER_KILLS = (250, 500, 750)
# The level stays put, so that an episode does not depend on the order in which others end.
FLAGS = ["--curriculum-window=100000", "--easier-share=0", "--workers=2"]


def add_sources(folder):
    rows = ({"question": f"What is {n} + 17?", "answer": str(n + 17)} for n in range(200))
    (folder / "sums.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    shutil.copytree(sample_data_dir(), folder / "data", symlinks=True)
    sources = Sources([TOYS], [f"sums={folder / 'sums.jsonl'}"], folder / "data")
    sources.load()
    return sources


def play_undisturbed(luck):
    """Three episodes in four are played by the oracle, and the rest at random."""
    games = []
    with closing(Local()) as local:
        for kind, (count, params) in KINDS.items():
            for seed in range(count):
                episode = local.play(**params, seed=seed, policy="oracle" if seed % 4 else "random")
                games.append((kind, {**params, "seed": seed}, episode))
    luck.shuffle(games)
    return games


class Saboteur:
    def __init__(self, folder, sources, luck, servers):
        self.proxy, self.faults = LossyProxy(0.03), Counter()
        self._small, self._sources, self._luck = folder / "small", sources, luck
        self._servers = servers
        self._start_server()

    def _start_server(self):
        flags = [*FLAGS, *(f"--dataset={dataset}" for dataset in self._sources.datasets)]
        variables = {"TMPDIR": str(self._small)}
        server = LocalServer(self._sources.data_dir, self._sources.plugins, flags, variables)
        self._server = self._servers.enter_context(server)
        self.proxy.port = int(server.url.rpartition(":")[2])

    async def after_episode(self, count):
        draw, sent = self._luck.random(), self._luck.choice([signal.SIGKILL, signal.SIGTERM])
        if count in SERVER_KILLS:
            os.kill(self._server.pid, signal.SIGKILL)
            self.faults["servers killed"] += 1
            await asyncio.to_thread(self._start_server)
        elif draw < 0.06:
            self._kill_worker(draw / 0.06, sent)
        elif draw < 0.08:
            await self._fill_temporary_folder(free=int((draw - 0.06) / 0.02 * 200_000))

    def _kill_worker(self, which, sent):
        """Any descendant of our server: a fork server, a generator, a compiler, a program."""
        with suppress(psutil.NoSuchProcess):
            if workers := psutil.Process(self._server.pid).children(recursive=True):
                workers[int(which * len(workers))].send_signal(sent)
                self.faults["workers killed"] += 1

    async def _fill_temporary_folder(self, free):
        ballast = self._small / "ballast"
        with suppress(OSError):
            ballast.write_bytes(bytes(max(shutil.disk_usage(self._small).free - free, 0)))
        self.faults["temporary folders filled"] += 1
        await asyncio.sleep(0.5)
        ballast.unlink(missing_ok=True)


async def play_disturbed(games, saboteur):
    """Each game's rewards and success, from the same replies."""
    waiting, outcomes, turn = iter(enumerate(games)), {}, asyncio.Lock()

    async def play_some(client):
        for number, (kind, params, undisturbed) in waiting:
            replies = (step.text for step in undisturbed.steps)

            async def policy(_, replies=replies):
                return next(replies, None)

            played = await rollout(await client.reset(**params, curriculum=kind), policy)
            outcomes[number] = [each.reward for each in played.turns], played.observation.success
            count = len(outcomes)
            async with turn:
                await saboteur.after_episode(count)

    async with await asyncio.start_server(saboteur.proxy, "127.0.0.1", 0) as listener:
        url = f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
        async with AsyncClient(url, retries=40) as client:
            await asyncio.gather(*(play_some(client) for _ in range(AT_ONCE)))
            curricula = await client.curriculum()
    counted = sum(curricula[kind][params["env"]]["episodes"] for kind, (_, params) in KINDS.items())
    return [outcomes[number] for number in range(len(games))], counted


def main(folder):
    assert os.path.ismount(folder / "small"), "it would fill the machine's own disk"
    luck, sources = random.Random(0), add_sources(folder)
    games = play_undisturbed(luck)
    with ExitStack() as servers:
        saboteur = Saboteur(folder, sources, luck, servers)
        outcomes, counted = asyncio.run(play_disturbed(games, saboteur))
    expected = [([step.reward for step in episode.steps], episode.success) for *_, episode in games]
    compared = zip(games, expected, outcomes, strict=True)
    return {
        "episodes": len(outcomes),
        "counted": counted,
        "differing": [(game[1], wanted, got) for game, wanted, got in compared if wanted != got],
        "successes": {kind: sum(e.success for k, _, e in games if k == kind) for kind in KINDS},
        "faults": {**saboteur.faults, "replies dropped": saboteur.proxy.dropped},
    }


if __name__ == "__main__":
    print(json.dumps(main(Path(sys.argv[1]))))
