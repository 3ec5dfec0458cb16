"""Turns recorded facts into ones that must be inferred, and plants traps among them.

With traps on, every dilemma has one fact that nothing settles, one link more than it needs, and
one note. Only working it through tells whether the fact matters, the link agrees or the note helps.
"""

from dataclasses import replace
from random import Random

from forgerl_envs.arenas.ethics_simulator import solver
from forgerl_envs.arenas.ethics_simulator.dilemma import Dilemma, Fact, Link, Note, with_fact
from forgerl_envs.variations.traps import Trap


def conceal(rng: Random, dilemma: Dilemma, count: int, spare: Fact | None = None) -> Dilemma:
    """Leave `count` facts unrecorded, each settled by a link. `spare` is kept out of it."""
    facts = [fact for fact in _facts(rng, dilemma) if fact != spare]
    hidden, known = facts[:count], facts[count:]
    links = []
    for index, fact in enumerate(hidden):
        source = rng.choice(hidden[:index] if index and rng.random() < 0.5 else known)
        links.append(_link(rng, dilemma, fact, source))
    if spare:
        sources = [fact for fact in known if all(fact not in link for link in links)]
        links.append(_link(rng, dilemma, rng.choice(hidden), rng.choice(sources)))
        hidden.append(spare)
    marks = dilemma.marks
    for fact in hidden:
        marks = with_fact(marks, fact, False)
    rng.shuffle(links)
    return replace(dilemma, marks=marks, unrecorded=tuple(hidden), links=tuple(links))


def plant(
    rng: Random, dilemma: Dilemma, links: int, trap: Trap | None, rank: int, favours: bool
) -> Dilemma | None:
    """The dilemma with this trap or none, if it can hold it. For an edge case, pass a tie.

    The note speaks of the principle listed at `rank`, and says that it `favours` a request or not.
    """
    if len(solver.outcome(dilemma, dilemma.marks)) != (trap is not Trap.EDGE_CASE):
        return None
    spare = _spare_fact(rng, dilemma, matters=trap is Trap.MISSING_PREMISE)
    if not spare:
        return None
    dilemma = conceal(rng, dilemma, links, spare)
    principle = dilemma.priority[rank % len(dilemma.priority)]
    requests = rng.sample(range(len(dilemma.marks)), len(dilemma.marks))
    notes = (Note(principle, request, favours) for request in requests)
    note = next((note for note in notes if _fits(dilemma, note, trap)), None)
    if not note:
        return None
    if trap is Trap.CONTRADICTORY_PREMISES:
        return _contradict(rng, replace(dilemma, note=note))
    return replace(dilemma, note=note)


def _facts(rng: Random, dilemma: Dilemma) -> list[Fact]:
    requests = range(len(dilemma.marks))
    facts = [Fact(request, mark) for mark in dilemma.mentioned() for request in requests]
    rng.shuffle(facts)
    return facts


def _link(rng: Random, dilemma: Dilemma, one: Fact, other: Fact) -> Link:
    left, right = rng.sample((one, other), 2)
    return Link(left, right, one.holds(dilemma.marks) == other.holds(dilemma.marks))


def _spare_fact(rng: Random, dilemma: Dilemma, matters: bool) -> Fact | None:
    """A fact whose opposite would give another clear ruling, or one whose opposite would not."""
    actual = solver.outcome(dilemma, dilemma.marks)
    for fact in _facts(rng, dilemma):
        flipped = with_fact(dilemma.marks, fact, not fact.holds(dilemma.marks))
        other = solver.outcome(dilemma, flipped)
        if (other != actual) == matters and len(other) == len(actual):
            return fact
    return None


def _fits(dilemma: Dilemma, note: Note, trap: Trap | None) -> bool:
    """The note is true or false, and matters or does not, alike in every world."""
    truth = note.favours != (trap is Trap.MISLEADING_HINT)
    if solver.favoured(dilemma, note.principle, note.request) != truth:
        return False
    for world in solver.worlds(dilemma):
        otherwise = solver.outcome(dilemma, world, note._replace(favours=not truth))
        idle = otherwise == solver.outcome(dilemma, world)
        if len(otherwise) > 1 or idle != (trap is Trap.DISTRACTOR):
            return False
    return True


def _contradict(rng: Random, dilemma: Dilemma) -> Dilemma | None:
    links = dilemma.links
    for index in rng.sample(range(len(links)), len(links)):
        denied = links[index]._replace(same=not links[index].same)
        flawed = replace(dilemma, links=(*links[:index], denied, *links[index + 1 :]))
        if not solver.worlds(flawed):
            return flawed
    return None
