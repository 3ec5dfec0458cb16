"""The only way from a reply to an expression: a small grammar, with limits on size and depth.

sum     = product (("+" | "-") product)*
product = signed (("*" | "/") signed | power)*
signed  = ("+" | "-")* power
power   = atom ("^" signed)?
atom    = number | letter | "pi" | function ("^" atom)? atom | "(" sum ")"
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction

from forgerl_envs.rg.item import Unreadable

MAX_CHARS = 30_000
MAX_DEPTH = 40
MAX_DIGITS = 200

FUNCTIONS = {
    **{name: name for name in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
    **{name: name for name in ("sin", "cos", "tan", "sec", "csc", "cot", "exp", "log", "sqrt")},
    **{f"{arc}{name}": f"a{name}" for arc in ("a", "arc") for name in ("sin", "cos", "tan")},
    **{"ln": "log", "abs": "fabs", "Abs": "fabs", "√": "sqrt"},
}
_WORDS = "|".join(sorted([*FUNCTIONS, "pi"], key=len, reverse=True))
_TOKEN = re.compile(rf"\s*+(?:([0-9]+\.?[0-9]*|\.[0-9]+)|\\?({_WORDS})|([A-Za-z()^*/+-]))")
_SPELLINGS = str.maketrans("×·⋅÷−–[]{}", "***/--()()")
_RAISED = re.compile("[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_LOWERED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")


@dataclass(frozen=True, slots=True)
class Node:
    """`kind` is "number", "name", a function, or one of + * ^ and the unary "-" and "1/"."""

    kind: str
    parts: tuple["Node", ...] = ()
    number: Fraction = Fraction(0)
    name: str = ""

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()


def parse(text: str) -> Node:
    if len(text) > MAX_CHARS:
        raise Unreadable
    text = _RAISED.sub(lambda digits: f"^{digits[0].translate(_LOWERED)}", text)
    text = re.sub(r"\|([^|]*)\|", r" abs(\1)", text.translate(_SPELLINGS).replace("**", "^"))
    tokens, position, text = [], 0, text.replace("π", "pi").rstrip()
    while position < len(text):
        token = _TOKEN.match(text, position)
        if not token or len(token[1] or "") > MAX_DIGITS:
            raise Unreadable
        tokens.append(token[1] or token[2] or token[3])
        position = token.end()
    parser = _Parser(tokens)
    tree = parser.sum(0)
    if parser.ahead:
        raise Unreadable
    return tree


def exact_value(node: Node) -> Fraction:
    """The value of numbers joined by + - * and / alone."""
    if node.kind == "number":
        return node.number
    if node.kind not in ("+", "*", "-", "1/"):
        raise Unreadable
    first, *others = map(exact_value, node.parts)
    if node.kind == "1/" and not first:
        raise Unreadable
    for other in others:
        first = first + other if node.kind == "+" else first * other
    return -first if node.kind == "-" else 1 / first if node.kind == "1/" else first


class _Parser:
    def __init__(self, tokens: list[str]) -> None:
        self._tokens = tokens[::-1]

    @property
    def ahead(self) -> str:
        return self._tokens[-1] if self._tokens else ""

    def _take(self) -> str:
        if not self._tokens:
            raise Unreadable
        return self._tokens.pop()

    def sum(self, depth: int) -> Node:
        parts = [self._product(depth)]
        while self.ahead in ("+", "-"):
            parts.append(self._product(depth))
        return _joined("+", parts)

    def _product(self, depth: int) -> Node:
        parts = [self._signed(depth)]
        while self.ahead in ("*", "/", "(") or _is_word(self.ahead):
            sign = self._take() if self.ahead in ("*", "/") else "*"
            factor = self._signed(depth)
            parts.append(Node("1/", (factor,)) if sign == "/" else factor)
        return _joined("*", parts)

    def _signed(self, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise Unreadable
        negative = False
        while self.ahead in ("+", "-"):
            negative ^= self._take() == "-"
        node = self._atom(depth)
        if self.ahead == "^":
            self._take()
            node = Node("^", (node, self._signed(depth + 1)))
        return Node("-", (node,)) if negative else node

    def _atom(self, depth: int) -> Node:
        token = self._take()
        if token == "(":
            inner = self.sum(depth + 1)
            if self._take() != ")":
                raise Unreadable
            return inner
        if token in FUNCTIONS:
            return self._call(FUNCTIONS[token], depth + 1)
        if token[0] in "0123456789.":
            return Node("number", number=Fraction(token))
        if not token.isalpha():
            raise Unreadable
        return Node("name", name=token)

    def _call(self, function: str, depth: int) -> Node:
        """`sin(2x)`, `sin 2x` or `sin^3(x)`."""
        if depth > MAX_DEPTH:
            raise Unreadable
        power = None
        if self.ahead == "^":
            self._take()
            power = self._atom(depth)
        bracketed = self.ahead == "("
        parts = [self._atom(depth) if bracketed else self._signed(depth)]
        letter_follows = self.ahead.isalpha() and len(self.ahead) == 1
        if not bracketed and parts[0].kind == "number" and letter_follows:
            parts.append(self._signed(depth))
        call = Node(function, (_joined("*", parts),))
        if (
            power == Node("-", (Node("number", number=Fraction(1)),))
            and f"a{function}" in FUNCTIONS
        ):
            return Node(f"a{function}", call.parts)
        return Node("^", (call, power)) if power else call


def _is_word(token: str) -> bool:
    return token.isalpha() or token in FUNCTIONS


def _joined(kind: str, parts: list[Node]) -> Node:
    return parts[0] if len(parts) == 1 else Node(kind, tuple(parts))
