"""Writes a task's folder: what the agent is given, the solution, and what grades it."""

import gzip
import io
import json
import math
import shlex
import tarfile
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import jinja2

from forgerl_envs.core import errors
from forgerl_envs.repo import graded, prompt, rules, suite
from forgerl_envs.repo.checkout import Checkout, as_files, install_of, stored_files
from forgerl_envs.repo.corpus import Corpus
from forgerl_envs.repo.drawing import Entry
from forgerl_envs.repo.exporting import patch
from forgerl_envs.repo.harbor import verifier
from forgerl_envs.repo.tasks import tests_of
from forgerl_envs.sandbox import limits
from forgerl_envs.sandbox.pytest import reruns, results
from forgerl_envs.sandbox.pytest.runs import DRIVER
from forgerl_envs.sandbox.runtime import Interpreter
from forgerl_envs.sandbox.shell.folder import WRITTEN_AT
from forgerl_envs.sandbox.worker import clean_environment

Files = Mapping[str, bytes]

_VENV = Path("/opt/venv")
_CARRIED = (verifier, graded, rules, reruns, results, errors, limits)
"""The verifier, and the modules that it imports."""
_WALL_TIMES = 10
"""A run of the tests may last this many times its limit on CPU time."""
_RUNS = 8
"""The verifier runs the reference and the submission on two lists of tests, twice at most.
More runs follow only quick ones, on a busy machine."""
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def write_task(
    folder: Path, env: str, version: str, corpus: Corpus, whole: Corpus, entry: Entry
) -> None:
    """The task is played on `corpus`, and `whole` lists all its steady tests."""
    for path, content in _task_files(env, version, corpus, whole, entry):
        file = folder / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        if file.suffix == ".sh":
            file.chmod(0o755)


def _task_files(
    env: str, version: str, corpus: Corpus, whole: Corpus, entry: Entry
) -> Iterator[tuple[str, str | bytes]]:
    task, tests = entry.task, tests_of(corpus, entry.task)
    checkout = Checkout(corpus, corpus.posed(task), tests.hidden)
    statement = prompt.statement(corpus, task, tests, ())
    yield "instruction.md", f"{statement}\n\nThe repository is in {verifier.TESTBED}.\n"
    names = {"env": env, "version": version, "task": entry.id, "split": entry.split}
    allowed = suite.Suite(whole, {}, None).limits
    yield (
        "task.toml",
        _render(
            "task.toml.jinja",
            metadata={**names, "kind": task.kind, "level": task.level},
            memory_mb=2 * allowed.memory_mb,
            verifier_seconds=60 + _RUNS * _WALL_TIMES * math.ceil(allowed.cpu_ms / 1000),
        ),
    )
    posed = {f"{verifier.TESTBED}/{path}": content for path, content in checkout.files().items()}
    yield "environment/files.tar.gz", _tar({**posed, **_installation(corpus)})
    yield "solution/change.patch", patch(corpus, checkout.posed, {})
    yield "tests/shown.zip", _zip(checkout.shown)
    yield from _shared_files(corpus, whole).items()


@lru_cache(maxsize=1)
def _shared_files(corpus: Corpus, whole: Corpus) -> dict[str, str | bytes]:
    """Those that are the same for every task of a corpus."""
    setup, interpreter = corpus.index.setup, _interpreter(install_of(corpus).runtime.python)
    needed = interpreter.closure(setup.distributions).values()
    pins = {each.name: each.version for each in needed if each.modules.isdisjoint(setup.modules)}
    pins |= dict(pin.split("==") for pin in setup.packages)
    options = json.dumps(suite.shell_options(corpus), ensure_ascii=False).replace("$", r"\$")
    without_tests = as_files(corpus, suite.only_tests(corpus, ()))
    source = Path(verifier.__file__).parents[3]
    ours = (Path(str(module.__file__)) for module in _CARRIED)
    driver = Path(DRIVER).glob("*.py")
    return {
        "environment/Dockerfile": _render(
            "Dockerfile.jinja",
            python=interpreter.version,
            modules=map(shlex.quote, setup.modules),
            pytest_options=options,
        ),
        "environment/requirements.txt": "".join(f"{n}=={v}\n" for n, v in sorted(pins.items())),
        "solution/solve.sh": _render("solve.sh.jinja"),
        "tests/test.sh": _render("test.sh.jinja"),
        "tests/task.json": json.dumps(_grading(corpus, whole), indent=1),
        "tests/solved.zip": _zip(stored_files(corpus)),
        "tests/without_tests.zip": _zip({p: raw or b"" for p, raw in without_tests.items()}),
        **{f"tests/{file.relative_to(source)}": file.read_bytes() for file in ours},
        **{f"tests/{verifier.DRIVER}/{file.name}": file.read_bytes() for file in driver},
    }


def _grading(corpus: Corpus, whole: Corpus) -> dict[str, object]:
    """What the verifier needs to run the whole steady suite as the server does."""
    setup, every = corpus.index.setup, suite.Suite(whole, {}, None, grading=True)
    lists = dict.fromkeys([corpus.index.order, whole.index.order])
    variables = {k: v for k, v in clean_environment().items() if k != "LD_LIBRARY_PATH"}
    variables |= {"PATH": f"{_VENV}/bin:/usr/bin:/bin", "VIRTUAL_ENV": str(_VENV)}
    seconds = math.ceil(every.limits.cpu_ms / 1000)
    return {
        "sources": setup.sources,
        "roots": setup.roots,
        "cpu_seconds": seconds,
        "wall_seconds": _WALL_TIMES * seconds,
        "memory_mb": every.limits.memory_mb,
        "disk_mb": every.limits.disk_mb,
        "job": {
            "root": str(verifier.TESTBED),
            "path": [str(verifier.TESTBED / root) for root in setup.roots],
            "variables": variables | {"PYTHONDONTWRITEBYTECODE": "1"},
            "controls": every.controls,
        },
        "runs": [{"arguments": suite.arguments(setup, cases), "cases": cases} for cases in lists],
    }


def _installation(corpus: Corpus) -> Files:
    """The files that install the project from its checkout, as `pip install -e` would."""
    install, metadata = install_of(corpus), corpus.folder / "metadata"
    site = _VENV / f"lib/python{_interpreter(install.runtime.python).version}/site-packages"
    described = (file for file in metadata.rglob("*") if file.is_file())
    files = {site / file.relative_to(metadata): file.read_bytes() for file in described}
    files[site / "project.pth"] = replace(install, folders=()).path_file(verifier.TESTBED).encode()
    scripts = install.commands(_VENV).items()
    files |= {_VENV / "bin" / n: text.encode() for n, text in scripts if not n.startswith("python")}
    return {str(path): content for path, content in files.items()}


_interpreter = lru_cache(maxsize=4)(Interpreter)


def _render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def _tar(files: Files) -> bytes:
    """All have one time, so that a listing does not tell which files were changed."""
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for path, content in sorted(files.items()):
            member = tarfile.TarInfo(path.removeprefix("/"))
            member.size, member.mtime = len(content), WRITTEN_AT
            member.mode = 0o755 if content.startswith(b"#!") else 0o644
            archive.addfile(member, io.BytesIO(content))
    return gzip.compress(packed.getvalue(), compresslevel=6, mtime=0)


def _zip(files: Files) -> bytes:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for path, content in sorted(files.items()):
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
