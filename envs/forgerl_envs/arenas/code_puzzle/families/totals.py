"""Steps from a list to a number."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, combinations

from forgerl_envs.arenas.code_puzzle.families.family import Kind, family

LIST, NUMBER = Kind.LIST, Kind.NUMBER


@family(
    1,
    LIST,
    NUMBER,
    "{factor} times the sum of the elements of {v} whose index is divisible by {k}, minus the sum "
    "of its other elements",
    factor=range(2, 10),
    k=range(2, 6),
)
def weighted_sum(v: Sequence[int], factor: int, k: int) -> int:
    return (factor + 1) * sum(v[::k]) - sum(v)


@family(
    2,
    LIST,
    NUMBER,
    "the number of index pairs i < j for which {v}[i] + {v}[j] + {offset} is divisible by {k}",
    offset=range(1, 4),
    k=range(3, 9),
)
def count_pairs(v: Sequence[int], offset: int, k: int) -> int:
    return sum((a + b + offset) % k == 0 for a, b in combinations(v, 2))


@family(
    2,
    LIST,
    NUMBER,
    "the largest sum of between 1 and {width} consecutive elements of {v}, or {missing} if {v} "
    "is empty",
    width=range(2, 7),
    missing=range(-5, 1),
)
def best_stretch(v: Sequence[int], width: int, missing: int) -> int:
    sums = (sum(v[i : i + size]) for i in range(len(v)) for size in range(1, width + 1))
    return max(sums, default=missing)


@family(
    3,
    LIST,
    NUMBER,
    "the largest score of a choice of elements of {v} whose indices all differ by at least "
    "{gap}, where each chosen element scores its value minus {fee}; choosing none scores 0",
    gap=range(2, 5),
    fee=range(6),
)
def spaced_sum(v: Sequence[int], gap: int, fee: int) -> int:
    @cache
    def best_from(start: int) -> int:
        return max([0, *(v[i] - fee + best_from(i + gap) for i in range(start, len(v)))])

    return best_from(0)


@family(
    3,
    LIST,
    NUMBER,
    "the units of rain water held between bars of width 1 that stand side by side, where each "
    "bar's height is the absolute value of an element of {v}, but at most {cap}",
    cap=range(6, 25),
)
def trapped_water(v: Sequence[int], cap: int) -> int:
    water = 0
    for height in range(1, cap + 1):
        walls = [i for i, n in enumerate(v) if abs(n) >= height]
        water += walls[-1] - walls[0] + 1 - len(walls) if walls else 0
    return water


@family(
    3,
    LIST,
    NUMBER,
    "the smallest possible weight of the heaviest piece when {v} is cut into at most {pieces} "
    "contiguous pieces, where a piece weighs the sum of its elements' absolute values; 0 if {v} "
    "is empty",
    pieces=range(2, 6),
)
def fair_split(v: Sequence[int], pieces: int) -> int:
    before = [0, *accumulate(map(abs, v))]

    @cache
    def heaviest(end: int, cuts: int) -> int:
        if not cuts:
            return before[end]
        return min(max(heaviest(i, cuts - 1), before[end] - before[i]) for i in range(end + 1))

    return heaviest(len(v), pieces - 1)


@family(
    3,
    LIST,
    NUMBER,
    "the number of non-empty sets of indices of {v} whose elements have a sum divisible by {k}, "
    "modulo {m}",
    k=range(3, 12),
    m=(97, 101, 211, 307, 503, 1009),
)
def count_subsets(v: Sequence[int], k: int, m: int) -> int:
    sums = Counter({0: 1})
    for n in v:
        sums.update({(total + n) % k: ways for total, ways in sums.items()})
    return (sums[0] - 1) % m
