"""The `oracle` policy: it looks, reads, edits, tests and submits, as a model should learn to.

It knows the original code, but opens only paths that the prompt shows, and edits only lines that
the prompt shows. It skips those steps only when too few calls are left to win otherwise.
Without the tools for that, it applies the whole change as a patch.
"""

import base64
import re
from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import chain, takewhile

from forgerl.actions import tool_call
from forgerl_envs.repo import prompt, tools
from forgerl_envs.repo.checkout import stored_file
from forgerl_envs.repo.corpus import Function
from forgerl_envs.repo.edits import first_edit, shared, whole_edit
from forgerl_envs.repo.exporting import diff
from forgerl_envs.repo.syntax import Found, SourceFile
from forgerl_envs.repo.tasks import TaskTests
from forgerl_envs.repo.workspace import MAX_OUTPUT_CHARS, Workspace, numbered

_CALLS_FOR_A_FILE = 4
"""Enough to find a file, to read it and to edit it."""
_CALLERS_FOLLOWED = 3
_WINDOW = 10
"""Lines are read in multiples of this, since a policy cannot know where a function ends."""


def next_call(
    workspace: Workspace,
    statement: str,
    history: Sequence[prompt.Exchange],
    tests: TaskTests,
    calls_left: int,
    offered: Sequence[str],
) -> str:
    """The next call on the way to the original code, which has no edits."""
    edits, overlay, originals = workspace.edits, workspace.overlay, workspace.corpus.sources
    call: tools.Call = tools.Submit()
    if overlay and set(tools.FIRST_TOOLS) <= set(offered):
        call = _Demonstrator(workspace, statement, history, tests).choose(calls_left)
    elif edits and ("bash" in offered or "apply_patch" in offered):
        call = _patch(workspace, offered)
    elif overlay and "edit_file" in offered:
        old, new = whole_edit(overlay[path := min(overlay)], originals[path])
        call = tools.EditFile(path=path, old=old, new=new)
    elif tests.visible and "run_tests" in offered and calls_left > 1:
        tested = history and history[-1].call == prompt.label(tools.RunTests())
        call = call if tested else tools.RunTests()
    return tool_call(tools.name_of(call), call.model_dump(exclude_defaults=True))


def _patch(workspace: Workspace, offered: Sequence[str]) -> tools.Call:
    corpus = workspace.corpus
    stored = {path: stored_file(corpus, path) for path in workspace.edits if path in corpus.paths}
    patch = b"".join(diff(p, workspace.content(p), stored.get(p)) for p in workspace.edits)
    text = patch.decode(errors="replace")
    if "apply_patch" in offered and (text.encode() == patch or "bash" not in offered):
        return tools.ApplyPatch(patch=text)
    apply = "git apply --whitespace=nowarn"
    if text.encode() == patch and not re.search("/tmp|/testbed|\0", text):
        return tools.Bash(command=f"{apply} <<'PATCH'\n{text}PATCH")
    return tools.Bash(command=f"echo {base64.b64encode(patch).decode()} | base64 -d | {apply}")


class _Demonstrator:
    """One decision. Each method that yields calls yields the most natural first."""

    def __init__(
        self,
        workspace: Workspace,
        statement: str,
        history: Sequence[prompt.Exchange],
        tests: TaskTests,
    ) -> None:
        self._overlay, self._corpus, self._tests = workspace.overlay, workspace.corpus, tests
        self._task, self._seen = statement.replace(prompt.GRADING, ""), prompt.kept(history)
        self._shown = "\n".join([self._task, *chain.from_iterable(self._seen)])
        since_edit = takewhile(lambda made: not made.result.startswith("Edited"), history[::-1])
        self._tried = {made.call for made in since_edit}

    def choose(self, calls_left: int) -> tools.Call:
        overlay, originals = self._overlay, self._corpus.sources
        path = min(overlay, key=lambda p: (len(overlay[p]) <= len(originals[p]), p))
        text, original = overlay[path], originals[path]
        spare = calls_left - 2 - _CALLS_FOR_A_FILE * len(overlay)
        old, new = first_edit(text, original)
        if spare <= 0:
            old, new = whole_edit(text, original)
        first = text.count("\n", 0, text.find(old)) + 1
        last = first + old.removesuffix("\n").count("\n")
        # The two texts are the same down to the change, so the original's line numbers hold.
        function = self._function_at(path, shared(text.split("\n"), original.split("\n")) + 1)
        steps: Iterator[tools.Call] = iter(())
        if calls_left > len(overlay):
            if function and spare > 0 and not self._has_read(path, first, last):
                steps = self._find(function)
            steps = chain(
                steps, self._reveal(path), self._read_for_edit(function, path, first, last)
            )
        untried = (call for call in steps if prompt.label(call) not in self._tried)
        return next(untried, None) or tools.EditFile(path=path, old=old, new=new)

    def _find(self, function: Function) -> Iterator[tools.Call]:
        """Until the prompt shows where the function is."""
        leads = chain(
            self._search_by_name(function),
            self._read_callers(function),
            self._read_the_test(function),
            self._search_the_class(function),
            self._reveal(function.path),
            self._look_through(function),
        )
        return iter(()) if self._is_located(function) else leads

    def _search_by_name(self, function: Function) -> Iterator[tools.Call]:
        name = _short_name(function)
        if self._names(name) and (not name.startswith("__") or function.name in self._task):
            yield self._search(f"def {name}(", "")
            yield from self._reveal(function.path)
            yield self._search(f"def {name}(", function.path)

    def _read_the_test(self, function: Function) -> Iterator[tools.Call]:
        """The failing test names what it calls."""
        reaching = set(function.tests)
        for test in (self._corpus.tests[at] for at in self._tests.visible if at in reaching):
            name = test.name.rpartition("::")[2].rpartition(".")[2]
            if self._names(name) and not self._has_read(test.path, test.first, test.first):
                if not self._shows_line(test.path, test.first, test.last):
                    yield self._search(f"def {name}(", "")
                if self._shows_line(test.path, test.first, test.last):
                    yield self._read(test.path, test.first, test.last)
            return

    def _read_callers(self, function: Function) -> Iterator[tools.Call]:
        """The nearest caller that the prompt names, whose code names the next on the way."""
        functions = self._corpus.functions
        waiting, met = deque([(functions.index(function), 0)]), set[int]()
        while waiting:
            callee, distance = waiting.popleft()
            for at, caller in enumerate(functions):
                if callee not in caller.calls or at in met or caller is function:
                    continue
                met.add(at)
                name = _short_name(caller)
                if self._names(name) and not name.startswith("__"):
                    first, last = self._span(caller)
                    if not self._is_located(caller):
                        yield self._search(f"def {name}(", "")
                    elif not self._has_read(caller.path, first, first + 1):
                        yield self._read(caller.path, first, last)
                    return
                if distance + 1 < _CALLERS_FOLLOWED:
                    waiting.append((at, distance + 1))

    def _search_the_class(self, function: Function) -> Iterator[tools.Call]:
        owner = function.name.partition(".")[0]
        if "." in function.name and self._names(owner) and not self._shows_path(function.path):
            yield self._search(f"class {owner}", "")

    def _reveal(self, path: str) -> Iterator[tools.Call]:
        """Until the prompt shows the path. A long listing shows only folders."""
        if not self._shows_path(path):
            folders = [path[: slash.start()] for slash in re.finditer("/", path)]
            yield from (tools.ListFiles(path=f) for f in folders[::-1] if f"{f}/" in self._shown)
            yield tools.ListFiles()

    def _look_through(self, function: Function) -> Iterator[tools.Call]:
        """Reads a short file, or lists a long one's functions. Last, it guesses the name."""
        is_short = len(self._text(function.path)) < MAX_OUTPUT_CHARS / 3
        if self._shows_path(function.path):
            outline = tools.Search(text="def ", path=function.path)
            yield tools.ReadFile(path=function.path) if is_short else outline
        yield self._search(f"def {_short_name(function)}(", function.path)

    def _read_for_edit(
        self, function: Function | None, path: str, first: int, last: int
    ) -> Iterator[tools.Call]:
        """The function down to the edit, or what is still unread of it."""
        start, end = self._span(function) if function else (first, last)
        start, unread = min(start, first), self._unread(path, min(start, first), last)
        if unread:
            yield self._read(path, start, max(end, last))
            yield self._read(path, unread[0], max(end, last))

    def _read(self, path: str, first: int, last: int) -> tools.Call:
        windows = (last - first) // _WINDOW + 1
        return tools.ReadFile(path=path, start=first, end=first + windows * _WINDOW)

    def _search(self, text: str, path: str) -> tools.Call:
        return tools.Search(text=text, path=path if self._shows_path(path) else "")

    def _names(self, name: str) -> bool:
        return name in self._words

    @cached_property
    def _words(self) -> set[str]:
        return set(re.findall(r"\w+", self._shown))

    def _shows_path(self, path: str) -> bool:
        return bool(re.search(rf"(?<![\w/.-]){re.escape(path)}(?![\w/])", self._shown))

    def _shows_line(self, path: str, first: int, last: int) -> bool:
        """Whether the task, a search or a traceback points into these lines."""
        places = re.findall(rf'{re.escape(path)}(?::| at line |", line )(\d+)', self._shown)
        return any(first <= int(number) <= last for number in places)

    def _is_located(self, function: Function) -> bool:
        first, last = self._span(function)
        has_read = len(self._unread(function.path, first, first + 1)) < 2
        return has_read or self._shows_line(function.path, first, last)

    def _has_read(self, path: str, first: int, last: int) -> bool:
        return not self._unread(path, first, last)

    def _unread(self, path: str, first: int, last: int) -> list[int]:
        """The lines that no result in the prompt shows as they are now."""
        about = (made.result for made in self._seen if f"path={path!r}" in made.call)
        shown = {line for result in about for line in result.split("\n")}
        lines = enumerate(self._text(path).split("\n")[first - 1 : last], first)
        return [number for number, line in lines if numbered(number, line) not in shown]

    def _text(self, path: str) -> str:
        return self._overlay.get(path, self._corpus.sources.get(path, ""))

    def _function_at(self, path: str, line: int) -> Function | None:
        inside = (f for f in self._corpus.functions if f.path == path and f.first <= line <= f.last)
        return next(inside, None)

    def _span(self, function: Function) -> tuple[int, int]:
        """Its first and last line in the file as it is now."""
        namesakes = (f for f in _functions(self._text(function.path)) if f.name == function.name)
        nearest = min(namesakes, key=lambda f: abs(f.first - function.first), default=None)
        return (nearest.first, nearest.last) if nearest else (function.first, function.last)


@lru_cache(maxsize=8)
def _functions(text: str) -> list[Found]:
    return SourceFile(text).functions


def _short_name(function: Function) -> str:
    return function.name.rpartition(".")[2]
