"""Records of format 1, completed with what format 2 holds by running them again."""

import json
from functools import lru_cache
from typing import Any, Self

from forgerl import Record, blocking
from forgerl.wire import RECORD_FORMAT, shown_after_step, shown_at_reset
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.identity import problem_id
from forgerl_envs.core.runner import Runner, RunnerSettings
from forgerl_envs.records.replay import replay, replay_with_corrections
from forgerl_training.evaluation.transcripts import replay_each_step

_FIELDS = ("prompt", "update", "tools", "tool_results", "unreadable", "info")


class OlderRecords:
    """A record that cannot be run here, as for want of its data set, stays as it is."""

    def __init__(self, allow_unconfined: bool = False) -> None:
        self.incomplete = 0
        """How many did not run."""
        self.cause = ""
        self._runner = Runner(RunnerSettings(allow_unconfined=allow_unconfined))
        self._opening = lru_cache(maxsize=256)(self._open)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        blocking.run(self._runner.aclose())

    def with_problem(self, record: Record) -> Record:
        """With its problem's id, which takes a reset and no step. Failing that, a seed's id."""
        if record.problem is not None:
            return record
        head = record.model_dump(include={"format", "env_version", "params", "inputs"})
        try:
            problem, implied = self._opening(json.dumps(head))
        except RequestError as error:
            return self._as_it_is(record, error)
        return record.model_copy(update={"problem": problem, "params": implied | record.params})

    def with_text(self, record: Record) -> Record:
        """With that id, its first prompt, and what followed each reply."""
        if record.prompt is not None:
            return self.with_problem(record)
        try:
            first, *later = blocking.run(self._replayed(record))
        except RequestError as error:
            return self._as_it_is(record, error)
        data = record.model_dump(exclude_unset=True) | shown_at_reset(_seen(first))
        for step, after in zip(data["steps"], later, strict=True):
            step |= shown_after_step(_seen(after))
        return Record.model_validate(data | {"format": RECORD_FORMAT, "problem": first.problem})

    async def _replayed(self, record: Record) -> list[Episode]:
        if (await replay_with_corrections(record, self._runner)).corrections:
            raise RequestError("record_corrected", "This version scores it differently.")
        return await replay_each_step(record, self._runner)

    def _open(self, head: str) -> tuple[str, dict[str, Any]]:
        """A problem's id, and the parameters that its record means and a reset would not."""
        record = Record.model_validate(json.loads(head) | {"episode_id": "older", "steps": []})
        start = blocking.run(replay(record, self._runner))
        taken = start.env.describe().params
        implied = {name: v for name, v in start.env.record_defaults.items() if name in taken}
        return start.problem, implied

    def _as_it_is(self, record: Record, error: RequestError) -> Record:
        self.incomplete, self.cause = self.incomplete + 1, self.cause or error.message
        problem = record.problem or problem_id(record.env_version, record.params)
        return record.model_copy(update={"problem": problem})


def _seen(episode: Episode) -> dict[str, Any]:
    return dict(episode.result("older", _FIELDS)["observation"])
