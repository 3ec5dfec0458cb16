"""The prompt: what a team lead would be shown, with no cue and no remedy."""

from collections.abc import Mapping
from functools import lru_cache
from textwrap import indent

from forgerl_envs.core.environment import Change, View
from forgerl_envs.core.updates import after_feedback
from forgerl_envs.forge import project
from forgerl_envs.forge.game.evidence_rules import FIX_PRICE
from forgerl_envs.forge.game.files import numbered, plan_file, show_inspected
from forgerl_envs.forge.game.legality import BEFORE_TASKS, legal_moves
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.phases import Phase
from forgerl_envs.forge.game.roles import AGENTS, FAULTS, INSPECT_PRICE
from forgerl_envs.forge.game.state import State
from forgerl_envs.forge.project import Artefact, Fault
from forgerl_envs.forge.views import changes
from forgerl_envs.forge.views.board import Board, TaskRow, board_of
from forgerl_envs.forge.views.summary import (
    describe_issues,
    describe_run,
    info_of,
    joined,
    sections_of,
)

_MOST_LISTED = 12
_JOBS = {
    Move.RECOVERY: "fixes code whose tests fail, or names the cause elsewhere",
    Move.REVIEWER: "looks for bugs, weak tests and smells",
}
_RULES = """\
You lead nine agents that build the software in the brief. You write no code: you read what they \
deliver and decide who works next. You succeed if you finalize and the accepted code passes hidden \
tests of every requirement.

Call intake, architect and planner. For each task call qa, then coder, then accept. Last, finalize.

Moves, with their price in tokens:
{agents}
- inspect PATH ({inspect}): shows a file; with no path, lists the files
- accept: ship the task's code. skip: discard the task's work. finalize: end the final audit.

Agents make mistakes, and the visible tests miss many. Checkers miss faults and raise false \
alarms, and you can afford few. In the final audit a checker with no task id charges for every \
task that it has not read. {fixing}

Going back costs more: after intake you must call architect ({architect:,}) and planner \
({planner:,}) again, and after architect, planner. A task whose requirements or design change \
must then be written again. Accepted work can be fixed until you finalize, as in \
`coder T2: line 14`, and ships only if you accept it again.

Reply with one move. It applies to the current task unless a task id follows, and a note may \
follow a colon: `accept`, `security T2`, `coder: line 14 lets 41 through`, \
`intake: R7 is missing`, `planner: T3 comes too late`. If you reason first, end on a line that \
starts with `Move:`.
"""
_SIMULATED = (
    "To have a fault fixed, call the agent that made it, with a note that names its line, "
    f"requirement or task. Only the first place named counts. A real fix costs {FIX_PRICE}; a "
    "wrong note costs the full price and changes nothing. An agent that is called also acts on "
    "its open findings."
)
_LIVE = "To have a fault fixed, call the agent that made it, with a note that says what is wrong."


def view_of(state: State) -> View:
    legal, board, shown = legal_moves(state), board_of(state), shown_file(state)
    sections = {
        "Brief": _brief(state),
        "Board": "\n".join(_board_line(state, row) for row in board["tasks"]),
        "Requirements": _requirements(state),
        "Delivered": numbered(shown.path, shown.text) if shown else changes.unread(state),
        "Tests": _tests(state),
        "Inspected": "" if state.inspected is None else show_inspected(state),
        **{passage.title: passage.text for passage in state.passages},
        "Open findings": "\n".join(describe_issues(state, state.issues)),
        "Notes that fixed nothing": _wrong_notes(state),
        "Latest report": indent(_without_failure(state.latest), "> "),
        "Status": _status(state, board, legal),
    }
    rules = changes.rules if state.rules.needs_proof else _rules
    prefix = rules(tuple(state.prices.items()), live=state.crew is not None)
    return View(prefix + joined(sections), legal, {**info_of(state), **board})


def update_of(change: Change[State]) -> str:
    """The feedback, the sections that changed, and of the board only the lines that did."""
    old, new = sections_of(change.old_prompt), sections_of(change.prompt)
    news = {name: text for name, text in new.items() if text != old.get(name)}
    board = old.get("Board", "").split("\n")
    news["Board"] = "\n".join(row for row in new.get("Board", "").split("\n") if row not in board)
    if len(new["Brief"]) < len(old["Brief"]):
        news["Brief"] = ""
    feedback, latest = change.feedback, change.after.latest
    if latest and feedback.startswith(latest):
        feedback, news["Latest report"] = feedback.removeprefix(latest), new["Latest report"]
    if change.after.inspected is not None:
        news["Inspected"] = new["Inspected"]
    if "Open findings" in old and "Open findings" not in new:
        news["Open findings"] = "None."
    news["Status"] = news.pop("Status", new["Status"])
    return after_feedback(feedback.strip(), joined(news).lstrip("\n"))


def shown_file(state: State) -> Artefact | None:
    """The latest artefact of the work in hand."""
    if state.phase is Phase.SPECIFICATION:
        return state.spec.document if state.spec else None
    if state.phase is Phase.ARCHITECTURE:
        return state.design
    if state.current is None:
        return None
    work = state.work[state.current]
    if work.tests and state.rules.needs_proof:
        return work.code if state.current in state.diffs_read else None
    if work.tests:
        return work.code or project.suite_file(work.tests)
    return None if any(each.tests for each in state.work.values()) else plan_file(state)


@lru_cache(maxsize=32)
def _rules(prices: tuple[tuple[Move, int], ...], live: bool) -> str:
    jobs: Mapping[Move, str] = {r: _JOBS.get(r, agent.job) for r, agent in AGENTS.items()}
    agents = "\n".join(f"- {role} ({price:,}): {jobs[role]}" for role, price in prices)
    fixing, by_role = _LIVE if live else _SIMULATED, {role.value: price for role, price in prices}
    return _RULES.format(agents=agents, inspect=INSPECT_PRICE, fixing=fixing, **by_role)


def _brief(state: State) -> str:
    """All of it until the specification is done, and then the part that holds for every task."""
    brief = state.project.brief
    if state.phase not in (Phase.IDLE, Phase.SPECIFICATION) and state.project.requirements:
        brief = brief.partition("\n## ")[0]
    return indent(brief.strip(), "> ", lambda line: True)


def _board_line(state: State, row: TaskRow) -> str:
    task = state.project.task(row["id"])
    facts = [row["progress"]]
    facts += [
        f"read by {role}" + (f" {n} times" if n > 1 else "") for role, n in row["reads"].items()
    ]
    facts += [f"fixed: {FAULTS[Fault(fault)].label}" for fault in row["fixed"]]
    if task.needs and row["progress"] != "accepted":
        facts.append(f"needs {', '.join(task.needs)}")
    if "diff_price" in row:
        added, removed, files = row["diff_size"]
        facts.append(f"+{added} -{removed} in {files} file{'s' * (files != 1)}")
        facts.append(f"{row['diff_price']:,} to read" if row["diff_price"] else "read by you")
    marker = " (current)" if task.id == state.current else ""
    return f"- {task.id}{marker} {task.path}: {'; '.join(facts)}"


def _requirements(state: State) -> str:
    if state.current is None or state.phase in BEFORE_TASKS:
        return ""
    task = state.project.task(state.current)
    lines = [f"{task.id}: {task.title}", *(f"- {r.id}. {r.text}" for r in task.requirements)]
    return indent("\n".join(lines), "> ", lambda line: True)


def _tests(state: State) -> str:
    work = state.work[state.current] if state.current else None
    if not (state.current and work and work.tests and work.code and work.report):
        return ""
    names = [f"test_{each.name} ({each.requirement})" for each in work.tests.scenarios]
    names = names or [each.partition("::")[2] for each in work.tests.selected]
    listed = ", ".join(names[:_MOST_LISTED] if state.rules.needs_proof else names)
    run = describe_run(state.current, work.report)
    return indent(f"{project.suite_file(work.tests).path}: {listed}\n{run}", "> ")


def _wrong_notes(state: State) -> str:
    notes = (n for n in state.notes if not n.right and state.current in (None, n.task))
    lines = (f"- {' '.join(filter(None, (n.role, n.task)))}: {n.place}" for n in notes)
    return "\n".join(dict.fromkeys(lines))


def _without_failure(report: str) -> str:
    """The section on the tests has the failure."""
    return "\n".join(line for line in report.split("\n") if not line.startswith(("FAILED ", "  ")))


def _status(state: State, board: Board, legal: tuple[str, ...]) -> str:
    left, spare = max(state.left, 0), board["tokens_spare"]
    return (
        f"Steps: {state.steps} of {state.step_limit}\n"
        f"Tokens left: {left:,}, of which the unwritten work needs {state.left - spare:,}\n"
        f"Legal moves: {', '.join(legal) or 'none'}\n"
        f"Stage: {board['stage']}"
    )
