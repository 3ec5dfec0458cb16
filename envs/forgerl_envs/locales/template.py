"""Collects the messages in the source into `messages.pot`.

Babel's own extractor works on tokens, and misses calls nested in arguments or in f-strings.
"""

import ast
from collections.abc import Iterator
from io import BytesIO
from itertools import takewhile

from babel.messages import Catalog
from babel.messages.pofile import write_po

from forgerl_envs.variations.language import CATALOGS

TEMPLATE = CATALOGS / "messages.pot"
_SOURCES = ("core/puzzle.py", "variations/*.py", "arenas/**/*.py")
_MESSAGE_ARGUMENTS = {"gettext": 1, "say": 1, "N_": 1, "ngettext": 2, "NN_": 2}
_COMMENT_TAG = "Translators:"


def extract() -> Catalog:
    catalog, root = Catalog(), CATALOGS.parent
    for path in (path for pattern in _SOURCES for path in sorted(root.glob(pattern))):
        where = [(path.relative_to(root).as_posix(), 0)]
        for message, comments in messages_in(path.read_text(encoding="utf-8")):
            catalog.add(message, locations=where, auto_comments=comments)
    return catalog


def messages_in(source: str) -> Iterator[tuple[str | tuple[str, ...], list[str]]]:
    """Each message in order, with the comment for translators that stands right above it."""
    lines = source.split("\n")
    calls = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)]
    for call in sorted(calls, key=lambda call: (call.lineno, call.col_offset)):
        count = _MESSAGE_ARGUMENTS.get(getattr(call.func, "attr", getattr(call.func, "id", "")), 0)
        texts = [str(arg.value) for arg in call.args[:count] if isinstance(arg, ast.Constant)]
        if count and len(texts) == count:
            comment = _comment(lines, call.args[0].lineno) or _comment(lines, call.lineno)
            yield (texts[0] if count == 1 else tuple(texts)), comment


def _comment(lines: list[str], below: int) -> list[str]:
    above = takewhile(lambda line: line.lstrip().startswith("#"), reversed(lines[: below - 1]))
    text = " ".join(reversed([line.strip("# ") for line in above]))
    return [text.partition(_COMMENT_TAG)[2].strip()] if _COMMENT_TAG in text else []


def render(catalog: Catalog) -> bytes:
    """The template without dates or line numbers, so that it changes only with its messages."""
    buffer = BytesIO()
    write_po(buffer, catalog, width=100, omit_header=True, include_lineno=False)
    header = b'msgid ""\nmsgstr "Content-Type: text/plain; charset=utf-8\\n"\n\n'
    return header + buffer.getvalue().rstrip() + b"\n"
