"""Reads which move a reply chooses, where it may mention others on the way."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from forgerl_envs.answers.explicit import Form, Marked, fields_as_tags, marked_answers
from forgerl_envs.answers.markup import unwrap
from forgerl_envs.answers.sentences import LONGEST_SENTENCE, NUMBERING, SENTENCE_END
from forgerl_envs.answers.vocabulary import Vocabulary

T = TypeVar("T", bound=Hashable)

_MAX_SENTENCES = 30
"""Besides its first sentence, only so many of a text's last ones are read."""
_LATER = re.compile(r"\W*(?:then|after that|afterwards|next (?:turn|move|time)|finally)\b", re.I)
_CORRECTS = re.compile(r"\b(?:actually|instead|wait|no|rather)\b", re.IGNORECASE)
_SPEECH = re.compile(r"\W{0,3}\w{1,20}\W{0,2}: ")
_CLAUSE_END = re.compile(r"[,;，、；،]|(?<!thing) (?=but |and not )")
_ASIDE = re.compile(r"\s\((?!\w{1,3}\))|\s[-–—]\s")


class Statement(NamedTuple, Generic[T]):
    """What one sentence puts forward."""

    named: frozenset[T] = frozenset()
    bare: bool = False
    """It is a move and nothing else."""
    decided: bool = False
    """It has words such as "I choose"."""
    denied: frozenset[T] = frozenset()


@dataclass(frozen=True, slots=True)
class ChoiceReader(Generic[T]):
    """The reading rule for a game. It gives all that an answer names, which may be a hedge."""

    words: Vocabulary
    labels: tuple[str, ...]
    bare: Callable[[str], Collection[T]]
    """What a text names if it is a move and nothing else."""
    mentions: Callable[[str], Collection[T]]
    """What a clause names."""
    parts: int = 1
    """How many things a whole move names."""

    def read(self, text: str) -> frozenset[T]:
        """`text` is a reply's `excerpt`."""
        text = fields_as_tags(text, self.labels)
        for marked in marked_answers(text, self.labels, self.words):
            if marked.form is not Form.PHRASE or self.is_answer(marked):
                return self.read_marked(marked)
        return self.read_unmarked(text).named

    def read_marked(self, marked: Marked) -> frozenset[T]:
        """An explicit answer opens with its move. What follows may explain it, but not rival it."""
        content = marked.content
        if marked.form is Form.UNMARKED:
            return self.read_unmarked(content).named
        plain = unwrap(content) if marked.form is Form.ENCLOSED else content
        sentences = [sentence for sentence in _sentences(plain) if sentence]
        first, *later = [self._statement(text) for text in sentences] or [Statement[T]()]
        if not first.named:
            return self.read_unmarked(content).named
        named = first.named
        for text, statement in zip(sentences[1:], later, strict=True):
            hedges = self.words.alternative.match(text.lstrip("(*"))
            closes = not first.bare and statement is later[-1]
            if len(named) < self.parts or statement.bare or statement.decided or hedges or closes:
                named |= statement.named
        return named

    def read_unmarked(self, text: str) -> Statement[T]:
        """The last sentence. An earlier one counts if it is plainly the move, and has no rival."""
        sentences = _sentences(text)
        said = [self._statement(sentence) for sentence in sentences]
        if not said:
            return Statement()
        last, earlier = said[-1], said[:-1]
        if last.named and _LATER.match(sentences[-1]):  # It plans a later turn.
            return last._replace(named=_union(one.named for one in said[-3:]))
        if last.named and (last.bare or last.decided or len(last.named) < self.parts):
            before = earlier[-1] if earlier else Statement[T]()
            planned = last.decided and before.decided and not _CORRECTS.search(sentences[-1])
            listed = (last.bare and before.bare) or planned or len(last.named) < self.parts
            return last._replace(named=last.named | before.named) if listed else last
        firm = [at for at, one in enumerate(earlier) if one.named and (one.bare or one.decided)]
        if not firm:
            return last
        chosen, following = earlier[firm[-1]], said[firm[-1] + 1 :]
        if any(chosen.named & one.denied for one in following):
            return last
        if chosen.bare:
            rivals = [earlier[at].named for at in firm if earlier[at].bare]
            # A reply may open with its move and then explain it.
            if firm == [0] and not self.words.alternative.match(sentences[-1]):
                return chosen
            return chosen._replace(named=last.named.union(*rivals))
        return chosen._replace(named=chosen.named.union(*(one.named for one in following)))

    def is_answer(self, phrase: Marked) -> bool:
        """In "this move is safe", the label is only a word."""
        sentences = _sentences(phrase.content[: 2 * LONGEST_SENTENCE])
        return not sentences or bool(self.bare(unwrap(sentences[0])) or self.mentions(sentences[0]))

    def _statement(self, sentence: str) -> Statement[T]:
        if not sentence or len(sentence) > LONGEST_SENTENCE:
            return Statement()
        plain = unwrap(sentence)
        if plain.endswith((":", "：", "?", "？", "؟")):
            return Statement()
        if named := self.bare(plain):
            return Statement(frozenset(named), bare=True)
        if not (everything := self.mentions(plain)):
            return Statement()
        main = self._main_clause(plain)
        if 0 < len(self.mentions(main)) < self.parts <= len(everything):
            main = plain
        if named := self.bare(main):
            return Statement(frozenset(named), bare=plain.startswith(main), decided=True)
        weighed = self._weigh([clause.strip() for clause in _CLAUSE_END.split(main)])
        return weighed._replace(decided=False) if _SPEECH.match(plain) else weighed

    def _main_clause(self, sentence: str) -> str:
        """Without its reason: "Since X, Y", "X, so Y" and "Y because X" all state Y."""
        words = self.words
        if words.reason.match(sentence.lstrip("*-> ")):
            sentence = "".join(_CLAUSE_END.split(sentence)[1:][-1:])
        for so in reversed(list(words.conclusion.finditer(sentence))):
            premise, rest = sentence[: so.start()], sentence[so.end() :]
            if words.reason.match(sentence, so.start()):
                continue
            # In "Flip 1 so C opens" the move comes first.
            acts = words.decision.search(premise) and not words.denial.search(premise)
            follows = premise.rstrip().endswith((",", ";", "，", "、", "،"))
            if self.mentions(rest) and not acts and (follows or words.decision.search(rest)):
                sentence = rest
            break
        cuts = [m.start() for m in (words.reason.search(sentence), _ASIDE.search(sentence)) if m]
        for cut in sorted(cuts):
            aside = sentence[cut:].lstrip(" (-–—")
            if self.mentions(sentence[:cut]) and not words.alternative.match(aside):
                return sentence[:cut].strip(" ,，、،")
        return sentence.strip(" ,，、،")

    def _weigh(self, clauses: Sequence[str]) -> Statement[T]:
        """A denial voids its whole sentence, except as in "A, not C" or "C fails, I take A"."""
        words = self.words
        kept: list[Collection[T]] = []
        denied: set[T] = set()
        decided = doubted = False
        for clause in clauses:
            named = self.bare(clause) or self.mentions(clause)
            if denial := words.denial.search(clause):
                before = clause[: denial.start()].strip().lower()
                short = before in ("", "and", "but") or not clause[denial.end() :].strip()
                doubted |= not (named and short) and not (decided and named)
                denied.update(named)
            elif named and not decided and words.decision.search(clause):
                hedges = words.alternative.search(clause)
                kept = [*kept, named] if hedges else [named]
                decided, doubted = True, False
            else:
                kept.append(named)
        chosen = frozenset() if doubted else _union(kept)
        return Statement(chosen, decided=decided, denied=frozenset(denied))


def _union(groups: Iterable[Collection[T]]) -> frozenset[T]:
    return frozenset(member for group in groups for member in group)


def _sentences(text: str) -> list[str]:
    """An empty string stands for the gap between paragraphs."""
    text = re.sub(r"^[ \t]*(?:```\w*|\$\$|\\[\[\]])[ \t]*$", "", text, flags=re.MULTILINE).strip()
    text = re.sub(r"\n\s*\n", "\n\n", NUMBERING.sub("", text))
    found = [sentence.strip() for sentence in SENTENCE_END.split(text)] if text else []
    while found and not any(map(str.isalnum, found[-1][:200])):
        found.pop()
    return found if len(found) <= _MAX_SENTENCES else [found[0], "", *found[-_MAX_SENTENCES:]]
