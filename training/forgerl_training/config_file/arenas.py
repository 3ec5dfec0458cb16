"""The members of a mix: each a name, or a `type` with its reset parameters beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from yaml import MappingNode, Node, SequenceNode

from forgerl_envs import mix, registry
from forgerl_envs.errors import quoted
from forgerl_envs.params import Params, check
from forgerl_envs.registry import AnyEnvironment
from forgerl_training.config import Source
from forgerl_training.config_file.document import (
    Entry,
    Mistake,
    blaming,
    entries,
    fold,
    items,
    repeated,
    spelling,
)
from forgerl_training.config_file.values import known_key, read, takes_a_list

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


def read_member(node: Node, shared: Sequence[Entry], remote: bool) -> Member:
    """With `remote`, a name that is unknown here is left for the server to judge."""
    given = entries(node, "an arena") if isinstance(node, MappingNode) else []
    naming = _take(given, _NAME_KEYS)
    source: dict[str, Any] = {"params": {}, "vary": {}}
    if weight := _take(given, ["weight"]):
        source["weight"] = read(weight.value, float, "weight")
        with blaming(weight.key):
            check(Source, source, "the arena")
    fixed, varied = (
        entries(nested.value, quoted(nested.name)) if nested else []
        for nested in (_take(given, ["params"]), _take(given, ["vary"]))
    )
    given += fixed + varied
    named = naming.value if naming else None if isinstance(node, MappingNode) else node
    if mixing := _take(given, ["mix"]):
        source["params"]["mix"] = read(mixing.value, _SETTLED["mix"], "mix")
        envs = _look_up(mixing.key, source["params"]["mix"], remote)
    elif named is None:
        envs = _unnamed(given)
    else:
        name = _name(read(named, str, "type"))
        source |= {"params": {"mix": {name: 1.0}}} if name.startswith("rg:") else {"env": name}
        envs = _look_up(named, {name: 1.0}, remote)
    member = Member(source, envs)
    own = _by_parameter(member, given, own=True)
    for key, entry in (_by_parameter(member, shared, own=False) | own).items():
        _set(member, spelling(entry.name, ["tier"]) or key, entry, entry in varied)
    with blaming(node):
        _parse(
            member, {key: values[0] for key, values in source["vary"].items()} | source["params"]
        )
    return member


def _take(given: list[Entry], keys: Sequence[str]) -> Entry | None:
    found = [entry for entry in given if spelling(entry.name, keys)]
    if len(found) > 1:
        raise repeated(found[1], found[0])
    if found:
        given.remove(found[0])
    return found[0] if found else None


def _name(written: str) -> str:
    if fold(written).startswith("rg:"):
        return written.lower()
    return spelling(written, registry.names()) or written


def _look_up(node: Node, weights: Mapping[str, float], remote: bool) -> list[AnyEnvironment]:
    if remote and any(n not in registry.names() and not n.startswith("rg:") for n in weights):
        return []
    with blaming(node):
        return [registry.get(name) for name in mix.expand(weights)]


def _unnamed(given: Sequence[Entry]) -> list[AnyEnvironment]:
    """With no name it is Forge, unless the name's key is misspelt."""
    forge = registry.get(Source().env)
    keys = dict.fromkeys([*_NAME_KEYS, *forge.params_type.model_fields, *_SETTLED, *PLURALS])
    for entry in given:
        known_key(entry, keys, "an arena with no `type`")
    return [forge]


def _fields(member: Member) -> dict[str, Any]:
    model = member.envs[0].params_type if member.envs else Params
    return {key: field.annotation for key, field in model.model_fields.items()} | _SETTLED


def _by_parameter(member: Member, given: Sequence[Entry], own: bool) -> dict[str, Entry]:
    fields = _fields(member)
    plurals = {plural: key for plural, key in PLURALS.items() if plural not in fields}
    if own and "programming_language" in fields:
        plurals |= dict.fromkeys(["languages", "programming_languages"], "programming_language")
    keys = fields | dict.fromkeys([*plurals, "weight"])
    found: dict[str, Entry] = {}
    for entry in given:
        if member.envs:
            key = known_key(entry, keys, member.envs[0].name)
        else:
            key = spelling(entry.name, keys) or entry.name
        key = (plurals | {"tier": "level"}).get(key, key)
        if key in found:
            raise repeated(entry, found[key])
        found[key] = entry
    return found


def _set(member: Member, key: str, entry: Entry, varied: bool) -> None:
    """A list, for a parameter that takes one value, is the values to draw from."""
    wanted = _fields(member).get(key, Any)
    several = varied or (isinstance(entry.value, SequenceNode) and not takes_a_list(wanted))
    values = []
    for node in items(entry.value) if several else [entry.value]:
        value = read(node, wanted, key)
        if key == "domain" and value and member.envs:
            value = spelling(value, member.envs[0].domains) or value
        with blaming(node):
            parsed = getattr(_parse(member, {key: value}), key, None)
        # The environment's own spelling of a name, such as `de` for `DE`.
        values.append(parsed if isinstance(parsed, str) and isinstance(value, str) else value)
    if not values:
        raise Mistake(entry.key, f"{quoted(entry.name)} lists nothing.")
    if len(values) > 1:
        member.source["vary"][key] = values
    else:
        member.source["params"][key] = values[0]


def _parse(member: Member, params: Mapping[str, Any]) -> Params | None:
    """As the server will. In a `mix`, a member with fewer levels plays its highest."""
    data = {
        key: value for key, value in params.items() if key not in _SETTLED and value is not None
    }
    level, parsed = data.get("level", params.get("tier", 1)), None
    within = level <= max((env.levels for env in member.envs), default=0)
    for env in member.envs:
        played = min(level, env.levels) if within else level
        parsed = env.parse({"seed": 0, **data, "env": env.name, "level": played})
    return parsed
