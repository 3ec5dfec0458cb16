"""`repo add`: from a repository's files and history to a stored corpus."""

import asyncio
import shutil
import sysconfig
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Runner, content_key
from forgerl_envs.core.temporary import TemporaryFolder
from forgerl_envs.keyed import Split
from forgerl_envs.repo import layout, storage
from forgerl_envs.repo.commits import instances
from forgerl_envs.repo.commits.history import Change, History
from forgerl_envs.repo.commits.mining import Mined, Miner
from forgerl_envs.repo.commits.validating import Valid
from forgerl_envs.repo.copies import find_copies
from forgerl_envs.repo.corpus import Corpus, Index, SplitBy
from forgerl_envs.repo.dependencies import Dependencies
from forgerl_envs.repo.fetching import refusal
from forgerl_envs.repo.survey import run_in_order, run_shuffled, survey_tests, with_index
from forgerl_envs.repo.syntax import SourceFile
from forgerl_envs.repo.tasks import make_tasks
from forgerl_envs.repo.validation import Validator
from forgerl_envs.sandbox import require_isolation

COMMITS = 300
"""How many candidates are tried by default."""
CACHE = "cache"
"""The folder, in a data folder, of work that a later `repo add` reuses."""

Progress = Callable[[str, int, int], None]
"""Told the stage, how much of it is done, and its size."""


@dataclass(frozen=True)
class Source:
    files: Mapping[str, bytes]
    history: History | None = None
    commits: int = COMMITS
    instances: Sequence[Mapping[str, str]] = ()
    """Rows that `instances.check_rows` has passed."""
    split: Split | None = None
    """The split of all its tasks, for one of a set of repositories."""


@dataclass
class LeftOut:
    """Each gives the reason by name."""

    tests: Mapping[str, str] = field(default_factory=dict)
    functions: Mapping[str, str] = field(default_factory=dict)
    commits: dict[str, str] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """The test files that could not be imported."""
    copies: Mapping[str, str] = field(default_factory=dict)
    """The files that hold a function of the package, and which, or that cannot be checked."""

    def lines(self) -> Iterator[str]:
        for what, reasons in vars(self).items():
            yield from (f"{what}\t{name}\t{why}\n" for name, why in sorted(reasons.items()))


@dataclass(frozen=True)
class Added:
    name: str
    manifest: storage.Manifest
    left_out: LeftOut
    mined: Mined
    missing: Sequence[str]
    """The declared dependencies that could not be had."""
    no_faults: str
    """Why it has only commit tasks, if so."""


async def add_repository(
    runner: Runner,
    source: Source,
    repositories: Path,
    name: str,
    python: str | None = None,
    progress: Progress = lambda stage, done, total: None,
) -> Added:
    """Raises `RequestError` with the cause. It then leaves nothing behind but in `CACHE`."""
    target = repositories / storage.check_name(name)
    if target.exists():
        raise refusal(
            f"repo/{name} exists. Use --name, or run `forgerl repo remove {name}` first. "
            "Commits that were validated before are not run again."
        )
    await require_isolation(runner)
    layout.find_setup(source.files)
    package = layout.describe_package(source.files, name).name
    kind = content_key(canonicalize_name(package), sysconfig.get_config_var("SOABI")).hex()[:12]
    work = (repositories.parent / CACHE / kind).resolve()
    dependencies = await asyncio.to_thread(Dependencies, package, python, work / "packages")
    repositories.mkdir(parents=True, exist_ok=True)
    with TemporaryFolder(f".{name}-", repositories) as folder:
        folder.chmod(0o755)  # A server may run as another user.
        adding = _Adding(runner, source, name, package, folder, dependencies, progress)
        added = await adding.run(work / "commits")
        folder.rename(target)
    return added


@dataclass
class _Adding:
    runner: Runner
    source: Source
    name: str
    package: str
    folder: Path
    dependencies: Dependencies
    progress: Progress
    left_out: LeftOut = field(default_factory=LeftOut)

    async def run(self, work: Path) -> Added:
        """With commit tasks, the others are made from before the held-out commits, for `train`."""
        mined, history = await self._mine(work), self.source.history
        files, split, valid = self.source.files, self.source.split, None
        split_by: SplitBy = "repository" if split else "function"
        if history and mined.cut:
            change, valid = mined.cut
            files = await asyncio.to_thread(lambda: history.read(history.tree(change.parent)))
            split, split_by = "train", "time"
        self.progress("installing dependencies", 0, 1)
        corpus, stored = await asyncio.to_thread(self._write, files, valid)
        no_faults = ""
        try:
            corpus = await self._with_faults(corpus, split)
        except RequestError as error:
            if not mined.tasks or error.code != "bad_repository":
                raise
            no_faults = error.message
            corpus = with_index(corpus, setup=self.dependencies.narrowed(corpus.index.setup, ()))
        corpus = with_index(corpus, tasks=(*corpus.index.tasks, *mined.tasks), split_by=split_by)
        for pin in sorted({*corpus.index.setup.packages, *mined.packages}):
            name = pin.replace("==", "-")
            shutil.copytree(self.dependencies.library / name, self.folder / "packages" / name)
        (self.folder / "left-out.txt").write_text("".join(self.left_out.lines()), errors="replace")
        package = layout.describe_package(self.source.files, self.name)
        manifest = storage.save(corpus, stored, f"{package.name} {package.version}")
        missing = sorted(self.dependencies.missing)
        return Added(self.name, manifest, self.left_out, mined, missing, no_faults)

    async def _mine(self, work: Path) -> Mined:
        source = self.source
        if source.history is None:
            if source.instances:
                raise refusal(
                    "--instances needs its history: give a clone's top folder, or its URL."
                )
            return Mined()
        self.progress("reading the history", 0, 1)
        changes: list[Change] = await asyncio.to_thread(source.history.candidates, source.commits)
        if source.instances:
            rows = await asyncio.to_thread(instances.as_changes, source.history, source.instances)
            changes += rows[0]
            self.left_out.commits |= rows[1]
        if not changes:
            return Mined()
        miner = Miner(self.runner, source.history, self.package, self.dependencies, work)
        mined = await miner.mine(
            changes,
            self.folder,
            lambda done: self.progress("validating commits", done, len(changes)),
        )
        self.left_out.commits |= mined.left_out
        if source.instances and not mined.tasks:
            name, why = next(iter(mined.left_out.items()))
            raise refusal(f"No row of --instances makes a task. {name} is among those that {why}.")
        return mined

    def _write(self, files: layout.Files, like: Valid | None) -> tuple[Corpus, layout.Files]:
        """With the newest dependencies, or with releases as old as a commit needed."""
        age = (like.released_before, bool(like.index.setup.older_pytest)) if like else (None, False)
        copies = self.left_out.copies = find_copies(files)
        stored = layout.stored(files, self.package, withheld=copies)
        files = {path[5:]: content for path, content in stored.items() if path.startswith("tree/")}
        index, python = (
            Index(setup=self.dependencies.setup(files, *age)),
            layout.python_files(files),
        )
        storage.write_tree(self.folder, stored, python)
        corpus = Corpus(self.name, "", self.folder, python, index)
        return replace(corpus, library=self.dependencies.library), stored

    async def _with_faults(self, corpus: Corpus, split: Split | None) -> Corpus:
        """With its tests, its functions, and the tasks of removed bodies and planted bugs."""
        runner, progress = self.runner, self.progress
        parsed = {path: SourceFile(text) for path, text in corpus.sources.items()}
        progress("running the tests", 0, 3)
        survey = await survey_tests(runner, corpus, parsed)
        self.left_out.tests, self.left_out.files = survey.left_out, survey.errors
        progress("running the tests", 1, 3)
        await run_in_order(runner, survey)
        setup = self.dependencies.narrowed(survey.corpus.index.setup, set(survey.modules))
        survey.corpus = with_index(survey.corpus, setup=setup)
        progress("running the tests", 2, 3)
        await run_shuffled(runner, survey)
        counts = [0, 0]

        def advance(added: int, finished: int) -> None:
            counts[:] = counts[0] + finished, counts[1] + added
            progress("validating tasks", *counts)

        validator = await runner.compute(Validator, runner, survey, parsed, split, advance)
        corpus = await validator.find_faults()
        self.left_out.functions = validator.left_out
        if not (tasks := await make_tasks(corpus, validator)):
            reasons = Counter(validator.left_out.values())
            why = "; ".join(f"{count} {reason}" for reason, count in reasons.items())
            raise refusal(f"It gives no task. Of its functions, {why or 'there are none'}.")
        return with_index(corpus, tasks=tuple(tasks))
