"""Draws a project: a run of a repository's commit tasks from one split, the oldest first."""

from textwrap import indent, shorten

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project.changes.change import Change
from forgerl_envs.forge.project.changes.preparing import prepare
from forgerl_envs.forge.project.changes.software import Changes
from forgerl_envs.forge.project.model import Requirement, Task
from forgerl_envs.forge.project.software import Project
from forgerl_envs.forge.project.templates import render
from forgerl_envs.keyed import Key, Split
from forgerl_envs.repo.stored import StoredRepository

TASKS = {1: 2, 2: 3, 3: 5, 4: 6, 5: 8}
LEVELS = {1: (1, 2), 2: (1, 3), 3: (1, 4), 4: (2, 5), 5: (2, 5)}
"""By tier, the levels of the commits that come first. Others fill a project up."""
_OPENING = "Make this change to the package:\n\n"


async def from_commits(
    effects: Effects, stored: StoredRepository, key: Key, tier: int, split: Split
) -> Project:
    name, pool = stored.folder.name, stored.tasks.pool(split, "commit", None)
    start, (low, high) = key.fold("start").below(len(pool) or 1), LEVELS[tier]

    def distance(at: int) -> tuple[bool, int]:
        return not low <= pool[at].task.level <= high, abs(at - start)

    found: dict[int, Change] = {}
    for at in sorted(range(len(pool)), key=distance):
        corpus = await stored.corpus_of(pool[at].task)
        if change := await prepare(effects, corpus, key.fold(pool[at].id)):
            found[at] = change
        if len(found) == TASKS[tier]:
            break
    if not found:
        raise RequestError(
            "no_tasks",
            f"The split {split} of repo/{name} has {len(pool)} commit tasks, and none in which a "
            "flaw can pass the visible tests. Try another split, or task_kind=implement.",
        )
    changes = [found[at] for at in sorted(found)]
    tasks = tuple(_task(number, change) for number, change in enumerate(changes, 1))
    software = Changes({task.path: change for task, change in zip(tasks, changes, strict=True)})
    brief = render("documents/changes_brief.md.jinja", {"name": name, "tasks": tasks})
    return Project(name, brief, tasks, tier, software=software, reference=software)


def _task(number: int, change: Change) -> Task:
    statement = change.commit.statement.removeprefix(_OPENING).strip()
    title = shorten(statement.partition("\n")[0], 80, placeholder=" …")
    stated = Requirement(f"R{number}", indent(statement, "  ").lstrip())
    needs = (f"T{number - 1}",) if number > 1 else ()
    return Task(f"T{number}", title, f"changes/T{number}.diff", needs, (stated,))
