"""Problems made from a problem, for scenario trees. Other tasks draw anew, a level up or down."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from decimal import Decimal
from functools import partial
from random import Random
from typing import Any

from forgerl_envs.rg.item import Item
from forgerl_envs.rg.judges import reading

FollowUp = Callable[[Item, Random], Item | None]


def _rewritten(item: Item, old: str, new: str, answer: object, **facts: Any) -> Item:
    before, _, after = item.question.rpartition(old)
    entry = {
        "question": before + new + after,
        "answer": str(answer),
        "metadata": item.facts | facts,
    }
    return replace(item, entry=entry, answer=str(answer))


def _with_expression(item: Item, expression: str) -> Item:
    value = reading.exact_value(expression)
    answer = f"{Decimal(value.numerator) / value.denominator:f}" if value % 1 else value
    return _rewritten(item, item.facts["expression"], expression, answer, expression=expression)


def _longer(item: Item, rng: Random, signs: str) -> Item:
    """The solved expression, carried one term further."""
    expression = item.facts["expression"]
    digits = max(2, item.facts["num_digits"])
    sign, term = rng.choice(signs), rng.randrange(2, 10**digits)
    start = f"( {expression} )" if sign == "*" and len(signs) > 1 else expression
    return _with_expression(item, f"{start} {sign} {term}")


def _shorter(item: Item, rng: Random) -> Item | None:
    """A run of neighbouring terms from the failed expression."""
    tokens = item.facts["expression"].split()
    terms = len(tokens) // 2 + 1
    if terms < 3:
        return None
    count = rng.randrange(2, terms)
    start = 2 * rng.randrange(terms - count + 1)
    return _with_expression(item, " ".join(tokens[start : start + 2 * count - 1]))


def _other_numbers(item: Item, rng: Random, change: int) -> Item | None:
    """The same numbers, with one more or one fewer."""
    old = item.facts["numbers"]
    if len(old) + change < 2:
        return None
    new = [*old, rng.randint(2, max(100, *old))] if change > 0 else rng.sample(old, len(old) - 1)
    return with_numbers(item, new)


def with_numbers(item: Item, new: list[int]) -> Item:
    """A `gcd` or `lcm` item about other numbers."""
    old, answer = item.facts["numbers"], getattr(math, item.task)(*new)
    return _rewritten(item, ", ".join(map(str, old)), ", ".join(map(str, new)), answer, numbers=new)


def _more_clues(item: Item, rng: Random) -> Item | None:
    """The same board, with a third of its blanks filled in."""
    puzzle, solution = [list(row) for row in item.facts["puzzle"]], item.facts["solution"]
    blanks = [(r, c) for r, row in enumerate(puzzle) for c, cell in enumerate(row) if not cell]
    if len(blanks) < 3:
        return None
    for r, c in rng.sample(blanks, len(blanks) // 3):
        puzzle[r][c] = solution[r][c]
    cells = iter(str(puzzle[r][c] or "_") for r, c in blanks)
    question = re.sub(r"(?<!\()_", lambda _: next(cells), item.question)
    return _rewritten(item, item.question, question, item.answer, puzzle=puzzle)


FOLLOW_UPS: dict[tuple[str, str], FollowUp] = {
    ("basic_arithmetic", "harder"): partial(_longer, signs="+-*"),
    ("chain_sum", "harder"): partial(_longer, signs="+-"),
    ("decimal_chain_sum", "harder"): partial(_longer, signs="+-"),
    ("products", "harder"): partial(_longer, signs="*"),
    **{(task, "simpler"): _shorter for task in ("chain_sum", "decimal_chain_sum", "products")},
    **{(task, "harder"): partial(_other_numbers, change=1) for task in ("gcd", "lcm")},
    **{(task, "simpler"): partial(_other_numbers, change=-1) for task in ("gcd", "lcm")},
    **{(task, "simpler"): _more_clues for task in ("futoshiki", "mini_sudoku", "sudoku")},
}
