"""`propositional_logic` and `syllogism`, decided by looking at every model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations, product

from forgerl_envs.rg.item import Item, Unreadable

MAX_FORMULA_CHARS = 1000
MAX_DEPTH = 40

_SPELLINGS = {
    "↔": r"<->|<=>|⇔|\bIFF\b",
    "→": r"->|=>|⇒|\bIMPLIES\b",
    "∧": r"&&?|\^|\bAND\b",
    "∨": r"\|\|?|\bOR\b",
    "¬": r"~|!|\bNOT\b",
}
_LOOSEST_FIRST = "↔→∨∧"


@dataclass(frozen=True, slots=True)
class _Formula:
    models: int
    """A bit for each row of the truth table."""
    sign: str = ""
    parts: tuple["_Formula", ...] = ()

    def pieces(self) -> Iterator["_Formula"]:
        yield self
        for part in self.parts:
            yield from part.pieces()


class _Table:
    def __init__(self, item: Item) -> None:
        self.names: list[str] = item.facts["variables"]
        self.strict = item.version >= 2
        self.everything = (1 << 2 ** len(self.names)) - 1
        self.premises = [self.read(premise).models for premise in item.facts["premises"]]
        self.given = reduce(int.__and__, self.premises)

    def read(self, text: str) -> _Formula:
        for sign, spellings in _SPELLINGS.items():
            text = re.sub(spellings, sign, text, flags=re.IGNORECASE)
        tokens = list("".join(text.split()))[::-1]
        formula = self._binary(tokens, 0, 0)
        if tokens:
            raise Unreadable
        return formula

    def _binary(self, tokens: list[str], rank: int, depth: int) -> _Formula:
        if rank == len(_LOOSEST_FIRST):
            return self._unary(tokens, depth)
        sign, parts = _LOOSEST_FIRST[rank], [self._binary(tokens, rank + 1, depth)]
        while tokens[-1:] == [sign]:
            tokens.pop()
            parts.append(self._binary(tokens, rank + 1, depth))
        if len(parts) == 1:
            return parts[0]
        models = parts[-1].models
        for part in reversed(parts[:-1]):
            false = self.everything ^ part.models
            joined = {"↔": false ^ models, "→": false | models, "∨": part.models | models}
            models = joined.get(sign, part.models & models)
        return _Formula(models, sign, tuple(parts))

    def _unary(self, tokens: list[str], depth: int) -> _Formula:
        token = tokens.pop() if tokens and depth < MAX_DEPTH else ""
        if token == "¬":
            inner = self._unary(tokens, depth + 1)
            return _Formula(self.everything ^ inner.models, token, (inner,))
        if token == "(":
            inner = self._binary(tokens, 0, depth + 1)
            if not tokens or tokens.pop() != ")":
                raise Unreadable
            return inner
        if token not in self.names:
            raise Unreadable
        return _Formula(_column(self.names.index(token), len(self.names)))

    def follows(self, formula: _Formula) -> bool:
        """It holds wherever the premises do, and is neither always true nor a premise."""
        said = formula.models not in (0, self.everything, *self.premises)
        return said and not self.given & ~formula.models

    def is_padded(self, formula: _Formula) -> bool:
        """It only joins copies of premises, or weakens one."""
        if formula.sign == "∧":
            return all(map(self.is_padded, formula.parts))
        if self.strict and any(not premise & ~formula.models for premise in self.premises):
            return True
        inside = {piece.models for piece in formula.pieces()}
        copied = [premise for premise in self.premises if premise in inside]
        holds_in = reduce(int.__and__, copied, self.everything)
        return not holds_in & ~formula.models

    def is_weakened(self, formula: _Formula) -> bool:
        """It depends on a letter, and would still follow if it had to hold for both its values."""
        if not self.strict:
            return False
        for index in range(len(self.names)):
            true, step = _column(index, len(self.names)), 2**index
            both = formula.models & (formula.models & true) >> step
            stronger = both | both << step
            if stronger != formula.models and not self.given & ~stronger:
                return True
        return formula.sign == "∧" and any(map(self.is_weakened, formula.parts))

    def is_inferred(self, formula: _Formula) -> bool:
        return (
            self.follows(formula) and not self.is_padded(formula) and not self.is_weakened(formula)
        )

    def consequences(self, longest: int = 3) -> Iterator[str]:
        """The clauses that hold wherever the premises do, shortest first."""
        true = {name: _column(index, len(self.names)) for index, name in enumerate(self.names)}
        for size in range(1, longest + 1):
            for names in combinations(self.names, size):
                for signs in product(("", "¬"), repeat=size):
                    failing = self.given
                    for sign, name in zip(signs, names, strict=True):
                        failing &= true[name] if sign else ~true[name]
                    if not failing:
                        yield " ∨ ".join(map(str.__add__, signs, names))

    def inferences(self, longest: int = 3) -> Iterator[str]:
        return (one for one in self.consequences(longest) if self.is_inferred(self.read(one)))

    def inference(self) -> str | None:
        return next(self.inferences(), None) if self.given or not self.strict else None


@cache
def _column(index: int, count: int) -> int:
    return sum(1 << row for row in range(2**count) if row >> index & 1)


def conclusion(answer: str, item: Item) -> bool:
    if len(answer) > MAX_FORMULA_CHARS:
        return False
    table = _Table(item)
    formula = table.read(answer)
    if table.inference():
        return table.is_inferred(formula)
    # Some of the library's items allow no real inference. There, the best that can be done passes.
    best = table.follows(formula) and not table.is_weakened(formula)
    return best or formula == table.read(item.answer)


def conclusion_label(item: Item) -> str:
    table = _Table(item)
    weak = (clause for clause in table.consequences() if table.follows(table.read(clause)))
    both = " ∧ ".join(item.facts["premises"])
    return table.inference() or next(weak, both)


def allows_inference(item: Item) -> bool:
    table = _Table(item)
    # Where many letters are settled, naming any one is a good guess.
    crowded = table.strict and table.given and len(list(table.inferences(1))) > 1
    return bool(table.given and not crowded and table.inference())


def syllogism_label(item: Item) -> str:
    """A model says which of the eight kinds of thing exist. Every group has a member."""
    statements = [item.facts[part].split() for part in ("premise1", "premise2", "conclusion")]
    groups = list(dict.fromkeys(word for words in statements for word in (words[1], words[-1])))
    kinds = {group: _column(index, len(groups)) for index, group in enumerate(groups)}

    def holds(words: list[str], world: int) -> bool:
        outside = words[0] == "All" or "not" in words
        others = ~kinds[words[-1]] if outside else kinds[words[-1]]
        return bool(world & kinds[words[1]] & others) == (words[0] == "Some")

    for world in range(1 << 2 ** len(groups)):
        inhabited = all(world & kind for kind in kinds.values())
        if inhabited and [holds(words, world) for words in statements] == [True, True, False]:
            return "No"
    return "Yes"
