"""The rules of movement."""

from enum import IntEnum
from typing import NamedTuple

from forgerl_envs.arenas.logic_maze.maze import Maze
from forgerl_envs.arenas.logic_maze.solver import BACK, openings, route


class Position(NamedTuple):
    moves_left: int
    passed: int = 0
    """How many rooms lie behind."""
    setting: int = 0
    """A bit for each switch of this room, then one for its key."""
    tried: int = 0
    """A bit for each gate of this room that proved a dead end."""
    in_dead_end: bool = False
    seen: int = 0
    """How many different places have been entered, dead ends included."""


class Event(IntEnum):
    UNREADABLE = 0
    SWITCHED = 1
    LOCKED = 2
    DEAD_END = 3
    FOUND_KEY = 4
    RETURNED = 5
    ADVANCED = 6


def advance(maze: Maze, position: Position, move: int | None) -> tuple[Position, Event]:
    """Every reply costs a move. `move` is a legal one, or None if the reply held none."""
    left, passed, setting, tried, in_dead_end, seen = position
    room, left = maze.rooms[passed], left - 1
    if move is None:
        return Position(left, passed, setting, tried, in_dead_end, seen), Event.UNREADABLE
    if move == BACK:
        return Position(left, passed, setting, tried, False, seen), Event.RETURNED
    if (switch := move - len(room.locks)) >= 0:
        return Position(left, passed, setting ^ 1 << switch, tried, False, seen), Event.SWITCHED
    if setting not in openings(room.locks[move], room.switches):
        return Position(left, passed, setting, tried, False, seen), Event.LOCKED
    if move == room.secret.way:
        return Position(left, passed + 1, 0, 0, False, seen + 1), Event.ADVANCED
    new = not tried >> move & 1
    found = new and move == room.secret.key
    moved = Position(
        left, passed, setting | found << room.switches, tried | 1 << move, True, seen + new
    )
    return moved, Event.FOUND_KEY if found else Event.DEAD_END


def outcome(maze: Maze, position: Position) -> bool | None:
    """True at the exit, False once the moves left are too few even with every gate open."""
    ahead = len(maze.rooms) - position.passed
    if not ahead:
        return True
    return False if position.moves_left < ahead + position.in_dead_end else None


def best_move(maze: Maze, position: Position) -> int:
    if position.in_dead_end:
        return BACK
    room = maze.rooms[position.passed]
    return route(room, room.secret.way, room.secret.key, position.setting)[0]
