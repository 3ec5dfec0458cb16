"""Finds the code in a reply, fenced or bare."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from forgerl_envs.answers import without_thinking

_FENCE = re.compile(r"(`{3,}+|~{3,}+)[ \t]*+([\w+#./-]*+)([^`]*+)")
_COMMENTS = ("#", "//", "* ")
_TAGS = re.compile(r"^[ \t]*<(?:answer|code|solution)>|</(?:answer|code|solution)>[ \t]*$", re.M)
_IMPORT = re.compile(r"import \w|from [\w.]+ import |use \w+::|const .{1,200} = require\(")
_INVISIBLE = {0xFEFF: None, 0x200B: None, 0xA0: " "}
_ENDLESS_MARGIN = re.compile(r"^[ \t]{500,}", re.M)  # `textwrap.dedent` compiles it as a pattern.
_MAX_CHARS = 200_000
_MAX_LINES = 25_000


class Syntax(NamedTuple):
    """How code of one programming language is recognised."""

    tags: tuple[str, ...]
    """What a fenced block may be tagged with. The first is the usual one."""
    declares: re.Pattern[str]
    """Matches the declaration of a function or a class, and captures its name."""
    opening: re.Pattern[str]
    """Matches how a line of top-level code starts."""


PYTHON_SYNTAX = Syntax(
    ("python", "py", "python3", "py3"),
    re.compile(r"^(?:(?:async )?def |class |(?=\w+ *= *lambda\b))(\w+)", re.MULTILINE),
    re.compile(
        r"(?:async )?def |class \w+[:(]|import \w|from [\w.]+ import |@\w|[\w.]+(?:, \w+)* [+|]?= "
    ),
)
JAVASCRIPT_SYNTAX = Syntax(
    ("javascript", "js", "node", "nodejs", "mjs", "cjs", "jsx"),
    re.compile(r"(?:\b(?:function|const|let|var) |\bexports\.)(\w+)"),
    re.compile(r"""(?:function|const|let|var|class|export) |(?:module\.)?exports|/[/*]|['"]use """),
)
RUST_SYNTAX = Syntax(
    ("rust", "rs"),
    re.compile(r"\bfn (\w+)"),
    re.compile(r"(?:pub|fn|const|static|struct|enum|impl|type|trait|mod) |use \w+::|#!?\[|/[/*]"),
)


class Block(NamedTuple):
    """A fenced block. `tag` is its language in lower case, or empty."""

    tag: str
    code: str
    closed: bool


def extract(syntax: Syntax, reply: str, name: str = "solve") -> str | None:
    """The last piece of code that declares `name`, with what it needs from other blocks."""
    text = _searched_text(reply)
    blocks = list(fenced_blocks(text))
    tagged = [block.code for block in blocks if block.tag in ("", *syntax.tags)]
    for candidates in (tagged, [block.code for block in blocks], [_bare(syntax, text)]):
        solving = [code for code in candidates if name in syntax.declares.findall(code)]
        if solving:
            return _with_needs(syntax, solving[-1], [c for c in tagged if c not in solving])
    return None


def code_blocks(reply: str) -> list[Block]:
    """The fenced blocks outside a reply's reasoning, in order."""
    return list(fenced_blocks(_searched_text(reply)))


def _searched_text(reply: str) -> str:
    """Code is looked for only at the end of a very long reply, which bounds the time to read it."""
    lines = without_thinking(reply)[-_MAX_CHARS:].replace("\r\n", "\n").rstrip().split("\n")
    text = "\n".join(lines[-_MAX_LINES:]).translate(_INVISIBLE)
    text = _ENDLESS_MARGIN.sub("", text)
    return _TAGS.sub("", text.encode(errors="replace").decode())


def fenced_blocks(text: str) -> Iterator[Block]:
    """A fence may open after words or close after code, and the last may never close.

    One in a comment, or indented in a docstring, belongs to the code.
    """
    fence, tag, lines, quotes = "", "", list[str](), 0
    for line in text.split("\n"):
        bare = line.strip()
        if not fence:
            start = max(bare.find("```"), 0)
            if (opened := _FENCE.fullmatch(bare, start)) and not (start and opened[3]):
                fence, tag, lines, quotes = opened[1], opened[2].lower(), [], 0
            continue
        quotes += line.count('"""')
        quoted = bare.startswith(_COMMENTS) or (quotes % 2 and line.startswith("    "))
        if not quoted and (bare.startswith(fence) or bare.endswith(fence)):
            last = [] if bare.startswith(fence) else [line.rstrip().rstrip(fence[0])]
            yield Block(tag, _tidy([*lines, *last]), True)
            fence = ""
        else:
            lines.append(line)
    if fence:
        yield Block(tag, _tidy(lines), False)


def _tidy(lines: list[str]) -> str:
    return textwrap.dedent("\n".join(lines)).strip("\n").rstrip()


def _bare(syntax: Syntax, text: str) -> str:
    """From the first line that opens code to the last that can belong to it."""
    lines = _tidy(text.split("\n")).strip("`").split("\n")
    opens = (i for i, line in enumerate(lines) if syntax.opening.match(line.lstrip()))
    if (start := next(opens, None)) is None:
        return ""
    lines = _tidy(lines[start:]).split("\n")
    if syntax is PYTHON_SYNTAX:
        ends = [i for i, line in enumerate(lines) if _is_python(line)]
    else:
        ends = [i for i, line in enumerate(lines) if line.rstrip().endswith(("}", ";"))]
    return _tidy(lines[: max(ends, default=len(lines)) + 1])


def _is_python(line: str) -> bool:
    indented = line.startswith((" ", "\t")) and not line.lstrip().startswith(("- ", "* "))
    return bool(line.strip()) and (
        indented or bool(PYTHON_SYNTAX.opening.match(line)) or line[0] in ")]}"
    )


def _with_needs(syntax: Syntax, code: str, others: list[str]) -> str:
    """A reply that explains as it goes may put imports and helpers in blocks of their own."""
    for other in reversed(others[-20:]):
        missing = set(re.findall(r"\w+", code)) - set(syntax.declares.findall(code))
        first = syntax.declares.search(other)
        helps = first and syntax.opening.match(other) and first[1] in missing
        imports = other and all(_IMPORT.match(line) for line in other.split("\n") if line)
        if helps or (imports and other not in code):
            code = f"{other}\n\n{code}"
    return code
