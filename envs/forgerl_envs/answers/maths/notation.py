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
        **{"′": "'", "∣": "|", "∖": "\\setminus "},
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
    **dict.fromkeys(["ne", "neq"], "≠"),
    **dict.fromkeys(["mid", "vert"], "|"),
    **{"middle": "", "colon": ":", "prime": "'", "backslash": "\\setminus"},
    **{f"var{letter}": f"\\{letter}" for letter in ("epsilon", "phi", "theta")},
    **dict.fromkeys(["circ", "degree"], "°"),
    **{"div": "/", "lt": "<", "gt": ">", "langle": "(", "rangle": ")", "approx": "≈"},
    **{"%": "%", "$": "¤", "euro": "€", "pounds": "£", "lbrace": "\\{", "rbrace": "\\}"},
}
_NAMES = (
    r"(?:arc|a)?(?:sin|cos|tan)h?|cot|sec(?= ?\(|\^\S{1,3} ?[(xX]| [a-z]\b)|csc|ln|log|exp|sqrt|pi"
    r"|[aA]bs(?=\()"
)
_TOKEN = r"\{(?:[^{}]|\{[^{}]*\})*\}|\\[a-z]+|[0-9a-zA-Z]"
_REALS = r"\(-\\infty,\\infty\)"
_INDEX = r"(\d|n|\{\d{1,4}\}|\{n\})"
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


def _greek(letters: re.Match[str]) -> str:
    names = (unicodedata.name(letter).split() for letter in letters[0])
    spelt = (name[-1].lower() if "SMALL" in name else name[-1].title() for name in names)
    return "".join(f"\\{name} ".replace("amda", "ambda") for name in spelt)


def _choices(symbol: re.Match[str]) -> str:
    """`C_9^3` counts combinations and `A_9^3` arrangements. `C_1^2` is a square."""
    total, chosen = (symbol[name].strip("{}") for name in ("total", "chosen"))
    if total.isdigit() and not (chosen.isdigit() and int(chosen) <= int(total)):
        return symbol[0]
    count = f"\\binom{{{total}}}{{{chosen}}}"
    return count if symbol["kind"] == "C" else f"{{{count}{{{chosen}}}!}}"


def _derivative(quotient: re.Match[str]) -> str:
    """`dy/dx` is one variable, `y_{dx}'`."""
    return f" {quotient['of']}_{{d{quotient['by']}}}" + "'" * int(quotient["order"] or 1)


def _counter_renamed(text: re.Match[str]) -> str:
    """In `7n, n \\in Z`, the letter does not matter."""
    return re.sub(r"\\[a-zA-Z]+|.", lambda t: "k_{Z}" if t[0] == text[1] else t[0], text[0])


def _excluded(numbers: re.Match[str]) -> str:
    return ",".join(f"x≠{number}" for number in numbers[1].split(","))


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).translate(_CHARACTERS)


_Replacement = str | Callable[[re.Match[str]], str]
_RULES: tuple[tuple[str, _Replacement], ...] = (
    (r"[⁻⁰¹²³⁴-⁹]+", lambda power: f"^{{{_plain(power[0])}}}"),
    (r"[¼-¾⅐-⅞]", lambda part: "\\frac{{{}}}{{{}}}".format(*_plain(part[0]).split("/"))),
    (r"[^\x00-\x7f]+|~", lambda other: _plain(other[0].translate(_CHARACTERS))),
    (r"(?<![ά-ώΑ-Ω])[α-ρσ-ωΑ-ΡΣ-Ω]{1,2}(?![ά-ώΑ-Ω])", _greek),
    (r"(?<=\d)(?:\{,\}|,\\! *|\\, *)(?=\d{3})", ""),
    (r"\\([a-zA-Z]+|[^a-zA-Z])", lambda command: _COMMANDS.get(command[1], command[0])),
    (r"\\mathbb ?\{?R\}?", r"(-\\infty,\\infty)"),
    (r"\\(?:math(?:bb|bf|it)|boldsymbol|operatorname|boxed|fbox) ?\{([^{}]*)\}", r"\1"),
    (r"\\(?:text[a-z]{0,6}|mbox|mathrm) ?\{([^{}]*)\}", r" \1"),
    (r"\\(begin|end)\{(?:[pb]?matrix|array)\}(?:\{[lcr]+\}(?= ))?", r"\\\1{matrix}"),
    (r"\\\\\s*(?=\\end)", ""),
    (r"\s+", " "),
    (r"(?:US)?\$", "¤"),
    (r"(?<=\d) \(([^\W\d_][^\W\d_]*(?:[ /][^\W\d_]+){0,3})\)(?=\.?\Z)", r" \1"),
    # Sets, as conditions on their members.
    (r"\\in ?R\b", r"\\in(-\\infty,\\infty)"),
    (
        rf"^ ?\\\{{ ?([a-z])(?: ?\\in ?{_REALS})? ?[|:](.+?)(?:, ?\1 ?\\in ?{_REALS})? ?\\\}}\.?\Z",
        r"\2",
    ),
    (r"^ ?\\\{([^|:]+)[|:]( ?[a-z] ?\\in ?[ZN]) ?\\\}\.?\Z", r"\1,\2"),
    (r"^.+?(?:,|\() ?([a-z]) ?\\in ?[ZN].*", _counter_renamed),
    (rf"^(?: ?[a-z] ?\\in)? ?(?:{_REALS}|R) ?(?:\\setminus|-) ?\\\{{(.+)\\\}}", _excluded),
    # Derivatives.
    (r"\^ ?\{ ?('[' ]*)\}|\^('+)", lambda primes: "'" * primes[0].count("'")),
    (
        r"\\(d{1,2})ot ?(?:\{ ?([a-zA-Z]) ?\}|([a-zA-Z]))",
        lambda dot: f"{dot[2] or dot[3]}_{{dt}}" + "'" * len(dot[1]),
    ),
    (
        r"(\\frac ?\{ ?)?(?<![a-zA-Z\\])d(?:\^\{?(?P<order>[1-4])\}?)? ?(?P<of>[a-zA-Z]|\\[a-z]+) ?"
        r"(?(1)\} ?\{|/) ?d ?(?P<by>[a-z])(?:\^(?:\d|\{\d\}))?(?(1) ?\}|(?![a-z]))",
        _derivative,
    ),
    # Counting.
    (rf"(?P<kind>[CAP])_(?P<total>{_INDEX})\^(?P<chosen>{_INDEX}|k|\{{k\}})", _choices),
    (rf"(?P<kind>[CAP])\^(?P<chosen>{_INDEX}|k|\{{k\}})_(?P<total>{_INDEX})", _choices),
    (r"(?<![a-zA-Z])(?P<kind>C)\((?P<total>\d{1,4}|n), ?(?P<chosen>\d{1,4}|k)\)", _choices),
    (
        rf"(?<![\w}})])(?:\{{\}})?[_^](?P<total>{_INDEX}) ?(?P<kind>[CP])_(?P<chosen>{_INDEX})",
        _choices,
    ),
    (r"\{([^{}\\]+)\\choose([^{}\\]+)\}", r"\\binom{\1}{\2}"),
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
