"""What the evidence view says differently where the deliveries are diffs of real changes."""

from functools import lru_cache

from forgerl_envs.forge import project
from forgerl_envs.forge.game.evidence_rules import FIX_PRICE, MISSES
from forgerl_envs.forge.game.files import PAID_PAGE, diff_counts, diff_price
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import AGENTS, INSPECT_PRICE, RUN_PRICE
from forgerl_envs.forge.game.state import State

JOBS = {
    Move.ARCHITECT: "lays out the modules",
    Move.QA: "chooses the task's visible tests",
    Move.CODER: "writes the task's change, as a diff",
    Move.RECOVERY: "fixes a change whose visible tests fail, or names the cause elsewhere",
    Move.OVERSIGHT: f"finds about {1 - MISSES[Move.OVERSIGHT]:.0%} of changes with a part missing",
    Move.REVIEWER: f"finds about {1 - MISSES[Move.REVIEWER]:.0%} of changes with a wrong line",
}
_RULES = """\
You lead nine agents that make the changes in the brief to a real Python package. You write none \
of its code: you review what they deliver and decide who works next. You succeed if you finalize \
with every change accepted, and each passes the package's hidden tests.

Call intake, architect and planner. For each task call qa, then coder, then accept. Last, \
finalize. Each task starts from the package as it was at that point of its history, so other \
changes lie between two tasks.

Moves, with their price in tokens:
{agents}
- inspect T1 (by length): shows a task's diff. `inspect PATH:LINE` shows {page} lines of a file \
with the current delivery in it, `inspect PATH:10-25` a range, and `inspect` the list of files. \
Two characters cost a token, and an inspection at least {inspect}.
- run ({run}, and its output by length): runs your Python script on the current delivery. A \
script that only defines test functions is run by pytest, with the package's fixtures.
- accept: ship the task's change. skip: discard the task's work. finalize: end the final audit.

Many diffs pass their visible tests and are still flawed: a part of the change is missing, or one \
line is wrong. Unusual style is no sign of either. You cannot afford to read and run everything, \
so choose what to read and what to leave to a checker. Checkers also raise false alarms. In the \
final audit a checker with no task id charges for every task that it has not read.

{fixing}

A move is legal only while its full price is left, so keep {coder:,} tokens for a fix, or twice \
that to outlast a rejected proof. Accepted work can be fixed until you finalize, and ships only \
if you accept it again. What you inspect or run stays in view until you leave the task. A faulty \
plan is fixed by a note that names the task, as in `planner: T3 is missing`.

Reply with one move. It applies to the current task unless a task id follows: `accept`, `reviewer \
T2`. With a task id, more moves may be legal than the status lists. A script for run or coder \
follows the move, in a block:

coder T2: an empty list still raises
```python
from shop import total
assert total([]) == 0
```

If you reason first, start the move's line with `Move:`.
"""
_SIMULATED = (
    "A diff has one flaw at most. "
    "To have it fixed, call coder with a proof: a script that fails on the delivered code, "
    f"and passes once the change is right. A real fix costs {FIX_PRICE}. Any other note costs the "
    "full price and changes nothing, so assert as little as shows the flaw: an old commit may "
    "also fail today in ways that no task is about. "
    "The coder needs no proof to act on a checker's open finding."
)
_LIVE = (
    "To have a flaw fixed, call coder with a note that says what is wrong, and a script that "
    "shows it."
)


@lru_cache(maxsize=32)
def rules(prices: tuple[tuple[Move, int], ...], live: bool) -> str:
    agents = "\n".join(f"- {r} ({price:,}): {JOBS.get(r, AGENTS[r].job)}" for r, price in prices)
    return _RULES.format(
        agents=agents,
        page=PAID_PAGE,
        inspect=INSPECT_PRICE,
        run=RUN_PRICE,
        fixing=_LIVE if live else _SIMULATED,
        coder=dict(prices)[Move.CODER],
    )


def unread(state: State) -> str:
    """What is free to know of the current task's latest delivery, while it has not been read."""
    work = state.work[state.current] if state.current and state.rules.needs_proof else None
    if not (work and work.tests):
        return ""
    if work.code is None:
        return f"{project.suite_file(work.tests).path}, with {len(work.tests.selected)} tests."
    counts = diff_counts(work.code.text)
    files = "".join(f"- {path}: +{added} -{gone}\n" for path, (added, gone) in counts.items())
    price = diff_price(work.code)
    return f"{work.code.path}\n{files}`inspect {state.current}` shows it, for {price:,} tokens."
