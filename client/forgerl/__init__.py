"""The ForgeRL client. It needs only httpx and pydantic."""

from forgerl.async_client import AsyncClient, AsyncEpisode
from forgerl.client import Client, Episode
from forgerl.errors import ForgeRLError, RequestRefused, ServerFailure
from forgerl.rollouts import Decision, Rollout, Turn, batched, play, rollout
from forgerl.wire import Correction, EnvInfo, Observation, Record, Result, State

__version__ = "1.0.0"

__all__ = [
    "AsyncClient",
    "AsyncEpisode",
    "Client",
    "Correction",
    "Decision",
    "EnvInfo",
    "Episode",
    "ForgeRLError",
    "Observation",
    "Record",
    "RequestRefused",
    "Result",
    "Rollout",
    "ServerFailure",
    "State",
    "Turn",
    "batched",
    "play",
    "rollout",
]
