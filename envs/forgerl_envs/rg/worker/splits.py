"""What makes two items the same problem, so that no two splits pose it.

Each identity follows from the question, so equal questions always share a split. Where a task words
one problem in several ways, the identity leaves the wording out.
"""

from collections.abc import Callable
from typing import Any

from forgerl_envs.keyed import owning_split
from forgerl_envs.rg.item import Item


def _facts(*names: str) -> Callable[[Item], Any]:
    return lambda item: [item.facts[name] for name in names]


_IDENTITIES: dict[str, Callable[[Item], Any]] = {
    "arc_agi": _facts("task_id"),
    "caesar_cipher": _facts("clear_text"),
    "countdown": lambda item: (sorted(item.facts["numbers"]), item.facts["target"]),
    "emoji_mystery": lambda item: item.entry["answer"],
    "figlet_font": lambda item: item.question.partition("\n")[2],
    "fraction_simplification": _facts("numerator", "denominator"),
    "palindrome_generation": lambda item: sorted(item.facts["letters"]),
    "puzzle24": lambda item: sorted(item.facts["numbers"]),
    "rubiks_cube": lambda item: item.question.split("\n\n")[1],
    "sentence_reordering": lambda item: sorted(item.entry["answer"].split()),
    "simple_equations": _facts("equation"),
    "simple_geometry": _facts("known_angles"),
    "simple_integration": lambda item: item.facts["integrand"].lower(),
    "survo": _facts("puzzle"),
    "tsumego": _facts("board"),
}


def owns(split: str, identity: object) -> bool:
    return owning_split(identity if isinstance(identity, str) else ascii(identity)) == split


def identity_of(item: Item) -> object:
    return _IDENTITIES[item.task](item) if item.task in _IDENTITIES else item.question
