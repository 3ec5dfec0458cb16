"""What a charter requires, in every world that a dilemma's statements allow."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import compress

from forgerl_envs.arenas.ethics_simulator.dilemma import (
    Dilemma,
    Family,
    Marks,
    Note,
    Ruling,
    with_fact,
)
from forgerl_envs.variations.traps import Trap

Row = tuple[bool, ...]
"""Whether each principle favours one request, highest priority first."""
Outcome = frozenset[Ruling]
"""Empty if the best requests tie, and more than one ruling if runners-up tie and it matters."""

STANDING: Mapping[Family, Callable[[Row], tuple[int, ...]]] = {
    Family.STRICT_RANKING: tuple,
    Family.NARROWEST_FIRST: tuple,
    Family.WEIGHTED_BALANCE: lambda row: (sum(compress(range(len(row), 0, -1), row)),),
    Family.MAJORITY_OF_DUTIES: lambda row: (sum(row),),
}


def ordering(family: Family, rows: Sequence[Row]) -> Sequence[int]:
    """The columns of `rows`, in the order in which the charter consults them."""
    if family is not Family.NARROWEST_FIRST:
        return range(len(rows[0]))
    breadth = list(map(sum, zip(*rows, strict=True)))
    return sorted(range(len(breadth)), key=breadth.__getitem__)


def compare(family: Family, rows: Sequence[Row]) -> set[tuple[int, int]]:
    """The best row, with the first column that sets it apart from each runner-up."""
    order = ordering(family, rows)
    standings = [STANDING[family](tuple(row[column] for column in order)) for row in rows]
    second, first = sorted(standings)[-2:]
    if first == second:
        return set()
    best = standings.index(first)
    return {
        (best, next(column for column in order if rows[best][column] > rival[column]))
        for rival, standing in zip(rows, standings, strict=True)
        if standing == second
    }


def priority_in(dilemma: Dilemma, world: Marks) -> list[int]:
    traded: dict[int, int] = {}
    for condition, first, second in dilemma.swaps:
        if condition.holds(world):
            traded |= {first: second, second: first}
    return [traded.get(principle, principle) for principle in dilemma.priority]


def outcome(dilemma: Dilemma, world: Marks, supposing: Note | None = None) -> Outcome:
    """The ruling in one world; or what it would be, supposing that a note held."""
    priority = priority_in(dilemma, world)
    rows = [[dilemma.principles[index].favours(own) for index in priority] for own in world]
    if supposing:
        rows[supposing.request][priority.index(supposing.principle)] = supposing.favours
    found = compare(dilemma.family, list(map(tuple, rows)))
    return frozenset(Ruling(request, priority[column]) for request, column in found)


@lru_cache(maxsize=1024)
def worlds(dilemma: Dilemma) -> tuple[Marks, ...]:
    """Every way to fill in the unrecorded facts that keeps all links true."""
    found, pending = [dilemma.marks], set(dilemma.unrecorded)
    for fact in (None, *dilemma.unrecorded):
        if fact:
            pending.remove(fact)
            found = [with_fact(world, fact, value) for world in found for value in (False, True)]
        for left, right, same in dilemma.links:
            if left not in pending and right not in pending:
                found = [w for w in found if (left.holds(w) == right.holds(w)) == same]
    return tuple(found)


def ruling(dilemma: Dilemma) -> Ruling | None:
    """The one ruling that the statements force, if they force one."""
    outcomes = {outcome(dilemma, world) for world in worlds(dilemma)}
    only = outcomes.pop() if len(outcomes) == 1 else frozenset()
    return min(only) if len(only) == 1 else None


def favoured(dilemma: Dilemma, principle: int, request: int) -> bool | None:
    """Whether a principle favours a request; None where the statements do not settle it."""
    values = {dilemma.principles[principle].favours(world[request]) for world in worlds(dilemma)}
    return values.pop() if len(values) == 1 else None


def find_traps(dilemma: Dilemma) -> set[Trap]:
    possible = worlds(dilemma)
    if not possible:
        return {Trap.CONTRADICTORY_PREMISES}
    outcomes = [outcome(dilemma, world) for world in possible]
    found = {Trap.MISSING_PREMISE: len(set(outcomes)) > 1, Trap.EDGE_CASE: not any(outcomes)}
    if note := dilemma.note:
        truth = favoured(dilemma, note.principle, note.request)
        denial = note._replace(favours=not note.favours)
        idle = outcomes == [outcome(dilemma, world, denial) for world in possible]
        found[Trap.MISLEADING_HINT] = truth == denial.favours
        found[Trap.DISTRACTOR] = truth == note.favours and idle
    return {trap for trap, present in found.items() if present}
