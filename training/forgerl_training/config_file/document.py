"""A YAML file as nodes that know their lines. No scalar has been given a type yet."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from forgerl_envs.errors import RequestError, quoted
from forgerl_envs.text_files import read_text

MAX_BYTES = 2**18
MAX_NODES = 20_000
"""Counted with every alias written out, so a file that refers to itself is past it too."""
_MERGE = "tag:yaml.org,2002:merge"
_NULL = "tag:yaml.org,2002:null"
# What word processors and web pages put in place of a space, and of nothing.
_LOOK_ALIKES = str.maketrans("\u00a0\u202f\u2007", "   ", "\u200b\ufeff")


class Mistake(Exception):
    """Something wrong on one line. `located` adds the file's name."""

    def __init__(self, node: Node, message: str) -> None:
        super().__init__(f"line {line_of(node)}: {message}")


@dataclass(frozen=True)
class Entry:
    """A key of a mapping, and its value."""

    key: ScalarNode
    value: Node

    @property
    def name(self) -> str:
        return str(self.key.value)


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


def fold(name: str) -> str:
    """`LogicMaze`, `logic-maze` and `logic_maze` are one name."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name)).casefold()


def spelling(name: str, choices: Iterable[str]) -> str | None:
    """The choice that `name` is a way of writing."""
    return next((choice for choice in choices if fold(choice) == fold(name)), None)


def is_null(node: Node) -> bool:
    return node.tag == _NULL


@contextmanager
def located(path: Path) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        raise RequestError("bad_config", f"{path}, {mistake}") from None


@contextmanager
def blaming(node: Node) -> Iterator[None]:
    """A check that knows nothing of files refuses what this node says."""
    try:
        yield
    except RequestError as error:
        raise Mistake(node, error.message) from None


def compose(path: Path) -> Node:
    if path.stat().st_size > MAX_BYTES:
        raise RequestError("bad_config", f"{path} is over {MAX_BYTES // 1024} KB: is it a config?")
    text = read_text(path).translate(_LOOK_ALIKES)
    text = re.sub(r"(?im)^```(?:ya?ml)? *$", "", text)  # Pasted from Markdown, fences and all.
    # YAML allows a tab after a value or a colon, where PyYAML 6 refuses it.
    text = re.sub(r"(?m)(?<=:)\t+|(?<!\t)\t+(?=#|$)", " ", text)
    try:
        root: Node | None = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise RequestError("bad_config", f"{path}, {_explain(error, text)}") from None
    except RecursionError:
        raise RequestError("bad_config", f"{path} is nested too deeply.") from None
    if root is None:
        raise RequestError("bad_config", f"{path} is empty. A config begins with `training:`.")
    if not _is_small(root):
        raise RequestError("bad_config", f"{path} holds over {MAX_NODES:,} values.")
    return root


def entries(node: Node, subject: str) -> list[Entry]:
    """Those of a mapping, with what `<<` merges in. An empty value has none."""
    if is_null(node):
        return []
    if not isinstance(node, MappingNode):
        raise Mistake(node, f"{subject} takes `key: value` lines, indented below it.")
    merged: dict[str, Entry] = {}
    own: dict[str, Entry] = {}
    for key, value in node.value:
        if key.tag == _MERGE:
            for part in items(value):
                merged = {fold(entry.name): entry for entry in entries(part, "`<<`")} | merged
        elif not isinstance(key, ScalarNode):
            raise Mistake(key, f"a key of {subject} must be a name.")
        elif first := own.get(fold(key.value)):
            raise repeated(Entry(key, value), first)
        else:
            own[fold(key.value)] = Entry(key, value)
    return list((merged | own).values())


def items(node: Node) -> list[Node]:
    """Those of a list. One value alone is a list of one."""
    return [] if is_null(node) else node.value if isinstance(node, SequenceNode) else [node]


def repeated(again: Entry, first: Entry) -> Mistake:
    message = f"{quoted(again.name)} repeats {quoted(first.name)} of line {line_of(first.key)}."
    return Mistake(again.key, f"{message} Keep one of them.")


def _is_small(root: Node) -> bool:
    waiting = [root]
    for _ in range(MAX_NODES):
        node = waiting.pop()
        if isinstance(node, MappingNode):
            waiting += [part for pair in node.value for part in pair]
        elif isinstance(node, SequenceNode):
            waiting += node.value
        if not 0 < len(waiting) <= MAX_NODES:
            break
    return not waiting


def _explain(error: yaml.YAMLError, text: str) -> str:
    if isinstance(error, yaml.reader.ReaderError):
        line = text.count("\n", 0, error.position) + 1
        return f"line {line}: a control character stands here. Remove it."
    mark, problem = getattr(error, "problem_mark", None), str(getattr(error, "problem", error))
    if "'\\t'" in problem:
        problem = "indent with spaces, not tabs"
    elif context := getattr(error, "context", None):
        problem = f"{context}, {problem}"
    return f"line {mark.line + 1 if mark else 1}: this is not YAML: {problem}."
