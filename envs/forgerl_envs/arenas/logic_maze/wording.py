"""Tells a maze in one language, domain and view.

A step only joins text that is already there: a room is worded once for an episode and its forks,
and the few different status lines once for all episodes.
"""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from forgerl_envs.arenas.claims import write_claim
from forgerl_envs.arenas.logic_maze import messages
from forgerl_envs.arenas.logic_maze.maze import SIGN, Clue, Form, Lock, Room
from forgerl_envs.arenas.logic_maze.solver import BACK
from forgerl_envs.arenas.logic_maze.walk import Event, Position
from forgerl_envs.core.puzzle import RIGHT
from forgerl_envs.variations import traps
from forgerl_envs.variations.language import Locale, locale

LETTERS = "ABCDE"
GO_BACK = "0"


@dataclass(frozen=True, eq=False)
class Voice:
    """There is one for each way of telling, so it keys caches by identity."""

    words: Locale
    domain: messages.Domain
    compact: bool
    explain: bool

    @cached_property
    def gates(self) -> tuple[str, ...]:
        return tuple(self.words.gettext(self.domain.gate, g=letter) for letter in LETTERS)

    @cached_property
    def cue(self) -> str:
        return f"{self.words.gettext(messages.MOVE)}:"

    @cached_property
    def dead_end(self) -> str:
        return self.words.gettext(messages.DEAD_END, zero=self.words.number(0))

    def label(self, message: str, number: int) -> str:
        return _numbered(self.words, message, number)


@lru_cache(maxsize=4096)
def _numbered(words: Locale, message: str, number: int) -> str:
    return words.gettext(message, n=words.number(number))


@cache
def voice_for(language: str, domain: str | None, view: str, explain: bool) -> Voice:
    return Voice(locale(language), messages.DOMAINS[domain or "maze"], view == "compact", explain)


@cache
def moves(gates: int, switches: int, in_dead_end: bool) -> dict[str, int]:
    """The legal replies and their moves. They are the same in every language and domain."""
    if in_dead_end:
        return {GO_BACK: BACK}
    replies = [*LETTERS[:gates], *map(str, range(1, switches + 1))]
    return {reply: move for move, reply in enumerate(replies)}


@cache
def rules(voice: Voice, locks: bool, keys: bool) -> str:
    """The opening paragraph. In the compact view it is the same at every level."""
    words = voice.words
    full = [messages.RULES, messages.FORMAT, *[messages.LOCK_RULES] * locks]
    chosen = [messages.COMPACT_RULES] if voice.compact else full + [messages.KEY_RULES] * keys
    lines = [words.gettext(message) for message in (voice.domain.task, *chosen)]
    if voice.explain:
        honest, liar = (f"`{write_claim(words, '...', value)}`" for value in (True, False))
        move = f"`{voice.cue} ...`"
        lines.append(words.gettext(messages.EXPLAIN, honest=honest, liar=liar, move=move))
    return "\n".join(lines) + "\n\n"


def scene(voice: Voice, room: Room) -> str:
    """What stays the same while the player is in a room, after the earlier clues that it needs."""
    lines = []
    for past in room.history:
        stage = voice.label(voice.domain.room, past.number)
        lines += [voice.words.gettext(messages.EARLIER, stage=stage), *_testimony(voice, past), ""]
    if lines or not voice.compact:
        lines.append(voice.label(voice.domain.room, room.number))
    lines += _testimony(voice, room)
    if room.note:
        lines.append(traps.note(voice.words, _sentence(voice, room, room.note)))
    key = room.number if room.has_key else 0
    lines += [
        _lock(voice, gate, lock, room.switches, key)
        for gate, lock in enumerate(room.locks)
        if lock.needs
    ]
    if not room.switches and (room.note or not voice.compact):
        lines.append(" | ".join(voice.gates[: len(room.locks)]))
    return "\n".join(lines) + "\n"


@lru_cache(maxsize=4096)
def status(voice: Voice, switches: int, key: int, setting: int, tried: int) -> str:
    """The lines on a room's state. `key` is the number on its key, if the player holds it."""
    lines = [_now(voice, switches, setting)] if switches else []
    if key:
        lines.append(_holding(voice, key))
    if tried:
        gates = [gate for index, gate in enumerate(voice.gates) if tried >> index & 1]
        lines.append(voice.words.gettext(messages.TRIED, choices=voice.words.join(gates)))
    return "".join(f"{line}\n" for line in lines)


@lru_cache(maxsize=4096)
def closing(voice: Voice, stages: int, moves_left: int) -> str:
    """The compact view leaves the counters out: the best move does not depend on them."""
    if voice.compact:
        return voice.cue
    number = voice.words.number
    counters = voice.words.gettext(
        messages.COUNTERS, stages=number(stages), moves=number(moves_left)
    )
    return f"{counters}\n{voice.cue}"


def feedback(voice: Voice, room: Room, move: int | None, event: Event, after: Position) -> str:
    words = voice.words
    match event:
        case Event.SWITCHED:
            return _now(voice, room.switches, after.setting)
        case Event.LOCKED:
            assert move is not None
            return words.gettext(messages.LOCKED, a=voice.gates[move])
        case Event.DEAD_END:
            return voice.dead_end
        case Event.FOUND_KEY:
            return f"{_holding(voice, room.number)} {voice.dead_end}"
        case Event.RETURNED:
            return voice.label(voice.domain.room, room.number)
        case Event.ADVANCED:
            return words.gettext(RIGHT)
        case Event.UNREADABLE:
            legal = moves(len(room.locks), room.switches, after.in_dead_end)
            return words.gettext(messages.UNREADABLE, moves=words.join(legal, "or"))


def _testimony(voice: Voice, room: Room) -> list[str]:
    say, names = voice.words.gettext, voice.words.names
    return [
        say(messages.FACT, sentence=_sentence(voice, room, clue))
        if clue.speaker == SIGN
        else say(
            messages.SPEECH,
            name=names[room.names[clue.speaker]],
            sentence=_sentence(voice, room, clue),
        )
        for clue in room.clues
    ]


def _sentence(voice: Voice, room: Room, clue: Clue) -> str:
    words, terms = voice.words, clue.terms
    message = messages.CLUES[clue.form, clue.affirmed]
    match clue.form:
        case Form.WAY | Form.EITHER:
            return words.gettext(message, a=voice.gates[terms[0]], b=voice.gates[terms[-1]])
        case Form.HONEST | Form.ALIKE:
            x, y = words.names[room.names[terms[0]]], words.names[room.names[terms[-1]]]
            return words.gettext(message, x=x, y=y)
        case Form.KEY:
            item = voice.label(voice.domain.key, room.number)
            return words.gettext(message, a=voice.gates[terms[0]], item=item)
        case Form.LIARS:
            names = words.join(words.names[room.names[guide]] for guide in terms[1:])
            return words.gettext(message, names=names, n=words.number(terms[0]))
        case Form.WAS_HONEST:
            assert room.earlier is not None
            stage = voice.label(voice.domain.room, room.earlier.number)
            return words.gettext(message, x=words.names[room.earlier.names[terms[0]]], stage=stage)


@lru_cache(maxsize=4096)
def _lock(voice: Voice, gate: int, lock: Lock, switches: int, key: int) -> str:
    needs = voice.words.join(
        _state(voice, bit, value) if bit < switches else voice.label(voice.domain.key, key)
        for bit, value in lock.needs
    )
    some = messages.NEEDS_EXACTLY if lock.exact else messages.NEEDS_AT_LEAST
    message = messages.NEEDS_ALL if lock.quota == len(lock.needs) else some
    count = voice.words.number(lock.quota)
    return voice.words.gettext(message, a=voice.gates[gate], n=count, needs=needs)


@lru_cache(maxsize=4096)
def _now(voice: Voice, switches: int, setting: int) -> str:
    states = (_state(voice, bit, bool(setting >> bit & 1)) for bit in range(switches))
    return voice.words.gettext(messages.NOW, states=voice.words.join(states))


def _state(voice: Voice, bit: int, value: bool) -> str:
    switch = voice.label(voice.domain.switch, bit + 1)
    return voice.words.gettext(messages.STATES[value], setting=switch)


def _holding(voice: Voice, key: int) -> str:
    return voice.words.gettext(messages.HOLDING, item=voice.label(voice.domain.key, key))
