"""Finds the final answer in a reply: the last explicit one, or else how the reply closes."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from forgerl_envs.answers.explicit import Form, marked_answers, opens_alternative
from forgerl_envs.answers.markup import unwrap
from forgerl_envs.answers.numbers import read_number
from forgerl_envs.answers.reasoning import visible
from forgerl_envs.answers.vocabulary import Vocabulary, vocabulary

_WINDOW = 20_000
"""Prose around an answer is looked for within this many characters, and `_MAX_LINES` lines."""
_MAX_LINES = 400

_WORD = re.compile(r"[^\W\d_]{2,}")
_RUNS = re.compile(r"([^\W\d_]+)|(-?\d+)|[*.\s]+")
_ONE_TOKEN = re.compile(r"[*$`]{0,2}-?\w[\w.,/]{0,30}(?<!,)[*$`.]{0,3} *")
_CORRECTION = re.compile(r"\W{0,3}(?:correction|actually|wait,? no|no,? wait)\b", re.IGNORECASE)
_ROW = re.compile(r"[^a-zA-Z=]*")
_AFTERWORD = re.compile(
    r"[ *#_]{0,8}(?:explanation|reasoning|reason|justification|verification|note|check)"
    r"[*_]{0,3}(?::|\Z)|-{3,}\Z",
    re.IGNORECASE,
)
_FAREWELL = re.compile(
    r"(?:\n|(?<=[.!] ))(?:Let me know|(?:I h|H)ope (?:this|that|it)|Feel free|Would you like|"
    r"If you (?:need|have|want|would)|Done[.!]?\Z|-{3,}\Z)[^\n]*\Z"
)
_FORMULA = r"(?>\\(?:text\w*+\{[^{}]*+\}|[a-zA-Z]++)|[a-zA-Z](?![a-zA-Z]{2})|[\W\d_]){1,400}?"
_COMMENT = r"(?:\. +(?=[A-Z][a-z]* )|,? (?=because |since ))"
_SHORT_ANSWER = re.compile(rf"(\S{{1,40}}?|{_FORMULA}){_COMMENT}")
_FIRST_SHORT_ANSWER = re.compile(rf"(\S{{1,40}}?){_COMMENT}")
_BOLD = re.compile(r"\*\*([^*\n]{1,60})\*\*")


class Answer(NamedTuple):
    text: str
    """As written, less the prose around it."""
    explicit: bool
    last_line: str = ""
    """Of a reply with no explicit answer. It may follow `text`, where that is a code block."""
    first_line: str = ""


def find_answer(
    text: str,
    labels: Sequence[str] = ("answer",),
    language: str = "en",
    *,
    restates: Callable[[str, str], bool] = lambda rival, answer: False,
    first_rules: bool = False,
) -> Answer | None:
    """The reply's answer with its markup. None if it is missing, unfinished or hedged.

    What "or" offers beside a box or a tag is no hedge if it only `restates` the answer.
    `first_rules` are the first release's, on which the versions of its data sets depend.
    """
    text, words = visible(text), vocabulary(language, first_rules)
    marked = next(marked_answers(text, tuple(labels), words), None)
    if marked is None or marked.form is Form.UNMARKED:
        text = _without_farewell(marked.content.strip() if marked else text)
        first, last = text.partition("\n")[0], text.rpartition("\n")[2]
        return Answer(_closing(text), False, last, first) if text else None
    content = marked.content if marked.form is Form.ENCLOSED else _opening(marked.content, words)
    if marked.offered and all(restates(rival, marked.offered[0]) for rival in marked.offered[1:]):
        content = marked.offered[0]
    return Answer(content.strip(), True) if content.strip() else None


def final_answer(
    text: str, labels: Sequence[str] = ("answer",), language: str = "en"
) -> str | None:
    """The reply's final answer, unwrapped. None if it is missing, unfinished or hedged.

    It is the last tag, box, label, `####` or "the answer is". With none of them, it is the last
    code block, or what follows the reply's prose.
    """
    answer = find_answer(text, labels, language)
    if answer is None:
        return None
    if not answer.explicit and len(answer.text) < 400 and _is_prose(answer.text):
        bold = _BOLD.findall(answer.text)
        alone = len(bold) == 1 and not re.search(r"\d|\bnot\b", _BOLD.sub("", answer.text))
        if alone and read_number(bold[0]) is not None:
            return str(bold[0])
    return unwrap(answer.text) or None


def _without_farewell(text: str) -> str:
    farewell = _FAREWELL.search(text, max(len(text) - 300, 0))
    return text[: farewell.start()].rstrip() if farewell else text


def _is_prose(line: str) -> bool:
    line = line.rstrip(" *_")
    if line.endswith(("。", "：")) and len(line) > 8:
        return True
    words = len(_WORD.findall(line[:200]))
    return words >= 1 if line.endswith(":") else words >= 3 and line.endswith((".", "!", "?", "।"))


def _alike(line: str, other: str) -> bool:
    """Whether two lines have one pattern, as the rows of a grid or the steps of a plan do."""
    shapes = [_RUNS.sub(lambda run: str(run.lastindex or ""), text[:80]) for text in (line, other)]
    return shapes[0][:20] == shapes[1][:20] and not line.rstrip("* ").endswith(":")


def _opening(content: str, words: Vocabulary) -> str:
    """What follows a label, up to the prose that comments on it. An alternative stays in."""
    if content.startswith("```") and (end := content.find("```", 3)) > 0:
        return content if opens_alternative(content, end + 3, words) else content[: end + 3]
    first, *others = content[:_WINDOW].split("\n", _MAX_LINES)[:_MAX_LINES]
    end, previous = len(first), first
    for line in others:
        comments = _is_prose(line) or (line.strip() and _ONE_TOKEN.fullmatch(first))
        prose = comments and not _is_prose(first) and not _alike(line, first)
        apart = not previous.strip() and line.strip() and (_is_prose(line) or _is_prose(first))
        ends = _AFTERWORD.match(line) or prose or (apart and not first.rstrip("* ").endswith(":"))
        if ends and _CORRECTION.match(line):
            return ""
        if ends and not opens_alternative(line, 0, words):
            content = content[:end].rstrip()
            break
        end, previous = end + 1 + len(line), line
    short = (_FIRST_SHORT_ANSWER if words.first_rules else _SHORT_ANSWER).match(content)
    if short and "\n" not in content and not opens_alternative(content, short.end(), words):
        if _CORRECTION.match(content, short.end()) and not words.first_rules:
            return ""
        return short[1] if short[1].title() not in ("Mr", "Mrs", "Dr", "St") else content
    return content if words.first_rules else _without_farewell(content) or content


def _closing(text: str) -> str:
    """The last code block, or the lines at the end that are of one kind."""
    before, fence, after = text.rpartition("```")
    if fence and text.count("```") % 2 == 0:
        after = after.strip()
        if not after or after == "." or _is_prose(after.rpartition("\n")[2]):
            return f"```{before.rpartition('```')[2]}```"
        text = after
    elif fence and after.strip():
        return fence + after
    *earlier, last = text[-_WINDOW:].rsplit("\n", _MAX_LINES)[-_MAX_LINES:]
    size, kept, below, gap = len(last), len(last), last, False
    for line in reversed(earlier):
        size += 1 + len(line)
        if not line.strip():
            gap = True
            continue
        gap = gap and not (_ROW.fullmatch(line) and _ROW.fullmatch(below) and " " in last.strip())
        if (gap or _is_prose(line) or _is_prose(last)) and not _alike(line, below):
            return text[-kept:]
        kept, below, gap = size, line, False
    return text
