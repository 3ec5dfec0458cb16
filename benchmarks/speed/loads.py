"""The work that a server is given. Each load returns how many steps it took."""

import asyncio
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any
from urllib.parse import urlencode

import httpx
import orjson
from websockets.asyncio.client import connect

from forgerl import Observation
from forgerl_envs.catalog import registry
from forgerl_envs.keyed import Key

SOCKETS = 32
BATCH = 256
GROUP = 8
MAZE_FIELDS, FORGE_FIELDS = "prompt,legal_actions", "prompt,legal_actions,info"
"""What a player reads. Random play needs no prompt, but a model would."""

Seen = dict[str, Any]
Chooser = Callable[[Seen], str]


def chooser(env: str, policy: str) -> Chooser:
    luck = random.Random(0)
    if policy == "random":
        return lambda seen: luck.choice(seen.get("legal_actions") or ["A"])
    if policy == "wordy expert":  # No two siblings reply alike, so they share no step.
        expert = chooser(env, "expert")
        return lambda seen: f"<think>Episode {seen['episode_id']}.</think>{expert(seen)}"
    scripted = registry.get(env).policies[policy]
    return lambda seen: scripted(
        Observation.model_construct(**seen), Key().fold(luck.getrandbits(64))
    )


def query(fields: str | None) -> dict[str, str]:
    return {} if fields is None else {"fields": fields}


def over_sockets(
    url: str, params: Seen, fields: str | None, seeds: Iterator[int], steps: int
) -> int:
    """Random play. An echo never ends, so it is spared all resets but its first."""
    choose = chooser("", "random")

    async def play() -> None:
        address = f"ws{url[4:]}/ws?{urlencode(query(fields))}"
        async with connect(address, proxy=None, compression=None) as socket:

            async def send(kind: str, data: Seen) -> Seen:
                await socket.send(orjson.dumps({"type": kind, "data": data}), text=True)
                return dict(orjson.loads(await socket.recv())["data"])

            result: Seen = {"done": True}
            for _ in range(steps // SOCKETS):
                if result["done"]:
                    result = await send("reset", {**params, "seed": next(seeds)})
                result = await send("step", {"text": choose(result["observation"])})

    async def play_all() -> None:
        await asyncio.gather(*(play() for _ in range(SOCKETS)))

    asyncio.run(play_all())
    return steps // SOCKETS * SOCKETS


class Batches:
    def __init__(self, url: str, fields: str | None = None) -> None:
        self.http = httpx.Client(base_url=url, params=query(fields), timeout=600, trust_env=False)

    def post(self, path: str, body: Any, **params: int) -> Any:
        response = self.http.post(path, content=orjson.dumps(body), params=params)
        return orjson.loads(response.raise_for_status().content)

    def items(self, path: str, body: Any) -> list[Seen]:
        """An item that failed has no observation, and stops the benchmark."""
        return [item["observation"] for item in self.post(path, body)["items"]]

    def reset(self, params: Seen, seeds: Sequence[int]) -> list[Seen]:
        return self.items("/batch/reset", {"items": [{**params, "seed": seed} for seed in seeds]})

    def step(self, playing: Sequence[Seen], choose: Chooser) -> list[Seen]:
        """The episodes that go on after one more step."""
        items = [{"episode_id": s["episode_id"], "action": {"text": choose(s)}} for s in playing]
        return [s for s in self.items("/batch/step", {"items": items}) if not s["stop_reason"]]

    def play_groups(self, params: Seen, policy: str, seeds: Iterator[int], steps: int) -> int:
        """Whole groups, each one reset of a fresh seed."""
        choose, taken = chooser(params["env"], policy), 0
        while taken < steps:
            items = [{**params, "seed": seed} for seed in islice(seeds, BATCH // GROUP)]
            groups = self.post("/batch/reset", {"items": items}, group=GROUP)["items"]
            playing = [result["observation"] for group in groups for result in group["items"]]
            while playing:
                taken += len(playing)
                playing = self.step(playing, choose)
        return taken
