"""What a live agent is told: its role's prompt file, and the part of the work that it needs.

No agent sees a hidden scenario or reference code.
"""

import json
import re
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import jinja2

from forgerl_envs.forge.agents import Job
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import CHECKERS
from forgerl_envs.forge.game.state import State, Work
from forgerl_envs.forge.project import Requirement, Task
from forgerl_envs.forge.teams.live.codebase import Kind, codebase_of
from forgerl_envs.forge.teams.live.outline import outline
from forgerl_envs.forge.teams.live.sources import current_text
from forgerl_envs.forge.views.summary import describe_issue
from forgerl_envs.llm.endpoint import Messages, sendable

_FAILURES_SHOWN = 5
# Without it, a small model does whatever the last section asks for.
_CLOSING = "Now do your own job, and reply in the format that your instructions give."

_PRODUCTS = {
    Kind.SERVICE: "service",
    Kind.LIBRARY: "library",
    Kind.CLI: "command-line tool",
    Kind.PATCH: "patch",
}

_PROMPTS = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("prompts")),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)


def briefing(job: Job) -> Messages:
    reads = {**READS, **_READS_IN_A_CODEBASE} if codebase_of(job.state.project) else READS
    names = _READS_SPECIFICATION if job.role is Move.OVERSIGHT and not job.task else reads[job.role]
    return messages_of(job, job.role, {name: SECTIONS[name](job) for name in names})


def messages_of(job: Job, prompt: str, own: Mapping[str, str]) -> Messages:
    """A file of `prompts/`, and then these sections, the findings and the note."""
    project, codebase = job.state.project, codebase_of(job.state.project)
    sections = {**own, **{name: SECTIONS[name](job) for name in ("Findings", "Manager's note")}}
    text = "\n\n".join(f"# {name}\n\n{body.strip()}" for name, body in sections.items() if body)
    kind = codebase.kind if codebase else Kind.SERVICE
    instructions = _instructions(prompt, kind, project.tier, project.generated, bool(job.task))
    return [
        {"role": "system", "content": instructions},
        {"role": "user", "content": sendable(f"{text}\n\n{_CLOSING}")},
    ]


@cache
def _instructions(prompt: str, kind: Kind, tier: int, generated: bool, on_task: bool) -> str:
    template = _PROMPTS.get_template(f"{prompt}.md.jinja")
    values = {"kind": kind, "product": _PRODUCTS[kind], "tier": tier}
    return template.render(values, generated=generated, on_task=on_task)


def specified(state: State, task: Task) -> list[Requirement]:
    """The task's requirements, as the specification has them."""
    worded = {each.id: each for each in state.spec.requirements} if state.spec else {}
    return [worded.get(each.id, each) for each in task.requirements if each.id not in state.dropped]


def fenced(text: str, language: str = "") -> str:
    """In a fence that the text cannot close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _task(job: Job) -> Task:
    assert job.task is not None
    return job.task


def _work(job: Job) -> Work:
    return job.state.work[_task(job).id]


def _listed(requirements: list[Requirement]) -> str:
    return "\n".join(f"- {each.id}. {each.text}" for each in requirements)


def _background(job: Job) -> str:
    """A generated brief goes only through intake, so that a dropped requirement stays dropped."""
    project = job.state.project
    return fenced(project.brief.partition("\n## ")[0] if project.generated else project.brief)


def _repository(job: Job) -> str:
    codebase = codebase_of(job.state.project)
    return fenced(outline(codebase, job.state.project.brief)) if codebase and codebase.files else ""


def _specification(job: Job) -> str:
    return fenced(job.state.spec.document.text) if job.state.spec else ""


def _architecture(job: Job) -> str:
    return fenced(job.state.design.text) if job.state.design else ""


def _modules(job: Job) -> str:
    state = job.state
    return "\n".join(
        f"- {task.path}: {task.title} ({', '.join(each.id for each in specified(state, task))})"
        for task in sorted(state.project.tasks, key=lambda task: task.path)
        if state.project.generated
    )


def _plan(job: Job) -> str:
    state = job.state
    return "\n".join(
        f"- {task.path} ({', '.join(each.id for each in specified(state, task))}): "
        f"{'built' if state.work[task.id].code else 'not built'}"
        for task in map(state.project.task, state.order)
    )


def _assignment(job: Job) -> str:
    task = _task(job)
    return f"{task.id}, {task.path}: {task.title}\n\n{_listed(specified(job.state, task))}"


def _groundwork(job: Job) -> str:
    upstream = job.state.project.upstream(_task(job))
    return _listed([each for task in upstream for each in specified(job.state, task)])


def _neighbours(job: Job) -> str:
    code, upstream = job.state.code(), job.state.project.upstream(_task(job))
    built = (task.path for task in upstream if task.path in code)
    return "\n\n".join(f"{path}\n{fenced(code[path], 'python')}" for path in built)


def _tests(job: Job) -> str:
    suite, lines = _work(job).tests, []
    if suite and suite.source:
        return fenced(suite.source, "python")
    for scenario in suite.scenarios if suite else ():
        lines.append(f"{scenario.name} ({scenario.requirement or 'no requirement'})")
        for call in scenario.calls:
            sent = " ".join(filter(None, (call.target, _json(call.body), _json(call.headers))))
            lines.append(f"  {call.method} {sent} -> {call.status} {_json(call.reply)}".rstrip())
    return fenced("\n".join(lines)) if lines else ""


def _json(value: object) -> str:
    return "" if value is None else json.dumps(value, ensure_ascii=False)


def _code(job: Job) -> str:
    text = current_text(job)
    return "" if text is None else fenced(text, "python")


def _before_the_change(job: Job) -> str:
    codebase = codebase_of(job.state.project)
    text = codebase and codebase.original(_task(job).path)
    return fenced(text, "python") if text else ""


def _numbered_code(job: Job) -> str:
    code = _work(job).code
    return _numbered(code.text if code else "")


def _numbered(text: str) -> str:
    return fenced("\n".join(f"{n} {line}" for n, line in enumerate(text.splitlines(), 1)))


def _change(job: Job) -> str:
    codebase, code = codebase_of(job.state.project), _work(job).code
    if not (codebase and code and codebase.kind is Kind.PATCH):
        return ""
    return fenced(codebase.patch({code.path: code.text}), "diff")


def _failures(job: Job) -> str:
    report = _work(job).report
    failures = report.failures[:_FAILURES_SHOWN] if report else ()
    text = "\n\n".join(f"FAILED {each.scenario}\n{each.detail[-1500:]}" for each in failures)
    return text and fenced(text)


SECTIONS: Mapping[str, Callable[[Job], str]] = {
    "Brief": lambda job: fenced(job.state.project.brief),
    "Brief, with line numbers": lambda job: _numbered(job.state.project.brief),
    "The change": _change,
    "Background": _background,
    "Repository": _repository,
    "The file before the change": _before_the_change,
    "Specification": _specification,
    "Architecture": _architecture,
    "Modules": _modules,
    "Plan": _plan,
    "Task": _assignment,
    "Requirements that it builds on": _groundwork,
    "Modules that it builds on": _neighbours,
    "Tests": _tests,
    "Current code": _code,
    "Code, with line numbers": _numbered_code,
    "Failures": _failures,
    "Findings": lambda job: "\n".join(map(describe_issue, job.issues)),
    "Manager's note": lambda job: job.note and fenced(job.note),
}

_BUILDING = ("Background", "Architecture", "Modules that it builds on", "Task", "Tests")
_READS_SPECIFICATION = ("Brief, with line numbers", "Specification")
READS: Mapping[Move, tuple[str, ...]] = {
    Move.INTAKE: ("Brief", "Specification"),
    Move.ARCHITECT: ("Background", "Specification", "Modules", "Architecture"),
    Move.PLANNER: ("Specification", "Architecture", "Modules", "Plan"),
    Move.QA: ("Background", "Requirements that it builds on", "Task", "Tests", "Failures"),
    Move.CODER: (*_BUILDING, "Current code", "Failures"),
    Move.RECOVERY: (*_BUILDING, "Plan", "Current code", "Failures"),
    Move.SECURITY: ("Task", "Code, with line numbers"),
    Move.OVERSIGHT: ("Task", "Tests", "Code, with line numbers"),
    Move.REVIEWER: ("Task", "Tests", "Code, with line numbers"),
}
"""The sections that each role gets, besides findings and the note. An empty one is left out."""

# A helper module has few requirements of its own, so its makers need the whole specification.
_CONTEXT = (
    "Background",
    "Repository",
    "Specification",
    "Architecture",
    "Modules that it builds on",
)
_READS_IN_A_CODEBASE: Mapping[Move, tuple[str, ...]] = {
    Move.INTAKE: ("Brief", "Repository", "Specification"),
    Move.ARCHITECT: ("Background", "Repository", "Specification", "Architecture"),
    Move.QA: (*_CONTEXT, "Task", "The file before the change", "Tests", "Failures"),
    Move.CODER: (*_CONTEXT, "Task", "Tests", "Current code", "Failures"),
    Move.RECOVERY: (*_CONTEXT, "Plan", "Task", "Tests", "Current code", "Failures"),
    **{role: ("Architecture", *READS[role], "The change") for role in CHECKERS},
}
