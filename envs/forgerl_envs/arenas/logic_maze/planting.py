"""Plants a trap in a room, and finds one from the clues alone.

With or without a trap, the room gains a bystander, two clues and a note, so that its looks do not
tell which it is.
"""

from random import Random

from forgerl_envs.arenas.logic_maze.maze import SIGN, Clue, Form, Room
from forgerl_envs.arenas.logic_maze.rooms import NAMES, shuffled, vouch
from forgerl_envs.arenas.logic_maze.solver import deduce
from forgerl_envs.variations.traps import Trap


def plant(rng: Random, room: Room, trap: Trap | None) -> Room:
    """A try at a room with just this trap. `find` says whether it worked."""
    bystander = len(room.names)
    honest = (*room.secret.honest, rng.random() < 0.5)
    name = rng.choice([name for name in NAMES if name not in room.names])
    room = room._replace(names=(*room.names, name), secret=room.secret._replace(honest=honest))
    if trap is Trap.EDGE_CASE:
        room = _all_lying(room)
        honest = room.secret.honest
    speaker, about = rng.sample([bystander, rng.randrange(bystander)], 2)
    clues = _fill(rng, room, [*room.clues, vouch(speaker, about, honest)], trap)
    room = room._replace(clues=shuffled(rng, clues))
    true = trap is not Trap.MISLEADING_HINT
    notes = [
        Clue(SIGN, Form.HONEST, (guide,), truthful == true) for guide, truthful in enumerate(honest)
    ]
    if trap is Trap.MISSING_PREMISE:
        fitting = [note for note in notes if not _settles(room, note)]
    else:
        idle = trap is Trap.DISTRACTOR
        fitting = [note for note in notes if _idle(room, note.terms[0]) == idle]
    return room._replace(note=rng.choice(fitting or notes))


def find(room: Room) -> set[Trap]:
    known = deduce(room)
    if not known.worlds:
        return {Trap.CONTRADICTORY_PREMISES}
    if known.way is None:
        return set() if room.note and _settles(room, room.note) else {Trap.MISSING_PREMISE}
    found = set()
    if all(known.honest(guide) is False for guide in range(len(room.names))):
        found.add(Trap.EDGE_CASE)
    if room.note and (honest := known.honest(room.note.terms[0])) is not None:
        if honest != room.note.affirmed:
            found.add(Trap.MISLEADING_HINT)
        elif _idle(room, room.note.terms[0]):
            found.add(Trap.DISTRACTOR)
    return found


def _settles(room: Room, note: Clue) -> bool:
    """Whether the way follows for a player who believes the note: then no premise is missing."""
    return deduce(room, [*room.clues, note]).way is not None


def _idle(room: Room, guide: int) -> bool:
    """Whether the room is settled without anything said by or about a guide."""
    return deduce(room, [clue for clue in room.clues if guide not in clue.guides]).complete


def _fill(rng: Random, room: Room, clues: list[Clue], trap: Trap | None) -> list[Clue]:
    """Add a clue that says nothing new, one that cannot hold, or two for a needed one."""
    honest = room.secret.honest
    guides = range(len(honest))
    spare = [vouch(one, other, honest) for one in guides for other in guides if one != other]
    spare = [clue for clue in shuffled(rng, spare) if clue not in clues]
    if trap is Trap.CONTRADICTORY_PREMISES:
        return [*clues, spare[0]._replace(affirmed=not spare[0].affirmed)]
    if trap is Trap.MISSING_PREMISE:
        for needed in rng.sample(clues, len(clues)):
            rest = [clue for clue in clues if clue != needed]
            for clue in spare if deduce(room, rest).way is None else ():
                if deduce(room, [*rest, clue]).way is None:
                    rest.append(clue)
                if len(rest) > len(clues):
                    return rest
    return [*clues, spare[0]]


def _all_lying(room: Room) -> Room:
    """The same room, with each clue turned so that it fits when every guide lies."""
    way, key, honest = room.secret
    liars = [Clue(SIGN, Form.HONEST, (guide,), False) for guide in range(len(honest))]
    world = [*liars, Clue(SIGN, Form.WAY, (way,))]
    if key is not None:
        world.append(Clue(SIGN, Form.KEY, (key,)))

    def turned(clue: Clue) -> Clue:
        if clue.form is Form.LIARS:
            return clue._replace(terms=(len(clue.terms) - 1, *clue.terms[1:]))
        fits = deduce(room, [*world, clue]).worlds
        return clue if fits else clue._replace(affirmed=not clue.affirmed)

    secret = room.secret._replace(honest=(False,) * len(honest))
    return room._replace(clues=tuple(map(turned, room.clues)), secret=secret)
