"""Which moves are legal now: the phase table, and what each move needs besides."""

from collections.abc import Callable, Iterator, Mapping

from forgerl_envs.forge.game.moves import OWN_MOVES, Move
from forgerl_envs.forge.game.phases import ONWARD, TRANSITIONS, Phase
from forgerl_envs.forge.game.roles import AGENTS, CHECKERS, FAULTS, OWN_PRICES, UPSTREAM
from forgerl_envs.forge.game.state import Issue, Standing, State

BEFORE_TASKS = (Phase.IDLE, Phase.SPECIFICATION, Phase.ARCHITECTURE)
_URGENCY = {fault: rank for rank, fault in enumerate(FAULTS)}
_DEAREST = max(role.price for role in AGENTS.values())
_KNOWN: dict[tuple[Phase, bool, int], tuple[str, ...]] = {}

_CONDITIONS: Mapping[str, Callable[[State, str | None], bool]] = {
    "spec written": lambda state, task: state.spec is not None,
    "plan made": lambda state, task: state.plan is not None,
    "no task open": lambda state, task: task is None,
    "task has tests": lambda state, task: task is not None and bool(state.work[task].tests),
    "task has code": lambda state, task: task is not None and bool(state.work[task].code),
}


def passage(state: State, phase: Phase, task: str | None) -> Iterator[Phase]:
    """The phase, and those that follow from it because their work is done already."""
    yield phase
    for condition, onward in ONWARD.get(phase, {}).items():
        if _CONDITIONS[condition](state, task):
            yield from passage(state, onward, task)
            return


def phase_for(state: State, named: str | None) -> Phase:
    """The phase whose moves apply: a task named by its id is in a phase of its own."""
    if named is None or named == state.current or state.phase in BEFORE_TASKS:
        return state.phase
    *_, phase = passage(state, Phase.EXECUTION, named)
    return phase


def pressing_issue(state: State) -> Issue | None:
    """The open finding to act on first, of those that a bare move can reach."""
    if not state.issues:
        return None
    moves, audit = TRANSITIONS[state.phase], state.phase is Phase.SECURITY_AUDIT
    reachable = (
        issue
        for issue in state.issues
        if issue.remedy in moves and (audit or issue.concerns(issue.remedy, state.current))
    )
    return min(reachable, key=lambda issue: _URGENCY[issue.fault], default=None)


def subjects(state: State, move: Move, named: str | None = None) -> list[str | None]:
    """The tasks that a move applies to. None stands for the project or its specification."""
    if move in UPSTREAM or move is Move.FINALIZE or state.phase in BEFORE_TASKS:
        return [None]
    if named or state.current:
        return [named or state.current]
    if move in CHECKERS:
        unread: list[str | None] = [
            task for task, work in state.work.items() if work.code and move not in work.checked_by
        ]
        spec_unread = move is Move.OVERSIGHT and state.spec and not state.spec.checked
        return [None, *unread] if spec_unread else unread
    if move is Move.QA and (skipped := state.first(Standing.SKIPPED)):
        return [skipped]
    issue = pressing_issue(state)
    return [issue.task] if issue and issue.remedy is move else []


def refusal(state: State, move: Move, named: str | None = None) -> str | None:
    """Why a move is not legal, or None if it is."""
    if move is Move.INSPECT:
        if not state.shows_evidence or state.phase is Phase.DONE:
            return "inspect is a move of the evidence view."
        return _too_dear(state, move, OWN_PRICES[move])
    if named and named not in state.order:
        return f"The plan has no task {named}."
    if move is Move.RUN:
        return _nothing_to_run(state, named) or _too_dear(state, move, OWN_PRICES[move])
    phase = state.phase if move is Move.FINALIZE else phase_for(state, named)
    if move not in TRANSITIONS[phase]:
        return f"{move} is not a move in phase {phase}."
    tasks = subjects(state, move, named)
    if not tasks:
        return f"No task is waiting for {move}. Name one, as in '{move} T1'."
    if task := tasks[0]:
        work = state.work[task]
        if move is Move.RECOVERY and work.green:
            return f"The tests of {task} are green: there is nothing to recover."
        if move in (Move.ACCEPT, Move.SKIP) and work.standing is not Standing.OPEN:
            return f"{task} is {work.standing} already."
    return _too_dear(state, move, price_of(state, move, named)) if move in AGENTS else None


def _nothing_to_run(state: State, named: str | None) -> str | None:
    if not state.rules.needs_proof or state.phase is Phase.DONE:
        return "run is a move of projects that are made of a repository's commits."
    if (task := named or state.current) is None:
        return "No task is current. Name one, as in 'run T1'."
    unwritten = state.first_unwritten(task)
    return f"There is nothing to run: {unwritten.id} is not written." if unwritten else None


def price_of(state: State, move: Move, named: str | None = None) -> int:
    """The tokens that must be left for a move."""
    if move in AGENTS:
        return state.prices[move] * len(subjects(state, move, named))
    return OWN_PRICES.get(move, 0)


def _too_dear(state: State, move: Move, price: int) -> str | None:
    if price <= state.left:
        return None
    return f"{move} costs {price:,} tokens, and {max(state.left, 0):,} are left."


def legal_moves(state: State) -> tuple[str, ...]:
    if not state.shows_evidence:
        return _table_moves(state)
    own = (move.value for move in OWN_MOVES if refusal(state, move) is None)
    return (*_table_moves(state), *own)


def _table_moves(state: State) -> tuple[str, ...]:
    if state.phase is Phase.SECURITY_AUDIT or state.crew:
        return _legal_moves(state)
    # Anywhere else, `refusal` asks no more of the state than this.
    green = state.current is not None and state.work[state.current].green
    situation = (state.phase, green, min(max(state.left, 0), _DEAREST))
    if situation not in _KNOWN:
        _KNOWN[situation] = _legal_moves(state)
    return _KNOWN[situation]


def _legal_moves(state: State) -> tuple[str, ...]:
    return tuple(move.value for move in TRANSITIONS[state.phase] if refusal(state, move) is None)
