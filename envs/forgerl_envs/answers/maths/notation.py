"""Brings the many spellings of mathematics to the one that the grammar reads."""

import re
import unicodedata
from collections.abc import Callable

_CHARACTERS = str.maketrans(
    {
        **dict.fromkeys("−–", "-"),
        **dict.fromkeys("×·⋅∗", "*"),
        **dict.fromkeys("÷⁄∕", "/"),
        **dict.fromkeys("\ufeff\u200b\u200e\u200f", ""),
        **{"√": "\\sqrt ", "∛": "\\sqrt[3]", "π": "\\pi ", "θ": "\\theta ", "∞": "\\infty "},
        **{"±": "\\pm ", "∪": "\\cup ", "∈": "\\in ", "≤": "<=", "≥": ">=", "~": " "},
        **{"∅": "\\{\\}", "ℝ": "(-\\infty,\\infty)", "⟨": "(", "⟩": ")", "º": "°"},
    }
)
_COMMANDS = {
    **dict.fromkeys(["left", "right", "big", "Big", "bigl", "bigr", "displaystyle"], ""),
    **dict.fromkeys(["!", "(", ")", "[", "]"], ""),
    **dict.fromkeys([",", ";", ":", " ", "quad", "qquad"], " "),
    **dict.fromkeys(["dfrac", "tfrac", "cfrac"], "\\frac"),
    **dict.fromkeys(["dbinom", "tbinom"], "\\binom"),
    **dict.fromkeys(["times", "cdot", "ast"], "*"),
    **dict.fromkeys(["le", "leq", "leqslant"], "<="),
    **dict.fromkeys(["ge", "geq", "geqslant"], ">="),
    **dict.fromkeys(["emptyset", "varnothing"], "\\{\\}"),
    **dict.fromkeys(["circ", "degree"], "°"),
    **{"div": "/", "lt": "<", "gt": ">", "langle": "(", "rangle": ")", "approx": "≈"},
    **{"%": "%", "$": "¤", "euro": "€", "pounds": "£", "lbrace": "\\{", "rbrace": "\\}"},
}
_NAMES = (
    r"(?:arc|a)?(?:sin|cos|tan)h?|cot|sec(?= ?\(|\^\S{1,3} ?[(xX]| [a-z]\b)|csc|ln|log|exp|sqrt|pi"
    r"|[aA]bs(?=\()"
)
_TOKEN = r"\{(?:[^{}]|\{[^{}]*\})*\}|\\[a-z]+|[0-9a-zA-Z]"
_DELIMITED = re.compile(r"(?<!\\)(\$\$?)(.{1,400}?)(?<!\\)\1(?!\d)", re.DOTALL)
_GROUPED = re.compile(
    r"[(\[]|\\\{|[)\]]|\\\}|(?<![\d.])[1-9]\d{0,2}(?:,\d{3})+(?!\d)"
    r"|(?<![\d.])[1-9]\d?(?:,\d\d)+,\d{3}(?!\d)"  # As written in India.
)


def _braced(token: str) -> str:
    return token if token.startswith("{") else f"{{{token}}}"


def _improper(mixed: re.Match[str]) -> str:
    whole, above, below = map(int, mixed.groups())
    return f"\\frac{{{whole * below + above}}}{{{below}}}" if above < below else mixed[0]


def _repeating(number: re.Match[str]) -> str:
    whole, fixed, cycle = number[1] or "0", number[2], number[3]
    above = int(whole + fixed + cycle) - int(whole + fixed)
    return f"\\frac{{{above}}}{{{'9' * len(cycle)}{'0' * len(fixed)}}}"


def _commands(names: re.Match[str]) -> str:
    """Functions with no backslash, also when run together with `x`, as in `xsinx`."""
    return re.sub(_NAMES, lambda name: f"\\{name[0].lower()}", names[0] + "(")[:-1]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_CHARACTERS)


_Replacement = str | Callable[[re.Match[str]], str]
_RULES: tuple[tuple[str, _Replacement], ...] = (
    (r"[⁻⁰¹²³⁴-⁹]+", lambda power: f"^{{{_plain(power[0])}}}"),
    (r"[¼-¾⅐-⅞]", lambda part: "\\frac{{{}}}{{{}}}".format(*_plain(part[0]).split("/"))),
    (r"[^\x00-\x7f]+|~", lambda other: _plain(other[0].translate(_CHARACTERS))),
    (r"(?<=\d)(?:\{,\}|,\\! *|\\, *)(?=\d{3})", ""),
    (r"\\([a-zA-Z]+|[^a-zA-Z])", lambda command: _COMMANDS.get(command[1], command[0])),
    (r"\\mathbb ?\{?R\}?", r"(-\\infty,\\infty)"),
    (r"\\(?:math(?:bf|it)|boldsymbol|operatorname|boxed|fbox) ?\{([^{}]*)\}", r"\1"),
    (r"\\(?:text[a-z]{0,6}|mbox|mathrm) ?\{([^{}]*)\}", r" \1"),
    (r"\\(begin|end)\{(?:[pb]?matrix|array)\}(?:\{[lcr]+\}(?= ))?", r"\\\1{matrix}"),
    (r"\\\\\s*(?=\\end)", ""),
    (r"\s+", " "),
    (r"(?:US)?\$", "¤"),
    (r"\^ ?\{? ?° ?\}|\^ ?°", "°"),
    (r"°(?=[,)\]])", ""),
    (r"^ ?\{([^{}]*, [^{}]*)\}", r"\\{\1\\}"),
    (r"^ ?([a-zA-Z]) ?≈", r"\1="),
    (r"(?<=[\w})]) ?≈ ?-?\d*\.\d+(?:\.{3}|\\l?dots)?", ""),
    (r"(?<=\d) (?=\d{3}(?![\d/]))", ""),
    (r"(?<=[\w)}\]|]) ?\*\* ?(?=[\w({-])", "^"),
    (rf"(?<![\\a-zA-Z])(?:[xX]?(?:{_NAMES}))+[xX]?(?![a-zA-Z])", _commands),
    (r"(?i)(?<![\\a-z])(?:infinity|inf|oo)(?![a-z])", r"\\infty"),
    (r"(?<=[)\]]) ?[Uu] ?(?=[(\[])", r"\\cup"),
    (r"\+/-", r"\\pm "),
    (r"\|([^|]+)\|", r"\\lvert \1\\rvert "),
    (r"\\sqrt ?\[([^\]]{1,40})\]", r"\\sqrt_{\1}"),
    (r"(\\sqrt(?:_\{[^{}]+\})?) ?(\d+(?:\.\d+)?|[a-zA-Z]|\\pi)", r"\1{\2}"),
    (rf"\\frac ?({_TOKEN}) ?({_TOKEN})", lambda f: f"\\frac{_braced(f[1])}{_braced(f[2])}"),
    (r"(?<![\d.^/_])(\d{1,400}) ?\\frac\{(\d{1,400})\}\{(\d{1,400})\}", _improper),
    (r"(?<![\d.^/_])(\d{1,400}) (\d{1,400})/(\d{1,400})(?![\d.])", _improper),
    (r"(?<!\d)(\d{0,400})\.(\d{0,400})\\overline\{(\d{1,400})\}", _repeating),
    (r"(?<![\d.^/])([\d.]+) ?[*x] ?10 ?\^ ?(?:\{([-+]?\d+)\}|([-+]?\d+))", r"\1e\2\3"),
)
_COMPILED = tuple((re.compile(pattern), replacement) for pattern, replacement in _RULES)


def tidy(text: str) -> str:
    """The same answer in the grammar's spelling. A dollar sign that means money becomes `¤`."""
    text = _DELIMITED.sub(r"\2", text.strip())
    for pattern, replacement in _COMPILED:
        text = pattern.sub(replacement, text)
    return _without_thousands(text).strip().removesuffix(".").strip()


def _without_thousands(text: str) -> str:
    """`12,102` is a number, but `(12,102)` is a pair."""
    depth = 0

    def join(found: re.Match[str]) -> str:
        nonlocal depth
        depth += (found[0][-1] in "([{") - (found[0][-1] in ")]}")
        return found[0] if depth else found[0].replace(",", "")

    return _GROUPED.sub(join, text)
