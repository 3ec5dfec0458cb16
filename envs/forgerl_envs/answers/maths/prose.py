"""Finds the one formula or number that a reply puts forward, among words or alone."""

import re
from itertools import count

from forgerl_envs.answers import Answer, number_in
from forgerl_envs.answers.maths.equality import has_unit, is_mathematical, restates

PROSE = re.compile(r"(?<![\\\w{])[^\W\d_]{2,}\b(?![({])|^\w: ")
"""Matches each word that is not part of a formula."""
_MAX_CHARS = 2000
_MAX_PARTS = 8
_EMPHASIS = re.compile(r"^```\w*\n|^[*`]+(?=\S)|[*`]+(?=\.?\Z)")
_DELIMITED = re.compile(r"(?:\$\$?|\\[(\[])(?P<formula>[^$]+?)(?:\$\$?(?!\d)|\\[)\]])")
_STATED = re.compile(r"(?:(?<= is )|(?<= are ))(?P<formula>[^\n$]{1,80}?)(?=\.?\Z)")
_OR = re.compile(r",? or |\\text\{,? ?or ?\}| \(or (?=[^()]*\)\.?\Z)")
_SHARE = re.compile(r" of (?:the|a|it|them|all)\b\D*")
_STAND_IN = 777_700
"""Formulas are numbered from here, so that the rule for a sentence's numbers can choose one."""


def formula_in(answer: Answer, question: str = "") -> str | None:
    """The answer if it is mathematics, or else the one formula or number in its sentence.

    Forms of one value that are joined by "or" count as the first.
    """
    first, *others = _OR.split(answer.text[: _MAX_CHARS + 1], _MAX_PARTS)
    if others and len(answer.text) <= _MAX_CHARS:
        formula = _one_formula(answer._replace(text=first), question)
        if formula and all(says_the_same(other, formula) for other in others):
            return formula
    return _one_formula(answer, question)


def says_the_same(phrase: str, formula: str) -> bool:
    """Whether a phrase, such as "three quarters of the whole", only restates the formula."""
    phrase = _SHARE.sub("", phrase).strip(" ,").removesuffix("(").strip()
    phrase = phrase if "(" in phrase else phrase.rstrip(").")
    other = _one_formula(Answer(phrase, explicit=False), "")
    return other is not None and restates(other, formula)


def _one_formula(answer: Answer, question: str) -> str | None:
    text = _EMPHASIS.sub("", answer.text[-_MAX_CHARS:]).strip()
    if len(answer.text) <= _MAX_CHARS and is_mathematical(text):
        return text
    for pattern in (_DELIMITED, _STATED):
        if formula := _put_forward(pattern, answer._replace(text=text), question):
            return formula
    if answer.explicit and not PROSE.search(text):
        return ("=" in text and number_in(answer)) or answer.text
    number = number_in(answer, question)
    units = re.findall(rf"{re.escape(number)} ?(?:°|[^\W\d_]+)", text) if number else ()
    return units[-1] if units and has_unit(units[-1]) else number


def _put_forward(pattern: re.Pattern[str], answer: Answer, question: str) -> str | None:
    """The formula that the sentence states, of those that the pattern finds.

    None for the last of several, if it works out a number: `a + b = 1 + 2 = 3`.
    """
    found = (match["formula"].strip() for match in pattern.finditer(answer.text))
    formulas = {str(number): formula for number, formula in enumerate(found, _STAND_IN)}
    if not formulas or str(_STAND_IN // 100) in answer.text:
        return None
    numbers = count(_STAND_IN)
    sentence = answer._replace(text=pattern.sub(lambda _: str(next(numbers)), answer.text))
    given = [number for number, formula in formulas.items() if f"${formula}$" in question]
    formula = formulas.get(number_in(sentence, "\n".join([question, *given])) or "")
    is_working = formula and "=" in formula and len(formulas) > 1 and number_in(answer, question)
    return formula if formula and not is_working and is_mathematical(formula) else None
