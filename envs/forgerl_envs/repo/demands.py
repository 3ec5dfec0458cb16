"""Finds what a test demands that only the solution holds: a name, a text or an exact digest.

No one could pass such a test from what a task shows, unless the test or the demand is shown too.
"""

import ast
import builtins
import re
import sys
from collections.abc import Iterable
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from forgerl_envs.repo.syntax import parse

_PAIR = re.compile(r"(?=\b([^\W\d]{2,}\W{1,3}[^\W\d]{2,})\b)")
_WORD = re.compile(r"[^\W\d]\w{2,}")
_DIGESTS = {"hash", "hashlib", "md5", "sha1", "sha256", "blake2b", "crc32", "uuid3", "uuid5"}
_SPELLED_DIGEST = re.compile(r"(?:str|repr|hex)\(hash\(|hashlib\.|\b(?=\d*[a-f])[0-9a-f]{16,}\b")
_COMMON_NAMES = {
    *(name for kind in (builtins, str, list, dict, set) for name in dir(kind) if name.islower()),
    *sys.stdlib_module_names,
}
_PLAIN_NUMBER = 16
"""Whole numbers up to this are taken to follow from the task."""


class Terms(NamedTuple):
    """What a piece of code spells out."""

    names: frozenset[str]
    texts: frozenset[str]
    numbers: frozenset[str]


class Demands(NamedTuple):
    names: tuple[str, ...]
    constants: tuple[str, ...]
    """Whole messages of the solution, words that the test shares with it, and numbers."""
    digest: bool
    """True if the test depends on just how the solution makes a hash, which cannot be told."""

    def __bool__(self) -> bool:
        return any(tuple(self))


def terms_of(nodes: Iterable[ast.AST]) -> Terms:
    names, texts, numbers = set[str](), set[str](), set[str]()
    waiting = list(nodes)
    while waiting:
        match node := waiting.pop():
            case ast.Expr(ast.Constant()):  # A docstring.
                continue
            case ast.JoinedStr(parts):
                pieces = (str(p.value) if isinstance(p, ast.Constant) else "{}" for p in parts)
                texts.add("".join(pieces))
                waiting += [part for part in parts if not isinstance(part, ast.Constant)]
                continue
            case ast.Constant(str(text)):
                texts.add(text)
            case ast.Constant(bytes(raw)):
                texts.add(raw.decode("latin-1"))
            case ast.Constant(int(number) | float(number)) if abs(number) < 10**30:
                if number != int(number) or abs(number) > _PLAIN_NUMBER:
                    numbers.add(str(number))
            case ast.Name(name) | ast.Attribute(attr=name) | ast.arg(name) | ast.alias(name):
                names.add(name)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.keyword(str(name)):
                names.add(name)
        waiting += ast.iter_child_nodes(node)
    return Terms(frozenset(names), frozenset(texts), frozenset(numbers))


@lru_cache(maxsize=4096)
def terms_of_test(source: str) -> Terms:
    """A test's own variables are no demand, so its names are those that it takes from elsewhere."""
    tree = parse(f"if 1:\n{source}" if source[:1].isspace() else source)
    nodes = list(ast.walk(tree)) if tree else []
    own = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    own |= {n.arg for n in nodes if isinstance(n, ast.arg)}
    own -= {getattr(n, "attr", None) for n in nodes} | {
        n.arg for n in nodes if isinstance(n, ast.keyword)
    }
    found = terms_of(nodes[:1])
    return found._replace(names=found.names - own)


class Solution:
    """What a policy has to write. It can read `visible`, less the `removed` part of that."""

    def __init__(self, terms: Terms, visible: str, removed: str = "") -> None:
        self._terms, self._visible, self._removed = terms, visible, removed
        self._unseen: dict[str, bool] = {}

    def demanded_by(self, test: str) -> Demands:
        ours, asked = self._terms, terms_of_test(test)
        spelled = "\n".join(asked.texts)
        words = set(_WORD.findall(spelled))
        names = ours.names & (asked.names | words) - _COMMON_NAMES
        numbers = ours.numbers & asked.numbers.union(re.findall(r"\d+(?:\.\d+)?", spelled))
        constants = sorted(filter(self._is_unseen, numbers))
        for text in sorted(ours.texts) if spelled else ():
            phrases = (*words.intersection(_WORD.findall(text)), *_PAIR.findall(text))
            shared = sorted(each for each in phrases if each in spelled and self._is_unseen(each))
            constants += [text] if shared and is_message(text) else shared
        digest = bool(ours.names & _DIGESTS and _SPELLED_DIGEST.search(test))
        unseen = sorted(filter(self._is_unseen, names))
        return Demands(tuple(unseen), tuple(dict.fromkeys(constants)), digest)

    def _is_unseen(self, text: str) -> bool:
        if text not in self._unseen:
            whole = re.compile(rf"{re.escape(text)}(?!\w)(?<!\w{re.escape(text)})")
            beyond = islice(whole.finditer(self._visible), len(whole.findall(self._removed)), None)
            self._unseen[text] = next(beyond, None) is None
        return self._unseen[text]


def is_message(text: str) -> bool:
    """Whether it is prose, which may be shown whole. A pattern would give away the solution."""
    return bool(re.search(r"[^\W\d]{2} [^\W\d]{2}", text)) and not re.search(r"\\[bdsw]|\(\?", text)
