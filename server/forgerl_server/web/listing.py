"""Source files and their changes, as coloured lines."""

import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import Literal, NamedTuple

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

# By a file's suffix or a code block's tag. Anything else is plain text.
_LANGUAGES = {"py", "python", "sh", "md", "js", "javascript", "rs", "rust", "json", "toml", "diff"}
_QUOTES = '"""'
_HEADERS = ("--- a/", "+++ b/", "@@ ")
_SIGNS: Mapping[str, Literal["added", "removed"]] = {"+": "added", "-": "removed"}


class Line(NamedTuple):
    change: Literal["same", "added", "removed", "gap", "header"]
    number: int | None
    html: Markup


def highlighted(text: str, path: str) -> Markup:
    """Pygments escapes the text, and closes its tags at the end of each line."""
    language = path.partition("::")[0].rpartition(".")[2]  # `a.py::f` is a function of `a.py`.
    lexer = get_lexer_by_name(language if language in _LANGUAGES else "text", stripnl=False)
    return Markup(highlight(text, lexer, HtmlFormatter(nowrap=True, classprefix="t-")))


def whole(text: str, path: str) -> list[Line]:
    return [Line("same", n, html) for n, html in enumerate(_coloured(text, path), 1)]


def fragment(lines: Sequence[str], path: str, first: int = 1) -> list[Line]:
    """Lines from within a file. They may start inside a docstring, which its end gives away."""
    quoted = next((at for at, line in enumerate(lines) if _QUOTES in line), None)
    inside = False
    if quoted is not None and lines[quoted].count(_QUOTES) == 1 and path.endswith(".py"):
        above = "".join(lines[:quoted]).rstrip()
        below = "".join(lines[quoted + 1 : quoted + 2]).strip()
        opens = above[-1] in ":(=" if above else bool(below)
        inside = lines[quoted].rstrip().endswith(_QUOTES) and not opens
    coloured = _coloured("\n".join([_QUOTES * inside, *lines, "_"]), path)[1:-1]
    return [Line("same", number, html) for number, html in enumerate(coloured, first)]


def unified(lines: Sequence[str], first: int = 1) -> list[Line]:
    """A unified diff of Python files, numbered by its own lines, as a finding names them."""
    found: list[Line] = []
    for is_header, group in groupby(lines, lambda line: line.startswith(_HEADERS)):
        texts, start = list(group), first + len(found)
        if is_header:
            found += [Line("header", n, escape(text)) for n, text in enumerate(texts, start)]
            continue
        body = zip(texts, fragment([text[1:] for text in texts], ".py", start), strict=False)
        found += [line._replace(change=_SIGNS.get(text[:1], "same")) for text, line in body]
    return found


def fix(faulty: str, fixed: str, path: str, first: int = 1) -> list[Line]:
    """The changes that fix a file, numbered as the faulty file is, from its `first` line."""
    lines = changes(faulty, fixed, path, context=1, number_old=True)
    return [line._replace(number=line.number and line.number + first - 1) for line in lines]


def changes(
    before: str, after: str, path: str, context: int = 3, number_old: bool = False
) -> list[Line]:
    old, new = _coloured(before, path), _coloured(after, path)
    matcher = SequenceMatcher(None, _split(before), _split(after), autojunk=False)
    lines = []
    for hunk in matcher.get_grouped_opcodes(context):
        lines.append(Line("gap", None, Markup("⋯")))
        for kind, old_from, old_to, new_from, new_to in hunk:
            was = enumerate(old[old_from:old_to], old_from + 1)
            now = enumerate(new[new_from:new_to], new_from + 1)
            if kind == "equal":
                lines += [Line("same", n, html) for n, html in (was if number_old else now)]
                continue
            lines += [Line("removed", n if number_old else None, html) for n, html in was]
            lines += [Line("added", None if number_old else n, html) for n, html in now]
    return lines[1:]


def _coloured(text: str, path: str) -> list[Markup]:
    return [Markup(line) for line in _split(str(highlighted(text, path)))]


def _split(text: str) -> list[str]:
    return re.split(r"\r\n?|\n", text.rstrip("\r\n"))
