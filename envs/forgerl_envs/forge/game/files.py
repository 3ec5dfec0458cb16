"""The files that the manager may read, and how `inspect` finds and shows one."""

import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import PurePosixPath

from forgerl_envs.core.errors import quoted, suggest
from forgerl_envs.forge import project
from forgerl_envs.forge.game.roles import INSPECT_PRICE
from forgerl_envs.forge.game.state import State
from forgerl_envs.forge.project import Artefact

PAGE = 200
"""`inspect` shows at most this many lines."""
PAID_PAGE = 50
"""Where reading is counted, it shows this many of a source file unless it is given a range."""
_CHARACTERS_A_TOKEN = 2
"""At this price a long diff costs more than a checker, so that delegating can pay."""
_WIDEST = 400
_FROM_LINE = re.compile(r"(.*?)(?::(\d{1,7})(?:-(\d{1,7})\d*)?)?", re.DOTALL)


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
    return {**state.rules.given_files(state), **delivered_files(state)}


@lru_cache(maxsize=256)
def diff_price(code: Artefact) -> int:
    return reading_price(numbered(code.path, code.text))


@lru_cache(maxsize=256)
def diff_counts(diff: str) -> Mapping[str, tuple[int, int]]:
    """For each file, how many lines it adds and how many it removes."""
    parts = (part.partition("\n") for part in re.split(r"(?m)^--- a/.*\n\+\+\+ b/", diff)[1:])
    return {path: (body.count("\n+"), body.count("\n-")) for path, _, body in parts}


def diff_size(diff: str) -> list[int]:
    """The lines that it adds and removes, and the number of its files."""
    counts = diff_counts(diff).values()
    return [*(sum(each[side] for each in counts) for side in (0, 1)), len(counts)]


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
    last = f"-{int(found[3])}" if found[3] and state.rules.needs_proof else ""
    return f"{path}:{int(line)}{last}" if line else path, None


def show_inspected(state: State) -> str:
    files = readable_files(state)
    if not state.inspected:
        names = sorted(files)
        rest = [f"and {len(names) - PAGE} more"] * (len(names) > PAGE)
        return "\n".join(f"- {name}" for name in (*names[:PAGE], *rest))
    path, _, line = state.inspected.rpartition(":")
    if state.inspected in files:
        path, line = state.inspected, "1"
    first, _, last = line.partition("-")
    size = PAID_PAGE if state.rules.needs_proof and path.endswith(".py") else PAGE
    size = min(max(int(last) - int(first) + 1, 1), PAGE) if last else size
    return numbered(path, files[path], int(first), size)


def tokens_in(text: str) -> int:
    """What the manager pays to read it, where reading is counted. It is a multiple of ten."""
    return -(-len(text) // (10 * _CHARACTERS_A_TOKEN)) * 10


def reading_price(text: str) -> int:
    return max(tokens_in(text), INSPECT_PRICE)


def numbered(path: str, text: str, start: int = 1, size: int = PAGE) -> str:
    """The path, and then each line that is not blank after its number."""
    lines = text.splitlines()
    first = max(start, 1) if len(lines) > size else 1
    page = enumerate(lines[first - 1 : first - 1 + size], first)
    shown = [path, *(f"{number}| {line[:_WIDEST]}" for number, line in page if line.strip())]
    if first - 1 + size < len(lines):
        shown.append(f"Of {len(lines)} lines. `inspect {path}:{first + size}` shows the next.")
    return "\n".join(shown)
