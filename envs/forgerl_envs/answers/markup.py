"""Takes the Markdown and LaTeX off an answer."""

import re
import unicodedata

from forgerl_envs.answers.numbers import read_number

_LAYERS = 8
"""How many wrappings, one inside another, come off."""

_MAX_MARKUP = 30_000
"""A longer answer loses only its outer wrapping, which bounds the time to read it."""

_PAIRS = (
    *((mark, mark) for mark in ("$$", "$", "`", '"', "'")),
    *(("\\(", "\\)"), ("\\[", "\\]"), ("“", "”"), ("‘", "’"), ("«", "»"), ("「", "」")),
)
_FULL_STOPS = (".", "。", "।", "۔", "։", "።", "．")
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u061c\u2066-\u2069]+")
_FENCE = re.compile(r"```+(?:[\w+-]{0,20}[ \t]*\n(?!\s*+`))?")
_EMPHASIS = re.compile(r"(\*{1,3}|_{1,2}(?!_))(?=[^\s*])(.*[^\s*])\1", re.DOTALL)
_BOLD_WORDS = re.compile(r"(?<![\w)*] )(?<![\w)*])\*\*(?=\S)([^*\n]{1,200})\*\*(?![\w(*])")

_SYMBOLS = {
    **dict.fromkeys(["left", "right", "displaystyle", "hline", "!"], ""),
    **dict.fromkeys(["quad", "qquad", ",", ";", ":", " "], " "),
    **{mark: mark for mark in "$%#_&{}"},
    **dict.fromkeys(["to", "rightarrow", "Rightarrow", "implies"], "→"),
    **dict.fromkeys(["leftrightarrow", "Leftrightarrow", "iff"], "↔"),
    **dict.fromkeys(["land", "wedge"], "∧"),
    **dict.fromkeys(["lor", "vee"], "∨"),
    **dict.fromkeys(["neg", "lnot"], "¬"),
    **{"times": "×", "cdot": "*", "div": "/", "approx": "≈", "circ": "°", "degree": "°"},
}
_COMMAND = re.compile(r"\\([a-zA-Z]+|[^a-zA-Z])")
_STYLE = r"\\(?:text(?:bf|it|tt|rm)?|math(?:bf|rm|tt|it)|boxed|fbox) ?\{"
_STYLED = re.compile(_STYLE + r"((?:[^{}]|(?<![}a-z])\{[^{}]*+\})*+)\}")
_STYLED_WHOLE = re.compile(_STYLE + r"(-?\\[dt]?frac ?\{[^{}]*\} ?\{[^{}]*\})\}")
_POWER = re.compile(r"(\^|\\sqrt)\{([^{}]*)\}")
_FRACTION = re.compile(r"\\[dt]?frac ?\{([^{}]*)\} ?\{([^{}]*)\}")
_SHORT_FRACTION = re.compile(r"(\\[dt]?frac) ?(\d|\{\w{1,20}\}) ?(\d|\{\w{1,20}\})")
_TABLE = re.compile(r"\\(?:begin\{array\}\{[lcr| ]*\}|(?:begin|end)\{(?:array|[pbv]?matrix)\})")
_ATOM = re.compile(r"-?[\d.]+|[a-zA-Z]")


def unwrap(answer: str) -> str:
    """An answer without bold, code fences, quotes, LaTeX, outer whitespace or a final full stop."""
    answer = _INVISIBLE.sub("", answer).replace("\r\n", "\n").strip()
    for _ in range(_LAYERS):
        inner = _peel(answer).strip()
        if inner == answer:
            break
        answer = inner
    return answer


def normalise(answer: str) -> str:
    """One spelling for answers that differ only in wrapping, case, spacing or a number's form."""
    answer = unwrap(answer)
    if (number := read_number(answer)) is not None:
        return str(number)
    if len(answer) <= 2000:  # Composing a long run of accents takes quadratic time.
        answer = unicodedata.normalize("NFC", answer)
    return " ".join(answer.casefold().split())


def _peel(text: str) -> str:
    if fenced := _FENCE.match(text):
        return text[fenced.end() :].partition("```")[0] if text.count("```") <= 2 else text
    if text.endswith("```") and text.count("```") == 1:
        return text.rstrip("`")
    if text.endswith(_FULL_STOPS) and len(text) > 1 and not text.endswith("..."):
        return text[:-1]
    for opening, closing in _PAIRS:
        inner = text[len(opening) : -len(closing)]
        if inner and text == opening + inner + closing and closing not in inner.replace("\\$", ""):
            return inner
    if (emphasised := _EMPHASIS.fullmatch(text)) and f"{emphasised[1]} " not in emphasised[2]:
        return emphasised[2]
    if len(text) > _MAX_MARKUP:
        return text
    if "\\" in text or "^{" in text or "{,}" in text:
        return _without_latex(text)
    return _BOLD_WORDS.sub(r"\1", text)


def _without_latex(text: str) -> str:
    text, tables = _TABLE.subn("", text.replace("{,}", ","))
    if tables:
        text = text.replace("\\\\", "\n").replace("&", " ")
    text = _SHORT_FRACTION.sub(_with_braces, text)
    for _ in range(_LAYERS):
        before = text
        text = _POWER.sub(r"\1(\2)", _STYLED.sub(r"\1", text))
        if styled := _STYLED_WHOLE.fullmatch(text):
            text = styled[1]
        text = _FRACTION.sub(_quotient, text)
        if text == before:
            break
    text = _COMMAND.sub(lambda command: _SYMBOLS.get(command[1], command[0]), text)
    return text.replace("^°", "°").replace("^(°)", "°")


def _with_braces(fraction: re.Match[str]) -> str:
    """`\\frac45` is `\\frac{4}{5}`."""
    return fraction[1] + "".join(f"{{{part.strip('{}')}}}" for part in fraction.groups()[1:])


def _quotient(fraction: re.Match[str]) -> str:
    parts = (part.strip() for part in fraction.groups())
    quotient = "/".join(part if _ATOM.fullmatch(part) else f"({part})" for part in parts)
    # Next to another factor, `3/4x` would read as 3 over 4x.
    alone = fraction.start() <= 2 and fraction.end() == len(fraction.string)
    alone = alone and not fraction.string[: fraction.start()].strip("+- ")
    return quotient if alone else f"({quotient})"
