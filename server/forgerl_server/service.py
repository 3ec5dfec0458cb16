"""Episodes by id. HTTP, the socket, the playground and in-process use all come through here."""

import asyncio
import io
import zipfile
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from forgerl.wire import Correction, State
from forgerl_envs.curriculum import Curricula, CurriculumStore
from forgerl_envs.episode import Episode
from forgerl_envs.errors import RequestError
from forgerl_envs.params import check
from forgerl_envs.replay import read_record, replay_with_corrections
from forgerl_envs.runner import Runner
from forgerl_envs.sources import Sources
from forgerl_server.requests import ResetRequest, StepRequest
from forgerl_server.resets import new_id, settle
from forgerl_server.settings import Settings
from forgerl_server.store import EpisodeStore, Slot


class EpisodeService:
    """Belongs to one event loop. A call that raises leaves every episode as it was."""

    def __init__(
        self,
        settings: Settings,
        curricula: CurriculumStore | None = None,
        new_episode_id: Callable[[], str] = new_id,
    ) -> None:
        Sources(settings.plugins, settings.datasets, settings.data_dir).load()
        self._new_id = new_episode_id
        self.settings = settings
        self.limits = settings.limits
        self.runner = Runner(settings.runner)
        self.store = EpisodeStore(settings.limits)
        self.curricula = curricula or Curricula(settings.data_dir, settings.curriculum)
        self.events: Counter[tuple[str, str]] = Counter()
        """How often each thing has happened, by event and environment."""

    async def reset(self, data: Any) -> Slot:
        request = check(ResetRequest, data, "a reset")
        self.store.need_room(1, replacing=request.episode_id)
        settled = await settle(request, self.curricula)
        episode = await Episode.start(settled.env, settled.params, self.runner)
        episode_id = request.episode_id or self._new_id()
        return self._add("reset", Slot(episode_id, episode, settled.ticket))

    async def step(self, request: StepRequest) -> Episode:
        if request.record is not None:
            await self._restore_if_behind(request, request.record)
        slot = self.store.get(request.episode_id)
        return await self.advance(slot, request.action.reply, request.step_count)

    async def advance(self, slot: Slot, text: str, step_count: int | None = None) -> Episode:
        if len(text) > self.limits.reply_chars:
            self.limits.enforce("reply_chars", len(text), "The reply has {} characters")
        if slot.episode.env.instant:
            episode = await self._advance(slot, text, step_count)
        else:
            async with slot.turn:
                episode = await self._advance(slot, text, step_count)
        if slot.ticket:
            await self._count(slot)
        return episode

    async def _advance(self, slot: Slot, text: str, step_count: int | None) -> Episode:
        steps = slot.episode.steps
        if steps and step_count == len(steps) - 1 and text == steps[-1].text:
            return slot.episode
        self.expect(slot, step_count)
        self.store.revive(slot)
        slot.episode = episode = await slot.episode.step(text, self.runner)
        self.events["step", episode.env.name] += 1
        if episode.done:
            self.events["success" if episode.success else "failure", episode.env.name] += 1
            self.store.retire(slot)
        return episode

    @staticmethod
    def expect(slot: Slot, step_count: int | None) -> None:
        """Refuse a caller who last saw the episode at another step than it is at."""
        count = len(slot.episode.steps)
        if step_count is None or step_count == count:
            return
        behind = step_count > count
        advice = (
            "POST its record to /episodes." if behind else "GET /episodes/{id} shows its steps."
        )
        message = f"The episode is at step_count {count} here, not {step_count}. {advice}"
        raise RequestError("episode_behind" if behind else "step_conflict", message, 409)

    def fork(self, episode_id: str, count: int, step_count: int | None = None) -> list[Slot]:
        """A group is one reset, forked: such forks count for its curriculum, later ones do not."""
        self.limits.enforce("fork", count, "The fork asks for {} copies")
        parent = self.store.get(episode_id)
        self.expect(parent, step_count)
        episode, ticket = parent.episode, None if parent.episode.steps else parent.ticket
        self.store.need_room(0 if episode.done else count)
        tickets = [ticket and ticket.model_copy(update={"id": new_id()}) for _ in range(count)]
        return [self._add("fork", Slot(self._new_id(), episode, own)) for own in tickets]

    async def restore(self, data: Any) -> tuple[Slot, Sequence[Correction]]:
        slot, corrections = await self._replay(data)
        await self._count(self._add("restore", slot))
        return slot, corrections

    async def _restore_if_behind(self, request: StepRequest, data: Mapping[str, Any]) -> None:
        def behind() -> bool:
            held = self.store.find(request.episode_id)
            return held is None or len(held.episode.steps) < (request.step_count or 0)

        if behind():
            slot, corrections = await self._replay({**data, "episode_id": request.episode_id})
            if corrections:  # The caller's reply answers a state that the record no longer reaches.
                message = (
                    f"This release judges step {corrections[0].step} of the record otherwise. "
                    "POST it to /episodes, and go on from the observation that comes back."
                )
                raise RequestError("record_corrected", message, 409)
            if behind():  # A retry of this very request may have got there first.
                self._add("restore", slot)

    async def _replay(self, data: Any) -> tuple[Slot, Sequence[Correction]]:
        if isinstance(data, dict) and isinstance(data.get("steps"), list):
            self.limits.enforce("record_steps", len(data["steps"]), "The record has {} steps")
        record = read_record(data)
        longest = max((len(step.text) for step in record.steps), default=0)
        self.limits.enforce("reply_chars", longest, "A reply in the record has {} characters")
        episode, corrections = await replay_with_corrections(record, self.runner)
        ticket = record.ticket if episode.params.split == "train" else None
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

    async def workspace(self, episode_id: str, step_count: int | None = None) -> bytes:
        slot = self.store.get(episode_id)
        self.expect(slot, step_count)
        episode = slot.episode
        export = getattr(episode.env, "workspace", None)
        if export is None:
            raise RequestError("no_workspace", f"{episode.env.name} builds no project.", 404)
        if not episode.done:
            message = "The workspace holds the hidden scenarios: finish the episode first."
            raise RequestError("episode_not_done", message, 409)
        return await asyncio.to_thread(_zip, export(episode.state))

    async def aclose(self) -> None:
        await self.runner.aclose()
        await self.curricula.aclose()

    def _add(self, event: str, slot: Slot) -> Slot:
        self.store.add(slot)
        self.events[event, slot.episode.env.name] += 1
        return slot

    async def _count(self, slot: Slot) -> None:
        if slot.ticket and slot.episode.success is not None:
            await self.curricula.count(slot.ticket, slot.episode.success)


def _zip(files: Mapping[str, str]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in sorted(files.items()):
            entry = zipfile.ZipInfo(path)  # Its fixed date makes equal projects equal bytes.
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, text, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()
