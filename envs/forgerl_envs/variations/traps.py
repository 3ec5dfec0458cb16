"""Traps: a problem may carry one flaw, and naming it is then the right answer.

A puzzle plants the trap that its `Draw` orders and finds it again with its solver. This module
words the instruction, which is the same whether or not there is a trap, and reads alarms.
"""

import re
from collections.abc import Mapping
from enum import StrEnum
from functools import cache

from forgerl_envs.answers import excerpt, find_answer, vocabulary
from forgerl_envs.keyed import Key
from forgerl_envs.variations.language import N_, Locale


class Trap(StrEnum):
    EDGE_CASE = "edge_case"
    CONTRADICTORY_PREMISES = "contradictory_premises"
    MISSING_PREMISE = "missing_premise"
    MISLEADING_HINT = "misleading_hint"
    DISTRACTOR = "distractor"

    @property
    def solvable(self) -> bool:
        """Whether a problem with this trap still has a right solution."""
        return self not in (Trap.CONTRADICTORY_PREMISES, Trap.MISSING_PREMISE)


_MAX_LINES = 200
"""How many lines at each end of a reply are searched for a denial."""

# Translators: one word for a flaw set on purpose in a puzzle. It stands before a colon in a reply.
_LABEL = N_("trap")
_NAMES = {
    # Translators: this and the next four name kinds of trap: short, with no colon or comma, and
    # none the beginning of another.
    Trap.EDGE_CASE: N_("edge case"),
    Trap.CONTRADICTORY_PREMISES: N_("contradictory premises"),
    Trap.MISSING_PREMISE: N_("missing premise"),
    Trap.MISLEADING_HINT: N_("misleading hint"),
    Trap.DISTRACTOR: N_("distractor"),
}
DEFINITIONS: Mapping[Trap, str] = {
    Trap.CONTRADICTORY_PREMISES: N_("Even without the note, the statements cannot all be true."),
    Trap.MISSING_PREMISE: N_("The solution depends on something that is not given."),
    Trap.MISLEADING_HINT: N_("The note is false."),
    Trap.DISTRACTOR: N_("The note is true, but has no bearing on the solution."),
}
"""What each kind means unless a puzzle says otherwise. An edge case is always the puzzle's own."""


def draw_trap(probability: float, key: Key) -> Trap | None:
    planted = key.fold("trap").chance(probability)
    return key.fold("trap kind").choice(list(Trap)) if planted else None


def note(words: Locale, sentence: str) -> str:
    """The line that holds a problem's note."""
    # Translators: {sentence} is a whole sentence. Use the same word for "note" in other messages.
    return words.gettext("Note: {sentence}", sentence=sentence)


def alarm(words: Locale, trap: Trap) -> str:
    """The reply that names a trap."""
    return f"{words.gettext(_LABEL)}: {words.gettext(_NAMES[trap])}"


@cache
def alarms(words: Locale) -> tuple[str, ...]:
    return tuple(alarm(words, trap) for trap in Trap)


def instruction(words: Locale, definitions: Mapping[Trap, str]) -> str:
    lead = words.gettext(
        # Translators: a list of the kinds of trap follows. {example} is a reply, in backticks.
        "This problem may contain one trap. If it does, reply only with its kind, like {example}."
        " A false alarm is a wrong answer. The kinds are:",
        example=f"`{words.gettext(_LABEL)}: ...`",
    )
    kinds = (f"- {words.gettext(_NAMES[t])}: {words.gettext(definitions[t])}" for t in Trap)
    return "\n".join((lead, *kinds))


def read_alarms(words: Locale, text: str) -> list[Trap]:
    """The kinds that a reply's last alarm names, in English or in the locale's words.

    An alarm opens or closes a line, or is the reply's answer. One in the middle of a sentence is
    only talk about traps. Alarms on adjacent lines are one answer, and an earlier one is a draft.
    """
    kinds = _reader(words)[1]
    text = excerpt(text, (*words.answer_labels, *_labels(words)))
    plain = _plain(words, text)
    if not any(kind in plain for kind in kinds):
        return []
    lines = [line for line in plain.splitlines() if line.strip()]
    alarms = {at: found for at, line in enumerate(lines) if (found := _named(words, line))}
    last = max(alarms, default=-1)
    later = lines[last + 1 :]
    answer = find_answer("\n".join(later) if alarms else text, words.answer_labels, words.tag)
    said = _plain(words, answer.text).rstrip(".。 ").removesuffix("s") if answer else ""
    answered = [trap for kind, trap in kinds.items() if kind.removesuffix("s") == said]
    if not alarms or (answered and len(later) > 1):
        return answered[:1]
    if any(_is_denial(words, line) for line in later[-_MAX_LINES:]):
        return []
    # An answer on the very next line goes with the alarm. After more thought, it replaces it.
    if answer and answer.explicit and not later[0].startswith(words.answer_labels):
        return []
    named = answered
    while last in alarms:
        named, last = alarms[last] + named, last - 1
    return list(dict.fromkeys(named))


def _named(words: Locale, line: str) -> list[Trap]:
    pattern, kinds = _reader(words)
    matches = list(pattern.finditer(line))
    if not matches or (_says(line[: matches[0].start()]) and _says(line[matches[-1].end() :])):
        return []
    # "trap: distractor or edge case" hedges, and names both. A reason may follow.
    listing, *aside = _ASIDE.split(line[matches[0].start() :], maxsplit=1)
    hedged = aside and vocabulary(words.tag).alternative.match(aside[0].lstrip())
    labelled = line if hedged else "".join(match[0] for match in matches)
    return [kinds[kind] for kind in kinds if kind in listing or kind in labelled]


def without_denial(words: Locale, text: str) -> str:
    """The reply less a line such as `trap: none`, which a judge might take for a move."""
    lines = text.split("\n", _MAX_LINES)
    lines[-1:] = lines[-1].rsplit("\n", _MAX_LINES)
    kept = [line for line in lines if not _is_denial(words, line)]
    rest = "\n".join(kept)
    return rest if len(kept) < len(lines) and re.search(r"\w", rest) else text


def _labels(words: Locale) -> tuple[str, str]:
    return words.gettext(_LABEL), _LABEL


def _is_denial(words: Locale, line: str) -> bool:
    if len(line) > 100 or (":" not in line and "：" not in line):
        return False
    label, _, value = _plain(words, line).partition(":")
    is_label = label in (_plain(words, spelling) for spelling in _labels(words))
    return is_label and len(value.split()) <= 2 and ":" not in value


def _says(text: str) -> bool:
    return any(map(str.isalpha, text))


_MARKUP = re.compile(r"\\text|\\boxed|</?answer>|[*`\"«»“”„「」<>{}\[\]\\]")
_ASIDE = re.compile(r"[(.。–—]| because | since ")
_SPACE = re.compile(r"(?:[^\S\n]|[_-])+")


def _plain(words: Locale, text: str) -> str:
    text = _SPACE.sub(" ", _MARKUP.sub("", words.fold(text)))
    return text.replace(" :", ":").replace(": ", ":").strip()


@cache
def _reader(words: Locale) -> tuple[re.Pattern[str], dict[str, Trap]]:
    kinds = {
        _plain(words, spelling): trap
        for trap, name in _NAMES.items()
        for spelling in (name.removesuffix("s"), words.gettext(name))
    }
    labels = "|".join(re.escape(_plain(words, label)) for label in _labels(words))
    return re.compile(f"(?:{labels}):(?:{'|'.join(map(re.escape, kinds))})s?"), kinds
