"""Weighted mixes of environments."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from forgerl_envs.catalog import registry
from forgerl_envs.core.errors import RequestError, quoted, suggest


def expand(mix: Mapping[str, float]) -> dict[str, float]:
    """Shares by environment, sorted by name. `rg:<category>` splits its weight among its tasks."""
    total = sum(mix.values())
    if total <= 0:
        raise RequestError("invalid_request", "'mix' needs at least one weight above 0.")
    shares: dict[str, float] = defaultdict(float)
    for name, weight in mix.items():
        members = _category(name) if name.startswith("rg:") else [registry.get(name).name]
        for member in members:
            shares[member] += weight / total / len(members)
    return {name: share for name, share in sorted(shares.items()) if share > 0}


def _category(name: str) -> list[str]:
    if name not in _categories():
        message = f"There is no category {quoted(name)}. {suggest(name, _categories())}"
        raise RequestError("unknown_env", message)
    return _categories()[name]


@cache
def _categories() -> dict[str, list[str]]:
    tasks = [name for name in registry.names() if name.startswith("rg/")]
    categories = {"rg:all": tasks}
    for task in tasks:
        categories.setdefault(f"rg:{registry.get(task).category}", []).append(task)
    return categories
