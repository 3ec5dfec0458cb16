"""The repository as a policy sees it: the stored files, its own edits, and no hidden test."""

import difflib
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from forgerl_envs.core.errors import quoted
from forgerl_envs.repo import storage
from forgerl_envs.repo.corpus import Corpus, Overlay
from forgerl_envs.repo.tools import InvalidCall

MAX_OUTPUT_CHARS = 6000
MAX_GROWTH_CHARS = 100_000
"""How much all edits together may add."""
_LINE_CHARS, _MATCHES, _LISTED, _CONTEXT = 300, 40, 120, 3
_TEXT_FILE_BYTES = 1_000_000


@dataclass(frozen=True, slots=True)
class Workspace:
    """Immutable: an edit gives a new one. Each tool raises `InvalidCall` on a mistake."""

    corpus: Corpus
    overlay: Overlay
    hidden: Sequence[int]

    def list_files(self, path: str) -> str:
        paths = self._under(path)
        if len(paths) <= _LISTED:
            return "\n".join(paths)
        depth = len(posixpath.commonpath(paths).split("/")) if posixpath.commonpath(paths) else 0
        entries = Counter("/".join(each.split("/")[: depth + 1]) for each in paths)
        lines = (e if e in paths else f"{e}/ ({count} files)" for e, count in entries.items())
        return _bounded(lines, "List a folder to see more.")

    def read_file(self, path: str, start: int, end: int) -> str:
        path = self._file(path)
        if (lines := self._lines(path)) is None:
            raise InvalidCall(f"{path} is not a text file of under 1 MB.")
        last = lines[-1][0] if lines else 0
        wanted = [(n, line) for n, line in lines if start <= n <= (last if end < 0 else end)]
        if lines and not wanted:
            raise InvalidCall(f"{path} shows no line in that range. Its last line is {last}.")
        shown, size = [], 0
        for number, line in wanted:
            size += len(text := numbered(number, line)) + 1
            if size > MAX_OUTPUT_CHARS:
                shown.append(f"[The file has {last} lines. To read on, use start={number}.]")
                break
            shown.append(text)
        return "\n".join(shown) or "[The file is empty.]"

    def search(self, text: str, path: str) -> str:
        sources = set(self.corpus.index.setup.sources)
        paths = sorted(self._under(path), key=lambda p: (p not in sources, not p.endswith(".py")))
        matches = (
            f"{each}:{number}: {line.strip()[:200]}"
            for each in paths
            if text in (self._text(each) or "")
            for number, line in self._lines(each) or ()
            if text in line
        )
        found = list(islice(matches, _MATCHES + 1))
        advice = "Give longer text, or a path."
        more = [f"[There are more. {advice}]"] if len(found) > _MATCHES else []
        return _bounded([*found[:_MATCHES], *more], advice) or f"No line holds {quoted(text)}."

    def edit_file(self, path: str, old: str, new: str) -> tuple["Workspace", str]:
        path = self._file(path)
        if path not in self.corpus.index.setup.sources:
            raise InvalidCall(f"{path} cannot be edited. Only the package's source files can.")
        old, new = (
            re.sub(r"\r\n?", "\n", part.encode(errors="replace").decode()) for part in (old, new)
        )
        text = self._text(path) or ""
        at = _only_place(path, text, old)
        edited = text[:at] + new + text[at + len(old) :]
        overlay = {**self.overlay, path: edited}
        if not self.has_room(len(new) - len(old)):
            raise InvalidCall(
                f"Edits may add {MAX_GROWTH_CHARS} characters in all. Make it shorter."
            )
        if edited == self.corpus.sources[path]:
            del overlay[path]
        first = text.count("\n", 0, at) + 1
        after = replace(self, overlay=overlay)
        around = (first - _CONTEXT, first + new.count("\n") + _CONTEXT)
        shown = [
            numbered(n, line) for n, line in after._lines(path) or () if around[0] <= n <= around[1]
        ]
        return after, _bounded([f"Edited {path}. It now reads:", *shown], "")

    def has_room(self, added_chars: int) -> bool:
        grown = sum(len(text) - len(self.corpus.sources[p]) for p, text in self.overlay.items())
        return grown + added_chars <= MAX_GROWTH_CHARS

    def _relative(self, path: str) -> str:
        normal = posixpath.normpath(path.strip().replace("\\", "/") or ".")
        if normal.startswith(("/", "../")) or normal == "..":
            if normal == "/":
                return "."
            raise InvalidCall(f"{quoted(path)} is outside the repository. Give a relative path.")
        return normal

    def _under(self, path: str) -> Sequence[str]:
        path = self._relative(path)
        found = [p for p in self.corpus.paths if path in (".", p) or p.startswith(f"{path}/")]
        return found or [self._file(path)]

    def _file(self, path: str) -> str:
        path, paths = self._relative(path), self.corpus.paths
        if path in paths:
            return path
        if path == "." or any(each.startswith(f"{path}/") for each in paths):
            raise InvalidCall(f"{quoted(path)} is a folder. Use list_files.")
        name = posixpath.basename(path)
        alike = [each for each in paths if posixpath.basename(each) == name]
        alike = alike or difflib.get_close_matches(path[:200], [*self.corpus.sources][:500], n=1)
        hint = f"Did you mean {alike[0]}?" if alike else "Use list_files."
        raise InvalidCall(f"There is no file {quoted(path)}, and none can be made. {hint}")

    def _text(self, path: str) -> str | None:
        if path in self.corpus.sources:
            return self.overlay.get(path, self.corpus.sources[path])
        file = storage.intact_file(self.corpus, f"tree/{path}")
        raw = file.read_bytes() if file.stat().st_size < _TEXT_FILE_BYTES else b"\0"
        return None if b"\0" in raw else raw.decode(errors="replace").replace("\r\n", "\n")

    def _lines(self, path: str) -> list[tuple[int, str]] | None:
        """Hidden tests leave gaps in the numbers, so that tracebacks still match."""
        if (text := self._text(path)) is None:
            return None
        tests = (self.corpus.tests[test] for test in self.hidden)
        unseen = {n for t in tests if t.path == path for n in range(t.first, t.last + 1)}
        lines = enumerate(text.removesuffix("\n").split("\n") if text else (), 1)
        return [(number, line) for number, line in lines if number not in unseen]


def numbered(number: int, line: str) -> str:
    return f"{number}|{line[:_LINE_CHARS]}{'...' * (len(line) > _LINE_CHARS)}"


def _only_place(path: str, text: str, old: str) -> int:
    places = list(islice(_places(text, old), 8))
    if len(places) == 1:
        return places[0]
    if places:
        lines = ", ".join(str(text.count("\n", 0, at) + 1) for at in places)
        raise InvalidCall(
            f"`old` matches several places in {path}, such as at lines {lines}. "
            "Add the lines before or after it, so that it matches one."
        )
    if re.match(r"\s*\d+\|", old):
        raise InvalidCall(f"`old` matches no place in {path}. Leave out the line numbers.")
    opening = old.strip().partition("\n")[0].strip()
    hint = "Read the file, and copy the text exactly."
    if opening and (at := text.find(opening)) >= 0:
        line = text.count("\n", 0, at) + 1
        hint = f"Its first line is at line {line}: check the indentation, and the lines after it."
    raise InvalidCall(f"`old` matches no place in {path}. {hint}")


def _places(text: str, old: str) -> Iterator[int]:
    at = -1
    while (at := text.find(old, at + 1)) >= 0:
        yield at


def _bounded(lines: Iterable[str], advice: str) -> str:
    text = "\n".join(lines)
    if len(text) <= MAX_OUTPUT_CHARS:
        return text
    return text[:MAX_OUTPUT_CHARS].rpartition("\n")[0] + f"\n[Cut short. {advice}".rstrip() + "]"
