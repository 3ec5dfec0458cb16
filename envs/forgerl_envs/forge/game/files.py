"""The files that the manager may read, and how `inspect` finds and shows one."""

import re
from pathlib import PurePosixPath

from forgerl_envs.core.errors import quoted, suggest
from forgerl_envs.forge import project
from forgerl_envs.forge.game.state import State
from forgerl_envs.forge.project import Artefact

PAGE = 200
"""`inspect` shows at most this many lines."""
_WIDEST = 400
_FROM_LINE = re.compile(r"(.*?)(?::(\d{1,7})(?:-\d+)?)?", re.DOTALL)


def plan_file(state: State) -> Artefact:
    lines = []
    for task in map(state.project.task, state.order):
        needs = f"; needs {', '.join(task.needs)}" if task.needs and state.shows_evidence else ""
        lines.append(f"- {task.id}: {task.title} (`{task.path}`){needs}\n")
    return Artefact("PLAN.md", "".join(lines))


def documents(state: State) -> dict[str, str]:
    written = (state.spec and state.spec.document, state.design, state.plan and plan_file(state))
    return {"BRIEF.md": state.project.brief} | {each.path: each.text for each in written if each}


def delivered_files(state: State) -> dict[str, str]:
    tests = (project.suite_file(work.tests) for work in state.work.values() if work.tests)
    return documents(state) | state.code() | {each.path: each.text for each in tests}


def readable_files(state: State) -> dict[str, str]:
    return {**project.scaffold(state.project), **delivered_files(state)}


def look_up(state: State, wanted: str) -> tuple[str, None] | tuple[None, str]:
    """What `State.inspected` becomes, or else why nothing can be shown.

    A task's id stands for its code, and the end of a path for the one file that ends so.
    """
    if not wanted:
        return "", None
    found = _FROM_LINE.fullmatch(wanted)
    assert found is not None
    name, line = found[1].replace("\\", "/").removeprefix("./").lstrip("/"), found[2]
    name = {task.id: task.path for task in state.project.tasks}.get(name.upper(), name)
    files = readable_files(state)
    ends = [
        path for path in files if name and PurePosixPath(path.lower()).parts[-1] == name.lower()
    ]
    path = name if name in files else ends[0] if len(ends) == 1 else None
    if path is None:
        if any(task.path == name for task in state.project.tasks):
            return None, f"{name} is not written yet."
        return None, f"There is no file {quoted(name)}. {suggest(name, ends or sorted(files))}"
    if line and int(line) > (length := len(files[path].splitlines())):
        return None, f"{path} has {length} lines."
    return f"{path}:{int(line)}" if line else path, None


def show_inspected(state: State) -> str:
    files = readable_files(state)
    if not state.inspected:
        names = sorted(files)
        rest = [f"and {len(names) - PAGE} more"] * (len(names) > PAGE)
        return "\n".join(f"- {name}" for name in (*names[:PAGE], *rest))
    path, _, line = state.inspected.rpartition(":")
    if state.inspected in files:
        path, line = state.inspected, "1"
    return numbered(path, files[path], int(line))


def numbered(path: str, text: str, start: int = 1) -> str:
    """The path, and then each line that is not blank after its number."""
    lines = text.splitlines()
    first = max(start, 1) if len(lines) > PAGE else 1
    page = enumerate(lines[first - 1 : first - 1 + PAGE], first)
    shown = [path, *(f"{number}| {line[:_WIDEST]}" for number, line in page if line.strip())]
    if first - 1 + PAGE < len(lines):
        shown.append(f"Of {len(lines)} lines. `inspect {path}:{first + PAGE}` shows the next.")
    return "\n".join(shown)
