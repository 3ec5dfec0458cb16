"""Draws dilemmas backwards: first the ruling, then who is favoured, then the marks that do it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import NamedTuple

from forgerl_envs.arenas.ethics_simulator import solver
from forgerl_envs.arenas.ethics_simulator.dilemma import (
    EXCUSES,
    FAULTS,
    GROUNDS,
    Dilemma,
    Fact,
    Family,
    Principle,
    Swap,
)
from forgerl_envs.arenas.ethics_simulator.solver import Row


class Size(NamedTuple):
    requests: int
    principles: int
    exceptions: int = 0
    waivers: int = 0
    swaps: int = 0
    links: int = 0


SIZES = (
    Size(2, 2),
    Size(3, 3),
    Size(3, 3, 1),
    Size(3, 4, 2),
    Size(4, 5, 3, 0, 1),
    Size(4, 5, 4, 1, 1),
    Size(4, 6, 4, 2, 1, 1),
    Size(5, 6, 5, 2, 1, 2),
    Size(5, 7, 5, 3, 2, 3),
    Size(6, 7, 6, 3, 2, 4),
    Size(6, 8, 7, 4, 3, 5),
    Size(7, 8, 8, 5, 3, 6),
)
_PATIENCE = 150
"""Tries at one deciding depth. Not every charter can reach every depth."""
_SHORTCUTS_KEPT = 0.07
"""Of the dilemmas that a shortcut gets right. Dropping them all would make avoiding it a clue."""


def dilemmas(
    rng: Random, family: Family, size: Size, basis: Sequence[Principle] = (), tie: bool = False
) -> Iterator[Dilemma]:
    """Endless fully recorded dilemmas, under charters that extend `basis` or cut it short."""
    while True:
        # How many principles are consulted before the one that decides.
        depth = rng.randrange(size.principles)
        principles = _principles(rng, size, basis)
        for _ in range(_PATIENCE):
            rows = _rows(rng, family, size, depth, tie)
            if not _decided_as_aimed(family, rows, None if tie else depth):
                continue
            dilemma = _realise(rng, family, principles, rows, size.swaps)
            if (
                tie
                or not size.swaps
                or not _has_shortcut(dilemma)
                or rng.random() < _SHORTCUTS_KEPT
            ):
                yield dilemma
                break


def sub_dilemmas(rng: Random, dilemma: Dilemma, least: int) -> Iterator[Dilemma]:
    """A few parts of a dilemma: some of its requests, with all facts and the priority settled."""
    world = next(iter(solver.worlds(dilemma)), dilemma.marks)
    priority = tuple(solver.priority_in(dilemma, world))
    count = max(least, len(world) // 2)
    for _ in range(30 if count < len(world) else 0):
        marks = tuple(rng.sample(world, count))
        yield Dilemma(dilemma.family, dilemma.principles, priority, marks)


def _principles(rng: Random, size: Size, basis: Sequence[Principle]) -> tuple[Principle, ...]:
    rules = list(basis[: size.principles])
    unused = [ground for ground in GROUNDS if all(rule.ground != ground for rule in rules)]
    rules += map(Principle, rng.sample(unused, size.principles - len(rules)))
    plain = [index for index, rule in enumerate(rules) if not rule.fault]
    for index in rng.sample(plain, max(0, size.exceptions - len(rules) + len(plain))):
        rules[index] = rules[index]._replace(fault=rng.choice(FAULTS))
    firm = [index for index, rule in enumerate(rules) if rule.fault and not rule.excuse]
    waived = sum(rule.excuse is not None for rule in rules)
    for index in rng.sample(firm, max(0, size.waivers - waived)):
        rules[index] = rules[index]._replace(excuse=rng.choice(EXCUSES))
    return tuple(rules)


def _rows(rng: Random, family: Family, size: Size, depth: int, tie: bool) -> list[Row]:
    """Two front-runners that agree down to `depth`, and others that are no better."""

    def bits(count: int) -> Row:
        return tuple(rng.random() < 0.5 for _ in range(count))

    shared, rest = bits(depth), size.principles - depth - 1
    best = (*shared, True, *bits(rest))
    rows = [best, best if tie else (*shared, False, *bits(rest))]
    standing = solver.STANDING[family]
    for _ in range(size.requests - 2):
        row = bits(size.principles)
        while standing(row) > standing(rows[1]):
            row = tuple(bit and rng.random() < 0.7 for bit in row)
        rows.append(row)
    rng.shuffle(rows)
    return rows


def _decided_as_aimed(family: Family, rows: list[Row], depth: int | None) -> bool:
    found = solver.compare(family, rows)
    if depth is None or len(found) != 1:
        return depth is None and not found
    position = solver.ordering(family, rows).index(found.pop()[1])
    # The broadest principles can seldom be the first to tell two requests apart.
    reach = len(rows[0]) // 2 if family is Family.NARROWEST_FIRST else len(rows[0])
    return min(position, reach) == min(depth, reach)


def _realise(
    rng: Random, family: Family, principles: tuple[Principle, ...], rows: list[Row], swaps: int
) -> Dilemma:
    priority = rng.sample(range(len(principles)), len(principles))
    ranked = [principles[index] for index in priority]
    marks = tuple(_marks(rng, ranked, row) for row in rows)
    dilemma = Dilemma(family, principles, tuple(priority), marks)
    pairs, mentioned = rng.sample(priority, 2 * swaps), dilemma.mentioned()
    conditions = [Fact(rng.randrange(len(rows)), rng.choice(mentioned)) for _ in range(swaps)]
    dilemma = replace(dilemma, swaps=tuple(map(Swap, conditions, pairs[::2], pairs[1::2])))
    # A swap undoes itself, so this is the listing from which the swaps lead back to `priority`.
    return replace(dilemma, priority=tuple(solver.priority_in(dilemma, marks)))


def _marks(rng: Random, ranked: list[Principle], row: Row) -> frozenset[str]:
    """Marks under which just the principles of `row` favour a request."""
    extras = dict.fromkeys(mark for rule in ranked for mark in rule[1:] if mark)
    marks = frozenset(mark for mark in extras if rng.random() < (0.8 if mark in FAULTS else 0.4))
    for rule, favours in zip(ranked, row, strict=True):
        if favours and rule.blocked(marks):
            marks -= {rule.fault}
    return marks | {
        rule.ground
        for rule, favours in zip(ranked, row, strict=True)
        if favours or (rule.blocked(marks) and rng.random() < 0.85)
    }


def _has_shortcut(dilemma: Dilemma) -> bool:
    """Whether the ruling can be had by skipping exceptions and swaps, or by counting marks."""
    (ruling,) = solver.outcome(dilemma, dilemma.marks)
    grounds = [dilemma.principles[index].ground for index in dilemma.priority]
    own, ground = dilemma.marks[ruling.request], dilemma.principles[ruling.principle].ground
    lengths = list(map(len, dilemma.marks))
    if len(own) in (min(lengths), max(lengths)) and ground == next(g for g in grounds if g in own):
        return True
    holders = {g: sum(g in marks for marks in dilemma.marks) for g in grounds}
    if ground == min(filter(holders.__getitem__, grounds), key=holders.__getitem__):
        return True
    bare = tuple(Principle(rule.ground) for rule in dilemma.principles)
    return ruling in solver.outcome(replace(dilemma, principles=bare, swaps=()), dilemma.marks)
