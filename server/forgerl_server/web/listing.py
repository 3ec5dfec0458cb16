"""Source files and their changes, as coloured lines."""

import re
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_by_name

# By a file's suffix or a code block's tag. Anything else is plain text.
_LANGUAGES = {"py", "python", "sh", "md", "js", "javascript", "rs", "rust", "json", "toml", "diff"}


class Line(NamedTuple):
    change: Literal["same", "added", "removed", "gap"]
    number: int | None
    html: Markup


def highlighted(text: str, path: str) -> Markup:
    """Pygments escapes the text, and closes its tags at the end of each line."""
    language = path.partition("::")[0].rpartition(".")[2]  # `a.py::f` is a function of `a.py`.
    lexer = get_lexer_by_name(language if language in _LANGUAGES else "text", stripnl=False)
    return Markup(highlight(text, lexer, HtmlFormatter(nowrap=True, classprefix="t-")))


def whole(text: str, path: str) -> list[Line]:
    return [Line("same", n, html) for n, html in enumerate(_coloured(text, path), 1)]


def fix(faulty: str, fixed: str, path: str) -> list[Line]:
    """The changes that fix a file, numbered as the faulty file is."""
    return changes(faulty, fixed, path, context=1, number_old=True)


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
