"""Which lines of a maze's prompt the way out rests on."""

from forgerl_envs.arenas.logic_maze import wording
from forgerl_envs.arenas.logic_maze.maze import Room
from forgerl_envs.arenas.logic_maze.solver import deduce
from forgerl_envs.core.environment import Part


def label(voice: wording.Voice, room: Room) -> dict[str, Part]:
    """A distractor can be left out, alone, and the room is crossed just the same."""
    labels = dict.fromkeys(wording.scene(voice, room).splitlines(), Part.PREMISES)
    if room.note:
        labels |= _lost(voice, room, room._replace(note=None))
    known = deduce(room)
    if not known.complete:
        return labels
    for place in range(len(room.clues)):
        without = room._replace(clues=room.clues[:place] + room.clues[place + 1 :])
        if deduce(without).complete:
            labels |= _lost(voice, room, without)
    locks = (
        lock if gate in (known.way, known.key) else lock._replace(needs=())
        for gate, lock in enumerate(room.locks)
    )
    return labels | _lost(voice, room, room._replace(locks=tuple(locks)))


def _lost(voice: wording.Voice, room: Room, smaller: Room) -> dict[str, Part]:
    """The statements that the smaller room no longer makes. The list of gates is none."""
    kept = {*wording.scene(voice, smaller).splitlines(), " | ".join(voice.gates[: len(room.locks)])}
    lines = wording.scene(voice, room).splitlines()
    return {line: Part.DISTRACTORS for line in lines if line not in kept}
