"""What a brief asks for, judged by its words, so that a refusal costs no tokens."""

import re
from collections.abc import Mapping

from forgerl_envs.core.errors import RequestError, quoted
from forgerl_envs.forge.teams.live.codebase import Kind

PRODUCTS: Mapping[Kind, str] = {
    Kind.SERVICE: "an HTTP service",
    Kind.LIBRARY: "a library",
    Kind.CLI: "a command-line tool",
    Kind.PATCH: "a patch",
}
_NAMES: Mapping[Kind, str] = {
    Kind.SERVICE: r"\b(an?|the|this) ([\w-]+ ){0,2}(service|server|backend)\b"
    r"|\b(REST|HTTP|JSON|web) API\b",
    Kind.CLI: r"\b(command[- ]line|CLI|console script)\b",
    Kind.LIBRARY: r"\b(an?|this) ([\w-]+ ){0,2}(?<!standard )(library|package|module)\b(?!'| of)",
}
_NAMED_FIRST, _NAMED_LATER = 6, 2
"""A brief mostly names its product first, and then what the product works on."""
_SIGNS: Mapping[Kind, Mapping[str, int]] = {
    Kind.SERVICE: {
        r"(?-i:\b(GET|POST|PUT|PATCH|DELETE)\b)[ `|]+/": 8,
        r"\b(endpoints?|routes?|HTTP|answers [245]\d\d)\b": 1,
    },
    Kind.CLI: {
        r"\b(stdin|stdout|stderr|standard (input|output|error)|exits? (with|code|status|\d))": 2,
        r"(?<![\w-])--[a-z]|^\s*\$ \w|\busage:": 2,
        r"\b(tool|command|script|utility|terminal)\b": 1,
        r"\bprints?\b": 1,
    },
    Kind.LIBRARY: {
        r"^\s*(>>> |from \w[\w.]* import |import \w+$)": 3,
        r"`[\w.]+\([^`]*\)[^`]*`": 1,
        r"\b(functions?|class(es)?|raises?)\b": 1,
    },
}
"""Each pattern counts once, with its weight."""
_LANGUAGE = (
    r"(?-i:Rust|Go|Golang|Java|JavaScript|TypeScript|Node(\.js)?|C|C\+\+|C#|Ruby|Kotlin|Swift)"
)
_FRAMEWORK = r"(django|flask|fastapi|pandas|numpy|scipy|pytorch|sqlalchemy|postgres(ql)?|redis)"
_BEYOND: Mapping[str, str] = {
    rf"\b(written|write it|implemented|build it|tool|library|service) in {_LANGUAGE}(?![\w+#-])"
    rf"|\ban? {_LANGUAGE} (library|crate|package|CLI|program|service|command[- ]line)": (
        "it writes only Python"
    ),
    r"\b(an?|the) (React|Vue|iOS|Android|mobile|desktop) (app|application|front ?end)\b"
    r"|\ban? (GUI|graphical|web ?site|browser extension)\b": "it makes no graphical interface",
    rf"\b(us(e|es|ing)|built on|backed by) `?{_FRAMEWORK}\b|\ban? {_FRAMEWORK} (app|service)": (
        "it uses only Python's standard library"
    ),
}
_NOT_ASKED_FOR = re.compile(r"\b(no|not|never|without|like|for|from|of|to|by|than)\b|n't", re.I)
_FLAGS = re.IGNORECASE | re.MULTILINE


def kind_of(brief: str) -> Kind | None:
    """None if the brief gives no sign. Raises `RequestError` for what a build cannot make."""
    for pattern, limit in _BEYOND.items():
        for found in re.finditer(pattern, brief, _FLAGS):
            clause = re.split(r"[.:;,\n]", brief[: found.start()])[-1]
            if not _NOT_ASKED_FOR.search(" ".join(clause.split()[-3:])):
                raise RequestError(
                    "cannot_build",
                    f"The brief asks for {quoted(found[0])}, which a build cannot do: {limit}. "
                    "Nothing was spent. If that is a misreading, give --kind.",
                )
    scores = {
        kind: sum(weight for sign, weight in signs.items() if re.search(sign, brief, _FLAGS))
        for kind, signs in _SIGNS.items()
    }
    named = {k: at.end() for k, name in _NAMES.items() if (at := re.search(name, brief, _FLAGS))}
    for kind, place in named.items():
        scores[kind] += _NAMED_FIRST if place == min(named.values()) else _NAMED_LATER
    first, second, _ = sorted(scores, key=lambda kind: -scores[kind])
    if scores[first] == scores[second] > 0:
        raise RequestError(
            "cannot_build",
            f"The brief reads as much like {PRODUCTS[first]} as like {PRODUCTS[second]}. "
            f"Give --kind {first} or --kind {second}.",
        )
    return first if scores[first] else None
