"""Which roles a model plays. The operator decides, and a reset writes that into the record."""

import secrets
from dataclasses import dataclass
from typing import Any

from forgerl_envs.core.errors import RequestError, quoted, suggest
from forgerl_envs.core.runner import Effect, Runner
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import AGENTS
from forgerl_envs.forge.game.state import Crew
from forgerl_envs.llm.endpoint import api_key, base_url
from forgerl_envs.llm.settings import LlmSettings
from forgerl_envs.sandbox import require_isolation

SIMULATED_MODEL = "simulated"
MAX_SCALE = 1000


def check_settings(settings: LlmSettings) -> None:
    """Refuse what could never work. Settings that are merely absent pass."""
    for role in settings.roles:
        if role not in AGENTS:
            hint = suggest(role, [agent.value for agent in AGENTS])
            message = f"--llm-role: there is no role {quoted(role)}. {hint}"
            raise RequestError("llm_not_configured", message)
    if settings.url:
        base_url(settings.url)
        api_key(settings.key)


def models(settings: LlmSettings) -> dict[Move, str]:
    """The model of each live role. A role with none stays simulated."""
    check_settings(settings)
    base_url(settings.url)
    named = {role: settings.roles.get(role, settings.model or "") for role in AGENTS}
    live = {r: name for r, name in named.items() if name and name.lower() != SIMULATED_MODEL}
    if not live:
        message = "No role has a model. Give --llm-model, or --llm-role ROLE=MODEL for some roles."
        raise RequestError("llm_not_configured", message)
    return live


@dataclass(frozen=True)
class ResolveLiveAgents(Effect[Crew]):
    kind = "crew"
    always_recorded = True

    def key(self) -> None:
        return None

    async def perform(self, runner: Runner) -> Crew:
        settings = LlmSettings.of(runner.settings)
        live = frozenset(models(settings))
        await require_isolation(runner)
        return Crew(live, settings.scale, secrets.token_hex(8))

    def to_record(self, result: Crew) -> dict[str, Any]:
        live = [role.value for role in AGENTS if role in result.live]
        return {"live": live, "scale": result.scale, "nonce": result.nonce}

    def from_record(self, data: Any) -> Crew:
        match data:
            case {"live": list(live), "scale": int(scale), "nonce": str(nonce)} if (
                1 <= scale <= MAX_SCALE and len(nonce) <= 64 and set(live) <= AGENTS.keys()
            ):
                return Crew(frozenset(map(Move, live)), scale, nonce)
        raise ValueError("it needs 'live' (a list of roles), 'scale' and 'nonce'")
