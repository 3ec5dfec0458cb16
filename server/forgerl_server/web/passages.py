"""Splits a prompt or a reply into prose, which wraps, and code and pictures, which must not."""

import re
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markupsafe import Markup

_FENCES = MarkdownIt("zero").enable("fence")
_LINE_END = re.compile(r"\r\n?|\n")
_WORD = re.compile(r"[A-Za-z]{2,}|[^\W\x00-\x7f]")
# Columns, a row of spaces, or a row of letters such as `..BBo.`.
_GRID_ROW = re.compile(r"\S {3,}\S|^ +$|^[!-~]{3,}(?<!:)$")
_INLINE_CODE = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")


class Passage(NamedTuple):
    kind: Literal["prose", "code", "picture"]
    text: str
    language: str = ""


def passages(text: str) -> list[Passage]:
    lines, position = _LINE_END.split(text), 0
    found: list[Passage] = []
    for token in _FENCES.parse(text):
        if token.type == "fence" and token.map:
            found += _unfenced(lines[position : token.map[0]])
            found.append(Passage("code", token.content.rstrip("\n"), token.info.strip().lower()))
            position = token.map[1]
    return [*found, *_unfenced(lines[position:])]


def _unfenced(lines: list[str]) -> Iterator[Passage]:
    """A picture is two or more lines in a row that are mostly not words, or stand in columns."""
    runs = [(drawn, list(run)) for drawn, run in groupby(lines, _is_drawn)]
    for picture, group in groupby(runs, lambda run: run[0] and len(run[1]) > 1):
        text = "\n".join(line for _, run in group for line in run).strip("\n")
        if text.strip():
            yield Passage("picture" if picture else "prose", text)


def _is_drawn(line: str) -> bool:
    words = _WORD.findall(line)
    wordless = len(words) < 4 and 2 * sum(map(len, words)) < len("".join(line.split()))
    return wordless or bool(_GRID_ROW.search(line))


def around(feedback: str, prompt: str) -> tuple[str, str] | None:
    """The prompt before and after the whole lines that repeat the feedback, if any do."""
    lines, wanted = _LINE_END.split(prompt), "".join(feedback.split())
    squeezed = ["".join(line.split()) for line in lines]
    line_at = {offset: n for n, offset in enumerate(accumulate(map(len, squeezed), initial=0))}
    start = "".join(squeezed).rfind(wanted)
    if not wanted or start not in line_at or start + len(wanted) not in line_at:
        return None
    first, after = line_at[start], line_at[start + len(wanted)]
    fences = (token.map for token in _FENCES.parse(prompt) if token.type == "fence" and token.map)
    if any(top < cut < bottom for top, bottom in fences for cut in (first, after)):
        return None
    return "\n".join(lines[:first]), "\n".join(lines[after:])


def with_inline_code(text: str) -> Markup:
    """What stands in backticks reads from the left in any language. `Markup` escapes the rest."""
    code = Markup('<code dir="ltr">{}</code>')
    parts = _INLINE_CODE.split(text)
    return Markup().join(code.format(part) if n % 2 else part for n, part in enumerate(parts))
