"""Explanations that the judge can check: lines such as `solve([3, 1]) = 4`, worked out by hand."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from forgerl_envs.answers import excerpt
from forgerl_envs.arenas.code_puzzle.cases import Case
from forgerl_envs.arenas.code_puzzle.families import Value
from forgerl_envs.arenas.code_puzzle.grading import read_value
from forgerl_envs.variations.language import Locale

Prediction = tuple[Value, Value]

_MAX_CHARS = 40_000
"""Of a longer reply, predictions are read at its two ends."""

_VALUE = r"""\[[-\d, ]{0,400}\]|"[^"\n]{0,200}"|'[^'\n]{0,200}'|-?\d{1,20}(?!\d|\.\d)"""
_PREDICTION = re.compile(
    rf"solve\( ?(?:vec!)?({_VALUE}) ?\) ?(?:={{1,3}}|[-=]>|→|:) ?(?:vec!)?({_VALUE})"
)


def read_predictions(words: Locale, reply: str, asked: Sequence[Case]) -> frozenset[Prediction]:
    """What a reply says of the inputs that were asked about."""
    text = words.read_digits(excerpt(reply, (), _MAX_CHARS)).replace("`", "").replace("*", "")
    inputs = {case.given for case in asked}
    found = (
        (read_value(given.replace("'", '"')), read_value(value.replace("'", '"')))
        for given, value in _PREDICTION.findall(text)
    )
    return frozenset((x, y) for x, y in found if x in inputs and x is not None and y is not None)


@dataclass(frozen=True, slots=True)
class Predictions:
    said: frozenset[Prediction] = frozenset()
    explained: float = 0.0
    contradicted: bool = False

    def hear(
        self, new: frozenset[Prediction], asked: Sequence[Case], belied: bool, first: bool
    ) -> "Predictions":
        """`belied` says that the same reply's code returns something else than it predicts.

        Only the `first` reply earns, since a later one can copy from what its code printed. A
        false prediction cancels a true one.
        """
        said = self.said | new
        wavered = len(dict(said)) < len(said)
        credit = sum(1 if prediction in asked else -1 for prediction in new)
        explained = max(credit, 0) / len(asked) if first else self.explained
        return Predictions(said, explained, self.contradicted or wavered or belied)
