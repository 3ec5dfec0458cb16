"""What reward shaping measures: rooms passed, places seen, and claims about who lies."""

from functools import lru_cache

from forgerl_envs.arenas.claims import Claims, read_claims, write_claim
from forgerl_envs.arenas.logic_maze.maze import SIGN, Form, Maze, Room
from forgerl_envs.arenas.logic_maze.solver import deduce
from forgerl_envs.arenas.logic_maze.walk import Position
from forgerl_envs.core.shaping import Signals
from forgerl_envs.variations.language import Locale


def hear(claims: Claims, words: Locale, room: Room, text: str) -> Claims:
    """Add a reply's claims about the guides of the room that it was made in."""
    guides = {words.names[name]: guide for guide, name in enumerate(room.names)}
    said = read_claims(words, text, guides)
    if not said:
        return claims
    truth = {_subject(room, guide): honest for guide, honest in _provable(room).items()}
    return claims.hear([(_subject(room, guides[name]), value) for name, value in said], truth)


def explanation(claims: Claims, words: Locale, room: Room) -> list[str]:
    """The lines that would still earn something in this room."""
    return [
        write_claim(words, words.names[room.names[guide]], honest)
        for guide, honest in _provable(room).items()
        if (_subject(room, guide), honest) not in claims.said
    ]


def signals(maze: Maze, position: Position, claims: Claims) -> Signals:
    wanted = sum(len(_provable(room)) for room in maze.rooms) if claims.said else 0
    places = sum(len(room.locks) for room in maze.rooms)
    return claims.signals(wanted, position.passed / len(maze.rooms), position.seen / places)


def _subject(room: Room, guide: int) -> str:
    """A name may come again in a later room, where nothing carries over."""
    return f"{room.number}.{guide}"


@lru_cache(maxsize=1024)
def _provable(room: Room) -> dict[int, bool]:
    """Whether each guide is honest, where that follows from the clues but is not stated."""
    known = deduce(room)
    shown = (*room.clues, room.note) if room.note else room.clues
    stated = {clue.terms[0] for clue in shown if clue[:2] == (SIGN, Form.HONEST)}
    verdicts = {guide: known.honest(guide) for guide in range(len(room.names))}
    return {
        guide: honest
        for guide, honest in verdicts.items()
        if honest is not None and guide not in stated
    }
