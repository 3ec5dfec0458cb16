"""Carries out a tool call on a workspace."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from forgerl_envs.core.runner import Effects
from forgerl_envs.repo import commands, tools, visible_tests
from forgerl_envs.repo.commits.whole_suite import same_tests, with_whole_suite
from forgerl_envs.repo.confirming import run_tests
from forgerl_envs.repo.grading import rules_broken_by
from forgerl_envs.repo.rules import is_suspect
from forgerl_envs.repo.searching import search
from forgerl_envs.repo.syntax import parse
from forgerl_envs.repo.tasks import TaskTests
from forgerl_envs.repo.workspace import Workspace

_MOST_WARNINGS, _PARSED_CHARS = 3, 1_000_000


class Outcome(NamedTuple):
    workspace: Workspace
    result: str
    info: Mapping[str, Any] = {}
    """A command's result as fields, for a harness that words it in its own way."""


async def perform(
    effects: Effects, workspace: Workspace, tests: TaskTests, call: tools.Call
) -> Outcome:
    """Raises `InvalidCall`."""
    compute, after, result = effects.runner.compute, workspace, ""
    match call:
        case tools.Bash(command=command):
            after, run = await commands.bash(effects, workspace, command)
            suspect = any(entry and is_suspect(entry.content) for entry in run.changed.values())
            warnings = await compute(_warnings, workspace, after) if suspect else []
            output = "\n".join(filter(None, [run.output.removesuffix("\n"), *warnings]))
            result = f"{output}\n[exit code {run.code}]".removeprefix("\n")
            info = {"exit_code": run.code, "output": f"{output}\n" if warnings else run.output}
            return Outcome(after, result, info)
        case tools.ListFiles(path=path):
            result = workspace.list_files(path)
        case tools.ReadFile(path=path, start=start, end=end):
            result = workspace.read_file(path, start, end)
        case tools.Search():
            result = await search(effects, workspace, call)
        case tools.EditFile(path=path, old=old, new=new):
            after, result = await compute(workspace.edit_file, path, old, new)
        case tools.ApplyPatch(patch=patch):
            after, result = await commands.apply_patch(effects, workspace, patch)
        case tools.RunTests(tests=names):
            result = effects.keep("tests", await _run_named(effects, workspace, tests, names))
    if after is not workspace:
        result = "\n".join([result, *await compute(_warnings, workspace, after, True)])
    return Outcome(after, result)


async def _run_named(effects: Effects, workspace: Workspace, tests: TaskTests, names: str) -> str:
    """A name may be of any test that grading runs, unless it is hidden."""
    compute, corpus = effects.runner.compute, workspace.corpus
    edits = await compute(lambda: workspace.edits)
    whole = await with_whole_suite(effects.runner, corpus) if names.strip() else corpus
    hidden = same_tests(corpus, tests.hidden, whole)
    try:
        named = await compute(visible_tests.select, whole, names, hidden)
    except tools.InvalidCall as mistake:
        if whole is corpus:
            raise
        return str(mistake)  # A replay's survey may keep other tests, so no reward depends on it.
    run = run_tests(effects, whole if named else corpus, edits, named or tests.visible)
    return visible_tests.describe(await run)


def _warnings(before: Workspace, after: Workspace, of_files: bool = False) -> list[str]:
    """Of what would lose whatever the tests say and, for a tool that edits, of what is ignored."""
    old, new = before.edits, after.edits
    changed = {path: edit for path, edit in new.items() if edit != old.get(path)}
    notes = [
        f"{rule} A submission with that fails." for rule in rules_broken_by(after.corpus, changed)
    ]
    if of_files:
        texts = {p: t for p, t in changed.items() if isinstance(t, str) and len(t) < _PARSED_CHARS}
        notes += [f"{path} is not valid Python now." for path in texts if not parse(texts[path])]
        notes += [
            f"{path} is no source of the package, so run_tests and grading ignore this change."
            for path, content in after.changed_files.items()
            if path not in (*old, *new) and content != before.content(path)
        ]
    return [f"Warning: {note}" for note in notes[:_MOST_WARNINGS]]
