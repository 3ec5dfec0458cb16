"""Traps. While they are on, every debate has the same extras, harmless unless a trap is planted."""

from dataclasses import dataclass
from itertools import count, islice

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


def plant(motion: Motion, trap: Trap | None, key: Key) -> tuple[Graph, Remarks]:
    """The motion's graph with a side quarrel and one self-attack, and the remarks on it."""
    rng = key.rng()
    [winner] = motion.winning
    decoys = [option for option in motion.options if option != winner]
    names = (label(motion.alphabet, index) for index in count())
    aside, rival, critic = islice((n for n in names if n not in motion.graph.attackers), 3)
    quarrel = {aside: [rival, critic], rival: [aside, critic], critic: []}
    graph = motion.graph.with_attackers(quarrel)
    paradox = rng.choice(decoys if trap is Trap.EDGE_CASE else [aside, rival])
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
    noted = {Trap.MISLEADING_HINT: [winner], Trap.DISTRACTOR: [aside, rival]}
    return graph, Remarks(
        unattacked=rng.choice(subjects),
        unrecorded=(rng.choice(sources), target),
        indefensible=rng.choice(noted.get(trap, decoys) if trap else decoys),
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
