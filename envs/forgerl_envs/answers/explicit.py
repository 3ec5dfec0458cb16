"""Finds the answers that a reply marks as such: a tag, a box, a label, `####`, "the answer is"."""

import json
import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from forgerl_envs.answers.literals import json_fields
from forgerl_envs.answers.markup import normalise
from forgerl_envs.answers.reasoning import lower
from forgerl_envs.answers.vocabulary import Vocabulary

_MAX_MARKS = 60
"""How many of a reply's last marks are looked at, which bounds the time to read it."""
_MAX_BRACES = 20_000
_MAX_JSON = 50_000
_NEAR = 80
_RIVAL = 300
"""The longest text beside an answer that is tried as another form of it."""

_FINAL = ("", "final", "final_", "final ")
_BOX, _HASHES = "\\boxed", "####"
_BOX_OPENING = re.compile(r"\\boxed ?\{")
_BRACES = re.compile(r"\\[{}\\]|[{}]")
_TAG_OPENING = re.compile(r"< ?(/?) ?(?:final[_ ])?\Z", re.IGNORECASE)
_TAG_CLOSING = re.compile(r" ?>")
_CUT_TAG = re.compile(r"</\w{0,6}\Z")
_TALK_OF_TAGS = re.compile(r" tag|`| and </")
_HEADING = re.compile(
    r"(?:^[ \t>#-]{0,8}|[.!?] |。)[*_]{0,3}(?:(?:the|my) )?(?:(?:final|next) )?\Z", re.I | re.M
)
_AFTER_HASHES = re.compile(r" *(?:[^\n]{1,200}\Z|[-$\d.,/ ]{1,40}$)", re.MULTILINE)
_PLACEHOLDERS = frozenset(["", "...", "…", "answer here", "your answer", "your answer here"])
_COMMENT = re.compile(
    r" *(?:(?:indeed|also|now|still) )?(?:not |correct\b|wrong\b|incorrect\b|consistent|unique|"
    r"reasonable|final\b|right[.!,]|\w+(?:ed|en) (?:on|by|from|in|to|as|with|using|above)\b|"
    r"(?:confirmed|verified)\b|in (?:the|its|lowest|simplest|line|agreement)\b)",
    re.IGNORECASE,
)
_WITHDRAWAL = re.compile(
    r"\W{0,8}(?:(?:but|no|wait|oops)\W{1,3}){0,2}(?:that|this|which)(?: is| was|['’]s) "
    r"(?:wrong|incorrect|not right|not correct|a mistake)\b[.!,:]?"
    r"|\W{0,8}(?:wait,? no\b[.!,]?|no,? wait\b[.!,]?|correction:|actually,(?= it[^\n.]{2,12} \d))",
    re.IGNORECASE,
)
_GAP = re.compile(r"(?:[\s$*,.;(]|\\[()\[\]]|\\text\{|\\q?quad){0,10}")
_OPENERS = re.compile(r"(?:[ $*}]|\\[(\[]|\w ?=){0,8}\Z")
# In "$2x + 1 = 7$, or $x = \boxed{3}$" the working is restated. "$x = 2$, or" offers a rival.
_RESTATED = re.compile(
    r"\$(?![^$]*boxed)(?=[^$]*=)(?:[^$]*?[\w})] ?[-+=]){2}[^$]*(?:\$,|,\$) or .{0,8}\Z"
)
_CHECKING = re.compile(r"(?:check|verify|confirm|test)(?:ing)? (?:our|the|my|this|that) \Z", re.I)
_MIXED = re.compile(r"(\d{1,9}) ?\\[dt]?frac\{(\d{1,9})\}\{(\d{1,9})\}")
_SPACING = r"(?:[ $]|\\[(), ]|\\q?quad)*"
_LISTING = re.compile(rf"{_SPACING}(?:,|,? ?and){_SPACING}(?P<name>[a-zA-Z](?:_\d)? ?= ?)?")
_SENTENCE_BREAK = re.compile(r"[.!?](?:\s|\Z)|\n")
_OR = re.compile(r"\bor\b")
# In `"\frac{1}{2}"`, JSON reads a form feed and then "rac".
_LOST_BACKSLASH = re.compile(r"[\b\f\r\t](?=[a-z])|\n(?=eq?\b|u\b)")


class Form(Enum):
    ENCLOSED = auto()
    """In a tag or a box, or after `####`."""
    HEADING = auto()
    """After a label that opens a line or a sentence."""
    PHRASE = auto()
    """After a label inside a sentence."""
    UNMARKED = auto()


class Marked(NamedTuple):
    content: str
    """As written. After a label, all the rest of the reply. Empty if unfinished or hedged."""
    form: Form
    start: int
    offered: tuple[str, ...] = ()
    """Of a hedged tag or box: what it holds, and then the text that "or" offers on either side."""


class _Mark(NamedTuple):
    kind: str
    start: int
    end: int


def marked_answers(text: str, labels: tuple[str, ...], words: Vocabulary) -> Iterator[Marked]:
    """The explicit answers of a visible reply, last first. Ask for the next to disregard one."""
    marks, limit = _marks(text, labels, words), len(text)
    while marks:
        mark = marks.pop()
        found: Marked | None
        if mark.kind == "close":
            count = len(marks)
            found = _tagged(text, mark, marks, words)
            limit = mark.start if len(marks) == count else limit  # No answer runs past a stray tag.
        elif mark.kind == "open":
            found = _unclosed(text, mark, marks, words)
        elif mark.kind == "box":
            found = _boxed(text, mark, marks, words)
        elif mark.kind == "hashes":
            found = Marked(text[mark.end : limit].partition("\n")[0], Form.ENCLOSED, mark.start)
        else:
            found = _labelled(text, mark, limit, marks, words)
        if found:
            yield found


def fields_as_tags(text: str, labels: tuple[str, ...]) -> str:
    """The reply with the JSON fields that have one of the `labels` written as tags.

    If there are any, the other fields are left out, since they hold the working.
    """
    names = {f"{final}{lower(name)}": name for name in labels for final in _FINAL}
    fields = list(json_fields(text, max(len(text) - _MAX_JSON, 0))) if "{" in text else []
    if not any(key in names for key, _, _ in fields):
        return text
    pieces, position = [], 0
    for key, value, (start, end) in fields:
        value = _LOST_BACKSLASH.sub(lambda escape: json.dumps(escape[0])[1:-1], value)
        pieces += [
            text[position:start],
            f"<{names[key]}>{value}</{names[key]}>" if key in names else "",
        ]
        position = end
    return "".join(pieces) + text[position:]


def _marks(text: str, labels: tuple[str, ...], words: Vocabulary) -> list[_Mark]:
    """Keywords are found by plain search from the end, and patterns are tried only there."""
    lowered, places = lower(text), []
    for keyword in {_BOX, _HASHES, *map(lower, labels)}:
        at = len(text)
        for _ in range(_MAX_MARKS):
            if (at := lowered.rfind(keyword, 0, at)) < 0:
                break
            places.append((at, keyword))
    found = (_mark(text, at, keyword, words) for at, keyword in sorted(places)[-_MAX_MARKS:])
    return list({mark.end: mark for mark in found if mark}.values())


def _mark(text: str, at: int, keyword: str, words: Vocabulary) -> _Mark | None:
    end, near = at + len(keyword), max(at - 24, 0)
    if keyword == _BOX:
        box = _BOX_OPENING.match(text, at)
        return box and _Mark("box", at, box.end())
    if keyword == _HASHES:  # Markdown headings open with the same mark.
        return _Mark("hashes", at, end) if _AFTER_HASHES.match(text, end) else None
    closing = _TAG_CLOSING.match(text, end)
    if closing and (tag := _TAG_OPENING.search(text, near, at)):
        return _Mark("close" if tag[1] else "open", tag.start(), closing.end())
    heading = _HEADING.search(text, near, at)
    if not heading and text[at - 1 : at].isascii() and text[at - 1 : at].isalpha():
        return None
    if _CHECKING.search(text, near, at):
        return None
    after = _after_label(words).match(text, end)
    if not after or (after["line"] is not None and not heading):
        return None
    if after["is"] and _COMMENT.match(text, after.end()):
        return None
    return _Mark("heading" if heading and not after["is"] else "phrase", at, after.end())


@lru_cache(maxsize=64)
def _after_label(words: Vocabulary) -> re.Pattern[str]:
    colon = r"[*_]{0,3}[ \u00a0\u202f]?[:：]"
    bold = r"(?:(?<=[*_][:：])|(?:\*{1,3}|__)(?=\s)|\*\*(?![^\n]{0,200}\*\*))?"
    return re.compile(
        rf"(?:(?P<is> ?(?:{words.copula.pattern}))(?:{colon})?|{colon}){bold}"
        r"|(?P<line>[*_]{0,3} ?)(?=\n)",
        re.IGNORECASE,
    )


def _tagged(text: str, closing: _Mark, earlier: list[_Mark], words: Vocabulary) -> Marked | None:
    tags = [mark for mark in earlier if mark.kind in ("open", "close")]
    if not tags:  # The prompt or the chat template opened it.
        line = text.rfind("\n", 0, max(closing.start - 1, 0))
        marked = earlier and (earlier[-1].start > line or earlier[-1].kind != "box")
        return None if marked else Marked(text[: closing.start], Form.UNMARKED, 0)
    if tags[-1].kind == "close":
        return None
    opening = tags[-1]
    del earlier[earlier.index(opening) :]
    content = text[opening.end : closing.start].strip()
    if content.lower() in _PLACEHOLDERS or content == "and":
        return None
    return _enclosed(text, opening.start, closing.end, _within_tag(content, words), words)


def _unclosed(text: str, opening: _Mark, earlier: list[_Mark], words: Vocabulary) -> Marked | None:
    """A sampler that stops at `</answer>` leaves it out. After a whole tag, it was cut off."""
    if _TALK_OF_TAGS.match(text, opening.end):
        return None
    if earlier and earlier[-1].kind == "open" and opening.end == len(text):  # A lost slash.
        return _tagged(text, opening, earlier, words)
    cut_off = any(mark.kind == "close" for mark in earlier)
    content = "" if cut_off else _within_tag(_CUT_TAG.sub("", text[opening.end :]), words)
    return Marked(content, Form.ENCLOSED, opening.start)


def _within_tag(content: str, words: Vocabulary) -> str:
    """A box inside a tag is the answer, and so is what follows a label at its start."""
    marks = _marks(content, ("answer",), words)
    if boxes := [mark for mark in marks if mark.kind == "box"]:
        found = _boxed(content, boxes.pop(), boxes, words)
        listed = found and boxes and not content[: found.start].rpartition("}")[2].strip(" $\n;")
        return found.content if found and not listed else content
    labelled = marks and marks[0].kind in ("heading", "phrase") and marks[0].start < 20
    return content[marks[0].end :] if labelled else content


def _boxed(text: str, box: _Mark, earlier: list[_Mark], words: Vocabulary) -> Marked | None:
    """Boxes joined by commas or "and" are the members of one answer."""
    if (end := _box_end(text, box.end, len(text))) is None:
        return Marked("", Form.ENCLOSED, box.start)
    members, start = [text[box.end : end - 1]], box.start
    if members[0].strip().lower() in _PLACEHOLDERS:
        return None
    while earlier and earlier[-1].kind == "box" and start - earlier[-1].end < _NEAR:
        before = _box_end(text, earlier[-1].end, start)
        if before is None:
            break
        member = text[earlier[-1].end : before - 1]
        listed = _LISTING.fullmatch(text, before, start)
        if (
            listed
            and words.first_rules
            and (listed["name"] or _value(member) == _value(members[0]))
        ):
            listed = None
        if listed:
            members.insert(0, member)
        elif _value(member) != _value(members[0]):
            break
        start = earlier.pop().start
    return _enclosed(text, start, end, ", ".join(members), words)


def _value(boxed: str) -> str:
    """One spelling for a mixed number and its fraction, too."""
    if mixed := _MIXED.fullmatch(boxed):
        whole, above, below = map(int, mixed.groups())
        boxed = f"{whole * below + above}/{below}"
    return normalise(boxed)


def _box_end(text: str, start: int, limit: int) -> int | None:
    depth = 1
    for token in islice(_BRACES.finditer(text, start, limit), _MAX_BRACES):
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            return token.end()
    return None


def _enclosed(text: str, start: int, end: int, content: str, words: Vocabulary) -> Marked:
    if withdrawal := _WITHDRAWAL.match(text, end):
        return Marked(text[withdrawal.end() :], Form.UNMARKED, start)
    rivals = []
    if _follows_alternative(text, start, words):
        sides = _OR.split(_SENTENCE_BREAK.split(text[max(start - _RIVAL, 0) : start])[-1])
        rivals.append(sides[0] if len(sides) == 2 else "")
    if opens_alternative(text, end, words):
        sides = _OR.split(_SENTENCE_BREAK.split(text[end : end + _RIVAL])[0])
        rivals.append(sides[1] if len(sides) == 2 else "")
    if rivals:
        return Marked("", Form.ENCLOSED, start, (content, *rivals))
    return Marked(content, Form.ENCLOSED, start)


def _labelled(
    text: str, label: _Mark, limit: int, earlier: list[_Mark], words: Vocabulary
) -> Marked | None:
    content = text[label.end : limit].strip()
    lead = text[max(0, label.start - 20) : label.end].rpartition("\n")[2]
    if lead.count("**") % 2:  # The bold that began before the label ends after it.
        before, closed, after = content.rpartition("**")
        content = before + after if closed else content
    if earlier and _follows_alternative(text, label.start, words):
        content = ""
    return Marked(content, Form.HEADING if label.kind == "heading" else Form.PHRASE, label.start)


def opens_alternative(text: str, at: int, words: Vocabulary) -> bool:
    """Whether the text goes on with "or", "maybe" or the like, and a rival answer.

    A new sentence of some length, such as "Alternatively, one could...", offers only a method.
    """
    gap = _GAP.match(text, at)
    start = gap.end() if gap else at
    rest = text[start : start + _NEAR]
    is_long = rest[:1].isupper() and len(re.split(r"[.\n]", rest)[0].split()) > 6
    return not is_long and bool(words.alternative.match(rest))


def _follows_alternative(text: str, at: int, words: Vocabulary) -> bool:
    if _RESTATED.search(text, max(at - _NEAR, 0), at):
        return False
    before = _OPENERS.sub("", text[max(at - 30, 0) : at].rstrip().removesuffix("the"))
    found = words.alternative.finditer(before)
    return any(word.start() and word.end() == len(before) for word in found)
