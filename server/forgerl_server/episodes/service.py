"""Episodes by id. HTTP, the socket, the playground and in-process use all come through here."""

import asyncio
import io
import itertools
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from forgerl.wire import Correction, State
from forgerl_envs.catalog.sources import Sources
from forgerl_envs.core.environment import Environment
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.core.params import check
from forgerl_envs.core.runner import Runner
from forgerl_envs.records.replay import read_record, replay_with_corrections, unconfirmed_steps
from forgerl_server.curriculum.curricula import Curricula, CurriculumStore
from forgerl_server.episodes.requests import Move, ResetRequest
from forgerl_server.episodes.resets import new_id, settle
from forgerl_server.episodes.shared_steps import SharedSteps
from forgerl_server.episodes.store import EpisodeStore, Slot
from forgerl_server.settings import Settings

_LONG_REPLY_CHARS = 2000
"""Reading a longer reply takes time enough to wait its turn for, in any environment."""


class EpisodeService:
    """Belongs to one event loop. A call that raises leaves every episode as it was."""

    def __init__(
        self,
        settings: Settings,
        curricula: CurriculumStore | None = None,
        new_episode_id: Callable[[], str] = new_id,
    ) -> None:
        # On Ray, a replica may find a repository that was not there when the command started.
        exposed = settings.loopback is False and not (settings.token or settings.public)
        Sources(settings.plugins, settings.datasets, None if exposed else settings.data_dir).load()
        self.new_id = new_episode_id
        self.settings = settings
        self.limits = settings.limits
        self._short_reply_chars = min(_LONG_REPLY_CHARS, settings.limits.reply_chars)
        self._reset_numbers = itertools.count()
        cache_bytes = min(settings.runner.cache_bytes, settings.limits.cache_bytes)
        self.runner = Runner(replace(settings.runner, cache_bytes=cache_bytes))
        self.store = EpisodeStore(settings.limits)
        self.curricula = curricula or Curricula(settings.data_dir, settings.curriculum)
        self.events: Counter[tuple[str, str]] = Counter()
        """How often each thing has happened, by event and environment."""

    async def reset(self, data: Any) -> Slot:
        return (await self.reset_group(data, 1))[0]

    async def reset_group(self, data: Any, count: int) -> list[Slot]:
        """One reset, and forks of it up to `count` episodes in all."""
        self.limits.enforce("fork", count, "The group has {} episodes")
        await self.runner.pacer.give_way()
        request = check(ResetRequest, data, "a reset")
        self.store.need_room(count, replacing=request.episode_id)
        settled = await settle(request, self.curricula)
        episode = await Episode.start(settled.env, settled.params, self.runner)
        self.store.need_room(count, replacing=request.episode_id)
        episode_id = request.episode_id or self.new_id()
        first = Slot(episode_id, episode, settled.ticket, next(self._reset_numbers))
        return [self._add("reset", first), *self._copy(first, count - 1)]

    async def step(self, move: Move, shared: SharedSteps | None = None) -> Episode:
        episode_id, text, step_count, digest, record = move
        if record is None:
            return await self.advance(self.store.get(episode_id), text, step_count, digest, shared)
        # A record vouches for itself. Replayed on a newer minor version, it has other digests.
        return await self.advance(await self._held_or_restored(move, record), text, step_count)

    async def advance(
        self,
        slot: Slot,
        text: str,
        step_count: int | None = None,
        digest: str | None = None,
        shared: SharedSteps | None = None,
    ) -> Episode:
        if slot.episode.env.instant and len(text) <= self._short_reply_chars:
            episode = await self._advance(slot, text, step_count, digest, shared)
        else:
            self.limits.enforce("reply_chars", len(text), "The reply has {} characters")
            async with slot.turn:
                await self.runner.pacer.give_way()
                episode = await self._advance(slot, text, step_count, digest, shared)
        if slot.ticket:
            await self._count(slot)
        return episode

    async def _advance(
        self,
        slot: Slot,
        text: str,
        step_count: int | None,
        digest: str | None,
        shared: SharedSteps | None,
    ) -> Episode:
        if step_count is not None or digest is not None:
            if _repeats(slot.episode, text, step_count, digest):
                return slot.episode
            self.expect(slot, step_count, digest)
        self.store.revive(slot)
        before = slot.episode
        episode = await (shared.step(before, text) if shared else before.step(text, self.runner))
        self.store.update(slot, episode)
        self.events["step", episode.env.name] += 1
        if episode.stop_reason is not None:
            self.events["success" if episode.success else "failure", episode.env.name] += 1
            self.store.retire(slot)
        return episode

    @staticmethod
    def expect(slot: Slot, step_count: int | None, digest: str | None = None) -> None:
        """Refuse a caller who last saw another episode under this id, or another step of it."""
        count = len(slot.episode.steps)
        seen = count if step_count is None else step_count
        if seen <= count and digest is not None and digest != slot.episode.digest_at(seen):
            raise replaced(slot.id)
        if seen != count:
            behind = seen > count
            advice = (
                "POST its record to /episodes." if behind else "GET /episodes/{id} shows its steps."
            )
            message = f"The episode is at step_count {count} here, not {seen}. {advice}"
            raise RequestError("episode_behind" if behind else "step_conflict", message, 409)

    def fork(
        self, episode_id: str, count: int, step_count: int | None = None, digest: str | None = None
    ) -> list[Slot]:
        self.limits.enforce("fork", count, "The fork asks for {} copies")
        parent = self.store.get(episode_id)
        self.expect(parent, step_count, digest)
        return self._copy(parent, count)

    def _copy(self, parent: Slot, count: int) -> list[Slot]:
        """A group is one reset, forked: such forks count for its curriculum, later ones do not."""
        episode, ticket = parent.episode, None if parent.episode.steps else parent.ticket
        self.store.need_room(0 if episode.done else count)
        tickets = [ticket and ticket.model_copy(update={"id": new_id()}) for _ in range(count)]
        pasts = self.store.share_past(parent)
        copies = (Slot(self.new_id(), episode, own, pasts=pasts) for own in tickets)
        return [self._add("fork", copy) for copy in copies]

    async def restore(self, data: Any) -> tuple[Slot, Sequence[Correction]]:
        slot, corrections = await self._replay(data)
        await self._count(self._add("restore", slot))
        return slot, corrections

    async def _held_or_restored(self, move: Move, record: Mapping[str, Any]) -> Slot:
        """The episode that a step is meant for: the one held here if it fits, else the record's."""

        def fitting() -> Slot | None:
            held = self.store.find(move.episode_id)
            return held if held and _fits(held.episode, move) else None

        if held := fitting():
            return held
        slot, corrections = await self._replay({**record, "episode_id": move.episode_id})
        if corrections:  # The caller's reply answers a state that the record no longer reaches.
            message = (
                f"This release judges step {corrections[0].step} of the record otherwise. "
                "POST it to /episodes, and go on from the observation that comes back."
            )
            raise RequestError("record_corrected", message, 409)
        other = self.store.find(move.episode_id)
        if other and other.episode.params.to_record() != slot.episode.params.to_record():
            raise replaced(slot.id)
        # A retry of this very request may have got there first.
        return fitting() or self._add("restore", slot)

    async def _replay(self, data: Any) -> tuple[Slot, Sequence[Correction]]:
        if isinstance(data, dict) and isinstance(data.get("steps"), list):
            self.limits.enforce("record_steps", len(data["steps"]), "The record has {} steps")
        record = read_record(data)
        longest = max((len(step.text) for step in record.steps), default=0)
        self.limits.enforce("reply_chars", longest, "A reply in the record has {} characters")
        episode, corrections = await replay_with_corrections(record, self.runner)
        counts = episode.params.split == "train" and not unconfirmed_steps(episode)
        ticket = record.ticket if counts else None
        return Slot(record.episode_id, episode, ticket), corrections

    def state(self, episode_id: str) -> State:
        episode = self.store.get(episode_id).episode
        return State(
            episode_id=episode_id,
            step_count=len(episode.steps),
            env=episode.params.env,
            seed=episode.params.seed,
            level=episode.params.level,
            done=episode.done,
            success=episode.success,
            total_reward=episode.total_reward,
        )

    def delete(self, episode_id: str) -> None:
        self.store.remove(self.store.get(episode_id).id)

    async def workspace(
        self, episode_id: str, step_count: int | None = None, digest: str | None = None
    ) -> bytes:
        slot = self.store.get(episode_id)
        self.expect(slot, step_count, digest)
        episode = slot.episode
        if type(episode.env).workspace is Environment.workspace:
            raise RequestError("no_workspace", f"{episode.env.name} builds no project.", 404)
        if not episode.done:
            message = "The workspace holds the hidden scenarios: finish the episode first."
            raise RequestError("episode_not_done", message, 409)
        return await asyncio.to_thread(_zip, episode.env.workspace(episode.state))

    async def aclose(self) -> None:
        await self.runner.aclose()
        await self.curricula.aclose()

    def _add(self, event: str, slot: Slot) -> Slot:
        self.store.add(slot)
        self.events[event, slot.episode.env.name] += 1
        return slot

    async def _count(self, slot: Slot) -> None:
        if slot.ticket and (success := slot.episode.success) is not None:
            await self.curricula.count(slot.ticket, success, slot.episode.first_digest)


def replaced(episode_id: str) -> RequestError:
    message = (
        f"The id {quoted(episode_id)} now names another episode: someone has reset or restored it "
        "since. Give each episode an id of its own, or leave out 'episode_id'. Nothing was scored."
    )
    return RequestError("episode_replaced", message, 409)


def _repeats(episode: Episode, text: str, step_count: int | None, digest: str | None) -> bool:
    """Whether a step is the episode's last one, sent again."""
    before = len(episode.steps) - 1
    if step_count != before or text != episode.steps[-1].text:
        return False
    return digest in (None, episode.digest_at(before))


def _fits(episode: Episode, move: Move) -> bool:
    """Whether an episode that is held makes the record in a step needless."""
    count = len(episode.steps)
    if move.digest is None:
        return count >= (move.step_count or 0)
    in_place = move.step_count in (None, count) and move.digest == episode.digest_at(count)
    return in_place or _repeats(episode, move.text, move.step_count, move.digest)


def _zip(files: Mapping[str, str | bytes]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in sorted(files.items()):
            entry = zipfile.ZipInfo(path)  # Its fixed date makes equal projects equal bytes.
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
