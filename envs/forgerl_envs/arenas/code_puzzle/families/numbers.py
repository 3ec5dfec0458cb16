"""Steps that start from a number."""

from math import isqrt

from forgerl_envs.arenas.code_puzzle.families.family import Kind, family

LIST, NUMBER = Kind.LIST, Kind.NUMBER


@family(
    1,
    NUMBER,
    LIST,
    "the digits of the absolute value of {v} in base {base}, most significant first; 0 has the "
    "one digit 0",
    base=range(2, 17),
)
def digits(v: int, base: int) -> list[int]:
    places = [place for place in range(abs(v).bit_length(), 0, -1) if base**place <= abs(v)]
    return [abs(v) // base**place % base for place in (*places, 0)]


@family(
    1,
    NUMBER,
    NUMBER,
    "the number whose decimal digits are those of {v} + {offset} in reverse, with the same sign "
    "as that sum; leading zeros are dropped",
    offset=range(1, 50),
)
def mirror_number(v: int, offset: int) -> int:
    written = str(v + offset)
    return -int(written[:0:-1]) if written.startswith("-") else int(written[::-1])


@family(
    2,
    NUMBER,
    LIST,
    "the prime factors of abs({v}) + {offset} in ascending order, each as often as it divides "
    "that number; 1 has none",
    offset=range(1, 30),
)
def prime_factors(v: int, offset: int) -> list[int]:
    n = abs(v) + offset
    for divisor in range(2, isqrt(n) + 1):
        if n % divisor == 0:
            return [divisor, *prime_factors(n // divisor, 0)]
    return [n] if n > 1 else []


@family(
    2,
    NUMBER,
    NUMBER,
    "the number of moves that take abs({v}) + {offset} to 1, where a move halves an even number "
    "and turns an odd number n into 3 * n + 1",
    offset=range(1, 30),
)
def hailstone_moves(v: int, offset: int) -> int:
    path = [abs(v) + offset]
    while (n := path[-1]) != 1:
        path.append(3 * n + 1 if n & 1 else n >> 1)
    return len(path) - 1


@family(
    3,
    NUMBER,
    NUMBER,
    "the fewest coins worth 1, {small} and {large} (any number of each) that add up to abs({v}) "
    "modulo 200",
    small=range(3, 10),
    large=range(10, 24),
)
def fewest_coins(v: int, small: int, large: int) -> int:
    amount = abs(v) % 200
    return min(
        count + sum(divmod(amount - count * large, small)) for count in range(amount // large + 1)
    )
