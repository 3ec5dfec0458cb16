"""Traps. While they are on, every debate has the same extras, harmless unless a trap is planted."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count, islice
from random import Random
from typing import NamedTuple

from forgerl_envs.arenas.debate_ring.generate import Motion, label
from forgerl_envs.arenas.debate_ring.graph import Graph
from forgerl_envs.keyed import Key
from forgerl_envs.variations.traps import Trap


@dataclass(frozen=True, slots=True)
class Remarks:
    """Three statements that the prompt makes beside the arguments."""

    unattacked: str
    """A premise: nothing attacks this argument."""
    unrecorded: tuple[str, str]
    """A gap in the premises: whether the first attacks the second is not known."""
    indefensible: str
    """The note: this argument cannot be defended."""


class SideQuarrel(NamedTuple):
    """A motion's graph with a side quarrel, and which arguments each extra may be about."""

    graph: Graph
    harmless: list[str]
    """Where a self-attack changes nothing."""
    helpful: list[str]
    """Indefensible, and bearing on the thesis."""
    idle: list[str]
    """Indefensible, with no bearing on the thesis."""
    defensible: list[str]


def _triangle(motion: Motion, rng: Random) -> SideQuarrel:
    """Every note but a distractor is about a first move, which gives the distractor away."""
    aside, rival, critic = islice(_unused_names(motion), 3)
    quarrel = {aside: [rival, critic], rival: [aside, critic], critic: []}
    graph = motion.graph.with_attackers(quarrel)
    return SideQuarrel(graph, [aside, rival], _decoys(motion), [aside, rival], motion.winning)


def _twin(motion: Motion, rng: Random) -> SideQuarrel:
    """An argument of the debate gets a twin, whose attacks lead into a ring and not to the thesis.

    The two have the same attackers and as many targets, and all later names are dealt anew.
    """
    graph, [winner] = motion.graph, motion.winning
    opening = {motion.thesis, motion.opening, *motion.options}
    deep = [name for name in graph.attackers if name not in opening]
    line = graph.bearing_on(winner).attackers
    fallen = [name for name in deep if name in line and graph.falls(name)]
    far = [name for name in fallen if opening.isdisjoint(graph.targets[name])]
    model = rng.choice(far or fallen or _decoys(motion))
    reach = len(graph.targets[model])
    twin, *ring = islice(_unused_names(motion), 1 + max(reach + 1, 3))
    quarrel = {name: [ring[at - 1], *[twin] * (at < reach)] for at, name in enumerate(ring)}
    graph = graph.with_attackers({**quarrel, twin: graph.attackers[model]})

    standing = [name for name in deep if name in line and name in graph.grounded]
    attacked = [name for name in standing if graph.attackers[name]]
    dealt = [*deep, twin, *ring]
    new = dict(zip([*opening, *dealt], [*opening, *rng.sample(dealt, len(dealt))], strict=True))
    renamed = {new[name]: [new[one] for one in found] for name, found in graph.attackers.items()}
    subjects = ring[reach:], [model], [twin], attacked or standing or [winner]
    return SideQuarrel(Graph.of(renamed), *([new[name] for name in group] for group in subjects))


_QUARRELS: dict[object, Callable[[Motion, Random], SideQuarrel]] = {1: _triangle, 2: _twin}
"""By major version."""


def _unused_names(motion: Motion) -> Iterator[str]:
    names = (label(motion.alphabet, index) for index in count())
    return (name for name in names if name not in motion.graph.attackers)


def _decoys(motion: Motion) -> list[str]:
    return [option for option in motion.options if option not in motion.winning]


def plant(motion: Motion, trap: Trap | None, key: Key, version: object) -> tuple[Graph, Remarks]:
    """The motion's graph with a side quarrel and one self-attack, and the remarks on it."""
    rng, [winner], decoys = key.rng(), motion.winning, _decoys(motion)
    graph, harmless, helpful, idle, defensible = _QUARRELS[version](motion, rng)
    paradox = rng.choice(decoys if trap is Trap.EDGE_CASE else harmless)
    graph = graph.with_attackers({paradox: [*graph.attackers[paradox], paradox]})

    target = winner if trap is Trap.MISSING_PREMISE else rng.choice(decoys)
    taken = {motion.thesis, motion.opening, *motion.options, *graph.attackers[target]}
    sources = [name for name in graph.attackers if name not in taken and not graph.falls(name)]

    attacked = trap is Trap.CONTRADICTORY_PREMISES
    ruled_out = {motion.thesis, motion.opening, target}
    subjects = [
        name
        for name, attackers in graph.attackers.items()
        if bool(attackers) == attacked and name not in ruled_out
    ]
    noted = {Trap.MISLEADING_HINT: defensible, Trap.DISTRACTOR: idle}
    return graph, Remarks(
        unattacked=rng.choice(subjects),
        unrecorded=(rng.choice(sources), target),
        indefensible=rng.choice(noted.get(trap, helpful) if trap else helpful),
    )


def find(graph: Graph, remarks: Remarks, thesis: str, opening: str, rounds: int) -> set[Trap]:
    """The traps in what the player is given."""
    source, target = remarks.unrecorded
    completed = graph.with_attackers({target: [*graph.attackers[target], source]})
    note_is_false = remarks.indefensible in graph.grounded
    note_bears = remarks.indefensible in graph.bearing_on(thesis).attackers
    found = {
        Trap.EDGE_CASE: any(reply in graph.attackers[reply] for reply in graph.attackers[opening]),
        Trap.CONTRADICTORY_PREMISES: bool(graph.attackers[remarks.unattacked]),
        Trap.MISSING_PREMISE: completed.winning(opening, rounds) != graph.winning(opening, rounds),
        Trap.MISLEADING_HINT: note_is_false,
        Trap.DISTRACTOR: not note_is_false and not note_bears,
    }
    return {trap for trap, present in found.items() if present}
