"""Adaptation happens before the episode: seed, mix, level and opponent are settled here."""

import secrets
from dataclasses import dataclass
from typing import Any

from forgerl.wire import Rung, Ticket
from forgerl_envs.catalog import mix, registry
from forgerl_envs.core.environment import AnyEnvironment
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.params import Params
from forgerl_envs.keyed import Key
from forgerl_server.curriculum.curricula import CurriculumStore
from forgerl_server.episodes.requests import ResetRequest

DEFAULT_ENV = "forge"
DEFAULT_CURRICULUM = "default"
"""Follows the player's results for an adaptive parameter, where the reset names no curriculum."""
_SETTLED_KEYS = tuple(ResetRequest.model_fields)


@dataclass(frozen=True, slots=True)
class Settled:
    env: AnyEnvironment
    params: Params
    ticket: Ticket | None


def new_id() -> str:
    return secrets.token_hex(16)


async def settle(request: ResetRequest, curricula: CurriculumStore) -> Settled:
    if request.level and request.tier and request.level != request.tier:
        raise RequestError("invalid_request", "'tier' is another name for 'level': send only one.")
    if request.env is not None and request.mix is not None:
        raise RequestError("invalid_request", "'mix' stands in place of 'env': send only one.")
    seed = secrets.randbelow(2**31) if request.seed is None else request.seed
    data = {
        **{key: value for key, value in (request.model_extra or {}).items() if value is not None},
        "seed": seed,
        "split": request.split,
    }
    # Left out if nobody names one, so that a data set can draw from all its levels.
    if level := request.level or request.tier or (1 if request.curriculum else None):
        data["level"] = level
    if request.mix is None:
        env = registry.get(DEFAULT_ENV if request.env is None else request.env)
        env = env.at_version(data["version"]) if "version" in data else env
        params = env.parse({**data, "env": env.name}, _SETTLED_KEYS)
    else:
        env, params = _draw_from_mix(mix.expand(request.mix), data)

    rungs = []
    if request.curriculum:
        start = Rung(curriculum=request.curriculum, track=env.name, level=params.level)
        rungs.append(await _climb(curricula, start, env.levels, params))
        params = params.model_copy(update={"level": rungs[-1].level})
    if adaptation := env.adaptation(params):
        name, track = request.curriculum or DEFAULT_CURRICULUM, f"{env.name}:{adaptation.parameter}"
        start = Rung(curriculum=name, track=track, level=1)
        rungs.append(await _climb(curricula, start, len(adaptation.values), params))
        value = adaptation.values[rungs[-1].level - 1]
        params = env.parse({**params.to_record(), adaptation.parameter: value})
    counts = rungs and params.split == "train"
    return Settled(env, params, Ticket(id=new_id(), rungs=rungs) if counts else None)


async def _climb(curricula: CurriculumStore, start: Rung, top: int, params: Params) -> Rung:
    level = await curricula.pick(start, top, Key().fold(start.track, params.split, params.seed))
    return start.model_copy(update={"level": level})


def _draw_from_mix(shares: dict[str, float], data: dict[str, Any]) -> tuple[AnyEnvironment, Params]:
    """Every member must accept the parameters, so that no seed is refused where another is not.

    A member with fewer levels than asked for plays its highest.
    """
    members = [registry.get(name) for name in shares]
    highest = max(member.levels for member in members)
    if data.get("level", 1) > highest:
        message = f"No member of this mix has level {data['level']}: the highest is {highest}."
        raise RequestError("unsupported", message)
    choices = []
    for env in members:
        level = {"level": min(data["level"], env.levels)} if "level" in data else {}
        choices.append((env, env.parse({**data, "env": env.name, **level}, _SETTLED_KEYS)))
    return Key().fold("mix", data["split"], data["seed"]).weighted(choices, list(shares.values()))
