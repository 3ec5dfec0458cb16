"""What later versions change in how a level is drawn, so that no one reply wins without solving.

Version 1 is the same code with none of these entries.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from forgerl_envs.keyed import Key
from forgerl_envs.rg.item import Item
from forgerl_envs.rg.worker.follow_ups import with_numbers

SHARE = 0.1
"""Of the seeds, the most that an answer gets where it is capped."""
COPY = "\0copy"
"""Stands for every answer that is in the question as it is."""


@dataclass(frozen=True, slots=True)
class Balance:
    """A seed gives each answer a rank from 0 to 1, and takes the first item ranked below `SHARE`.

    After `draws` items with none, it takes the lowest, so a few answers get equal shares.
    """

    capped: Sequence[str] = ()
    """Only these answers are ranked. Any other is taken at once."""
    among: Sequence[str] = ()
    """All the answers that there are. The seed picks one."""
    spread: bool = False
    """Every answer is ranked."""
    up_to: float = math.inf
    """Above this level the library's answers are even enough, and nothing is ranked."""
    draws: int = 60
    config: Mapping[str, Any] = field(default_factory=dict)
    """As in `levels.MENDED`."""
    drawn: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """Fields of the config that the seed picks."""
    rewrite: Callable[[Item, Key], Item] | None = None

    def rank(self, item: Item, level: int, luck: Key) -> float:
        if level > self.up_to:
            return 0.0
        if self.among:
            return float(item.answer != luck.fold("answer").choice(self.among))
        copied = COPY in self.capped and _words(item.answer) in _words(item.question)
        answer = COPY if copied else item.answer
        if answer in self.capped or self.spread:
            return luck.fold("rank", answer).uniform()
        return 0.0


def _words(text: str) -> str:
    return " ".join(text.split())


def _with_common_factor(item: Item, key: Key) -> Item:
    """Numbers drawn on their own are mostly coprime."""
    numbers = item.facts["numbers"]
    factor = 1 + key.below(min(60, 2 * math.isqrt(min(numbers))))
    return with_numbers(item, [number - number % factor for number in numbers])


_SPREAD = Balance(spread=True)
_NO_COPIES = Balance(capped=[COPY], draws=200)

_VERSION_2: dict[str, Balance] = {
    **dict.fromkeys(["count_bits", "family_relationships", "letter_counting"], _SPREAD),
    **dict.fromkeys(["rotate_matrix", "string_insertion", "string_manipulation"], _NO_COPIES),
    "aiw": Balance(spread=True, up_to=3),
    "binary_alternation": Balance(capped=["-1"]),
    "calendar_arithmetic": Balance(capped=["No"]),
    "circuit_logic": Balance(among=["0", "1"]),
    "coin_flip": Balance(
        capped=["1"], config={"min_trials": tuple(range(3, 16)), "max_trials": tuple(range(10, 23))}
    ),
    "emoji_mystery": Balance(config={"min_words_in_sentence": (5, 10, 20, 25, 28)}),
    "gcd": Balance(rewrite=_with_common_factor),
    "knight_swap": Balance(
        config={"min_nodes": (7, 8, 8, 10), "max_nodes": (8, 8, 9, 11)},  # Six seldom allow a swap.
        drawn={"impossible_ratio": [1.0, *[0.0] * 9]},
    ),
    "largest_island": Balance(
        spread=True,
        up_to=2,
        config={"min_island_size": (2, 3, 5, 8), "max_island_size": (7, 15, 25, 40)},
    ),
    "leg_counting": Balance(spread=True, up_to=1),
    "mahjong_puzzle": Balance(among=["Peng", "Chi", "Pass"], up_to=2),
    "maze": Balance(config={"min_dist": (4, 10, 15), "max_dist": (13, 21, 28)}),
    "modulo_grid": Balance(spread=True, up_to=1),
    "n_queens": Balance(config={"n": (5, 7, 8, 9, 10)}),  # Six queens have only four solutions.
    "number_sequence": Balance(capped=["0", "1", "-1"]),
    "polynomial_equations": Balance(capped=["0.0"]),
    "products": Balance(capped=["0"]),
    "propositional_logic": Balance(
        capped=[sign + letter for sign in ("", "¬") for letter in "PQRSTUVWXY"],
        config=dict.fromkeys(["min_vars", "max_vars"], (4, 5, 6, 8, 10)),
    ),
    "rotten_oranges": Balance(
        capped=["-1"],
        # On a large grid, some orange is otherwise always walled in.
        config={"p_oranges": (0.85, 0.9, 0.93, 0.95)},
        drawn={"p_rotten": (0.01, 0.015, 0.02, 0.03, 0.05, 0.1, 0.2)},
    ),
    "self_reference": _SPREAD,
    "shortest_path": Balance(capped=["infeasible"]),
    "syllogism": Balance(among=["Yes", "No"], draws=200),
}
_VERSION_3 = {
    "mahjong_puzzle": Balance(among=["Peng", "Chi", "Pass"], draws=200),
    "number_sequence": Balance(capped=["0", "1", "-1", COPY]),
    "prime_factorization": _NO_COPIES,
    "time_intervals": Balance(capped=["0 days"]),
}
_TABLES = {2: _VERSION_2, 3: _VERSION_2 | _VERSION_3}
_UNCHANGED = Balance()


def balance_of(task: str, version: int) -> Balance:
    return _TABLES.get(version, {}).get(task, _UNCHANGED)
