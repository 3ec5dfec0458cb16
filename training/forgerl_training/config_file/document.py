"""A YAML file as dicts, lists and text that knows its line. Its key will give a scalar its type."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import yaml

from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.core.text_files import read_text

Name = TypeVar("Name", bound=str)
MAX_BYTES = 2**18
MAX_VALUES = 20_000
"""Counted with every alias written out."""
# What word processors and web pages put in place of a space, and of nothing.
_LOOK_ALIKES = str.maketrans("\u00a0\u202f\u2007", "   ", "\u200b\ufeff")


class Text(str):
    line = 1
    in_quotes = False


class Mistake(Exception):
    """Something wrong on one line of a file."""

    def __init__(self, at: Text, message: str) -> None:
        super().__init__(f"line {at.line}: {message}")


class _Loader(yaml.SafeLoader):
    values = 0

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        self.values += 1
        if self.values > MAX_VALUES:
            raise Mistake(_text(node, ""), f"the file holds over {MAX_VALUES:,} values.")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else _text(node, node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self.construct_object(item) for item in node.value]
        merged: dict[Text, Any] = {}
        own: dict[str, tuple[Text, Any]] = {}
        for name, value in node.value:
            if not isinstance(name, yaml.ScalarNode):
                raise Mistake(_text(name, ""), "a key must be a name.")
            key = _text(name, name.value)
            if name.tag.endswith(":merge"):
                for part in as_list(self.construct_object(value)):
                    merged = _overridden(as_dict(part, key), merged)
            elif fold(key) in own:
                raise repeated(key, own[fold(key)][0])
            else:
                own[fold(key)] = key, self.construct_object(value)
        return _overridden(merged, dict(own.values()))


def load(path: Path) -> Any:
    if path.stat().st_size > MAX_BYTES:
        raise RequestError("bad_config", f"{path} is over {MAX_BYTES // 1024} KB: is it a config?")
    text = read_text(path).translate(_LOOK_ALIKES)
    text = re.sub(r"(?im)^```(?:ya?ml)? *$", "", text)  # Pasted from Markdown, fences and all.
    # YAML allows a tab after a value or a colon, where PyYAML 6 refuses it.
    text = re.sub(r"(?m)(?<=:)\t+|(?<!\t)\t+(?=#|$)", " ", text)
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise RequestError("bad_config", f"{path}, {_explain(error, text)}") from None
    except RecursionError:
        message = f"{path} is nested too deeply, or refers to itself."
        raise RequestError("bad_config", message) from None


def fold(name: str) -> str:
    """`LogicMaze`, `logic-maze` and `logic_maze` are one name."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name)).casefold()


def spelling(name: str, choices: Iterable[Name]) -> Name | None:
    """The choice that `name` is a way of writing."""
    return next((choice for choice in choices if fold(choice) == fold(name)), None)


def as_list(value: Any) -> list[Any]:
    """One value alone is a list of one."""
    return [] if value is None else value if isinstance(value, list) else [value]


def as_dict(value: Any, key: Text) -> dict[Text, Any]:
    if not isinstance(value, dict | None):
        raise Mistake(key, f"{quoted(key)} takes `key: value` lines, indented below it.")
    return dict(value or {})


def repeated(again: Text, first: Text) -> Mistake:
    message = f"{quoted(again)} repeats {quoted(first)} of line {first.line}. Keep one of them."
    return Mistake(again, message)


@contextmanager
def blaming(at: Text) -> Iterator[None]:
    """Gives the line to a refusal by a check that knows nothing of files."""
    try:
        yield
    except RequestError as error:
        raise Mistake(at, error.message) from None


def _text(node: yaml.Node, content: str) -> Text:
    text = Text(content)
    text.line, text.in_quotes = node.start_mark.line + 1, bool(getattr(node, "style", None))
    return text


def _overridden(old: dict[Text, Any], new: dict[Text, Any]) -> dict[Text, Any]:
    return dict({fold(key): (key, value) for key, value in [*old.items(), *new.items()]}.values())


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
