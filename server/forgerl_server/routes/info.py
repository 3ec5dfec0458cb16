"""The HTTP routes that describe the server."""

from typing import Any

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import BaseModel

from forgerl import __version__
from forgerl.wire import EnvInfo, Observation, State
from forgerl_envs.catalog import registry
from forgerl_server.episodes.requests import Action
from forgerl_server.episodes.service import EpisodeService
from forgerl_server.monitoring import Monitor

HEALTHY = {"status": "healthy"}
METADATA = {
    "name": "forgerl",
    "description": "Forge, where a model directs nine fallible agents that build real software, "
    "and reasoning arenas with exact judges.",
    "version": __version__,
}


class Envs(BaseModel):
    items: list[EnvInfo]


def info_routes(service: EpisodeService, monitor: Monitor) -> APIRouter:
    router = APIRouter(tags=["about"])

    @router.get("/health")
    async def health() -> dict[str, str]:
        return HEALTHY

    @router.get("/metadata")
    async def metadata() -> dict[str, str]:
        return METADATA

    @router.get("/schema")
    async def schema() -> dict[str, Any]:
        models: dict[str, type[BaseModel]] = {
            "action": Action,
            "observation": Observation,
            "state": State,
        }
        schemas = {name: model.model_json_schema() for name, model in models.items()}
        # verifiers sends a raw reply only where one field is required. Any action can be text.
        schemas["action"]["required"] = ["text"]
        return schemas

    @router.get("/envs")
    async def envs() -> Envs:
        """Every environment, and what it supports."""
        return Envs(items=[registry.get(name).describe() for name in registry.names()])

    @router.get("/curriculum")
    async def curriculum() -> dict[str, Any]:
        """By curriculum and environment: the level, and rates, counts and moves by level."""
        return await service.curricula.statistics()

    @router.get(
        "/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}}
    )
    async def metrics() -> Response:
        return Response(monitor.exposition(), media_type=CONTENT_TYPE_LATEST)

    return router
