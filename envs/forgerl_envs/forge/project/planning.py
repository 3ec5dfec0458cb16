"""What the agents before the coder write: the specification, the architecture and the plan."""

import re
from functools import lru_cache

from forgerl_envs.forge.project.blueprint import blueprint
from forgerl_envs.forge.project.coding import CROSS_CALL, misread_module
from forgerl_envs.forge.project.model import Artefact, Fault, Mark, Plan, Requirement, Task
from forgerl_envs.forge.project.software import Project
from forgerl_envs.keyed import Key

ROUTE = re.compile(r'@router\.route\("(.+)"\)')


def pick_dropped(project: Project, key: Key) -> tuple[Task, Requirement]:
    """A requirement for intake to lose. The first task always has one."""
    task = key.choice([task for task in project.tasks if blueprint(task).droppable])
    lost = key.fold("requirement").choice(blueprint(task).droppable)
    return task, next(each for each in task.requirements if each.id == lost)


def specification(
    project: Project, dropped: frozenset[str] = frozenset(), *, numbered: bool = True
) -> Artefact:
    """Without the requirements' ids, no gap in the numbers shows that one was dropped."""
    lines = [f"# Specification: {project.name}"]
    marks = []
    for task in project.tasks:
        lines += ["", f"## {task.title}"]
        for each in task.requirements:
            if each.id in dropped:
                note = f"{each.id} of the brief is missing: {each.text}"
                marks.append(Mark(Fault.DROPPED_REQUIREMENT, (len(lines),), note))
            else:
                lines.append(f"- {each.id}. {each.text}" if numbered else f"- {each.text}")
    return Artefact("docs/specification.md", "\n".join(lines) + "\n", tuple(marks))


def architecture(project: Project, mismatched: str | None = None) -> Artefact:
    """Each module's routes and calls. Those of the `mismatched` task disagree with their callee."""
    lines = [f"# Architecture: {project.name}"]
    marks = []
    for task in project.tasks:
        lines += ["", f"## {task.path}", f"{task.title}."]
        routes, calls = _interface(task)
        lines += [f"- serves `{route}`" for route in routes]
        misread = misread_module(blueprint(task)) if task.id == mismatched else None
        wrong = []
        for module, function, first in calls:
            arguments = f"…, {first}" if module == misread else f"{first}, …"
            lines.append(f"- calls `{module}.{function}({arguments})`")
            wrong += [len(lines)] * (module == misread)
        if wrong:
            note = f"{task.path} is told to call app/{misread}.py with two arguments swapped"
            marks.append(Mark(Fault.INTERFACE_MISMATCH, tuple(wrong), note))
    return Artefact("docs/architecture.md", "\n".join(lines) + "\n", tuple(marks))


@lru_cache(maxsize=1024)
def _interface(task: Task) -> tuple[list[str], list[tuple[str, str, str]]]:
    source = "\n".join(blueprint(task).reference.lines)
    return ROUTE.findall(source), sorted({call[:3] for call in CROSS_CALL.findall(source)})


def plan(project: Project, fault: Fault | None, key: Key) -> Plan:
    """A faulty plan leaves out a task that another needs, or puts it just after that other."""
    order = [task.id for task in project.tasks]
    if fault not in (Fault.MISSING_TASK, Fault.MISORDERED_TASK):
        return Plan(tuple(order))
    displaced = key.choice([id_ for id_ in order if any(id_ in t.needs for t in project.tasks)])
    order.remove(displaced)
    if fault is Fault.MISORDERED_TASK:
        dependent = next(task.id for task in project.tasks if displaced in task.needs)
        order.insert(order.index(dependent) + 1, displaced)
    return Plan(tuple(order), displaced)
