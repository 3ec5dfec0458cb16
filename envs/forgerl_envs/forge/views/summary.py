"""The views `full` and `compact`. Both end in the same status, and neither shows a hidden thing."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from textwrap import indent
from typing import Any

from forgerl_envs.core.environment import Change, Part, View
from forgerl_envs.core.updates import after_feedback
from forgerl_envs.forge import project
from forgerl_envs.forge.game.legality import legal_moves
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import AGENTS, CHECKERS, FAULTS
from forgerl_envs.forge.game.state import Issue, Standing, State, Work
from forgerl_envs.forge.project import Report
from forgerl_envs.forge.views.status import Status, status_of, write_status

COMPACT_PREFIX = """\
You manage a software team on a budget. Call intake, architect and planner. For each task call qa, \
then coder, and recovery if the code fails; then accept or skip. Cues hint at faults, which \
reviewer, oversight and security can find. Last, finalize. Reply with one move.
"""

_RULES = """\
You manage a team of nine agents that builds the software in the brief. You write no code: you \
decide who works next. You succeed if you finalize and the accepted code passes every hidden test.

Moves, with their price in tokens:
{agents}
- accept: ship the task's code. skip: discard the task's work. finalize: end the final audit.

Agents make mistakes, and passing tests do not prove code right. Cues are free hints that may be \
wrong. Redoing work seldom removes a fault unless a finding names it, and the budget does not \
cover every check. In the final audit a checker reads, and charges for, every task that it has \
not read yet.

Reply with one move. It applies to the current task unless a task id follows, and a note for the \
agent may follow a colon: `coder`, `security T2`, `coder T2: mind the empty list`.
"""

_DETAIL_LINES = 8
_DETAIL_WIDTH = 240


def compact_view(state: State) -> View:
    return View(_compact(status_of(state)), legal_moves(state), info_of(state))


def compact_update(change: Change[State]) -> str:
    return after_feedback(change.feedback, change.prompt.removeprefix(COMPACT_PREFIX))


def full_update(change: Change[State]) -> str:
    """The feedback and what is new on the board. Like a prompt, it ends in the whole status."""
    old, new = sections_of(change.old_prompt), sections_of(change.prompt)
    board = old.get("Board", "").split("\n")
    changes = [line for line in new.get("Board", "").split("\n") if line not in board]
    findings, latest = new.get("Open findings"), change.after.latest
    reported = bool(latest) and change.feedback.startswith(latest)
    return after_feedback(
        change.feedback.removeprefix(latest).strip() if reported else change.feedback,
        joined(
            {
                "Latest report": new["Latest report"] if reported else "",
                "Board": "\n".join(changes),
                "Open findings": ""
                if findings == old.get("Open findings")
                else findings or "None.",
                "Status": new["Status"],
            }
        ).lstrip("\n"),
    )


def label_lines(prompt: str) -> dict[str, Part]:
    """In any view, the stage and the legal moves are the question, and the rules are left out."""
    body = prompt.removeprefix(COMPACT_PREFIX)[max(prompt.find("\n## "), 0) :]
    return {
        line: Part.QUESTION if line.startswith(("Stage: ", "Legal moves: ")) else Part.PREMISES
        for line in body.splitlines()
    }


@lru_cache(maxsize=1024)
def _compact(status: Status) -> str:
    return COMPACT_PREFIX + write_status(status)


def full_view(state: State) -> View:
    legal, status = legal_moves(state), status_of(state)
    board = (_board_line(state, task) for task in state.order)
    sections = {
        "Brief": _quoted_brief(state.project.brief),
        "Board": "\n".join(board),
        "Open findings": "\n".join(map(describe_issue, state.issues)),
        "Latest report": indent(state.latest, "> "),
        "Status": (
            f"Phase: {state.phase}\n"
            f"Steps: {state.steps} of {state.step_limit}\n"
            f"Tokens left: {max(state.left, 0):,} of {state.budget:,}\n"
            f"Legal moves: {', '.join(legal) or 'none'}\n{write_status(status)}"
        ),
    }
    return View(_rules(tuple(state.prices.items())) + joined(sections), legal, info_of(state))


@lru_cache(maxsize=256)
def _quoted_brief(brief: str) -> str:
    return indent(brief.strip(), "> ", lambda line: True)


def joined(sections: Mapping[str, str]) -> str:
    return "\n".join(f"\n## {name}\n{text}" for name, text in sections.items() if text)


def sections_of(prompt: str) -> dict[str, str]:
    """Undo `joined`. Text from agents and users is quoted, so none of it reads as a heading."""
    parts = (section.partition("\n") for section in prompt.split("\n\n## ")[1:])
    return {name: text for name, _, text in parts}


@lru_cache(maxsize=32)
def _rules(prices: tuple[tuple[Move, int], ...]) -> str:
    lines = (f"- {role} ({price:,}): {AGENTS[role].job}" for role, price in prices)
    return _RULES.format(agents="\n".join(lines))


def _board_line(state: State, task_id: str) -> str:
    task, work = state.project.task(task_id), state.work[task_id]
    facts = [progress(work)]
    if work.report and work.code:
        score = project.quality_in(state.project, {work.code.path: work.code.text})
        facts.append(f"{work.report.passed}/{work.report.total} tests pass, quality {score:.2f}")
    if work.checked_by:
        facts.append(f"read by {', '.join(work.checked_by)}")
    if task.needs:
        facts.append(f"needs {', '.join(task.needs)}")
    if task.sensitive:
        facts.append("sensitive")
    marker = " (current)" if task_id == state.current else ""
    return f"- {task_id}{marker} {task.title}: {'; '.join(facts)}"


def progress(work: Work) -> str:
    """One of: waiting, tests written, red, green, accepted, skipped."""
    if work.standing is not Standing.OPEN:
        return work.standing.value
    if work.code:
        return "green" if work.green else "red"
    return "tests written" if work.tests else "waiting"


def describe_issue(issue: Issue, *, with_remedy: bool = True) -> str:
    at, label = issue.at, FAULTS[issue.fault].label
    text = f"- {label} at {at.path}:{at.line}: {at.message.rstrip('.')}."
    remedy = f"{issue.remedy} {issue.task}" if issue.task else issue.remedy
    return f"{text} Remedy: {remedy}." if with_remedy else text


def describe_issues(state: State, issues: Iterable[Issue]) -> list[str]:
    return [describe_issue(issue, with_remedy=not state.shows_evidence) for issue in issues]


def describe_run(task: str, report: Report) -> str:
    """The count, and the end of the first failure's output."""
    lines = [f"{task}: {report.passed} of {report.total} tests pass."]
    for failure in report.failures[:1]:
        detail = failure.detail.strip().splitlines()[-_DETAIL_LINES:]
        lines += [f"FAILED {failure.scenario}", *(f"  {line[:_DETAIL_WIDTH]}" for line in detail)]
    return "\n".join(lines)


def unchecked(state: State) -> list[Move]:
    """The checkers that have not read the work in hand."""
    if state.current:
        work = state.work[state.current]
        return [role for role in CHECKERS if role not in work.checked_by] if work.code else []
    return [Move.OVERSIGHT] if state.spec and not state.spec.checked else []


def info_of(state: State) -> dict[str, Any]:
    info: dict[str, Any] = {
        "phase": state.phase.value,
        "task": state.current,
        "tokens_used": state.spent,
        "token_budget": state.budget,
        "unchecked": [role.value for role in unchecked(state)],
    }
    if state.rules.needs_proof:
        info["tokens_reading"] = state.spent_reading
    if state.decision and state.decision.right is not None:
        info["decision"] = state.decision._asdict() | {"script": list(state.decision.script)}
    if state.outcome:
        red = [work for work in state.work.values() if work.went_red]
        info |= {
            "tests_passed": state.outcome.report.passed,
            "tests_total": state.outcome.report.total,
            "code_quality": state.outcome.quality,
            "tasks_red": len(red),
            "tasks_recovered": sum(work.green for work in red),
        }
        if state.crew:
            live = state.crew.live
            info["agent_faults"] = {r.value: _tally(state, r) for r in AGENTS if r in live}
    return info


def _tally(state: State, role: Move) -> dict[str, int]:
    verdicts = [faulty for name, faulty in state.observed.items() if name.split()[0] == role]
    return {"faults": sum(verdicts), "trials": len(verdicts)}
