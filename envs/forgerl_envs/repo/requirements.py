"""Reads which packages a project's tests need, from wherever it declares them. Nothing is run."""

import ast
import configparser
import email
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from forgerl_envs.repo.layout import Files, at, is_test
from forgerl_envs.repo.syntax import parse

Declared = Iterator[tuple[str, Any]]
"""Each group's name and its list of requirements. The package's own group has no name."""

_LISTS = re.compile(r"(?:[\w-]+/)?(?:[\w.-]*requirements[\w.-]*|requirements/[\w.-]+)\.(?:txt|in)")
_FOR_TESTS, _FOR_DEVELOPERS = re.compile(r"test|check", re.I), re.compile(r"dev", re.I)
_TOOLS = re.compile(
    r"""(?x)(?:
    black|isort|ruff|flake8|pep8|pycodestyle|pydocstyle|pyflakes|pylint|autopep8|yapf|bandit|codespell
    |mypy|pyright|basedpyright|ty|pyrefly|types|pre-commit|prek|tox|nox|invoke|twine|wheel|build|pip
    |hatch|poetry|pdm|flit|uv|bump.*|towncrier|check|sphinx.*|mkdocs.*|furo|.*-theme|.*-themes|ipython
    |ipdb|jupyter.*|coverage|coveralls|codecov|covdefaults|virtualenv|gha-update|python-coveralls
    |pytest-(?:cov|xdist|forked|randomly|random-order|rerunfailures|timeout|sugar|html|watch.*|runner
      |flake.*|.*style|pep8|pylint|mypy.*|black|isort|ruff|checkdocs|enabler|perf|codspeed|benchmark|pretty
      |travis-fold|github-actions.*|cache|memray|run-parallel|instafail|clarity|icdiff|profiling
      |reportlog|leaks)
    )(?:-.*)?"""
)
"""Linters, builders, and the plugins that reorder, rerun, time or report on tests."""
_IMPORT = re.compile(rb"^[ \t]*(?:from|import)[ \t]+(\w+)|importorskip\(.(\w+)", re.MULTILINE)


def is_tool(name: str) -> bool:
    return bool(_TOOLS.fullmatch(name))


def needed(files: Files) -> dict[str, str]:
    """By name: what the package requires, and what its tests do, without their pins.

    The tests' are those of its groups for testing, or else for development, and any other that it
    declares and imports.
    """
    declared = [(g, each) for g, lines in _declared(files) for each in _requirements(lines)]
    imported = imported_by(files)
    has_tests = any(_FOR_TESTS.search(group) for group, _ in declared)
    groups = _FOR_TESTS if has_tests else _FOR_DEVELOPERS
    wanted = {"setuptools": "setuptools<81"} if "pkg_resources" in imported else {}
    for group, each in declared:
        name = canonicalize_name(each.name)
        extras = f"[{','.join(sorted(each.extras))}]" if each.extras else ""
        if not group:
            wanted[name] = f"{name}{extras}{each.specifier}"
        elif not is_tool(name) and (groups.search(group) or _spellings(name) & imported):
            wanted.setdefault(name, f"{name}{extras}")
    return wanted


def imported_by(files: Files) -> set[str]:
    """The top-level modules that the package and its tests name, in lower case."""
    return set().union(*(_imports(raw) for path, raw in files.items() if _may_run(path)))


def _may_run(path: str) -> bool:
    aside = path.startswith(("doc", "example", "bench", "script", "tools/", "setup.py"))
    return path.endswith(".py") and (is_test(path) or not aside)


@lru_cache(maxsize=2048)
def _imports(source: bytes) -> frozenset[str]:
    return frozenset(b"".join(names).decode().lower() for names in _IMPORT.findall(source))


def _spellings(name: str) -> set[str]:
    """The modules that a distribution of this name is likely to hold."""
    short = re.sub(r"^python-|^py|-python$", "", name)
    return {each.replace("-", "_") for each in (name, short)}


def _requirements(lines: Any) -> Iterator[Requirement]:
    """Those that apply here and come from an index. An option or a path is no requirement."""
    listed = lines.splitlines() if isinstance(lines, str) else lines
    for line in listed if isinstance(listed, list | tuple) else ():
        with suppress(ValueError, KeyError):
            each = Requirement(re.sub(r"(?:^|\s)(?:#|--|\\).*", "", str(line)).strip())
            if not each.url and (each.marker is None or each.marker.evaluate({"extra": ""})):
                yield each


def _declared(files: Files) -> Declared:
    for path, raw in sorted(files.items()):
        compiled = path.endswith(".txt") and f"{path[:-4]}.in" in files
        if _LISTS.fullmatch(path) and not (compiled or path.startswith(("doc", "example"))):
            # A bare requirements.txt may be of the package or of its developers.
            yield "test" if path == "requirements.txt" else path, _text(raw)
        elif reader := _READERS.get(path):
            with suppress(ValueError, configparser.Error):
                yield from reader(_text(raw))


def _text(raw: bytes) -> str:
    return raw.decode("utf-8-sig", errors="replace")


def _tables(value: Any) -> Declared:
    return iter(value.items() if isinstance(value, dict) else ())


def _pyproject(text: str) -> Declared:
    document = tomllib.loads(text)
    yield "", at(document, "project.dependencies")
    yield from _tables(at(document, "project.optional-dependencies"))
    yield from _tables(at(document, "dependency-groups"))
    yield from _tables(at(document, "tool.pdm.dev-dependencies"))
    yield "dev", at(document, "tool.uv.dev-dependencies")
    yield "", at(document, "tool.flit.metadata.requires")
    yield from _tables(at(document, "tool.flit.metadata.requires-extra"))
    for name, table in _tables(at(document, "tool.hatch.envs")):
        yield "dev" if name == "default" else name, at(table, "dependencies")
    poetry = {"": "dependencies", "dev": "dev-dependencies"}
    poetry |= {g: f"group.{g}.dependencies" for g, _ in _tables(at(document, "tool.poetry.group"))}
    for group, key in poetry.items():
        for name, wanted in _tables(at(document, f"tool.poetry.{key}")):
            if name != "python":
                yield "optional" if at(wanted, "optional") else group, [name]


def _ini(text: str) -> configparser.ConfigParser:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    return parser


def _setup_cfg(text: str) -> Declared:
    parser = _ini(text)
    yield "", parser.get("options", "install_requires", fallback="")
    yield "test", parser.get("options", "tests_require", fallback="")
    if parser.has_section("options.extras_require"):
        yield from parser.items("options.extras_require")


def _tox(text: str) -> Declared:
    yield "test", _ini(text).get("testenv", "deps", fallback="")


def _setup_py(text: str) -> Declared:
    """Literal lists, given directly or through a variable."""
    nodes = list(ast.walk(parse(text) or ast.Pass()))
    assigned = {ast.unparse(n.targets[0]): n.value for n in nodes if isinstance(n, ast.Assign)}

    def resolved(node: ast.expr) -> ast.expr:
        return assigned.get(ast.unparse(node), node)

    def strings(node: ast.expr) -> list[Any]:
        inside = (leaf for part in ast.walk(resolved(node)) for leaf in leaves(part))
        return [leaf.value for leaf in inside if isinstance(leaf, ast.Constant)]

    def leaves(node: ast.AST) -> list[ast.expr]:
        node = resolved(node) if isinstance(node, ast.Name) else node
        return node.elts if isinstance(node, ast.List | ast.Tuple) else []

    for node in nodes:
        match node:
            case ast.keyword("install_requires", value):
                yield "", strings(value)
            case ast.keyword("tests_require", value):
                yield "test", strings(value)
            case ast.keyword("extras_require", value) if isinstance(t := resolved(value), ast.Dict):
                for key, listed in zip(t.keys, t.values, strict=True):
                    yield ast.unparse(key or listed), strings(listed)


def _built_metadata(text: str) -> Declared:
    for line in email.message_from_string(text).get_all("Requires-Dist") or ():
        extra = re.search(r"""extra == ["']([\w.-]+)""", str(line))
        yield (extra[1], [line.partition(";")[0]]) if extra else ("", [line])


_READERS = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _setup_cfg,
    "setup.py": _setup_py,
    "tox.ini": _tox,
    "PKG-INFO": _built_metadata,
}
