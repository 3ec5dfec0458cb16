"""Draws one room whose clues settle it.

From level 3, what the guides say about the gates is drawn without looking at the way, and so are
the locks. Only who lies follows from it. No rule that skips working out who lies can beat chance.
"""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import combinations, permutations, product
from random import Random

from forgerl_envs.arenas.logic_maze.levels import Anchor, Level, Link
from forgerl_envs.arenas.logic_maze.maze import SIGN, Clue, Form, Lock, Room, Secret
from forgerl_envs.arenas.logic_maze.solver import deduce

NAMES = range(12)
"""Positions in `Locale.names`."""
MAX_HISTORY = 2
"""A room may be recalled while it depends on fewer earlier rooms than this."""

# By number of gates: sets of questions whose answers tell every gate from every other.
_QUESTIONS: dict[int, Sequence[Sequence[tuple[int, ...]]]] = {
    3: [[(0,), (1,)]],
    4: [[(0,), (1,), (2,)], [(0, 1), (0, 2)], [(0, 1), (0,), (2,)]],
    5: [[(0, 1), (0, 2), (3,)], [(0, 1), (1, 2), (2, 3)], [(0, 1), (0,), (2, 3), (2,)]],
}
_COIN = (True, False)


def draw_room(rng: Random, level: Level, before: Room | None, recall: bool = False) -> Room:
    """The room after `before`. With `recall`, one of its guides speaks of that room."""
    way = rng.randrange(level.gates)
    key = rng.randrange(level.gates) if rng.random() < level.keys else None
    clues, honest = (_directions if level.links else _plain_directions)(rng, level, way)
    secret = Secret(way, key, honest)
    if key is not None:
        clues += _key_directions(rng, level.gates, key, honest)
    # The chain runs from the last guide to the first, so it ends on those who give directions.
    chain = range(len(honest) - 1, -1, -1) if level.links else range(1)
    clues += [
        _link(rng, rng.choice(level.links), chain[: n + 1], honest) for n in range(1, len(chain))
    ]
    anchor = Anchor.RECALL if recall else rng.choice(_anchors(level, before))
    earlier = before if anchor is Anchor.RECALL else None
    clues.append(_ANCHORS[anchor](rng, chain, honest, earlier))
    locks = [
        rng.choice(_locks(level.switches, level.needs, key is not None and gate != key))
        for gate in range(level.gates)
    ]
    number = before.number + 1 if before else 1
    names = tuple(rng.sample(NAMES, len(honest)))
    room = Room(
        number,
        names,
        shuffled(rng, clues),
        tuple(locks),
        level.switches,
        key is not None,
        secret,
        earlier,
    )
    if anchor is Anchor.CENSUS and deduce(room).worlds.bit_count() > 1:
        # Both cases have the same number of liars.
        clues[-1] = _self(rng, chain, honest, None)
        return room._replace(clues=shuffled(rng, clues))
    return room


def shuffled(rng: Random, clues: Sequence[Clue]) -> tuple[Clue, ...]:
    """Facts first, and no trace of the order of deduction."""
    return tuple(sorted(clues, key=lambda clue: rng.random() - (clue.speaker == SIGN)))


def vouch(speaker: int, about: int, honest: Sequence[bool]) -> Clue:
    return Clue(speaker, Form.HONEST, (about,), honest[speaker] == honest[about])


def _plain_directions(rng: Random, level: Level, way: int) -> tuple[list[Clue], tuple[bool, ...]]:
    """An honest guide names the way, and in three rooms of four a liar names another gate."""
    truth = Clue(0, Form.WAY, (way,))
    if rng.random() < 0.25:
        return [truth], (True,)
    decoy = (way + rng.randrange(1, level.gates)) % level.gates
    return [truth, Clue(1, Form.WAY, (decoy,))], (True, False)


def _directions(rng: Random, level: Level, way: int) -> tuple[list[Clue], tuple[bool, ...]]:
    clues, honest = [], []
    for guide, gates in enumerate(rng.choice(_questions(level.gates))):
        affirmed = rng.random() < 0.5
        clues.append(Clue(guide, Form.WAY if len(gates) == 1 else Form.EITHER, gates, affirmed))
        honest.append((way in gates) == affirmed)
    honest += [rng.random() < 0.5 for _ in range(level.guides - len(honest))]
    return clues, tuple(honest)


def _key_directions(rng: Random, gates: int, key: int, honest: Sequence[bool]) -> list[Clue]:
    finder, other = rng.sample(range(len(honest)), 2)
    decoy = (key + rng.randrange(1, gates)) % gates
    return [
        Clue(finder, Form.KEY, (key,), honest[finder]),
        Clue(other, Form.KEY, (decoy,), not honest[other]),
    ]


def _link(rng: Random, link: Link, chain: Sequence[int], honest: Sequence[bool]) -> Clue:
    """A clue that settles the chain's last guide, and needs the one before."""
    if link is Link.VOUCH or len(chain) < 3:
        first = rng.getrandbits(1)
        return vouch(chain[-1 - first], chain[first - 2], honest)
    trio = [chain[-1], chain[-2], rng.choice(chain[:-2])]
    rng.shuffle(trio)
    return _count(trio, honest) if link is Link.COUNT else _compare(trio, honest)


def _compare(trio: Sequence[int], honest: Sequence[bool]) -> Clue:
    speaker, one, other = trio
    return Clue(
        speaker, Form.ALIKE, (one, other), honest[speaker] == (honest[one] == honest[other])
    )


def _count(guides: Sequence[int], honest: Sequence[bool]) -> Clue:
    return Clue(SIGN, Form.LIARS, (sum(not honest[guide] for guide in guides), *guides))


def _anchors(level: Level, before: Room | None) -> Sequence[Anchor]:
    if len(level.anchors) == 1 or (
        before and not before.note and len(before.history) < MAX_HISTORY
    ):
        return level.anchors
    return [anchor for anchor in level.anchors if anchor is not Anchor.RECALL]


def _fact(rng: Random, chain: Sequence[int], honest: Sequence[bool], earlier: Room | None) -> Clue:
    return Clue(SIGN, Form.HONEST, (chain[0],), honest[chain[0]])


def _recall(
    rng: Random, chain: Sequence[int], honest: Sequence[bool], earlier: Room | None
) -> Clue:
    assert earlier is not None
    about = rng.randrange(len(earlier.names))
    affirmed = honest[chain[0]] == earlier.secret.honest[about]
    return Clue(chain[0], Form.WAS_HONEST, (about,), affirmed)


def _self(rng: Random, chain: Sequence[int], honest: Sequence[bool], earlier: Room | None) -> Clue:
    speaker = rng.choice(chain[1:])
    return _compare((speaker, speaker, chain[0]), honest)


def _census(
    rng: Random, chain: Sequence[int], honest: Sequence[bool], earlier: Room | None
) -> Clue:
    return _count(rng.sample(chain, len(chain)), honest)


_ANCHORS: dict[Anchor, Callable[[Random, Sequence[int], Sequence[bool], Room | None], Clue]] = {
    Anchor.FACT: _fact,
    Anchor.RECALL: _recall,
    Anchor.SELF: _self,
    Anchor.CENSUS: _census,
}


@cache
def _questions(gates: int) -> list[list[tuple[int, ...]]]:
    return [
        [tuple(sorted(order[place] for place in question)) for question in questions]
        for questions in _QUESTIONS[gates]
        for order in permutations(range(gates))
    ]


@cache
def _locks(switches: int, sizes: tuple[int, ...], keyed: bool) -> list[Lock]:
    """Every lock of these sizes. Holding the key never shuts one for good."""
    locks = []
    for size in sizes:
        # Asking for every need comes twice: it is the only rule that makes the key a must.
        rules = [(size, False), *((count, False) for count in range(1, size + 1))]
        rules += [(count, True) for count in range(1, size)]
        for bits in combinations(range(switches + keyed), size):
            values = [(True,) if bit == switches else _COIN for bit in bits]
            for wanted in product(*values):
                needs = tuple(zip(bits, wanted, strict=True))
                locks += [Lock(needs, count, exact) for count, exact in rules]
    return locks
