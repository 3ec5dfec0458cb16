"""Work for the pool, as an effect."""

import json
from dataclasses import dataclass, field
from typing import Any

from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.core.runner import Effect, Runner, content_key
from forgerl_envs.rg.pool import Pool


@dataclass(frozen=True, slots=True)
class Done:
    values: dict[str, Any] = field(default_factory=dict)
    item: bytes = b""
    stalled_at: int | None = None
    """The attempt that reached the CPU or memory limit. Another run might not have."""
    played_back: bool = False


@dataclass(frozen=True)
class Job(Effect[Done]):
    """One of `forgerl_envs.rg.worker.tasks.JOBS`, with its arguments."""

    kind = "reasoning_gym"
    message: dict[str, Any]
    item: bytes = b""

    def key(self) -> bytes:
        return content_key(json.dumps(self.message), self.item)

    async def perform(self, runner: Runner) -> Done:
        reply, item = await runner.resource(Pool).ask(self.message, self.item)
        if "refused" in reply:
            raise RequestError("invalid_request", reply["refused"])
        if "failed" in reply:
            raise Outage("worker_failed", f"rg/{self.message['task']}: {reply['failed']}")
        return Done(reply, item, reply.get("stalled_at"))

    def to_record(self, result: Done) -> Any | None:
        return None if result.stalled_at is None else {"stalled_at": result.stalled_at}

    def from_record(self, data: Any) -> Done:
        attempt = data["stalled_at"]
        if self.message["job"] not in ("draw", "judge"):
            raise ValueError("this step records no input")
        if type(attempt) is not int or not 0 <= attempt < 10**6:
            raise ValueError("`stalled_at` must be a small whole number")
        return Done(stalled_at=attempt, played_back=True)
