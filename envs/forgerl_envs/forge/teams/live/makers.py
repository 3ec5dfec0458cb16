"""The replies of intake, architect, planner, QA and coder, checked and turned into artefacts."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import count

from forgerl_envs.core.errors import RequestError
from forgerl_envs.forge.agents import Delivery, Job
from forgerl_envs.forge.game.state import Spec, State
from forgerl_envs.forge.project import Artefact, Plan, Requirement, Scenario, Suite, Task
from forgerl_envs.forge.teams.live.codebase import CLI_MODULE, Codebase, Design, Kind, codebase_of
from forgerl_envs.forge.teams.live.outputs import (
    Architecture,
    Case,
    Cases,
    PlannedTask,
    Refusal,
    Schedule,
    Specification,
    module_path,
    read_output,
)
from forgerl_envs.forge.teams.live.replies import Unusable
from forgerl_envs.forge.teams.live.sources import read_code, read_pytest_file
from forgerl_envs.llm.endpoint import Completion

_LONGEST_DOCUMENT = 60_000
_LONGEST_TITLE = 100


class CannotBuild(RequestError):
    """Intake's verdict on a user's brief."""

    def __init__(self, reason: str) -> None:
        super().__init__("cannot_build", reason)


def path_rule(state: State) -> Callable[[str], str]:
    codebase = codebase_of(state.project)
    return codebase.module_path if codebase else module_path


def intake(job: Job, reply: Completion) -> Delivery:
    project = job.state.project
    try:
        needs = read_output(reply.text, Specification).requirements
    except Unusable:
        if not (project.generated or job.state.spec):
            with suppress(Unusable):
                raise CannotBuild(read_output(reply.text, Refusal).cannot_build[:300]) from None
        raise
    _refuse_repeats(need.id for need in needs)
    requirements = tuple(Requirement(need.id, need.text) for need in needs)
    dropped = frozenset[str]()
    if project.generated:
        dropped = frozenset({r.id for r in project.requirements} - {r.id for r in requirements})
        # A task cannot be built, or tested, without the requirement that the rest refine.
        if lost := [t.requirements[0].id for t in project.tasks if t.requirements[0].id in dropped]:
            raise Unusable(f"it leaves out {_some(lost)}, on which a whole section rests")
    lines = (f"- {each.id}. {each.text}" for each in requirements)
    document = _document("docs/specification.md", f"# Specification: {project.name}", "", *lines)
    spec = Spec(document, dropped, requirements=requirements)
    return Delivery(f"Wrote {document.path}.", 0, spec=spec)


def architect(job: Job, reply: Completion) -> Delivery:
    project = job.state.project
    output = read_output(reply.text, Architecture, path_rule(job.state))
    paths = [module.path for module in output.modules]
    _refuse_repeats(paths)
    _refuse_strangers(job.state, paths)
    lines = [f"# Architecture: {project.name}"]
    for module in output.modules:
        lines += ["", f"## {module.path}", module.purpose]
        lines += [f"- serves {route}" for route in module.routes]
        lines += [f"- keeps {table}" for table in module.tables]
        lines += [f"- offers {function}" for function in module.functions]
    design = _document("docs/architecture.md", *lines)
    if codebase := codebase_of(project):
        design = _codebase_design(codebase, design, paths, output.command)
    obsolete = tuple(task.id for task in project.tasks if task.path in output.changed)
    return Delivery(f"Wrote {design.path}.", 0, design=design, obsolete=obsolete)


def _codebase_design(
    codebase: Codebase, document: Artefact, paths: list[str], command: str
) -> Design:
    packages = sorted({path.partition("/")[0] for path in paths})
    if codebase.kind is not Kind.PATCH and len(packages) > 1:
        raise Unusable(f"its modules must be in one package, and not in {_some(packages)}")
    if codebase.kind is not Kind.CLI:
        return Design(document.path, document.text, modules=tuple(paths))
    if (entry := f"{packages[0]}/{CLI_MODULE}") not in paths:
        raise Unusable(f"it lacks {entry}")
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}", command := command or packages[0]):
        raise Unusable("command: it must be one word of letters, digits, hyphens and underscores")
    text = f"{document.text}\nThe command is `{command}`.\n"
    return Design(document.path, text, modules=tuple(paths), command=command)


def planner(job: Job, reply: Completion) -> Delivery:
    state = job.state
    planned = read_output(reply.text, Schedule, path_rule(state)).tasks
    _refuse_repeats(each.path for each in planned)
    _refuse_strangers(state, [each.path for each in planned])
    if isinstance(state.design, Design) and {p.path for p in planned} != {*state.design.modules}:
        raise Unusable(f"its paths must be the architecture's: {_some(state.design.modules)}")
    tasks = () if state.project.generated else _own_tasks(state, planned)
    ids = {task.path: task.id for task in tasks or state.project.tasks}
    plan = Plan(tuple(ids[each.path] for each in planned))
    return Delivery(f"Planned {', '.join(plan.order)}.", 0, plan=plan, tasks=tasks)


def _own_tasks(state: State, planned: Sequence[PlannedTask]) -> tuple[Task, ...]:
    """A module keeps its task id from one plan to the next, and with it the work done on it."""
    assert state.spec is not None
    known = {each.id: each for each in state.spec.requirements}
    assigned = {name for each in planned for name in each.requirements}
    if unknown := sorted(assigned - known.keys()):
        raise Unusable(f"the specification has no {_some(unknown)}")
    if unassigned := [name for name in known if name not in assigned]:
        raise Unusable(f"no task has {_some(unassigned)}")
    ids = {task.path: task.id for task in state.project.tasks}
    # An id is never given out twice, or its task would inherit another's attempts and rewards.
    used = {*ids.values(), *(name.partition(" ")[2] for name in state.calls)}
    fresh = (name for number in count(1) if (name := f"T{number}") not in used)
    ids = {each.path: ids.get(each.path) or next(fresh) for each in planned}
    return tuple(
        Task(
            id=ids[each.path],
            title=each.title[:_LONGEST_TITLE] or each.path,
            path=each.path,
            needs=tuple(ids[path] for path in ids if path != each.path and _needs(each, path)),
            requirements=tuple(known[name] for name in known if name in each.requirements),
            sensitive=each.sensitive,
        )
        for each in planned
    )


def _needs(task: PlannedTask, path: str) -> bool:
    """However the module is spelt. Anything else in `needs`, such as the scaffold, is there."""
    dotted = "." + path.removesuffix(".py").replace("/", ".")
    names = (name.removesuffix(".py").replace("/", ".").lstrip(".") for name in task.needs)
    return any(dotted.endswith((f".{name}", f".{name}.__init__")) for name in names)


def qa(job: Job, reply: Completion) -> Delivery:
    assert job.task is not None
    if codebase := codebase_of(job.state.project):
        suite = read_pytest_file(job, reply, codebase)
    else:
        scenarios = named_scenarios(read_output(reply.text, Cases).tests)
        suite = Suite("tests/test_" + job.task.path.removeprefix("app/"), scenarios)
    return Delivery(f"Wrote {suite.path}.", 0, tests=suite)


def named_scenarios(cases: Iterable[Case]) -> tuple[Scenario, ...]:
    """Each under a name of its own that a pytest function can have."""
    scenarios: dict[str, Scenario] = {}
    for case in cases:
        words = re.findall(r"[a-z0-9]+", case.name.lower().removeprefix("test_"))
        name = stem = "_".join(words)[:80] or "case"
        numbers = count(2)
        while name in scenarios:
            name = f"{stem}_{next(numbers)}"
        scenarios[name] = case.scenario(name)
    return tuple(scenarios.values())


def coder(job: Job, reply: Completion) -> Delivery:
    code = read_code(job, reply)
    return Delivery(f"Wrote {code.path}.", 0, code=code)


def _document(path: str, *lines: str) -> Artefact:
    text = "\n".join(lines) + "\n"
    if len(text) > _LONGEST_DOCUMENT:
        raise Unusable(f"the document is longer than {_LONGEST_DOCUMENT:,} characters")
    return Artefact(path, text)


def _refuse_repeats(names: Iterable[str]) -> None:
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise Unusable(f"it has {_some(repeated)} more than once")


def _refuse_strangers(state: State, paths: Sequence[str]) -> None:
    """A generated project's modules are fixed, so that any role can stay simulated."""
    given = {task.path for task in state.project.tasks}
    if state.project.generated and (strangers := [path for path in paths if path not in given]):
        raise Unusable(f"the list of modules has no {_some(strangers)}")


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:8]) + (" and more" if len(names) > 8 else "")
