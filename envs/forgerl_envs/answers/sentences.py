"""Reads the one number or the one word out of an answer that is a sentence or an equation."""

import re
from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise

from forgerl_envs.answers.markup import unwrap
from forgerl_envs.answers.numbers import read_number
from forgerl_envs.answers.reader import Answer, find_answer
from forgerl_envs.answers.vocabulary import vocabulary

SENTENCE_END = re.compile(r"(?<=[^\s][.!?।۔؟])[ \t]+(?![a-z])|(?<=[。！？])|\n")
NUMBERING = re.compile(r"^ *\d+[.)] +(?=[\w*])", re.MULTILINE)
LONGEST_SENTENCE = 600

_NUMERAL = r"(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+"
_NUMBER = re.compile(
    rf"(?:(?<![\w)])[-−])?[$£€]?(?:{_NUMERAL})"
    r"(?:[eE][-+]?\d+| *[x×*·] *10(?:\^\(?[-+]?\d+\)?|[⁻⁰¹²³⁴-⁹]+)| ?/ ?\d+)?(?: ?%| percent\b)?"
)
_RESULT = re.compile(
    r"[=≈]|\b(?:is|are|equals|gives|makes|be|get|was|total of)\b|:(?= )", re.IGNORECASE
)
# Beside one of these, a number is only a part of the value, or a bound on it.
_CHANGES_BEFORE = re.compile(
    r"(?:[-+*/^×÷√<>≤≥≠±]|\w\(|\b(?:not|than|least|most|over|under|above|below|minus|negative|"
    r"twice|(?:half|root|square|third|quarter) of|up to)|n['’]t(?: be)?|\bnot be)"
    r" {0,4}\(?\Z|[A-Za-z_]\Z",
    re.IGNORECASE,
)
_CHANGES_AFTER = re.compile(
    r", ?\[|"  # An element of a list.
    r"[A-Za-z_²³]|!\S| ?[-+*/^×÷√<>≤≥±π\\](?![a-z]{3})| (?:hundred|thousand|[mb]illion|dozen|"
    r"squared|cubed|factorial|pi|and a half|or|(?:is|was)(?: wrong| not| incorrect|n['’]t))\b",
    re.IGNORECASE,
)
_BOLD = re.compile(r"(?<![\w)])\*\*([^*\n]{1,80})\*\*(?![\w(])")
_ASIDE = re.compile(r",? (?:because|since)\b|, (?:not|as) | \((?=[^)]*[a-z+]).*\)\W*\Z")
_YES_OR_NO = re.compile(r"\W{0,3}(yes|no|true|false)\W{0,3}[,.:;—-] ?\S+ \S", re.IGNORECASE)
_PREPOSITION = re.compile(r"\b(?:in|into|on|for|per|with|from|after|among|across|by)\b")
_LISTED = re.compile(r"(?:[,;/]|\band)\W*\Z")
_NO_NAME = re.compile(r"\W*(?:it|this|that|there|he|she|the|my|our|its|so|answer)\b", re.IGNORECASE)
_MAX_QUESTION = 8000
"""Only so much of a question's end is searched for what it gives."""
_ARTICLE = re.compile(r"\A(?:an?|the) +", re.IGNORECASE)


def final_number(text: str, labels: Sequence[str] = ("answer",)) -> Fraction | None:
    """The exact value of a reply's final answer, if that holds one number. `5%` is 1/20."""
    answer = find_answer(text, labels)
    spelt = re.sub("[$£€]", "", (answer and number_in(answer)) or "")
    value = read_number(spelt.removesuffix("%"))
    return value / 100 if value and spelt.endswith("%") else value


def number_in(answer: Answer, question: str = "") -> str | None:
    """The answer's one number as it is written: `1,330`, `$5`, `3/4`, `12%`.

    In a sentence with several, it is the one in bold, the one after the last "is" or "=", or
    the only one that the `question` did not give.
    """
    if len(answer.text) < 2000 and read_number(plain := unwrap(answer.text)) is not None:
        return plain
    sentence = _sentence(answer, re.compile(r"\d"))
    if sentence is None:
        return None
    plain = unwrap(_BOLD.sub(r"\1", sentence).replace("\\$", "$")).replace("**", "^")
    plain = re.sub(r"\\[()\[\]]|(?<=[\d)])\$|\((-?[\d.]+/[\d.]+)\)", r"\1", plain)
    numbers = list(_NUMBER.finditer(plain))
    if len(numbers) > 1:
        bold = [found for text in _BOLD.findall(sentence) for found in _NUMBER.findall(text)]
        numbers = [n for n in numbers if [n[0]] == bold][-1:] or _put_forward(numbers, question)
    if len(numbers) != 1:
        return None
    number = numbers[0]
    if _CHANGES_BEFORE.search(plain[: number.start()]) or _CHANGES_AFTER.match(plain, number.end()):
        return None
    return number[0].replace(" percent", "%")


def _put_forward(numbers: list[re.Match[str]], question: str) -> list[re.Match[str]]:
    """Of a sentence's numbers, the one that it states as the result. Empty if none stands out."""
    sentence = numbers[0].string
    result = max((sign.end() for sign in _RESULT.finditer(sentence)), default=len(sentence))
    stated = [number for number in numbers if number.start() >= result]
    lead = sentence[result : stated[0].start()] if stated else ""
    if len(stated) == 1 and not any(map(str.isalpha, lead)):
        return stated
    question = question[-_MAX_QUESTION:]
    given = set(map(_size, _NUMBER.findall(question) + re.findall(r"[A-Za-z]{3,9}", question)))
    new = [number for number in numbers if _size(number[0]) not in given - {None}]
    if len(new) == 1 and not any(_are_parts(*pair) for pair in pairwise(numbers) if new[0] in pair):
        return new
    return [] if _PREPOSITION.search(lead) else stated


def _size(number: str) -> Fraction | None:
    return read_number(re.sub(r"[$£€%]| percent", "", number))


def _are_parts(first: re.Match[str], second: re.Match[str]) -> bool:
    """Whether two numbers make one list or one measure: `7, 84`, `3:45`, `5 feet 7 inches`."""
    gap = first.string[first.end() : second.start()]
    joined = len(re.findall(r"\w+", gap)) < 2 and not _PREPOSITION.search(gap)
    return joined or bool(_LISTED.search(gap))


def word_in(answer: Answer, question: str = "") -> str | None:
    """An answer of one word or name: it stands alone, in bold, or after the last "is".

    In "Paris is the capital", it is the subject, if the rest only repeats the `question`.
    """
    plain = unwrap(answer.text)
    if len(plain[:200].split()) == 1:
        return plain
    sentence = _sentence(answer, re.compile(r"\w"))
    if sentence is None:
        return None
    if verdict := _YES_OR_NO.match(sentence):
        return verdict[1]
    bold = _BOLD.findall(sentence)
    if len(bold) > 1 or re.search(r"\bnot\b|n['’]t\b", sentence):
        return None
    stated = bold[0] if bold else _RESULT.split(sentence)[-1]
    subject, repeats, rest = sentence.partition(" is the ")
    asked = _words(question[-_MAX_QUESTION:]) if repeats and not bold else set()
    if asked and _words(rest) <= asked and not _NO_NAME.match(subject):
        stated = subject
    return _ARTICLE.sub("", unwrap(stated)) or None


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _sentence(answer: Answer, candidate: re.Pattern[str]) -> str | None:
    """The last sentence, less its reason. None if it hedges, asks, or ends a list of guesses."""
    after_block = answer.text.startswith("```") and candidate.search(answer.last_line[-2000:])
    text = answer.last_line if after_block else answer.text
    text = unwrap(text) if text.startswith(("```", "$$", "\\[")) else text
    parts = [
        part.strip()
        for part in SENTENCE_END.split(NUMBERING.sub("", text[-4 * LONGEST_SENTENCE :]))
    ]
    *earlier, last = [part for part in parts if candidate.search(part)] or [""]
    if not answer.explicit and not text.endswith(last):
        return None
    if len(last) > LONGEST_SENTENCE or last.endswith("?"):
        return None
    if earlier and answer.explicit and (opening := _YES_OR_NO.match(text)):
        last = opening[1] if not vocabulary().alternative.search(text[:2000]) else ""
    elif earlier and len(earlier[-1].split()) == 1 and unwrap(earlier[-1]) != unwrap(last):
        return None
    if re.search(
        r"\b(?:or|either|maybe|perhaps|possibly|between)\b(?! (?:equal|more))", last, re.I
    ):
        return None
    aside = _ASIDE.search(last)
    return last[: aside.start()] if aside and candidate.search(last[: aside.start()]) else last
