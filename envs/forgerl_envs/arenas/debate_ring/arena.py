"""DebateRing as a puzzle: its parameters, and the path from a reply to a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import Field, field_validator

from forgerl_envs.arenas.claims import Claims, read_claims
from forgerl_envs.arenas.debate_ring import parts, traps
from forgerl_envs.arenas.debate_ring.domains import DEFAULT_DOMAIN, DOMAINS
from forgerl_envs.arenas.debate_ring.game import Debate, Ending
from forgerl_envs.arenas.debate_ring.generate import LEVELS, Motion, extend, generate, narrow
from forgerl_envs.arenas.debate_ring.progress import checkable, measure
from forgerl_envs.arenas.debate_ring.replies import read_move
from forgerl_envs.arenas.debate_ring.wording import Telling
from forgerl_envs.core.environment import Adaptation, Part, View
from forgerl_envs.core.errors import suggest
from forgerl_envs.core.puzzle import NO_SIGNALS, Draw, Puzzle, PuzzleParams, PuzzleState, Verdict
from forgerl_envs.core.runner import Effects
from forgerl_envs.core.shaping import DEFAULT_WEIGHTS
from forgerl_envs.variations.language import LANGUAGES, N_, locale
from forgerl_envs.variations.traps import DEFINITIONS, Trap

MAX_ROUNDS = 20
OPPONENTS = {"random": 0.0, "novice": 0.25, "intermediate": 0.5, "expert": 0.75, "perfect": 1.0}
ADAPTIVE = "adaptive"


class DebateParams(PuzzleParams):
    rounds: int | None = Field(None, ge=1, le=MAX_ROUNDS)
    """The replies that a win takes, and that the player gets. None leaves it to the level."""
    opponent_sophistication: float | str = 1.0

    @field_validator("opponent_sophistication", mode="before")
    @classmethod
    def _known_opponent(cls, value: object) -> object:
        if isinstance(value, str):
            name = value.strip().lower()
            if name in OPPONENTS or name == ADAPTIVE:
                return OPPONENTS.get(name, name)
        elif isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1:
            return float(value)
        advice = suggest(value, [*OPPONENTS, ADAPTIVE])
        raise ValueError(f"give a number from 0 to 1, or a name. {advice}")

    @property
    def sophistication(self) -> float:
        """Outside a server nothing settles `adaptive`: with no results, it is the easiest."""
        given = self.opponent_sophistication
        return OPPONENTS["random"] if isinstance(given, str) else given


@dataclass(frozen=True, slots=True)
class Bout:
    """One attempt: the motion before any trap, the position, and how they are told."""

    motion: Motion
    debate: Debate
    remarks: traps.Remarks | None
    telling: Telling
    briefing: str
    shaped: bool
    claims: Claims = field(default_factory=Claims)


class DebateRing(Puzzle[Bout]):
    name = "debate_ring"
    description = "Defend a thesis in a dialogue over a graph of arguments and attacks."
    version = "2.1"
    older_versions = ("1.2",)
    levels = len(LEVELS)
    params_type = DebateParams
    views = ("full", "compact")
    languages = LANGUAGES
    domains = tuple(DOMAINS)
    shaping = tuple(DEFAULT_WEIGHTS)
    instant = True
    separates_splits = False
    traps = True
    trap_definitions: Mapping[Trap, str] = {
        **DEFINITIONS,
        Trap.EDGE_CASE: N_("One of your possible first moves attacks itself."),
        Trap.CONTRADICTORY_PREMISES: N_("Statements other than the note contradict each other."),
    }

    def adaptation(self, params: DebateParams) -> Adaptation | None:
        if params.opponent_sophistication != ADAPTIVE:
            return None
        return Adaptation("opponent_sophistication", tuple(OPPONENTS.values()))

    async def pose(self, draw: Draw, effects: Effects) -> Bout:
        shape = LEVELS[draw.level - 1]
        shape = replace(shape, rounds=draw.params.rounds or shape.rounds)
        return _open(generate(shape, draw.params.split, draw.key.fold("motion")), draw)

    async def harder(self, solved: Bout, draw: Draw, effects: Effects) -> Bout:
        return _open(extend(solved.motion, LEVELS[draw.level - 1], draw.key.fold("motion")), draw)

    async def simpler(self, failed: Bout, draw: Draw, effects: Effects) -> Bout:
        return _open(narrow(failed.motion, draw.key.fold("motion")), draw)

    async def find_traps(self, problem: Bout, effects: Effects) -> set[Trap]:
        if problem.remarks is None:
            return set()
        debate = problem.debate
        thesis, opening = debate.line[:2]
        return traps.find(debate.graph, problem.remarks, thesis, opening, debate.rounds)

    def hidden_content(self, problem: Bout) -> object:
        return problem.debate.graph.attackers

    def show(self, problem: Bout) -> View:
        debate = problem.debate
        # With traps on, the briefing outlines the whole graph.
        status = problem.telling.status(debate, 0 if problem.remarks else problem.motion.sight)
        info = {
            "line": list(debate.line),
            "rounds_left": debate.rounds_left,
            "opponent_sophistication": debate.sophistication,
        }
        return View(f"{problem.briefing}\n{status}", debate.options, info)

    def label_prompt(self, state: PuzzleState[Bout]) -> Mapping[str, Part]:
        return parts.label(state.problem.telling, state.problem.debate, state.problem.remarks)

    def read(self, problem: Bout, text: str) -> str | None:
        options, names = problem.debate.options, problem.debate.graph.attackers
        return text if text in options else read_move(problem.telling.words, text, options, names)

    async def judge(self, problem: Bout, text: str, effects: Effects) -> Verdict[Bout]:
        debate, telling, claims = problem.debate, problem.telling, problem.claims
        options, names = debate.options, debate.graph.attackers
        move = self.read(problem, text)
        if move is not None and move in options:
            if problem.shaped and (heard := read_claims(telling.words, text, names)):
                claims = claims.hear(heard, checkable(debate))
            debate = debate.after(move)
            feedback = telling.exchange(debate)
        else:
            debate = debate.after_foul()
            feedback = telling.foul(debate, move)
        solved = debate.ending is Ending.WON if debate.ending else None
        signals = measure(debate, claims) if problem.shaped else NO_SIGNALS
        return Verdict(replace(problem, debate=debate, claims=claims), solved, feedback, signals)

    async def solve(self, problem: Bout, effects: Effects) -> str:
        return problem.debate.best_reply()

    def reveal(self, problem: Bout) -> Mapping[str, Any]:
        return {"grounded": sorted(problem.debate.graph.grounded)}


def _open(motion: Motion, draw: Draw) -> Bout:
    params: DebateParams = draw.params
    graph, remarks = motion.graph, None
    if params.traps:
        graph, remarks = traps.plant(motion, draw.trap, draw.key.fold("remarks"), params.version)
    line = (motion.thesis, motion.opening)
    debate = Debate(graph, motion.rounds, params.sophistication, draw.key, line)
    telling = Telling(
        words=locale(params.language),
        domain=DOMAINS[params.domain or DEFAULT_DOMAIN],
        compact=params.view == "compact",
        explain="explanation_bonus" in draw.weights,
        key=params.key.fold("telling"),
    )
    briefing = telling.briefing(debate, remarks)
    return Bout(motion, debate, remarks, telling, briefing, shaped=bool(draw.weights))
