"""`repo add`: from a repository's files to a stored corpus."""

import asyncio
import shutil
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from forgerl_envs.core.runner import Runner
from forgerl_envs.repo import layout, storage
from forgerl_envs.repo.copies import find_copies
from forgerl_envs.repo.corpus import Corpus, Index, Setup
from forgerl_envs.repo.fetching import refusal
from forgerl_envs.repo.survey import run_in_order, run_shuffled, survey_tests, with_index
from forgerl_envs.repo.syntax import SourceFile
from forgerl_envs.repo.tasks import make_tasks
from forgerl_envs.repo.validation import Validator
from forgerl_envs.sandbox import require_isolation
from forgerl_envs.sandbox.runtime import Interpreter

Progress = Callable[[str, int, int], None]
"""Told the stage, how much of it is done, and its size."""


@dataclass(frozen=True)
class Added:
    name: str
    manifest: storage.Manifest
    tests_left_out: Mapping[str, int]
    functions_left_out: Mapping[str, int]
    """Both by reason."""
    files_left_out: Mapping[str, str]
    """The test files that could not be imported, and why."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """The files that were left out because they hold a function of the package, and which."""


async def add_repository(
    runner: Runner,
    files: Mapping[str, bytes],
    repositories: Path,
    name: str,
    python: str | None = None,
    progress: Progress = lambda stage, done, total: None,
) -> Added:
    """Raises `RequestError` with the cause, and then leaves nothing behind."""
    target = repositories / storage.check_name(name)
    if target.exists():
        raise refusal(f"repo/{name} exists. Use --name, or run `forgerl repo remove {name}` first.")
    await require_isolation(runner)
    copies = await runner.compute(find_copies, files)
    package = layout.describe_package(files, name, withheld=copies)
    files = {path: content for path, content in files.items() if path not in copies}
    stored = {**{f"tree/{path}": content for path, content in files.items()}, **package.generated}
    files = {path[5:]: content for path, content in stored.items() if path.startswith("tree/")}
    interpreter = await asyncio.to_thread(Interpreter, python)
    setup = await asyncio.to_thread(_first_setup, files, package, interpreter)
    repositories.mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f".{name}-", dir=repositories)).resolve()
    try:
        folder.chmod(0o755)  # A server may run as another user.
        corpus = Corpus(name, "", folder, layout.python_files(files), Index(setup=setup))
        storage.write_tree(folder, stored, corpus.python_files)
        added = await _build(runner, corpus, stored, package, interpreter, progress)
        folder.rename(target)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return replace(added, copies=copies)


async def _build(
    runner: Runner,
    corpus: Corpus,
    stored: Mapping[str, bytes],
    package: layout.Package,
    interpreter: Interpreter,
    progress: Progress,
) -> Added:
    parsed = {path: SourceFile(text) for path, text in corpus.sources.items()}
    progress("running the tests", 0, 3)
    survey = await survey_tests(runner, corpus, parsed)
    progress("running the tests", 1, 3)
    await run_in_order(runner, survey)
    setup = _narrowed(survey.corpus.index.setup, interpreter, set(survey.modules))
    survey.corpus = with_index(survey.corpus, setup=setup)
    progress("running the tests", 2, 3)
    await run_shuffled(runner, survey)
    counts = [0, 0]

    def advance(added: int, finished: int) -> None:
        counts[:] = counts[0] + finished, counts[1] + added
        progress("validating tasks", *counts)

    validator = Validator(runner, survey, parsed, advance)
    corpus = await validator.find_faults()
    if not (tasks := await make_tasks(corpus, validator)):
        reasons = "; ".join(f"{count} {reason}" for reason, count in validator.left_out.items())
        raise refusal(f"It gives no task. Of its functions, {reasons or 'there are none'}.")
    corpus = with_index(corpus, tasks=tuple(tasks))
    manifest = storage.save(corpus, stored, f"{package.name} {package.version}")
    return Added(corpus.name, manifest, survey.left_out, validator.left_out, survey.errors)


def _first_setup(
    files: Mapping[str, bytes], package: layout.Package, interpreter: Interpreter
) -> Setup:
    """With --python, all that is installed there. Otherwise, what the package says it needs."""
    setup = layout.find_setup(files)
    runner_needs = {m for each in interpreter.closure(["pytest"]).values() for m in each.modules}
    if taken := runner_needs.intersection(setup.modules):
        raise refusal(
            f"pytest itself imports a module named {min(taken)}, so no task could hide it."
        )
    wanted = interpreter.names() if interpreter.python else interpreter.needed(package.requires)
    names = {"pytest", *filter(interpreter.find, wanted)} - {canonicalize_name(package.name)}
    plugins = [f"-p{module}" for name, module in layout.PLUGINS.items() if name in names]
    changes = {"distributions": tuple(sorted(names)), "options": (*setup.options, *plugins)}
    return setup.model_copy(update={**changes, "python": interpreter.python})


def _narrowed(setup: Setup, interpreter: Interpreter, imported: set[str]) -> Setup:
    """Only the distributions that the tests imported stay readable, and workers preload them."""
    of_pytest = interpreter.closure(["pytest"]).keys()
    used = {
        name: modules
        for name, installed in interpreter.closure(setup.distributions).items()
        if name not in of_pytest and not installed.modules.intersection(setup.modules)
        if (modules := installed.modules & imported)
    }
    # pytest must be the first to import a plugin.
    preload = {m for name, modules in used.items() if name not in layout.PLUGINS for m in modules}
    changes = {"distributions": ("pytest", *sorted(used)), "preload": tuple(sorted(preload))}
    return setup.model_copy(update=changes)
