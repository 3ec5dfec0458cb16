"""A step is a pure function, so episodes in a group that give the same reply can share one."""

from collections.abc import Sequence
from typing import Any

from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner
from forgerl_server.episodes.requests import plain_text
from forgerl_server.episodes.store import EpisodeStore, Slot


class SharedSteps:
    """The steps of one batch. It keeps each episode alive, so that its `id` names no other."""

    def __init__(self, runner: Runner, store: EpisodeStore) -> None:
        self._runner = runner
        self._live = store.live
        self._taken: dict[tuple[int, str | None], tuple[Episode, Episode]] = {}

    def repeats(self, items: Sequence[Any]) -> set[int]:
        """The places of the items that had best wait, since an earlier one takes their step."""
        found: set[int] = set()
        slots: set[Slot] = set()
        first: dict[tuple[int, str], int] = {}
        for place, item in enumerate(items):
            if (slot := self._slot(item)) is None or slot.episode.env.instant:
                continue
            if slot in slots:  # Two steps of one episode must keep their order.
                return set()
            slots.add(slot)
            # What has recorded an input, as live agents do, would mostly wait in vain.
            if slot.episode.inputs or (text := plain_text(item.get("action"))) is None:
                continue
            if first.setdefault((id(slot.episode), text), place) != place:
                found.add(place)
        return found

    def is_instant(self, item: Any) -> bool:
        """Whether a batch's item will wait for no effect."""
        if (slot := self._slot(item)) is None:
            return False
        episode = slot.episode
        return episode.env.instant or (id(episode), plain_text(item.get("action"))) in self._taken

    async def step(self, episode: Episode, text: str) -> Episode:
        key = (id(episode), text)
        if taken := self._taken.get(key):
            return taken[1]
        after = await episode.step(text, self._runner)
        if not after.steps[-1].inputs:  # Else another run might have gone otherwise.
            self._taken[key] = (episode, after)
        return after

    def _slot(self, item: Any) -> Slot | None:
        episode_id = item.get("episode_id") if type(item) is dict else None
        return self._live.get(episode_id) if type(episode_id) is str else None
