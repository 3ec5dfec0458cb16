"""The repository as a policy sees it: the task as posed, and its own changes."""

import difflib
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from forgerl_envs.core.errors import quoted
from forgerl_envs.repo.checkout import Checkout, Edits, decoded, encoded, stored_file
from forgerl_envs.repo.corpus import Corpus, Overlay
from forgerl_envs.repo.graded import graded_paths
from forgerl_envs.repo.tools import InvalidCall
from forgerl_envs.sandbox.shell import files
from forgerl_envs.sandbox.shell.command import RECORD_BYTES
from forgerl_envs.sandbox.shell.files import FOLDER, PROJECT, SCRATCH, Changes, Entry

MAX_OUTPUT_CHARS, MAX_READ_CHARS = 6000, 16_000
_LINE_CHARS, _LISTED, _CONTEXT = 300, 120, 3
_TEXT_FILE_BYTES = 1_000_000


@dataclass(frozen=True, slots=True)
class Workspace:
    """Immutable: a change gives a new one. Each tool raises `InvalidCall` on a mistake.

    A path is relative to the repository, or else begins with `/tmp/`.
    """

    checkout: Checkout
    changes: Changes = field(default_factory=dict)
    room: int = RECORD_BYTES
    """What is left in the record for the changes that commands make."""

    @property
    def corpus(self) -> Corpus:
        return self.checkout.corpus

    @property
    def changed_files(self) -> dict[str, bytes | None]:
        """In the repository. None is a path that holds no file now."""
        paths = (_path(key) for key in self.changes)
        return {path: self.content(path) for path in paths if _is_in_the_repository(path)}

    @property
    def edits(self) -> Edits:
        """What is graded: how the package differs from the reference."""
        corpus, changed = self.corpus, self.changed_files
        setup, edits = corpus.index.setup, dict[str, str | bytes | None](self.checkout.posed)
        for path in graded_paths(changed, corpus.paths, setup.sources, setup.roots):
            raw = changed[path]
            text = decoded(raw) if raw is not None and path.endswith(".py") else None
            edits[path] = raw if text is None else text
        return {path: edit for path, edit in sorted(edits.items()) if edit != self._stored(path)}

    @property
    def overlay(self) -> Overlay:
        """The edits of the stored source files, where they are still text."""
        edits, sources = self.edits.items(), self.corpus.sources
        return {path: text for path, text in edits if isinstance(text, str) and path in sources}

    def _stored(self, path: str) -> str | bytes | None:
        if path in self.corpus.sources:
            return self.corpus.sources[path]
        return stored_file(self.corpus, path) if path in self.corpus.paths else None

    def changed(self, changes: Changes, recorded_bytes: int = 0) -> "Workspace":
        return replace(self, changes={**self.changes, **changes}, room=self.room - recorded_bytes)

    def content(self, path: str) -> bytes | None:
        entry = self._entry(_key(path))
        return entry.content if entry and entry.kind in ("file", "program") else None

    def text(self, path: str) -> str | None:
        raw = self.content(path)
        if raw is None or len(raw) >= _TEXT_FILE_BYTES or b"\0" in raw:
            return None
        return decoded(raw) or raw.decode(errors="replace").replace("\r\n", "\n")

    def list_files(self, path: str) -> str:
        paths = self.under(path)
        if len(paths) <= _LISTED:
            return bounded(paths, "") or "[The folder is empty.]"
        depth = len(posixpath.commonpath(paths).split("/")) if posixpath.commonpath(paths) else 0
        entries = Counter("/".join(each.split("/")[: depth + 1]) for each in paths)
        lines = (e if e in paths else f"{e}/ ({count} files)" for e, count in entries.items())
        return bounded(lines, "List a folder to see more.")

    def read_file(self, path: str, start: int, end: int) -> str:
        path = self._file(path)
        if (text := self.text(path)) is None:
            raise InvalidCall(f"{path} is not a text file of under 1 MB.")
        lines = text.removesuffix("\n").split("\n") if text else []
        wanted = range(max(start, 1), (len(lines) if end < 0 else min(end, len(lines))) + 1)
        if lines and not wanted:
            raise InvalidCall(f"{path} shows no line in that range. Its last line is {len(lines)}.")
        shown, size = [], 0
        for number in wanted:
            size += len(line := numbered(number, lines[number - 1])) + 1
            if size > MAX_READ_CHARS:
                shown.append(f"[The file has {len(lines)} lines. To read on, use start={number}.]")
                break
            shown.append(line)
        return "\n".join(shown) or "[The file is empty.]"

    def edit_file(self, path: str, old: str, new: str) -> tuple["Workspace", str]:
        path = self._file(path) if old else self._place_for_a_file(path)
        old, new = (
            re.sub(r"\r\n?", "\n", part.encode(errors="replace").decode()) for part in (old, new)
        )
        key, raw = _key(path), self.content(path)
        entry = self._entry(key) or files.as_entry(new.encode())
        if (text := decoded(raw or b"")) is None or entry.kind == "link":
            raise InvalidCall(f"{path} is not a text file.")
        at = _only_place(path, text, old) if old else 0
        edited = text[:at] + new + text[at + len(old) :]
        folders = {p: FOLDER for p in files.folders_of([key]) if not self._entry(p)}
        after = self.changed({**folders, key: Entry(encoded(edited, raw or b""), entry.kind)})
        if files.is_too_large(after.changes):
            most = files.MAX_CHANGED_BYTES // 2**20
            raise InvalidCall(f"The changed files may hold {most} MB in all. Make it shorter.")
        if not old:
            return after, f"Created {path}."
        first = max(text.count("\n", 0, at) - _CONTEXT, 0)
        last = text.count("\n", 0, at) + 1 + new.count("\n") + _CONTEXT
        lines = enumerate(edited.removesuffix("\n").split("\n")[first:last], first + 1)
        shown = [numbered(number, line) for number, line in lines if edited]
        return after, bounded([f"Edited {path}. It now reads:", *shown], "")

    def under(self, path: str) -> Sequence[str]:
        """The files in a folder and below it, or the one file."""
        path = _normal(path)
        if path not in (".", f"/{SCRATCH}") and self._entry(_key(path)) != FOLDER:
            return [self._file(path)]
        if path == ".":
            return [each for each in self._paths() if _is_in_the_repository(each)]
        return [each for each in self._paths() if each.startswith(f"{path}/")]

    def _entry(self, key: str) -> Entry | None:
        return self.changes[key] if key in self.changes else self.checkout.lookup(key)

    def _paths(self) -> list[str]:
        changed = {_path(key): entry for key, entry in self.changes.items()}
        found = {*self.corpus.paths, *changed}
        return sorted(path for path in found if changed.get(path, True) not in (None, FOLDER))

    def _file(self, path: str) -> str:
        path = _normal(path)
        entry = FOLDER if path in (".", f"/{SCRATCH}") else self._entry(_key(path))
        if entry == FOLDER:
            raise InvalidCall(f"{quoted(path)} is a folder. Use list_files.")
        if entry:
            return path
        name = posixpath.basename(path)
        alike = [each for each in self._paths() if posixpath.basename(each) == name]
        alike = alike or difflib.get_close_matches(path[:200], [*self.corpus.sources][:500], n=1)
        hint = f"Did you mean {alike[0]}?" if alike else "Use list_files."
        raise InvalidCall(f"There is no file {quoted(path)}. {hint}")

    def _place_for_a_file(self, path: str) -> str:
        key = _key(path := _normal(path))
        if not files.is_plain(key) or path.partition("/")[0] == ".git":
            raise InvalidCall(f"{quoted(path)} cannot be the path of a file.")
        if any(self._entry(parent) not in (None, FOLDER) for parent in files.folders_of([key])):
            raise InvalidCall(f"{quoted(path)} lies inside another file.")
        if (entry := self._entry(key)) and (entry.content or entry == FOLDER):
            raise InvalidCall(
                f"{path} exists. To change a file, give the text to replace in `old`."
            )
        return path


def _normal(path: str) -> str:
    normal = posixpath.normpath(path.strip().replace("\\", "/") or ".")
    normal = f"{normal}/".removeprefix(f"/{PROJECT}/").rstrip("/") or "."
    if f"{normal}/".startswith(("/", "../")) and not f"{normal}/".startswith(f"/{SCRATCH}/"):
        raise InvalidCall(f"{quoted(path)} is outside the repository. Give a relative path.")
    return normal


def _key(path: str) -> str:
    """The path as the sandbox's tree has it."""
    return path[1:] if path.startswith("/") else f"{PROJECT}/{path}"


def _path(key: str) -> str:
    return f"/{key}".removeprefix(f"/{PROJECT}/")


def _is_in_the_repository(path: str) -> bool:
    return path.partition("/")[0] not in ("", ".git")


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


def bounded(lines: Iterable[str], advice: str) -> str:
    text = "\n".join(lines)
    if len(text) <= MAX_OUTPUT_CHARS:
        return text
    return text[:MAX_OUTPUT_CHARS].rpartition("\n")[0] + f"\n[Cut short. {advice}".rstrip() + "]"
