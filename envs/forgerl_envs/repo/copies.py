"""Finds the files from which a policy could copy a function, such as built docs or a notebook.

Only words are compared, so highlighting, line numbers, escapes and layout hide nothing.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from importlib.util import decode_source
from pathlib import PurePosixPath
from typing import NamedTuple

from forgerl_envs.repo import layout
from forgerl_envs.repo.containers import Unreadable, contents
from forgerl_envs.repo.syntax import Found, SourceFile

_WORD = re.compile(rb"[A-Za-z_]\w*")
_ESCAPE = re.compile(rb"\\+(?:[nrt]|u[0-9a-f]{4})")
_MARKUP = re.compile(rb"<[^<>]*>|&#?\w+;")
_DISTINCT_WORDS = 12
"""A body of this many words is recognised without its signature."""
_SHARE = 0.8
"""Of a body's words. A copy may be of an earlier state of the function."""


class _Solution(NamedTuple):
    label: str
    name: bytes
    lines: tuple[bytes, ...]
    """The words of each line of the body."""
    reach: int
    """How far after its name a copy of the function may end."""

    def follows(self, text: bytes, start: int) -> bool:
        found = 0
        for line in self.lines:
            if (at := text.find(line, start, start + self.reach)) >= 0:
                found, start = found + line.count(b" ") - 1, at + len(line) - 1
        return found >= _SHARE * sum(line.count(b" ") - 1 for line in self.lines)


class _Solutions:
    def __init__(self, files: Mapping[str, SourceFile]) -> None:
        self._by_name: dict[bytes, list[_Solution]] = {}
        self._by_longest_word: dict[bytes, list[tuple[str, set[bytes], bytes]]] = {}
        for path, file in files.items():
            for found in file.functions:
                self._add(f"{path}:{found.name}", file, found)

    def _add(self, label: str, file: SourceFile, found: Found) -> None:
        if not found.body:
            return
        whole = _spaced(file.text_of(found.node).encode())
        body = file.text[file.span(found.body[0])[0] : file.line_end(found.last)].encode()
        code = (_spaced(line.partition(b"#")[0]) for line in body.split(b"\n"))
        lines = tuple(line for line in code if line.strip())
        if sum(len(line.split()) for line in lines) > 1:
            solution = _Solution(label, found.node.name.encode(), lines, len(whole) + 100)
            self._by_name.setdefault(solution.name, []).append(solution)
        if len(words := _spaced(body).split()) >= _DISTINCT_WORDS:
            entry = (label, set(words), _spaced(body))
            self._by_longest_word.setdefault(max(words, key=len), []).append(entry)

    def first_in(self, path: str, content: bytes) -> str | None:
        for text in _readings(path, content):
            for header in re.finditer(rb" def (\w+)", text):
                for solution in self._by_name.get(header[1], ()):
                    if solution.follows(text, header.end()):
                        return solution.label
            words = set(_WORD.findall(text))
            for word in sorted(words & self._by_longest_word.keys()):
                for label, needed, body in self._by_longest_word[word]:
                    if needed <= words and body in text:
                        return label
        return None


def find_copies(files: Mapping[str, bytes]) -> dict[str, str]:
    """Each file that holds a function of the package, and one such function.

    Tests and the modules that anything imports are never among them, since a run needs those.
    A file that cannot be read through is among them, with the cause, unless such code names it.
    """
    python = {p: SourceFile(decode_source(raw)) for p, raw in layout.python_files(files).items()}
    setup = layout.find_setup(files)
    tests = set(filter(layout.is_test, python))
    imported = {name for path in (*setup.sources, *tests) for name in _imports(python[path].tree)}

    def is_imported(path: str) -> bool:
        top, *rest = PurePosixPath(path).with_suffix("").parts
        return (rest[0] if rest and top in setup.roots else top) in imported

    def copies(originals: Iterable[str], suspects: Iterable[str]) -> dict[str, str]:
        solutions = _Solutions({path: python[path] for path in originals})
        found = {}
        for path in suspects:
            try:
                if held := solutions.first_in(path, files[path]):
                    found[path] = held
            except Unreadable as cause:
                if PurePosixPath(path).name not in named:
                    found[path] = f"cannot be checked: {cause}"
        return found

    needed = tests | set(filter(is_imported, python))
    named = {name for path in needed for name in _file_names(python[path].tree)}
    sources = set(setup.sources)
    found = copies(sorted(sources & needed), sorted(sources - needed))
    return found | copies(sorted(sources - found.keys()), sorted(files.keys() - sources - needed))


def _imports(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Import(aliases):
                yield from (alias.name.partition(".")[0] for alias in aliases)
            case ast.ImportFrom(str(module), _, 0):
                yield module.partition(".")[0]


def _file_names(tree: ast.Module) -> Iterator[str]:
    """The last part of each string that may be a path, and is no address or sentence."""
    for node in ast.walk(tree):
        match node:
            case ast.Constant(str(text)) if (
                "://" not in text and " " not in text.rpartition("/")[0]
            ):
                yield text.rpartition("/")[2]


def _readings(path: str, content: bytes) -> Iterator[bytes]:
    """The words of a file, or of each file in an archive, as it is and without its markup."""
    for each in contents(path, content):
        plain = each.replace(b"\0", b"")  # As in UTF-16.
        yield _spaced(plain)
        if b"</" in plain:
            yield _spaced(_MARKUP.sub(b" ", plain))


def _spaced(text: bytes) -> bytes:
    """Its words, each with a space on both sides."""
    return b" ".join([b"", *_WORD.findall(_ESCAPE.sub(b" ", text)), b""])
