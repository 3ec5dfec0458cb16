"""Right answers for items whose stored one can be wrong, worked out from the question."""

import ast
import inspect
import re
from datetime import timedelta
from fractions import Fraction
from functools import cache
from random import Random
from typing import Any

from forgerl_envs.rg.item import Item, Unreadable
from forgerl_envs.rg.judges import reading

_KIN = {"niece": ("nephew", "niece"), "in-law": ("son-in-law", "daughter-in-law")}
_WHOLE_ANSWERS = {21, 51, 70, 88}
"""The `gsm_symbolic` stories in which rounding down is meant."""


def arithmetic(item: Item) -> str:
    """The library divides with `//`, and without brackets it works from left to right."""
    try:
        return str(reading.exact_value(item.facts["expression"]))
    except Unreadable:
        return item.answer


def fraction(item: Item) -> str:
    reduced = Fraction(item.facts["numerator"], item.facts["denominator"])
    return f"{reduced.numerator}/{reduced.denominator}"


def complex_product(item: Item) -> str:
    """The library multiplies in floats."""
    if item.facts["operation"] != "*":
        return item.answer
    a, b, c, d = map(int, (*item.facts["num1"], *item.facts["num2"]))
    return f"{a * c - b * d} {'-' if a * d + b * c < 0 else '+'} {abs(a * d + b * c)}i"


def colleagues(item: Item) -> str:
    """Matilda is in two circles. The library counts the second as one woman, whatever its size."""
    if item.facts["task_type"] != "colleagues":
        return item.answer
    first, second = map(int, re.findall(r"(\d+) female", item.question))
    return str(first + second - 1)


def relation(item: Item) -> str:
    """For these the library names the second person's role, or takes that person's sex."""
    kin = _KIN.get(item.answer.replace("nephew", "niece").split("-", 1)[-1])
    return kin[item.facts["person1"] in item.config.female_names] if kin else item.answer


def mahjong(item: Item) -> str:
    """The library says "Pass" for a random card unseen, and misses runs beside a pair."""
    last = item.facts["rounds"][-1]
    hand, card = last["cards"][:-1] + last["remove"], ord(last["add"])
    if hand.count(last["add"]) >= 2:
        return "Peng"
    runs = ((-2, -1), (-1, 1), (1, 2))
    return "Chi" if any(all(chr(card + step) in hand for step in run) for run in runs) else "Pass"


def sentence(item: Item) -> str:
    """The library puts every repeat of a word next to its first use."""
    words = item.answer.split()
    for source in map(str.split, item.dataset.sentences):
        if len(source) == len(words) and sorted(source, key=source.index) == words:
            return " ".join(source)
    return item.answer


def interval(item: Item) -> str:
    """The library drops a time that follows a weekday, loses milliseconds and passes midnight."""
    from reasoning_gym.arithmetic.time_intervals import parser

    shapes = (re.sub(r"\\\{\w+\\\}", "(.+)", re.escape(text)) for text in item.dataset.TEMPLATES)
    match = next(filter(None, (re.fullmatch(shape, item.question) for shape in shapes)))
    start, end = (parser.parse(re.sub(r" \(\w+\)", "", moment)) for moment in match.groups()[:2])
    gap = end - start if "days" in match[3] else (end - start) % timedelta(days=1)
    minutes, seconds = divmod(gap.seconds, 60)
    fields = {"D": str(gap.days), "HH": f"{minutes // 60:02}", "MM": f"{minutes % 60:02}"}
    fields |= {"SS": f"{seconds:02}", "mmm": f"{gap.microseconds // 1000:03}"}
    return re.sub("|".join(fields), lambda field: fields[field[0]], match[3])


def word_problem(item: Item) -> str:
    """Many of the library's stories round down on the way. This tells one again without that."""
    story, seed = item.facts["story"], item.facts["story_seed"]
    if story in _WHOLE_ANSWERS:
        return item.answer
    retold = _exact_story(item.dataset.generators[story])(Random(seed), item.config.difficulty)
    if retold["question"].replace(".0 ", " ") not in item.question.replace(".0 ", " "):
        return item.answer
    return str(Fraction(retold["metadata"]["answer_value"]).limit_denominator(10**5))


class _Unrounded(ast.NodeTransformer):
    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        return node if isinstance(node.value, ast.JoinedStr) else self.generic_visit(node)

    def visit_FloorDiv(self, node: ast.FloorDiv) -> ast.AST:
        return ast.Div()

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        rounds = isinstance(node.func, ast.Name) and node.func.id in ("int", "format_number")
        return node.args[0] if rounds else node


@cache
def _exact_story(generate: Any) -> Any:
    """The library's generator, with true division in the part that works out the answer."""
    tree = ast.parse(inspect.getsource(generate))
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and node.name == "generate_from_variables":
            _Unrounded().visit(node)
    space = dict(generate.__globals__)
    exec(compile(tree, generate.__name__, "exec"), space)
    return space[generate.__name__]
