"""What the letters in an answer stand for: variables, as the question has them, or units."""

import re

_MAX_QUESTION = 4000
_UPRIGHT = re.compile(r"\\(?:text[a-z]*|mbox|mathrm) ?\{[^{}]*\}")
_COMMAND = re.compile(r"\\[a-zA-Z]+")
_ALONE = re.compile(r"(?<![\w'’/\\.])[a-zA-Z](?![^\W_]|[/'’])|(?<=\d)[a-zA-Z](?= ?[-+] ?\w)")
_AS_UNIT = re.compile(
    r"[\d}](?:[\s~$]|\\[,;: ]){1,4}[a-zA-Z]\b|\b(?:in|into|to|per|many|nearest) [a-zA-Z]\b"
    r"| \([a-zA-Z]\)"
)
_HAS_VALUE = re.compile(r"\b([a-zA-Z])\$? ?= ?\$?-?[\d.]++(?![a-zA-Z(^*]| ?[-+])")
_IN_TERMS_OF = re.compile(r"in terms of ((?:[\s$,]|\\[()]|\band\b|\b[a-zA-Z]\b){1,60})")
_WITH_RESPECT_TO = re.compile(r"_\{d[a-z]\}(?=')")


def letters_in(expression: str) -> frozenset[str]:
    """Those outside LaTeX's commands and upright text."""
    return frozenset(re.findall("[a-zA-Z]", _COMMAND.sub("", _UPRIGHT.sub("", expression))))


def variables_of(question: str, reference: str) -> frozenset[str]:
    """The letters that the question asks for, or that it leaves open and the reference uses."""
    question = question[-_MAX_QUESTION:]
    asked = letters_in("".join(_IN_TERMS_OF.findall(question)).replace("and", ""))
    alone = _ALONE.findall(_AS_UNIT.sub(" ", _UPRIGHT.sub(" ", question)))
    return asked | letters_in(reference).intersection(alone).difference(
        _HAS_VALUE.findall(question)
    )


def in_the_same_letters(one: str, other: str, question: str) -> tuple[str, str]:
    """Two tidy expressions with one name for an arbitrary constant, and for a derivative.

    `C` is `c` unless something here uses both. `dy/dx` is `y'` unless there is also a `dt`.
    """
    if len(set(_WITH_RESPECT_TO.findall(one + other))) == 1:
        one, other = _WITH_RESPECT_TO.sub("", one), _WITH_RESPECT_TO.sub("", other)
    if "C" in one + other:
        used = (letters_in(one), letters_in(other), _ALONE.findall(question[-_MAX_QUESTION:]))
        if not any("c" in letters and "C" in letters for letters in used):
            one, other = one.replace("C", "c"), other.replace("C", "c")
    return one, other
