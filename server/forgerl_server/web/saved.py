"""The browser's copy of an episode, from which it is replayed after a reload or a restart.

It holds what a record needs to replay. A restored episode counts for no curriculum.
"""

import asyncio
from collections.abc import Mapping
from typing import Any

from pydantic import Field, TypeAdapter, ValidationError

from forgerl.wire import RECORD_FORMAT, RecordedInput
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.params import Checked
from forgerl_envs.records.replay import read_record, replay
from forgerl_server.episodes.resets import new_id
from forgerl_server.episodes.service import EpisodeService
from forgerl_server.web.trail import Trail, refuse_live_agents


class SavedEpisode(Checked):
    id: str
    env_version: str
    params: dict[str, Any]
    replies: list[str]
    inputs: dict[int, list[RecordedInput]] = Field({})
    """What the reset (0) and each step (from 1) recorded, such as the verdict on a program."""
    digest: int
    """Of the last step, which covers every reply and prompt before it."""
    at: int
    policy: str | None = Field(max_length=100)
    draft: str = ""


_BY_PLACE = TypeAdapter(dict[str, SavedEpisode])


def write_saved(trails: Mapping[str, Trail]) -> str:
    return _BY_PLACE.dump_json({place: _copy(trail) for place, trail in trails.items()}).decode()


def _copy(trail: Trail) -> SavedEpisode:
    last = trail.values[-1]
    recorded = enumerate([last.inputs, *(step.inputs for step in last.steps)])
    return SavedEpisode(
        id=trail.id,
        env_version=last.env.version_of(last.params),
        params=last.params.to_record(),
        replies=[step.text for step in last.steps],
        inputs={at: [RecordedInput(**item) for item in items] for at, items in recorded if items},
        digest=last.digest,
        at=trail.at,
        policy=trail.policy,
        draft=trail.draft,
    )


def read_saved(text: str | bytes) -> dict[str, SavedEpisode]:
    try:
        return _BY_PLACE.validate_json(text or "{}")
    except ValidationError:
        raise _not_restored("The browser's copy of it is damaged.") from None


async def restore(service: EpisodeService, saved: SavedEpisode) -> Trail:
    """It gets a new id, because a duplicated browser tab restores the same copy."""
    refuse_live_agents(saved.params)
    service.limits.enforce("record_steps", len(saved.replies), "The episode has {} steps")
    longest = max(map(len, saved.replies), default=0)
    service.limits.enforce("reply_chars", longest, "A reply has {} characters")
    inputs = saved.model_dump(include={"inputs"})["inputs"]
    head = {**saved.model_dump(include={"env_version", "params"}), "inputs": inputs.get(0, [])}
    record = read_record({**head, "format": RECORD_FORMAT, "episode_id": new_id(), "steps": []})
    try:
        values = [await replay(record, service.runner)]
        for number, text in enumerate(saved.replies, start=1):
            values.append(await values[-1].step(text, service.runner, inputs.get(number, [])))
            await asyncio.sleep(0)  # A step may never wait, and others must have their turn.
    except RequestError as error:
        raise _not_restored(error.message) from None
    if values[-1].digest != saved.digest:
        raise _not_restored("This server now plays it differently.")
    trail = Trail(service, record.episode_id, tuple(values), policy=saved.policy, draft=saved.draft)
    return trail.rewound(saved.at)


def _not_restored(cause: str) -> RequestError:
    return RequestError("record_altered", f"Your last episode cannot be restored. {cause}")
