"""Answers that are a list, a set or a mapping."""

import re
from collections import Counter
from typing import Any

from forgerl_envs.rg.item import Item, Unreadable
from forgerl_envs.rg.judges import reading

_ROLE = re.compile(r"\b([a-z]++)(?: is an? |: ?(?:an? )?| ?[=-] ?)([a-z]++)")


def words(answer: str, item: Item) -> bool:
    return reading.tokens(answer.lower()) == reading.tokens(item.answer.lower())


def words_with_case(answer: str, item: Item) -> bool:
    return reading.tokens(answer) == reading.tokens(item.answer)


def numbers(answer: str, item: Item) -> bool:
    count = len(reading.tokens(item.answer))
    return reading.numbers(answer, count) == reading.numbers(item.answer, count)


def anagram_groups(answer: str, item: Item) -> bool:
    return sorted(map(sorted, _groups(answer))) == sorted(map(sorted, item.facts["solution"]))


def partitions(answer: str, item: Item) -> bool:
    return sorted(_groups(answer)) == sorted(item.facts["solution"])


def _groups(answer: str) -> list[list[str]]:
    groups = reading.list_of(list, reading.data(answer.lower()))
    return [reading.list_of(str, group) for group in groups]


def roles(answer: str, item: Item) -> bool:
    """Each islander once, in any order, and nothing else."""
    text = answer.lower().replace("*", "")
    if re.sub(r"\band\b|[\W\d]", "", _ROLE.sub("", text)):
        return False
    return Counter(_ROLE.findall(text)) == Counter(_ROLE.findall(item.answer.lower()))


def cryptarithm(answer: str, item: Item) -> bool:
    parts = reading.tokens(re.sub(r"[=:{}]", " ", answer.upper()))
    digit_of = dict(zip(parts[::2], parts[1::2], strict=False))
    terms = [*item.facts["words_letters"], item.facts["result_letters"]]
    digits = set(digit_of.values())
    if len(parts) != 2 * len(digits) or digit_of.keys() != set("".join(terms)):
        return False
    if not digits <= set("0123456789"):
        return False
    *addends, total = ("".join(digit_of[letter] for letter in term) for term in terms)
    leading_zero = any(term[0] == "0" for term in (*addends, total))
    if leading_zero and not item.facts["allow_leading_zero"]:
        return False
    return sum(map(int, addends)) == int(total)


def colouring(answer: str, item: Item) -> bool:
    given: Any = reading.data(answer)
    graph = item.facts["puzzle"]
    if not isinstance(given, dict) or given.keys() != set(map(str, graph["vertices"])):
        raise Unreadable
    colour = {int(vertex): str(value) for vertex, value in given.items()}
    allowed = set(colour.values()) <= set(map(str, graph["color_options"]))
    return allowed and all(colour[one] != colour[other] for one, other in graph["edges"])
