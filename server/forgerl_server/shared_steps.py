"""A step is a pure function, so episodes in a group that give the same reply can share one."""

import asyncio

from forgerl_envs.episode import Episode
from forgerl_envs.runner import Runner


class SharedSteps:
    """The steps of one batch. It keeps each episode alive, so that its `id` names no other."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._taken: dict[tuple[int, str], tuple[Episode, Episode]] = {}
        self._under_way: dict[tuple[int, str], asyncio.Event] = {}

    async def step(self, episode: Episode, text: str) -> Episode:
        key = (id(episode), text)
        # What has recorded an input, as live agents do, would mostly wait in vain.
        if (under_way := self._under_way.get(key)) and not episode.inputs:
            await under_way.wait()
            await self._runner.pacer.give_way()
        if taken := self._taken.get(key):
            return taken[1]
        if episode.env.instant:
            after = await episode.step(text, self._runner)
        else:
            self._under_way[key] = done = asyncio.Event()
            try:
                after = await episode.step(text, self._runner)
            finally:
                done.set()
        if not after.steps[-1].inputs:  # Else another run might have gone otherwise.
            self._taken[key] = (episode, after)
        return after
