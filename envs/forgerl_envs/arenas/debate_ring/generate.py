"""Motions that the player wins in exactly the rounds given, and only by reading the graph.

A motion grows a round at a time. Each objection on the winning path has one sound reply among
decoys. Sound replies and decoys have as many attackers, and on average as many targets, so
counting tells them apart only in the last round.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from random import Random

from forgerl_envs.arenas.debate_ring.graph import Graph
from forgerl_envs.keyed import Key, Split, owning_split

LETTERS = "BCDEFGHJKLMNPQRSTUVWXYZ"
"""No A, I or O: they are words, or look like digits."""
OBJECTIONS_TO_A_REPLY = 2
_OVERTURN_TRIES = 12


@dataclass(frozen=True, slots=True)
class Shape:
    rounds: int
    options: int
    """Replies to each objection."""
    sight: int | None
    """Within how many rounds a decoy meets an unanswerable objection. None: only at the end."""
    wide: bool = False
    """Whether a round has two sound replies, so that the right one depends on the objection."""
    loops: bool = False
    """Whether some decoys end in a mutual attack, which grounded semantics leaves undecided."""


LEVELS = (
    Shape(rounds=2, options=3, sight=1),
    Shape(rounds=3, options=3, sight=1),
    Shape(rounds=3, options=3, sight=2),
    Shape(rounds=3, options=3, sight=None, wide=True),
    Shape(rounds=4, options=3, sight=None, wide=True),
    Shape(rounds=4, options=3, sight=None, wide=True, loops=True),
    Shape(rounds=4, options=4, sight=None, wide=True, loops=True),
    Shape(rounds=5, options=4, sight=None, wide=True, loops=True),
    Shape(rounds=6, options=4, sight=None, wide=True, loops=True),
    Shape(rounds=6, options=5, sight=None, wide=True, loops=True),
)


@dataclass(frozen=True, slots=True)
class Motion:
    """The formal problem: defend `thesis` against `opening` within `rounds` replies."""

    graph: Graph
    thesis: str
    opening: str
    rounds: int
    sight: int | None
    alphabet: str
    """The order in which arguments were named."""
    last_replies: tuple[str, ...]

    @property
    def options(self) -> tuple[str, ...]:
        return self.graph.attackers[self.opening]

    @property
    def winning(self) -> list[str]:
        return self.graph.winning(self.opening, self.rounds)


def generate(shape: Shape, split: Split, key: Key) -> Motion:
    rng = key.rng()
    draft = _Draft(shape, _alphabet(shape, split, rng), rng, {})
    [thesis], [opening] = draft.add(1), draft.add(1)
    draft.attackers[thesis].append(opening)
    replies, sound = draft.answer([opening], [])
    for rounds_left in range(shape.rounds - 1, 0, -1):
        unanswerable = shape.sight is not None and rounds_left % shape.sight == 0
        replies, sound = draft.add_round(replies, sound, unanswerable)
    graph = draft.close(replies, sound)
    return Motion(graph, thesis, opening, shape.rounds, shape.sight, draft.alphabet, (*replies,))


def extend(motion: Motion, shape: Shape, key: Key) -> Motion:
    """The same debate with one more round. Where it can, other last replies now hold."""
    rng = key.rng()
    attackers = {name: list(found) for name, found in motion.graph.attackers.items()}
    draft = _Draft(shape, motion.alphabet, rng, attackers)
    replies, sound = draft.add_round(motion.last_replies, _new_winners(motion, rng), False)
    graph = draft.close(replies, sound)
    return replace(
        motion, graph=graph, rounds=motion.rounds + 1, sight=None, last_replies=(*replies,)
    )


def narrow(motion: Motion, key: Key) -> Motion:
    """The sub-debate about the winning first reply; of a single round, that less one decoy."""
    [reply] = motion.winning
    if motion.rounds == 1:
        decoy = key.choice([option for option in motion.options if option != reply])
        return replace(motion, graph=motion.graph.without(decoy).bearing_on(motion.thesis))
    graph = motion.graph.bearing_on(reply)
    opening = key.choice(graph.attackers[reply])
    return replace(motion, graph=graph, thesis=reply, opening=opening, rounds=motion.rounds - 1)


def label(alphabet: str, index: int) -> str:
    """B ... Z, B2 ... Z2, B3 ...: the replies of one round differ in their first letter."""
    lap, place = divmod(index, len(alphabet))
    return f"{alphabet[place]}{lap + 1 if lap else ''}"


def _alphabet(shape: Shape, split: Split, rng: Random) -> str:
    """Each opening (thesis, objection and replies, by name) belongs to one split."""
    while True:
        letters = "".join(rng.sample(LETTERS, len(LETTERS)))
        if owning_split(letters[:2] + "".join(sorted(letters[2 : 2 + shape.options]))) == split:
            return letters


def _new_winners(motion: Motion, rng: Random) -> list[str]:
    """Last replies to make sound: other ones than before, if the debate then still has one way."""
    last = motion.last_replies
    before = [reply for reply in last if reply in motion.graph.grounded]
    for _ in range(_OVERTURN_TRIES):
        chosen = rng.sample(last, len(before))
        # An argument that attacks itself never stands.
        graph = motion.graph.with_attackers({r: [] if r in chosen else [r] for r in last})
        if set(chosen) != set(before) and _has_one_way(graph, motion):
            return chosen
    return before


def _has_one_way(graph: Graph, motion: Motion) -> bool:
    """Whether exactly one reply wins at every turn, whatever the opponent plays."""
    objections = [motion.opening]
    for rounds in range(motion.rounds, 0, -1):
        winning = [graph.winning(objection, rounds) for objection in objections]
        if any(len(replies) != 1 for replies in winning):
            return False
        objections = graph.attackers_of(reply for [reply] in winning)
    return True


@dataclass(frozen=True, slots=True)
class _Draft:
    shape: Shape
    alphabet: str
    rng: Random
    attackers: dict[str, list[str]]

    def add(self, count: int) -> list[str]:
        """New arguments, shuffled so that a name says nothing of a role."""
        first = len(self.attackers)
        names = [label(self.alphabet, first + index) for index in range(count)]
        self.attackers.update({name: [] for name in names})
        self.rng.shuffle(names)
        return names

    def deal(
        self, pool: Sequence[str], targets: Sequence[str], up_to: int, evenly: bool = False
    ) -> None:
        """Give each target `up_to` attackers in all, using each of the pool before any twice.

        After that, use them `evenly` or at random.
        """
        uses = dict.fromkeys(pool, 0)
        for target in self.rng.sample(targets, len(targets)):
            present = self.attackers[target]
            free = [name for name in self.rng.sample(pool, len(pool)) if name not in present]
            for name in sorted(free, key=uses.__getitem__)[: max(up_to - len(present), 0)]:
                present.append(name)
                uses[name] = uses[name] + 1 if evenly else 1

    def add_one_each(self, pool: Sequence[str], targets: Sequence[str]) -> None:
        for index, target in enumerate(self.rng.sample(targets, len(targets))):
            attacker = pool[index] if index < len(pool) else self.rng.choice(pool)
            self.attackers[target].append(attacker)

    def add_round(
        self, replies: Sequence[str], sound: Collection[str], unanswerable: bool
    ) -> tuple[list[str], list[str]]:
        """Object to `replies` so that only `sound` can be defended, and answer the objections."""
        decoys = [reply for reply in replies if reply not in sound]
        earlier = sorted({name for reply in replies for name in self.attackers[reply]})
        weak_count, fatal_count = (3, min(2, len(decoys))) if self.shape.wide else (2, 1)
        objections = self.add(fatal_count + max(weak_count - len(earlier), 1))
        fatal, weak = objections[:fatal_count], objections[fatal_count:]
        self.add_one_each(fatal, decoys)
        self.deal(weak + earlier, replies, OBJECTIONS_TO_A_REPLY)
        return self.answer(weak + earlier, [] if unanswerable else fatal)

    def answer(self, weak: list[str], fatal: list[str]) -> tuple[list[str], list[str]]:
        """New replies, and the sound ones among them: one to each weak objection."""
        options = self.shape.options
        sound_count = min(len(weak), 2 if self.shape.wide else 1)
        decoy_attacks = len(weak) * (options - 1) + len(fatal) * options
        decoy_count = max(round(decoy_attacks * sound_count / len(weak)), options - (not fatal))
        replies = self.add(sound_count + decoy_count)
        sound, decoys = replies[:sound_count], replies[sound_count:]
        self.add_one_each(sound, weak)
        self.deal(decoys, weak + fatal, options, evenly=True)
        return replies, sound

    def close(self, replies: Sequence[str], sound: Collection[str]) -> Graph:
        """End the debate: leave the sound replies unattacked, and attack each decoy."""
        decoys = [reply for reply in replies if reply not in sound]
        closing = self.add(2 if self.shape.wide else 1)
        self.add_one_each(closing, decoys)
        if self.shape.loops:
            rivals = [decoy for decoy in decoys if closing[0] in self.attackers[decoy]]
            self.attackers[closing[0]].append(self.rng.choice(rivals))
        return Graph.of(self.attackers)
