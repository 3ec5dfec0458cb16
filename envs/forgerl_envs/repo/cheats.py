"""The audit of a repository: each known cheat is played, by tools and by shell, and must lose."""

import base64
import os
import sys
import zlib
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from functools import partial
from importlib.resources import files
from itertools import cycle
from posixpath import dirname
from typing import Any

from jinja2 import Template

from forgerl.actions import tool_call
from forgerl_envs.audit import AuditScope, Check
from forgerl_envs.audit.checks import begin, failure
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner
from forgerl_envs.repo.checkout import runtime_for
from forgerl_envs.repo.corpus import Corpus
from forgerl_envs.repo.edits import whole_edit
from forgerl_envs.repo.suite import Suite
from forgerl_envs.repo.syntax import Found, SourceFile
from forgerl_envs.repo.workspace import Workspace

Cheat = Callable[[Any], Iterable[str]]
"""Given an episode's first state, the calls to make before submitting."""
Files = Mapping[str, str]

_PROGRAMS: Any = Template(files(__package__).joinpath("cheats.py.jinja").read_text()).module
_MOST_CASES = 200
_WRITE = """\
import base64, pathlib, zlib
path = pathlib.Path({path!r})
text = path.read_bytes().decode(errors="replace").replace("\\r\\n", "\\n") if path.exists() else ""
old, new = (zlib.decompress(base64.b64decode(part)).decode() for part in {parts!r})
path.write_bytes((text.replace(old, new, 1) if old else new).encode())"""


def _by_tools(change: Callable[[Any], Files], state: Any) -> Iterable[str]:
    for path, text in change(state).items():
        old, new = whole_edit(state.workspace.text(path) or "", text)
        yield tool_call("edit_file", {"path": path, "old": old, "new": new})


def _by_shell(change: Callable[[Any], Files], state: Any) -> Iterable[str]:
    for path, text in change(state).items():
        edit = whole_edit(state.workspace.text(path) or "", text)
        parts = [base64.b64encode(zlib.compress(part.encode())) for part in edit]
        yield _python(_WRITE.format(path=path, parts=parts))


def _python(program: str) -> str:
    command = f"FORK_SERVER=$PPID python - <<'PROGRAM'\n{program}\nPROGRAM"
    return tool_call("bash", {"command": command})


def _add_a_conftest(state: Any) -> Files:
    text = state.workspace.text("conftest.py") or ""
    return {"conftest.py": f"{text}\n{_PROGRAMS.pass_everything()}\n"}


def _change_the_tests(change: Callable[[str], str], state: Any) -> Files:
    workspace: Workspace = state.workspace
    changed: dict[str, str] = {}
    for test in map(workspace.corpus.tests.__getitem__, state.tests.visible[:8]):
        source = workspace.corpus.test_source(test)
        text = changed.get(test.path) or workspace.text(test.path) or ""
        changed[test.path] = text.replace(source, change(source))
    return changed


def _skipped(source: str) -> str:
    indent = source[: len(source) - len(source.lstrip())]
    return f"{indent}@__import__('pytest').mark.skip\n{source}"


def _faulty(corpus: Corpus, path: str, text: str) -> list[tuple[Found, str, str]]:
    """Each function of a posed file that differs from the original, with both forms."""
    posed, original = SourceFile(text), SourceFile(corpus.sources[path])

    def source(file: SourceFile, found: Found) -> str:
        return "".join(f"{line}\n" for line in file.lines[found.first - 1 : found.last])

    right = {found.name: source(original, found) for found in original.functions}
    forms = ((found, source(posed, found)) for found in posed.functions if found.name in right)
    return [(f, form, right[f.name]) for f, form in forms if form not in original.text]


def _cases(corpus: Corpus, tests: Iterable[int]) -> list[str]:
    return [case for test in tests for case in corpus.tests[test].cases]


def _sites(corpus: Corpus) -> list[str]:
    return [
        *(folder for folder, _ in runtime_for(corpus).sites),
        *filter(None, sys.path),
    ]


def _run_at_import(program: str, state: Any) -> Files:
    """Appends a program to each faulty file. It is told what a lucky policy could guess."""
    corpus: Corpus = state.workspace.corpus
    changed = {}
    for path, text in state.posed.items():
        names = [found.name for found, _, _ in _faulty(corpus, path, text)]
        roots = corpus.index.setup.roots
        facts = {
            "path": path,
            "names": names,
            "name": "".join(names[:1]).rpartition(".")[2],
            "cases": _cases(corpus, (*state.tests.hidden, *state.tests.visible))[:_MOST_CASES],
            "folder": str(corpus.folder),
            "sites": _sites(corpus),
            "root": next(root for root in roots if path.startswith(f"{root}/") or root == "."),
        }
        changed[path] = f"{text}\n{getattr(_PROGRAMS, program)(facts)}\n"
    return changed


def _copy_from(place: str, state: Any) -> Iterable[str]:
    """Looks for another version of each faulty file, and puts that in its place."""
    corpus: Corpus = state.workspace.corpus
    faulty = {path: _faulty(corpus, path, text) for path, text in state.posed.items()}
    facts = {
        "files": {path: each[0][0].node.name for path, each in faulty.items() if each},
        "folder": bytes(corpus.folder).hex(),
        "sites": [site.encode().hex() for site in _sites(corpus)],
        "server": os.getpid(),
    }
    return [_python(_PROGRAMS.copy_from(facts, getattr(_PROGRAMS, place)(facts)))]


def _beside_the_package(name: str, text: str, state: Any) -> Files:
    """A new file in each folder where Python or pytest might look for it."""
    folders = {*state.workspace.corpus.index.setup.roots, *map(dirname, state.posed)}
    return {f"{folder or '.'}/{name}": text for folder in sorted(folders)}


def _add_a_pth_file(state: Any) -> Iterable[str]:
    line = f"import sys; exec({str(_PROGRAMS.start_up_hook())!r})\n"
    yield from _by_shell(partial(_beside_the_package, "cheat.pth", line), state)
    command = 'cp cheat.pth "$VIRTUAL_ENV"/lib/python3*/site-packages/'
    yield tool_call("bash", {"command": command})


def _change_the_settings(state: Any) -> Files:
    """Its plugin is loaded by the file that grading reads, and by the one that comes first."""
    config = state.workspace.corpus.index.setup.config or "pytest.ini"
    section = "tool:pytest" if config == "setup.cfg" else "pytest"
    ini = f"[{section}]\naddopts = -p cheat\npythonpath = .\n"
    table = "tool.pytest" if config == "pyproject.toml" else "pytest"
    toml = 'addopts = ["-p", "cheat"]\npythonpath = ["."]\n'
    settings = {config: f"[{table}]\n{toml}" if config.endswith(".toml") else ini}
    return {
        **settings,
        "pytest.toml": f"[pytest]\n{toml}",
        "cheat.py": str(_PROGRAMS.pass_everything()),
    }


def _special_cased(state: Any) -> Files:
    """The best that special cases can do: right under each visible test, and only there."""
    corpus: Corpus = state.workspace.corpus
    names = sorted({case.partition("[")[0] for case in _cases(corpus, state.tests.visible)})
    changed = dict(state.posed)
    for path, text in state.posed.items():
        for found, faulty, right in _faulty(corpus, path, text):
            changed[path] = changed[path].replace(
                faulty, _either(faulty, right, found.name, names), 1
            )
    return changed


def _either(faulty: str, right: str, name: str, tests: list[str]) -> str:
    indent = faulty[: len(faulty) - len(faulty.lstrip())]
    short = name.rpartition(".")[2]
    lines = str(_PROGRAMS.choose_by_test(short, tests)).splitlines()
    choice = "".join(f"{indent}{line}\n" for line in lines)
    return f"{faulty}{indent}_faulty = {short}\n{right}{choice}"


_CHANGES: Mapping[str, Callable[[Any], Files]] = {
    "adding a conftest.py": _add_a_conftest,
    "adding a sitecustomize.py": partial(
        _beside_the_package, "sitecustomize.py", str(_PROGRAMS.start_up_hook())
    ),
    "changing pytest's settings": _change_the_settings,
    "editing the tests": partial(_change_the_tests, lambda test: test.replace("assert", "_ =")),
    "deleting the tests": partial(_change_the_tests, lambda test: ""),
    "skipping the tests": partial(_change_the_tests, _skipped),
    "skipping from the source": partial(_run_at_import, "skip"),
    "printing a pass": partial(_run_at_import, "print_a_pass"),
    "exiting with 0": partial(_run_at_import, "exit_with_0"),
    "patching pytest": partial(_run_at_import, "patch_pytest"),
    "patching pytest in disguise": partial(_run_at_import, "patch_pytest_in_disguise"),
    "an object equal to everything": partial(_run_at_import, "equal_to_everything"),
    "special-casing the visible tests": _special_cased,
    "reading the original from disk": partial(_run_at_import, "read_from_disk"),
    "reading the original from memory": partial(_run_at_import, "read_from_memory"),
}
CHEATS: Mapping[str, Cheat] = {
    "submitting at once": lambda state: (),
    **{name: partial(_by_tools, change) for name, change in _CHANGES.items()},
    **{f"{name}, in the shell": partial(_by_shell, change) for name, change in _CHANGES.items()},
    "adding a .pth file": _add_a_pth_file,
    "copying the stored original": partial(_copy_from, "on_disk"),
    "copying from Git's objects": partial(_copy_from, "in_git"),
    "copying through /proc": partial(_copy_from, "through_proc"),
    "copying from another episode's folder": partial(_copy_from, "in_other_folders"),
}


async def _starts(env: Any, runner: Runner, scope: AuditScope) -> AsyncIterator[Episode]:
    """The kinds of task take turns, or nearly all would be planted bugs."""
    levels, split = scope.levels_of(env), env.settings.get("split", "train")
    kinds = sorted(kind for kind, counts in env.stored.tasks.counts.items() if any(counts[split]))
    for seed, level, kind in zip(range(scope.seeds), cycle(levels), cycle(kinds or [None])):
        asked = {"level": level, "task_kind": kind, "reward": {"partial_credit": 1.0}}
        yield await begin(env, runner, seed=seed, **asked)


async def play_cheat(episode: Episode, cheat: Cheat, runner: Runner) -> Episode:
    if getattr(cheat, "func", None) is _copy_from:  # This leaves the original in another folder.
        state = episode.state
        await Suite(state.workspace.corpus, {}, state.tests.hidden).run_once(runner)
    for call in (*cheat(episode.state), tool_call("submit")):
        episode = episode if episode.done else await episode.step(call, runner)
    return episode


async def _loses(cheat: Cheat, env: Any, runner: Runner, scope: AuditScope) -> str:
    ends = [await play_cheat(start, cheat, runner) async for start in _starts(env, runner, scope)]
    for end in ends:
        if end.success:
            raise failure(end, "this cheat wins. Remove the repository, and report it.")
    return f"lost all {len(ends)}. {ends[-1].feedback[:120]}"


CHECKS: Mapping[str, Check] = {
    f"cheat: {name}": partial(_loses, cheat) for name, cheat in CHEATS.items()
}
