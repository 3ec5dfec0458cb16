"""Puts a debate into words, in one language, domain and view."""

from collections.abc import Iterator
from dataclasses import dataclass

from forgerl_envs.arenas.claims import write_claim
from forgerl_envs.arenas.debate_ring.domains import Domain
from forgerl_envs.arenas.debate_ring.game import MAX_FOULS, Debate, Ending
from forgerl_envs.arenas.debate_ring.graph import Graph
from forgerl_envs.arenas.debate_ring.traps import Remarks
from forgerl_envs.keyed import Key
from forgerl_envs.variations.language import N_, Locale
from forgerl_envs.variations.traps import note

# Translators: a "move" of this game names an argument. To "attack" is to argue against.
_RULES = N_(
    "You and your opponent take turns. Each move names an argument that attacks the previous one."
    " Whoever cannot move loses. You also lose if you have not won when your rounds run out."
)
_KEY_TO_LINES = N_(
    "Choose the move that you can defend to the end. Each line gives an argument, then its"
    " attackers, each with its own attackers in brackets."
)
# Translators: {yes} and {no} are examples of such a line, in backticks.
_HOW_TO_EXPLAIN = N_(
    "You may first say which arguments can be defended to the end, in lines like {yes} and {no}."
)
# Translators: {x} is the label of an argument, such as K, here and in the messages below.
_UNATTACKED = N_("Nothing attacks {x}.")
_NOBODY = "-"


@dataclass(frozen=True, slots=True)
class Telling:
    """How one debate is told."""

    words: Locale
    domain: Domain
    compact: bool
    explain: bool
    key: Key
    """Picks each argument's speaker and reason by its name, so they last through a tree."""

    def briefing(self, debate: Debate, remarks: Remarks | None) -> str:
        """The part of the prompt that stays the same from turn to turn."""
        words, graph, thesis = self.words, debate.graph, debate.line[0]
        rules = _KEY_TO_LINES if self.compact else _RULES
        lines = [words.gettext(self.domain.setting), words.gettext(rules)]
        if self.explain:
            yes, no = (f"`{write_claim(words, '...', value)}`" for value in (True, False))
            lines.append(words.gettext(_HOW_TO_EXPLAIN, yes=yes, no=no))
        if remarks or not self.compact:
            lines += ["", self._thesis(debate)]
        if not self.compact:
            lines += [self._speech(graph, name) for name in graph.attackers if name != thesis]
        elif remarks:  # A trap may lie anywhere in the graph.
            lines += [_outline(graph, name) for name in graph.attackers]
        if remarks:
            lines += ["", *self.remarks(remarks)]
        return "\n".join(lines)

    def status(self, debate: Debate, sight: int | None) -> str:
        """The part that changes. The compact view outlines the next `sight` rounds."""
        words = self.words
        if self.compact:
            lines = [_outline(debate.graph, reply) for reply in _replies_ahead(debate, sight)]
        else:
            lines = ["", *(self._move(debate, turn) for turn in range(1, len(debate.line)))]
        if debate.ending:
            return "\n".join([*lines, self._verdict(debate)])
        ask = self.ask(debate)
        if self.compact:
            return "\n".join([*lines, ask])
        example = f"`{words.answer_label}: ...`"
        # Translators: {example} is such a line, in backticks.
        form = words.gettext("End your reply with a line like {example}.", example=example)
        return "\n".join([*lines, self._rounds_left(debate), ask, form])

    def ask(self, debate: Debate) -> str:
        words = self.words
        # Translators: {moves} is a list of labels, such as "B, D or K".
        return words.gettext("Your move: {moves}.", moves=words.join(debate.options, "or"))

    def position(self, debate: Debate) -> list[str]:
        """The lines that tell the thesis and the moves so far."""
        return [self._thesis(debate), *(self._move(debate, n) for n in range(1, len(debate.line)))]

    def lines_on(self, graph: Graph, name: str) -> list[str]:
        """The lines by which a prompt may tell of one argument."""
        speaks = not self.compact and graph.targets[name]
        return [_outline(graph, name), *([self._speech(graph, name)] if speaks else [])]

    def exchange(self, debate: Debate) -> str:
        """Feedback on a legal reply: what the opponent did, and how the debate stands."""
        told = [] if debate.ending is Ending.WON else [self._move(debate, len(debate.line) - 1)]
        told.append(self._verdict(debate) if debate.ending else self._rounds_left(debate))
        return " ".join(told)

    def foul(self, debate: Debate, named: str | None) -> str:
        words = self.words
        if named:
            cause = words.gettext("{x} does not attack {y}.", x=named, y=debate.line[-1])
        else:
            cause = words.gettext("Your reply must name exactly one move.")
        if debate.ending:
            return f"{cause} {self._verdict(debate)}"
        # Translators: {n} is how many more times the player may try to give a valid move.
        tries = words.gettext("Tries left: {n}.", n=words.number(MAX_FOULS - debate.fouls))
        return f"{cause} {tries}"

    def _thesis(self, debate: Debate) -> str:
        return self.words.gettext("Your thesis is {x}.", x=debate.line[0])

    def _speech(self, graph: Graph, name: str) -> str:
        words, key = self.words, self.key.fold(name)
        claim = words.gettext(self.domain.attack, x=name, targets=words.join(graph.targets[name]))
        reason = words.gettext(key.fold("reason").choice(self.domain.reasons))
        speaker = key.choice(words.names)
        # Translators: a line of a transcript: a person's name, and the sentences that they say.
        return words.gettext("{name}: {speech}", name=speaker, speech=words.argue(claim, reason))

    def remarks(self, remarks: Remarks) -> list[str]:
        words, (source, target) = self.words, remarks.unrecorded
        return [
            words.gettext(_UNATTACKED, x=remarks.unattacked),
            words.gettext("It is not known whether {x} attacks {y}.", x=source, y=target),
            note(words, words.gettext("{x} cannot be defended.", x=remarks.indefensible)),
        ]

    def _move(self, debate: Debate, turn: int) -> str:
        if turn % 2:
            return self.words.gettext("Your opponent's move was {x}.", x=debate.line[turn])
        return self.words.gettext("Your move was {x}.", x=debate.line[turn])

    def _rounds_left(self, debate: Debate) -> str:
        return self.words.gettext("Rounds left: {n}.", n=self.words.number(debate.rounds_left))

    def _verdict(self, debate: Debate) -> str:
        words = self.words
        silence = words.gettext(_UNATTACKED, x=debate.line[-1])
        if debate.ending is Ending.WON:
            won = words.gettext("You win the debate.")
            return f"{silence} {won}"
        causes = {Ending.UNANSWERABLE: silence, Ending.OUT_OF_ROUNDS: self._rounds_left(debate)}
        lost = words.gettext("You lose the debate.")
        return f"{causes[debate.ending]} {lost}" if debate.ending in causes else lost


def _replies_ahead(debate: Debate, sight: int | None) -> Iterator[str]:
    """The legal moves, then the replies that may follow them, round by round."""
    graph, replies = debate.graph, list(debate.options)
    seen: set[str] = set()
    for _ in range(debate.rounds_left if sight is None else sight):
        yield from replies
        seen.update(replies)
        replies = [r for r in graph.attackers_of(graph.attackers_of(replies)) if r not in seen]


def _outline(graph: Graph, name: str) -> str:
    """`K: B (D F), M (-)`: B and M attack K, D and F attack B, and nothing attacks M."""
    objections = (f"{o} ({' '.join(graph.attackers[o]) or _NOBODY})" for o in graph.attackers[name])
    return f"{name}: {', '.join(objections) or _NOBODY}"
