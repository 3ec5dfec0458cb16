"""Steps from a list to a list, or to text."""

from collections import deque
from collections.abc import Sequence
from functools import cache
from itertools import accumulate, groupby
from string import ascii_lowercase

from forgerl_envs.arenas.code_puzzle.families.family import Kind, family

LIST, TEXT = Kind.LIST, Kind.TEXT


@family(
    1,
    LIST,
    LIST,
    "the elements of {v} that are not divisible by {k}, in order, each increased by {bonus}",
    k=range(2, 8),
    bonus=range(1, 13),
)
def drop_multiples(v: Sequence[int], k: int, bonus: int) -> list[int]:
    return [n + bonus for n in v if n // k * k != n]


@family(
    1,
    LIST,
    LIST,
    "{v} with each element below {low} raised to {low}, and each above {high} lowered to {high}",
    low=range(-9, 3),
    high=range(8, 25),
)
def clamp(v: Sequence[int], low: int, high: int) -> list[int]:
    return [sorted((low, n, high))[1] for n in v]


@family(
    1,
    LIST,
    LIST,
    "{v} after its first element has been moved to its end {k} time(s); an empty list stays empty",
    k=range(1, 40),
)
def rotate(v: Sequence[int], k: int) -> list[int]:
    ring = deque(v)
    ring.rotate(-k)
    return list(ring)


@family(
    1,
    LIST,
    LIST,
    "the list of {v}[i + {gap}] - {factor} * {v}[i], for each i in order at which both exist",
    gap=range(1, 5),
    factor=range(1, 8),
)
def differences(v: Sequence[int], gap: int, factor: int) -> list[int]:
    return [later - factor * earlier for earlier, later in zip(v, v[gap:], strict=False)]


@family(
    1,
    LIST,
    LIST,
    "the running totals of {v}, one for each element, where a total greater than {limit} is "
    "recorded and the sum then starts again from 0",
    limit=range(10, 60),
)
def running_totals(v: Sequence[int], limit: int) -> list[int]:
    return list(accumulate(v, lambda total, n: n if total > limit else total + n))


@family(
    2,
    LIST,
    LIST,
    "the largest element of each window of {width} consecutive elements of {v}, where windows "
    "start at index 0 and then every {stride} position(s), and incomplete ones are left out",
    width=range(2, 6),
    stride=range(1, 4),
)
def window_maxima(v: Sequence[int], width: int, stride: int) -> list[int]:
    windows = [v[i : i + width] for i in range(len(v))][::stride]
    return [max(window) for window in windows if len(window) == width]


@family(
    2,
    LIST,
    LIST,
    "{v}, keeping an element only if fewer than {k} of the elements before it in {v} have the "
    "same remainder modulo {m} (a remainder is never negative)",
    k=range(1, 4),
    m=range(3, 10),
)
def limit_repeats(v: Sequence[int], k: int, m: int) -> list[int]:
    return [n for i, n in enumerate(v) if sum((n - other) % m == 0 for other in v[:i]) < k]


@family(
    2,
    LIST,
    LIST,
    "{v} with its first {skip} element(s) left in place and each following block of {size} "
    "elements reversed; an incomplete last block stays as it is",
    skip=range(4),
    size=range(2, 7),
)
def reverse_blocks(v: Sequence[int], skip: int, size: int) -> list[int]:
    if len(v) < skip + size:
        return list(v)
    return [*v[:skip], *v[skip : skip + size][::-1], *reverse_blocks(v[skip + size :], 0, size)]


@family(
    2,
    LIST,
    LIST,
    "the list that holds, for each element of {v}, the number of positions to the nearest later "
    "element that is greater by at least {margin}, or {missing} if there is none",
    margin=range(1, 9),
    missing=range(-4, 1),
)
def next_greater(v: Sequence[int], margin: int, missing: int) -> list[int]:
    return [
        min((j - i for j in range(i, len(v)) if v[j] - n >= margin), default=missing)
        for i, n in enumerate(v)
    ]


@family(
    2,
    LIST,
    LIST,
    "{v} sorted by distance from {centre}, nearest first; of two that are equally near, the "
    "larger comes first",
    centre=range(-3, 20),
)
def sort_by_distance(v: Sequence[int], centre: int) -> list[int]:
    return sorted(sorted(v, reverse=True), key=lambda n: (n - centre) ** 2)


@family(
    3,
    LIST,
    LIST,
    "the sizes, from left to right on the number line, of the unbroken runs of covered integers, "
    "where each element n of {v} covers the integers from n to n + {reach} inclusive",
    reach=range(1, 7),
)
def covered_runs(v: Sequence[int], reach: int) -> list[int]:
    covered = sorted({n + offset for n in v for offset in range(reach + 1)})
    runs = groupby(enumerate(covered), key=lambda pair: pair[1] - pair[0])
    return [len(list(run)) for _, run in runs]


@family(
    3,
    LIST,
    LIST,
    "what is left of {v} after all collisions: elements of at least {pivot} move right and the "
    "others left; when a right-mover stands directly before a left-mover, the one nearer to "
    "{pivot} in value is removed, or both if they are equally near",
    pivot=range(2, 13),
)
def collisions(v: Sequence[int], pivot: int) -> list[int]:
    for i in range(len(v) - 1):
        if v[i] >= pivot > v[i + 1]:
            lead = (v[i] - pivot) - (pivot - v[i + 1])
            survivors = [v[i]] if lead > 0 else [v[i + 1]] if lead < 0 else []
            return collisions([*v[:i], *survivors, *v[i + 2 :]], pivot)
    return list(v)


@family(
    3,
    LIST,
    LIST,
    "the elements of {v} in the order in which they leave a circle: count from the first element "
    "as 1, remove the one at which the count reaches {k}, and count again from the next",
    k=range(2, 14),
)
def elimination(v: Sequence[int], k: int) -> list[int]:
    circle, order = deque(v), []
    while circle:
        circle.rotate(1 - k)
        order.append(circle.popleft())
    return order


@family(
    3,
    LIST,
    LIST,
    "the list that holds, for each position of {v}, the length of the longest subsequence (not "
    "necessarily contiguous) that starts there and in which each element exceeds the one before "
    "it by at least {rise}",
    rise=range(1, 8),
)
def rising_lengths(v: Sequence[int], rise: int) -> list[int]:
    @cache
    def longest(i: int) -> int:
        onward = (longest(j) for j in range(i + 1, len(v)) if v[j] - v[i] >= rise)
        return 1 + max(onward, default=0)

    return [longest(i) for i in range(len(v))]


@family(
    1,
    LIST,
    TEXT,
    "the string with one letter for each element of {v}: the letter whose place in the alphabet "
    "(a is 0) is the element's remainder modulo {m} (a remainder is never negative)",
    m=range(3, 27),
)
def spell(v: Sequence[int], m: int) -> str:
    return "".join(ascii_lowercase[divmod(n, m)[1]] for n in v)
