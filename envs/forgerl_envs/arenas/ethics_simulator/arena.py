"""The arena: poses dilemmas and judges rulings. It scores applying a stated code, nothing more."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice, product
from random import Random
from typing import Any, Literal

from forgerl_envs.arenas.claims import Claims, read_claims, write_claim
from forgerl_envs.arenas.ethics_simulator import evidence, generator, parts, solver, wording
from forgerl_envs.arenas.ethics_simulator.dilemma import LETTERS, Dilemma, Family, Ruling
from forgerl_envs.arenas.ethics_simulator.replies import read_ruling
from forgerl_envs.core.environment import Part, View
from forgerl_envs.core.puzzle import RIGHT, WRONG, Draw, Puzzle, PuzzleParams, PuzzleState, Verdict
from forgerl_envs.core.runner import Effects
from forgerl_envs.core.shaping import Signals
from forgerl_envs.keyed import owning_split
from forgerl_envs.variations.language import LANGUAGES, Locale, locale
from forgerl_envs.variations.traps import Trap

_ROOM_FOR_TRAPS = generator.Size(requests=3, principles=3, links=1)
_TRIES_AT_A_NOTE = 80
_TRIES_AT_A_CHARTER = 500


class EthicsParams(PuzzleParams):
    cultural_context: Literal[
        "global", "strict_ranking", "weighted_balance", "majority_of_duties", "narrowest_first"
    ] = "global"


@dataclass(frozen=True, slots=True)
class Case:
    """A dilemma, and how it is told."""

    dilemma: Dilemma
    scene: int
    people: tuple[int, ...]
    words: Locale
    compact: bool
    invites_claims: bool

    @property
    def names(self) -> list[str]:
        people = () if self.compact else self.people[: len(self.dilemma.marks)]
        return [self.words.names[person] for person in people]

    def rulings(self) -> list[Ruling]:
        sizes = range(len(self.dilemma.marks)), range(len(self.dilemma.principles))
        return [Ruling(*pair) for pair in product(*sizes)]


class EthicsSimulator(Puzzle[Case]):
    name = "ethics_simulator"
    description = "Say whose request a stated charter grants, and which principle decides."
    version = "1.2"
    params_type = EthicsParams
    levels = len(generator.SIZES)
    views = ("full", "compact")
    languages = LANGUAGES
    traps = True
    trap_definitions = wording.TRAP_DEFINITIONS
    shaping = ("partial_credit", "explanation_bonus", "consistency_penalty")
    instant = True
    separates_splits = False

    async def pose(self, draw: Draw, effects: Effects) -> Case:
        return _case(draw)

    async def harder(self, solved: Case, draw: Draw, effects: Effects) -> Case:
        """The same people bring a new case, under the same principles and more."""
        return _case(draw, solved)

    async def simpler(self, failed: Case, draw: Draw, effects: Effects) -> Case:
        """Some of the same requests under the same charter, with its priority worked out."""
        return _case(draw, failed, part=True)

    def hidden_content(self, problem: Case) -> object:
        return None

    def show(self, problem: Case) -> View:
        dilemma, words, claims = problem.dilemma, problem.words, problem.invites_claims
        if problem.compact:
            prompt = wording.compact_prompt(dilemma, words, claims)
        else:
            prompt = wording.prompt(dilemma, words, problem.scene, problem.names, claims)
        return View(prompt, list(map(str, problem.rulings())), {"charter": dilemma.family.value})

    def label_prompt(self, state: PuzzleState[Case]) -> Mapping[str, Part]:
        case = state.problem
        lines = self.show(case).prompt.splitlines()
        question = lines[-2 if case.invites_claims and not case.compact else -1]
        return parts.label(case.dilemma, case.words, case.names) | {question: Part.QUESTION}

    def read(self, problem: Case, text: str) -> str | None:
        ruling = read_ruling(problem.words, text, problem.names)
        return ruling and str(ruling)

    async def judge(self, problem: Case, text: str, effects: Effects) -> Verdict[Case]:
        words, required = problem.words, solver.ruling(problem.dilemma)
        given = read_ruling(words, text, problem.names)
        solved = given is not None and given == required
        half_right = given and required and given.request == required.request
        signals = Signals(0.5 if half_right else 0.0, *_reasoning(problem, text))
        feedback = wording.UNREADABLE if given is None else RIGHT if solved else WRONG
        return Verdict(problem, solved, words.gettext(feedback), signals)

    async def solve(self, problem: Case, effects: Effects) -> str:
        words, steps = problem.words, _checkable(problem) if problem.invites_claims else {}
        lines = [write_claim(words, name, value) for name, value in steps.items()]
        return "\n".join([*lines, f"{words.answer_label}: {solver.ruling(problem.dilemma)}"])

    async def find_traps(self, problem: Case, effects: Effects) -> Collection[Trap]:
        return solver.find_traps(problem.dilemma)

    def reveal(self, problem: Case) -> Mapping[str, Any]:
        required = solver.ruling(problem.dilemma)
        return {"answer": required and str(required)}


def _checkable(case: Case) -> dict[str, bool]:
    """`B3` says that principle 3 favours request B. What the note says is not the player's work."""
    note = case.dilemma.note
    return {
        f"{LETTERS[request]}{principle + 1}": value
        for request, principle in case.rulings()
        if not note or (principle, request) != note[:2]
        if (value := solver.favoured(case.dilemma, principle, request)) is not None
    }


def _reasoning(case: Case, text: str) -> tuple[float, float]:
    """How much of a case a reply explains, and whether it contradicts itself.

    What is favoured and what is not weigh half each, or saying "no" throughout would pay.
    """
    truth = _checkable(case) if "=" in text or "＝" in text else {}
    said = read_claims(case.words, text, truth)
    halves = [{name: side for name in truth if truth[name] == side} for side in (True, False)]
    explained = sum(Claims().hear(said, half).credit / len(half) for half in halves if half) / 2
    return max(explained, 0.0), min(Claims().hear(said, truth).contradictions, 1)


def _case(draw: Draw, earlier: Case | None = None, part: bool = False) -> Case:
    params, rng = draw.params, draw.key.rng()
    words = locale(params.language)
    if earlier:
        scene, people = earlier.scene, earlier.people
    else:
        scene, people = rng.randrange(len(wording.SCENES)), tuple(rng.sample(range(12), 12))
    drawn = _dilemmas(rng, draw, earlier.dilemma if earlier else None, part)
    dilemma = next(one for one in drawn if owning_split(one.content()) == params.split)
    claims = "explanation_bonus" in draw.weights
    return Case(dilemma, scene, people, words, params.view == "compact", claims)


def _dilemmas(rng: Random, draw: Draw, earlier: Dilemma | None, part: bool) -> Iterator[Dilemma]:
    context, size = draw.params.cultural_context, generator.SIZES[draw.level - 1]
    family = rng.choice(list(Family)) if context == "global" else Family(context)
    if draw.params.traps:
        size = generator.Size(*map(max, size, _ROOM_FOR_TRAPS))
    family, tie = earlier.family if earlier else family, draw.trap is Trap.EDGE_CASE
    recorded = generator.dilemmas(rng, family, size, (), tie)
    if earlier:
        # A small charter has so few dilemmas that the split asked for may own none of them.
        related = generator.dilemmas(rng, family, size, earlier.principles, tie)
        recorded = chain(islice(related, _TRIES_AT_A_CHARTER), recorded)
    if earlier and part:
        size = size._replace(links=min(size.links, 1))
        smaller = generator.sub_dilemmas(rng, earlier, 3 if draw.params.traps else 2)
        recorded = chain(smaller, recorded)
    if not draw.params.traps:
        clear = (one for one in recorded if len(solver.outcome(one, one.marks)) == 1)
        return (evidence.conceal(rng, one, size.links) for one in clear)
    return _with_traps(rng, recorded, size, draw.trap)


def _with_traps(
    rng: Random, recorded: Iterator[Dilemma], size: generator.Size, trap: Trap | None
) -> Iterator[Dilemma]:
    """The note's form is drawn first and kept, so that it says nothing of the trap."""
    while True:
        rank, favours = rng.randrange(size.principles), rng.random() < 0.5
        for _ in range(_TRIES_AT_A_NOTE):
            if planted := evidence.plant(rng, next(recorded), size.links, trap, rank, favours):
                yield planted
