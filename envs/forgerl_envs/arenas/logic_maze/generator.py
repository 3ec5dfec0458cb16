"""Puts rooms together into a maze, and sets its move limit by the solver's proof."""

from collections.abc import Sequence

from forgerl_envs.arenas.logic_maze.levels import LEVELS
from forgerl_envs.arenas.logic_maze.maze import GUIDE_TERMS, SIGN, Maze, Room
from forgerl_envs.arenas.logic_maze.planting import plant
from forgerl_envs.arenas.logic_maze.rooms import draw_room
from forgerl_envs.arenas.logic_maze.solver import deduce, prove
from forgerl_envs.core.puzzle import Draw
from forgerl_envs.keyed import owning_split


def generate(draw: Draw, after: Room | None = None) -> Maze:
    """A maze. If it comes `after` a room, its first room cannot be solved without that one."""
    rng, level = draw.key.rng(), LEVELS[draw.level]
    untrapped = draw_room(rng, level, after, recall=after is not None)
    while after and deduce(untrapped._replace(earlier=None)).way is not None:
        untrapped = draw_room(rng, level, after, recall=True)
    rooms = [plant(rng, untrapped, draw.trap) if draw.params.traps else untrapped]
    while len(rooms) < level.rooms:
        room = draw_room(rng, level, rooms[-1])
        # The last room decides the split, so a redraw costs one room and not a maze.
        if len(rooms) + 1 < level.rooms or owning_split(_content(room)) == draw.params.split:
            rooms.append(room)
    return _with_limit(rooms, untrapped, level.slack)


def first_half(maze: Maze, draw: Draw) -> Maze:
    """The opening rooms alone. With traps it is one room, as its trap is drawn anew."""
    rooms = maze.rooms[: max(len(maze.rooms) // 2, 1)]
    if draw.params.traps:
        rooms = (plant(draw.key.rng(), maze.untrapped, draw.trap),)
    return _with_limit(rooms, maze.untrapped, maze.limit - maze.par)


def _with_limit(rooms: Sequence[Room], untrapped: Room, slack: int) -> Maze:
    """A trap leaves the way and the locks alone, so the limit does not give it away."""
    par = sum(map(prove, (untrapped, *rooms[1:])))
    return Maze(tuple(rooms), par, par + slack, untrapped)


def _content(room: Room) -> str:
    """What the clues say about whom, by name and in whatever order."""
    named = {SIGN: SIGN, **dict(enumerate(room.names))}
    said = []
    for speaker, form, terms, affirmed in room.clues:
        at = GUIDE_TERMS.get(form, len(terms))
        guides = sorted([named[guide] for guide in terms[at:]])
        said.append((named[speaker], int(form), *terms[:at], *guides, affirmed))
    return str(sorted(said))
