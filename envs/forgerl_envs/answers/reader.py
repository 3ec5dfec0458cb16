"""Finds the final answer in a reply."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from forgerl_envs.answers.markup import normalise, unwrap

_THINK = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)
_TAG = re.compile(r"< ?(/?) ?(?:final[_ ])?answer ?>", re.IGNORECASE)
_BRACES = re.compile(r"\\boxed ?\{|\\.|[{}]")
_FENCED = re.compile(r"```.*?```", re.DOTALL)
_HEDGE = re.compile(r"[ $*,]{0,8}\bor\s", re.IGNORECASE)
_AFTERWORD = re.compile(
    r"\n[ *#_]{0,8}(?:explanation|reasoning|justification|verification)[*_]{0,3}(?::|\n)", re.I
)
_END_OF_TURN = re.compile(r"(?:<\|\w{1,20}\|>|</s>|<eos>|<end_of_turn>)\Z")
_WORD = re.compile(r"[^\W\d_]{2,}")
_PLACEHOLDERS = frozenset(["", "...", "…", "answer here", "your answer", "your answer here"])


class _Span(NamedTuple):
    start: int
    end: int
    content: str


def without_thinking(text: str) -> str:
    """The reply outside its `<think>` blocks. If one is never closed, nothing is left.

    A lone `</think>` closes a block that the chat template opened.
    """
    kept: list[str] = []
    position, thinking = 0, False
    for tag in _THINK.finditer(text):
        if tag[1] and not thinking:
            kept.clear()
        elif not thinking:
            kept.append(text[position : tag.start()])
        position, thinking = tag.end(), not tag[1]
    return "" if thinking else "\n".join(filter(None, [*kept, text[position:]]))


def final_answer(text: str, labels: Sequence[str] = ("answer",)) -> str | None:
    """The reply's one answer, unwrapped. None if it gives none, or several different ones.

    It is taken from `<answer>` tags or `\\boxed{}`; failing those, from after a label and a colon
    to the end; then from after "the answer is", from a code block, or else it is the whole reply.
    """
    text = _END_OF_TURN.sub("", without_thinking(text).replace("\r\n", "\n").strip())
    heading, phrase = _label_patterns(tuple(labels))
    enclosed = _enclosed(text, heading, phrase)
    if enclosed:
        if any(_HEDGE.match(text, span.end) for span in enclosed):
            return None
        rivals = _rivals(text, enclosed, heading)
        return _agreed([span.content for span in enclosed], rivals)
    labelled = _labelled(text, heading) or _labelled(text, phrase)
    if labelled:
        return _agreed(labelled[-1:], labelled[:-1])
    return _agreed(_FENCED.findall(text) or [text], [])


@lru_cache(maxsize=256)
def _label_patterns(labels: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """A label that heads a line or a sentence, and one anywhere in a sentence."""
    label = "|".join(map(re.escape, sorted(labels, key=len, reverse=True)))
    colon = r"[*_]{0,3}[ \u00a0\u202f]?[:：]"
    bold = r"(?:(?<=[*_][:：])|(?:\*{1,3}|__)(?=\s)|\*\*(?![^\n]{0,200}\*\*))?"
    heading = (
        rf"(?:^[ \t>#-]{{0,8}}|(?<=[.!?] )|(?<=。))[*_]{{0,3}}(?:(?:the|my) )?(?:final )?"
        rf"(?:{label})(?:{colon}{bold}|[*_]{{0,3}} ?(?=\n))"
    )
    phrase = rf"(?<![a-z])(?:{label})(?: is\b(?:{colon})?|{colon}){bold}"
    return re.compile(heading, re.I | re.M), re.compile(phrase, re.I)


def _enclosed(text: str, heading: re.Pattern[str], phrase: re.Pattern[str]) -> list[_Span]:
    """What stands in tags and boxes, in order. A box inside a tag counts once."""
    spans: list[_Span] = []
    position = 0
    for tag in _tags(text):
        spans += _boxes(text, position, tag.start)
        inner = [box.content for box in _boxes(tag.content, 0, len(tag.content))]
        if len(inner) < 2 or len(set(inner)) > 1:
            lead = heading.match(tag.content) or phrase.search(tag.content, 0, 30)
            inner = [tag.content[lead.end() if lead else 0 :]]
        spans.append(tag._replace(content=inner[0]))
        position = tag.end
    spans += _boxes(text, position, len(text))
    return [span for span in spans if span.content.strip().lower() not in _PLACEHOLDERS]


def _tags(text: str) -> Iterator[_Span]:
    opened = None
    for tag in _TAG.finditer(text):
        if tag[1] and opened and text[opened.end() : tag.start()] != " and ":
            yield _Span(opened.start(), tag.end(), text[opened.end() : tag.start()].strip())
        opened = None if tag[1] else tag
    # A sampler that stops at `</answer>` leaves it out. Talk of the tags is no tag.
    if opened and not text[opened.end() : opened.end() + 4].startswith((" tag", "`")):
        yield _Span(opened.start(), len(text), text[opened.end() :].strip())


def _boxes(text: str, start: int, end: int) -> Iterator[_Span]:
    if text.find("\\boxed", start, end) < 0:
        return
    opened, depth = None, 0
    for token in _BRACES.finditer(text, start, end):
        if token[0].startswith("\\boxed") and not opened:
            opened, depth = token, 1
        elif opened and token[0] not in ("\\{", "\\}"):
            depth += token[0].endswith("{") - (token[0] == "}")
            if not depth:
                yield _Span(opened.start(), token.end(), text[opened.end() : token.start()])
                opened = None


def _labelled(text: str, label: re.Pattern[str]) -> list[str]:
    """What follows each label, up to the next label or a closing explanation."""
    marks = list(label.finditer(text))
    ends = [mark.start() for mark in marks[1:]] + [len(text)]
    found = []
    for mark, end in zip(marks, ends, strict=False):
        content = _AFTERWORD.split(text[mark.end() : end], maxsplit=1)[0].strip()
        line_start = text[max(0, mark.start() - 20) : mark.end()].rpartition("\n")[2]
        if line_start.count("**") % 2:  # The bold that began before the label ends after it.
            before, closed, after = content.rpartition("**")
            content = before + after if closed else content
        found.append(content)
    return [content for content in found if content.strip("*_")]


def _rivals(text: str, enclosed: list[_Span], heading: re.Pattern[str]) -> list[str]:
    """Labelled answers outside the tags and boxes, but for those that only lead up to one."""
    starts = [0, *(span.end for span in enclosed)]
    rivals = []
    for start, span in zip(starts, [*enclosed, None], strict=True):
        between = text[start : span.start].rpartition("\n")[0] if span else text[start:]
        for content in _labelled(between, heading):
            line = unwrap(content.partition("\n")[0])
            if any(map(str.isalnum, line)) and len(_WORD.findall(line)) < 4 and line[-1] != ":":
                rivals.append(content)
    return rivals


def _agreed(candidates: list[str], rivals: list[str]) -> str | None:
    """The last candidate, if all the others equal it and every rival begins with it."""
    answer = unwrap(candidates[-1])
    if len(candidates) == 1 and not rivals:
        return answer or None
    gist, lines = _gist(answer), answer.count("\n") + 1
    for other in dict.fromkeys(candidates[:-1]):
        if _gist(other) != gist:
            return None
    for rival in dict.fromkeys(rivals):
        if _gist("\n".join(unwrap(rival).split("\n")[:lines])) != gist:
            return None
    return answer or None


def _gist(answer: str) -> str:
    return normalise(answer).replace(" ", "").replace("**", "^")
