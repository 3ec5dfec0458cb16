"""The members of a mix: each a name, or a `type` with its reset parameters beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from forgerl_envs.catalog import mix, registry
from forgerl_envs.core.environment import AnyEnvironment
from forgerl_envs.core.errors import quoted
from forgerl_envs.core.params import Params, check
from forgerl_training.config import Source
from forgerl_training.config_file.document import (
    Mistake,
    Text,
    as_dict,
    as_list,
    blaming,
    fold,
    repeated,
    spelling,
)
from forgerl_training.config_file.values import fields_of, known_key, place, read, takes_a_list

Entry = tuple[Text, Any]
_NAME_KEYS = ("type", "env", "name")
# What the server settles before an environment sees its parameters.
_SETTLED = {"tier": int, "curriculum": str, "mix": dict[str, float], "episode_id": str}
PLURALS = {"levels": "level", "languages": "language", "domains": "domain"}
SHARED = (*(key for key in Params.model_fields if key not in ("env", "seed", "split")), "tier")
"""Reset parameters that may also stand beside the mix, for all of its members."""


@dataclass(frozen=True)
class Member:
    source: dict[str, Any]
    envs: Sequence[AnyEnvironment]
    """Those that it plays; none where only the server knows it."""

    @property
    def fields(self) -> dict[str, Any]:
        return fields_of(self.envs[0].params_type if self.envs else Params) | _SETTLED


def read_member(at: Text, value: Any, shared: Sequence[Entry], remote: bool) -> Member:
    """With `remote`, a name that is unknown here is left for the server to judge."""
    given = list(value.items()) if isinstance(value, dict) else []
    at = given[0][0] if given else place(value, at)
    naming = _take(given, _NAME_KEYS) if isinstance(value, dict) else (at, value)
    source: dict[str, Any] = {"params": {}, "vary": {}}
    if weight := _take(given, ["weight"]):
        source["weight"] = read(*weight, float)
        with blaming(weight[0]):
            check(Source, source, "the arena")
    fixed, varied = (
        list(as_dict(nested[1], nested[0]).items()) if nested else []
        for nested in (_take(given, ["params"]), _take(given, ["vary"]))
    )
    given += fixed + varied
    if mixing := _take(given, ["mix"]):
        source["params"]["mix"] = read(*mixing, _SETTLED["mix"])
        envs = _look_up(mixing[0], source["params"]["mix"], remote)
    elif naming:
        name = read(*naming, str)
        group = fold(name).startswith("rg:")
        name = name.lower() if group else spelling(name, registry.names()) or name
        source |= {"params": {"mix": {name: 1.0}}} if group else {"env": name}
        envs = _look_up(naming[0], {name: 1.0}, remote)
    else:  # It is Forge, unless the name's key is misspelt.
        envs = [registry.get(Source().env)]
        keys = dict.fromkeys([*_NAME_KEYS, *Member(source, envs).fields, *PLURALS])
        for key, _ in given:
            known_key(key, keys, "an arena with no `type`")
    member = Member(source, envs)
    own = _by_parameter(member, given, own=True)
    for name, entry in (_by_parameter(member, shared, own=False) | own).items():
        _set(member, spelling(entry[0], ["tier"]) or name, entry, entry in varied)
    with blaming(at):
        _parse(member, {key: some[0] for key, some in source["vary"].items()} | source["params"])
    return member


def _take(given: list[Entry], keys: Sequence[str]) -> Entry | None:
    found = [at for at, (key, _) in enumerate(given) if spelling(key, keys)]
    if len(found) > 1:
        raise repeated(given[found[1]][0], given[found[0]][0])
    return given.pop(found[0]) if found else None


def _look_up(at: Text, weights: Mapping[str, float], remote: bool) -> list[AnyEnvironment]:
    if remote and any(n not in registry.names() and not n.startswith("rg:") for n in weights):
        return []
    with blaming(at):
        return [registry.get(name) for name in mix.expand(weights)]


def _by_parameter(member: Member, given: Sequence[Entry], own: bool) -> dict[str, Entry]:
    plurals = {plural: key for plural, key in PLURALS.items() if plural not in member.fields}
    if own and "programming_language" in member.fields:
        plurals |= dict.fromkeys(["languages", "programming_languages"], "programming_language")
    keys = member.fields | dict.fromkeys([*plurals, "weight"])
    found: dict[str, Entry] = {}
    for key, value in given:
        envs = member.envs
        name = known_key(key, keys, envs[0].name) if envs else spelling(key, keys) or str(key)
        name = (plurals | {"tier": "level"}).get(name, name)
        if name in found:
            raise repeated(key, found[name][0])
        found[name] = key, value
    return found


def _set(member: Member, name: str, entry: Entry, varied: bool) -> None:
    """A list, for a parameter that takes one value, is the values to draw from."""
    (key, given), wanted = entry, member.fields.get(name, Any)
    several = varied or (isinstance(given, list) and not takes_a_list(wanted))
    values = []
    for item in as_list(given) if several else [given]:
        value = read(key, item, wanted)
        if name == "domain" and value and member.envs:
            value = spelling(value, member.envs[0].domains) or value
        with blaming(place(item, key)):
            parsed = getattr(_parse(member, {name: value}), name, None)
        # The environment's own spelling of a name, such as `de` for `DE`.
        values.append(parsed if isinstance(parsed, str) and isinstance(value, str) else value)
    if not values:
        raise Mistake(key, f"{quoted(key)} lists nothing.")
    if len(values) > 1:
        member.source["vary"][name] = values
    else:
        member.source["params"][name] = values[0]


def _parse(member: Member, params: Mapping[str, Any]) -> Params | None:
    """As the server will. In a `mix`, a member with fewer levels plays its highest."""
    data = {key: v for key, v in params.items() if key not in _SETTLED and v is not None}
    level, parsed = data.get("level", params.get("tier", 1)), None
    within = level <= max((env.levels for env in member.envs), default=0)
    for env in member.envs:
        played = min(level, env.levels) if within else level
        parsed = env.parse({"seed": 0, **data, "env": env.name, "level": played})
    return parsed
