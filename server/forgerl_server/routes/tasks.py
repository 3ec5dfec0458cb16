"""OpenEnv's Task API. A task is the parameters of a reset."""

from typing import Any, get_args

from fastapi import APIRouter, Request, Response

from forgerl_envs.catalog import registry
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.params import Checked, Model, check
from forgerl_envs.keyed import Split
from forgerl_server.routes.episodes import read_body
from forgerl_server.routes.openapi import takes
from forgerl_server.routes.responses import json_response
from forgerl_server.settings import Limits

GENERATED_TASKS = {"train": 10_000, "validation": 1000, "test": 1000}
"""How many are listed where problems are generated. Any other seed can be played too."""
MAX_LISTED = 100_000


class _InSplit(Checked):
    split: Split


class _AtIndex(_InSplit):
    index: int


class _InRange(_InSplit):
    start: int | None = None
    stop: int | None = None


class _Tasks:
    """A data set's tasks are its rows. Generated tasks take the levels in turn."""

    def __init__(self, name: str, split: str) -> None:
        self._info, self._split = registry.get(name).describe(), split
        self._rows = (self._info.model_extra or {}).get("rows")
        self.indices = range((self._rows or GENERATED_TASKS)[split])

    def at(self, index: int) -> dict[str, Any]:
        level = {} if self._rows else {"level": index % self._info.levels + 1}
        return {"env": self._info.name, "split": self._split, "seed": index, **level}

    def listed(self, start: int | None = None, stop: int | None = None) -> list[dict[str, Any]]:
        if len(indices := self.indices[start:stop]) > MAX_LISTED:
            message = f"That is {len(indices):,} tasks. Ask task_range for {MAX_LISTED:,} at most."
            raise RequestError("limit_exceeded", message, 413)
        return [self.at(index) for index in indices]


def task_routes(limits: Limits) -> APIRouter:
    """Add these last: a name may hold a slash, so they match any path with their endings."""
    router = APIRouter(tags=["tasks"])

    async def read(request: Request, model: type[Model]) -> Model:
        return check(model, await read_body(request, limits), "a task request")

    @router.get("/list_environments")
    async def list_environments() -> list[str]:
        return registry.names()

    @router.get("/{env_name:path}/splits")
    async def splits(env_name: str) -> list[dict[str, str]]:
        filled = (split for split in get_args(Split) if _Tasks(env_name, split).indices)
        return [{"name": split, "type": split} for split in filled]

    @router.post("/{env_name:path}/num_tasks", openapi_extra=takes(None))
    async def num_tasks(env_name: str, request: Request) -> dict[str, int]:
        """Takes `split`."""
        return {"num_tasks": len(_Tasks(env_name, (await read(request, _InSplit)).split).indices)}

    @router.post("/{env_name:path}/tasks", openapi_extra=takes(None))
    async def tasks(env_name: str, request: Request) -> Response:
        """Takes `split`. Each task can be sent to /reset as it is."""
        listed = _Tasks(env_name, (await read(request, _InSplit)).split).listed()
        return json_response({"tasks": listed, "env_name": env_name})

    @router.post("/{env_name:path}/task_range", openapi_extra=takes(None))
    async def task_range(env_name: str, request: Request) -> Response:
        """Takes `split`, `start` and `stop`, as a Python slice does."""
        asked = await read(request, _InRange)
        return json_response(
            {"tasks": _Tasks(env_name, asked.split).listed(asked.start, asked.stop)}
        )

    @router.post("/{env_name:path}/task", openapi_extra=takes(None))
    async def task(env_name: str, request: Request) -> Response:
        """Takes `split` and `index`."""
        asked = await read(request, _AtIndex)
        found = _Tasks(env_name, asked.split)
        if asked.index not in found.indices:
            message = f"The {asked.split} split has {len(found.indices):,} tasks, numbered from 0."
            raise RequestError("unknown_task", message, 404)
        return json_response({"task": found.at(asked.index)})

    return router
