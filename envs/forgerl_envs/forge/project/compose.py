"""Draws a project: a domain, features that fit together, and their constants."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import count
from random import Random
from typing import Any

from forgerl_envs.forge.project.domains import DOMAINS, Domain
from forgerl_envs.forge.project.feature import Feature
from forgerl_envs.forge.project.features import catalogue
from forgerl_envs.forge.project.model import Recipe, Requirement, Task
from forgerl_envs.forge.project.script import VISIBLE_WORDS
from forgerl_envs.forge.project.software import Project
from forgerl_envs.forge.project.templates import render
from forgerl_envs.keyed import Key, Split, owning_split

TASKS = {1: (2, 3), 2: (4, 5), 3: (6, 8), 4: (8, 11), 5: (12, 16)}
SENSITIVE_SHARE = 0.25
OWN_TIER_SHARE = 0.45
"""At least this share of a project's tasks are of its own tier; the rest may be of lower ones."""

PLACES = ("Street", "Lane", "Hill", "Wharf", "Green", "Cross", "Park", "Bridge")
OPENINGS = (
    "The {name} needs a service that keeps track of its {items}.",
    "Build the back end with which the {name} will manage its {items}.",
    "The {name} has outgrown its spreadsheet of {items}, and wants a small service instead.",
    "Staff at the {name} want one place for everything about their {items}. Build that service.",
)


@lru_cache(maxsize=256)
def generate(key: Key, tier: int, split: Split, version: int = 1) -> Project:
    """The project for a key. It runs no code; sources and scenarios are made when asked for."""
    if tier not in TASKS:
        raise ValueError(f"Forge has tiers {min(TASKS)} to {max(TASKS)}, not {tier}.")
    key = key.fold("project", tier, split)
    rng = key.rng()
    domain = rng.choice([each for each in DOMAINS if each.held_out == (split == "test")])
    features = _choose_features(rng, tier, split, version)
    words = _words(domain) | _draw_constants(rng, domain, features, split)
    tasks = _tasks(key, features, words)
    name = f"{rng.choice(VISIBLE_WORDS).title()} {rng.choice(PLACES)} {domain.name}"
    opening = rng.choice(OPENINGS).format(name=name, items=domain.items)
    values = {"name": name, "opening": opening, "tier": tier, "tasks": tasks}
    return Project(name, render("documents/brief.md.jinja", values), tasks, tier, domain.name)


def _choose_features(rng: Random, tier: int, split: Split, version: int) -> list[Feature]:
    size = rng.randint(*TASKS[tier])
    sensitive = int(size * SENSITIVE_SHARE + rng.random())
    known = (feature for feature in catalogue().values() if feature.since <= version)
    pool = [f for f in known if f.tier <= tier and (split == "test" or not f.held_out)]
    while True:
        rng.shuffle(pool)
        own = [feature for feature in pool if feature.tier == tier]
        novel = [feature for feature in own if feature.held_out][:1]
        chosen = [catalogue()["records"]]
        for feature in [feature for feature in own if feature.staple] + novel:
            chosen += _with_needs(feature, chosen)
        for feature in own:
            if sum(each.tier == tier for each in chosen) < size * OWN_TIER_SHARE:
                chosen = _add_if_room(feature, chosen, size, sensitive)
        for feature in pool:
            if len(chosen) < size:
                chosen = _add_if_room(feature, chosen, size, sensitive)
        if len(chosen) == size and sum(feature.sensitive for feature in chosen) == sensitive:
            return sorted(chosen, key=lambda feature: feature.tier)


def _add_if_room(
    feature: Feature, chosen: list[Feature], size: int, sensitive: int
) -> list[Feature]:
    grown = chosen + _with_needs(feature, chosen)
    exposed = sum(each.sensitive for each in grown)
    return grown if exposed <= sensitive and len(grown) - exposed <= size - sensitive else chosen


def _with_needs(feature: Feature, chosen: list[Feature]) -> list[Feature]:
    """What must be added for `feature`, in an order that can be built."""
    if feature in chosen:
        return []
    added: list[Feature] = []
    for name in feature.needs:
        added += _with_needs(catalogue()[name], chosen + added)
    return [*added, feature]


def _words(domain: Domain) -> dict[str, Any]:
    def indefinite(noun: str) -> str:
        return f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"

    return domain._asdict() | {
        "url": f"/{domain.items}",
        "an_item": indefinite(domain.item),
        "a_part": indefinite(domain.part),
        "a_person": indefinite(domain.person),
        "parts": f"{domain.part}s",
        "persons": f"{domain.person}s",
        "group_list": ", ".join(f"`{group}`" for group in domain.groups),
    }


def _draw_constants(
    rng: Random, domain: Domain, features: Sequence[Feature], split: Split
) -> dict[str, Any]:
    """Redraws until the problem is the split's own. `test` has its own domains, so any will do."""
    names = sorted(feature.name for feature in features)
    while True:
        drawn = {name: rng.choice(pool) for f in features for name, pool in f.constants.items()}
        owner = owning_split(f"{domain.name} {names} {sorted(drawn.items())}")
        if split == "test" or (owner == "validation") == (split == "validation"):
            return drawn


def _tasks(key: Key, features: Sequence[Feature], words: Mapping[str, Any]) -> tuple[Task, ...]:
    ids = {feature.name: f"T{number}" for number, feature in enumerate(features, 1)}
    numbers = count(1)
    return tuple(
        Task(
            id=ids[feature.name],
            title=feature.title.format_map(words),
            path=f"app/{feature.name}.py",
            needs=tuple(ids[name] for name in feature.needs),
            requirements=tuple(
                Requirement(f"R{next(numbers)}", rule.sentence.format_map(words))
                for rule in feature.rules
            ),
            sensitive=feature.sensitive,
            recipe=Recipe(feature.name, key.fold(feature.name), words),
        )
        for feature in features
    )
