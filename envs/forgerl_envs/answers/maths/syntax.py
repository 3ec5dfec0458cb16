"""Parses an expression into a tree, whose nodes are named after the rules of `grammar.lark`."""

import re
from functools import cache

import lark

Tree = lark.Tree[lark.Token]
PRODUCT = ("multiply", "juxtapose", "group")
"""The rules that join a product's factors, for `operands`."""

_WORD = re.compile(
    r"(?<![\\a-zA-Z{])"
    r"(?:[a-zA-Z]{4}|(?i:is|it|its|so|of|be|we|he|she|the|are|was|has|had|get|got) )"
)
"""Other runs of up to three letters are products."""


def parse(expression: str) -> Tree | None:
    """The tree of a `tidy` expression. None for words, and for what the grammar lacks."""
    try:
        return None if _WORD.search(expression) else _parser().parse(expression)
    except lark.UnexpectedInput:
        return None


def subtrees(tree: Tree) -> list[Tree]:
    return [child for child in tree.children if isinstance(child, lark.Tree)]


def operands(tree: Tree, *rules: str) -> list[Tree]:
    """What these rules join, from left to right: the factors of `2 * (3 * x)`, for instance."""
    found, waiting = [], [tree]
    while waiting:
        if (node := waiting.pop()).data in rules:
            waiting += reversed(subtrees(node))
        else:
            found.append(node)
    return found


@lark.v_args(inline=True)
class _Builder(lark.Transformer[lark.Token, Tree]):
    """Settles what the grammar leaves open, as the tree is built."""

    def bracketed(self, opening: lark.Token, items: Tree, closing: lark.Token) -> Tree:
        if len(items.children) == 1 and opening + closing in ("()", "[]"):
            return Tree("group", items.children)
        return Tree("bracketed", [opening, items, closing])

    def slash(self, above: Tree, below: Tree) -> Tree:
        """A number after `/` divides alone: `6/2(1+2)` is 9, and `1/2x` is half of `x`.

        Where letters stand on both sides, as in `v^2/2g`, they divide with it, as in `1/xy`.
        """
        first, *others = operands(below, "juxtapose")
        if first.data != "numeral" or not others:
            return Tree("divide", [above, below])
        letters = all(map(_is_letter, others))
        if letters and _has_letter(above):
            return Tree("divide", [above, below])
        return Tree("juxtapose", [Tree("divide", [above, first]), *others])


def _has_letter(tree: Tree) -> bool:
    waiting = [tree]
    while waiting and waiting[-1].data != "variable":
        waiting += subtrees(waiting.pop())
    return bool(waiting)


def _is_letter(factor: Tree) -> bool:
    base = operands(factor, "raise_to")[0]
    return base.data == "variable" and base.children != ["e"]


@cache
def _parser() -> lark.Lark:
    return lark.Lark.open("grammar.lark", rel_to=__file__, parser="lalr", transformer=_Builder())
