"""What can be told of a change without running it: its files, its diff and its tests."""

import ast
import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.util import decode_source
from typing import NamedTuple

from forgerl_envs.repo import fetching, layout
from forgerl_envs.repo.commits.history import Change, History, Tree
from forgerl_envs.repo.edits import shared
from forgerl_envs.repo.syntax import Found, SourceFile

_SETTINGS = re.compile(r"\.?pytest\.\w+|pyproject\.toml|setup\.\w+|tox\.ini|.*requirements.*")
_BULKY = re.compile(r".*\.(?:lock|png|jpe?g|gif|svg|ico|pdf|ttf|woff2?|mp4|ipynb)")
_BULKY_BYTES = 200_000
_CHANGELOG = re.compile(r"(?i)(?:docs?/(?:\w+/)?)?(?:change|history|news|release|whatsnew).*")


class Unfit(Exception):
    """Why a change makes no task, in words that follow "commits that"."""


class Hunk(NamedTuple):
    """The lines that go and those that come, counted from 0."""

    old: range
    new: range


def hunks(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    start = shared(old, new)
    tail = shared(reversed(old[start:]), reversed(new[start:]))
    matcher = difflib.SequenceMatcher(
        None, old[start : len(old) - tail], new[start : len(new) - tail]
    )
    return [
        Hunk(range(start + a, start + b), range(start + c, start + d))
        for kind, a, b, c, d in matcher.get_opcodes()
        if kind != "equal"
    ]


@lru_cache(maxsize=32)
def _parsed(raw: bytes) -> SourceFile:
    return SourceFile(decode_source(raw))


class FileChange:
    """Of one source file. A new one was empty before."""

    def __init__(self, path: str, before: bytes, after: bytes) -> None:
        self.path, self.before, self.after = path, _parsed(before), _parsed(after)
        self.hunks = hunks(self.before.lines, self.after.lines)

    def touches(self, first: int, last: int) -> bool:
        """Whether it changes these lines of the new file, or removes some from within them."""
        return any(
            max(h.new.stop, h.new.start + 1) >= first and h.new.start < last for h in self.hunks
        )

    @cached_property
    def functions(self) -> list[Found]:
        """Those that it changes or adds."""
        return [found for found in self.after.functions if self.touches(found.first, found.last)]

    def statements(self, parent: ast.Module | ast.ClassDef | None = None) -> Iterator[ast.stmt]:
        """The changed ones at the top of the module or in a class, and not those classes."""
        for node in (parent or self.after.tree).body:
            first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            if self.touches(first, node.end_lineno or first):
                yield from self.statements(node) if isinstance(node, ast.ClassDef) else [node]

    @cached_property
    def code_lines(self) -> int:
        """How many lines it writes, less blank ones, comments and docstrings."""
        nodes = (node for top in self.statements() for node in ast.walk(top))
        texts = (n for n in nodes if isinstance(n, ast.Expr) and isinstance(n.value, ast.Constant))
        prose = {at for n in texts for at in range(n.lineno - 1, n.end_lineno or n.lineno)}
        written = (self.after.lines[at] for h in self.hunks for at in h.new if at not in prose)
        return sum(line.strip()[:1] not in ("", "#") for line in written)

    def only_deletions(self) -> str:
        """The old file less the lines that the change removes or rewrites."""
        gone = {at for hunk in self.hunks for at in hunk.old}
        return "\n".join(line for at, line in enumerate(self.before.lines) if at not in gone)


class TestFunction(NamedTuple):
    path: str
    name: str
    first: int
    last: int
    source: str


@lru_cache(maxsize=1024)
def _tests_in(path: str, raw: bytes) -> tuple[tuple[TestFunction, ...], frozenset[str]]:
    """Its test functions, and the names of tests that it refers to."""
    file = SourceFile(decode_source(raw))
    found = tuple(
        TestFunction(path, f.name, f.first, f.last, "\n".join(file.lines[f.first - 1 : f.last]))
        for f in file.functions
        if f.node.name.startswith("test")
    )
    return found, frozenset(re.findall(r"(?<!def )\btest\w+", file.text))


@dataclass(frozen=True)
class Reading:
    change: Change
    files: Mapping[str, bytes]
    """The parent's, with the change's package, tests and settings. Its docs would give it away."""
    changed: Sequence[FileChange]
    tests: Sequence[TestFunction]
    own: frozenset[TestFunction]
    """Those that the change adds or alters."""
    referred_to: frozenset[str]
    """The names of tests that cannot be hidden, since other code needs them."""
    changelog: str
    """The lines that it adds to one."""


def snapshot_files(history: History, change: Change) -> dict[str, bytes]:
    return _files(history, history.tree(change.parent), history.tree(change.result))


def _files(history: History, old: Tree, new: Tree) -> dict[str, bytes]:
    folders = tuple({f"{path.partition('/')[0]}/" for path in new if layout.is_source(path)})

    def is_needed(path: str) -> bool:
        in_package = layout.is_source(path) or path.startswith(folders)
        return in_package or layout.is_own_test(path) or bool(_SETTINGS.fullmatch(path))

    def is_small(path: str) -> bool:
        return not _BULKY.fullmatch(path) and old[path][1] < _BULKY_BYTES

    tree = {path: old[path] for path in old if not is_needed(path) and is_small(path)}
    tree |= {path: new[path] for path in new if is_needed(path)}
    if (
        len(tree) > fetching.MAX_FILES
        or sum(size for _, size in tree.values()) > fetching.MAX_BYTES
    ):
        raise Unfit("have too many or too large files")
    return history.read(dict(sorted(tree.items())))


def read_change(history: History, change: Change) -> Reading:
    """Raises `Unfit` where it is plain that the change makes no task."""
    old, new = history.tree(change.parent), history.tree(change.result)
    differing = sorted(path for path in {*old, *new} if old.get(path) != new.get(path))
    sources = list(filter(layout.is_source, differing))
    if any(path not in new for path in sources):
        raise Unfit("move or delete a module")
    files = _files(history, old, new)
    python = layout.python_files(files)
    logs = [p for p in differing if _CHANGELOG.fullmatch(p) and p in new and p not in python]
    wanted = (p for p in differing if p in old and (p.endswith(".py") or p in logs))
    was = history.read({path: old[path] for path in wanted})
    was_python = layout.python_files(was)
    if not sources or any(p not in python or (p in was and p not in was_python) for p in sources):
        raise Unfit("change no Python source that can be read")
    in_files = [_tests_in(path, raw) for path, raw in python.items() if layout.is_own_test(path)]
    tests = [test for found, _ in in_files for test in found]
    earlier = (
        t for p, raw in was_python.items() if layout.is_test(p) for t in _tests_in(p, raw)[0]
    )
    known = {"".join(test.source.split()) for test in earlier}
    own = {t for t in tests if t.path in differing and "".join(t.source.split()) not in known}
    if not own:
        raise Unfit("add or change no test function")
    now = history.read({path: new[path] for path in logs})
    return Reading(
        change,
        files,
        [FileChange(path, was.get(path, b""), files[path]) for path in sources],
        tests,
        frozenset(own),
        frozenset().union(*(names for _, names in in_files)),
        "\n".join(line for path in logs for line in _added(was.get(path, b""), now[path])),
    )


def _added(before: bytes, after: bytes) -> Iterator[str]:
    old, new = (raw.decode(errors="replace").splitlines() for raw in (before, after))
    known = set(old)
    return (line for line in new if line not in known)
