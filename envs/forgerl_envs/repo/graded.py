"""Which of a policy's changes are graded. It imports only the standard library."""

import re
from collections.abc import Collection, Mapping
from posixpath import basename, dirname

_NEVER = re.compile(r"conftest\.py|test_.*\.py|.*_tests?\.py|.*\.(?:pyc|so|pth|orig|rej|bak)")
_IMPORTED = re.compile(rb"^[ \t]*(?:from|import)[ \t]+(\w+)", re.MULTILINE)


def graded_paths(
    changed: Mapping[str, bytes | None],
    stored: Collection[str],
    sources: Collection[str],
    roots: Collection[str],
) -> set[str]:
    """Of the changed files, where None is a deleted one, those that belong to the package.

    These are its source files, new files among them, and a new module that they import. Its data
    files count too, unless the package holds tests, whose expected results they may be.
    """
    sources = set(sources)
    graded = sources.intersection(changed)
    others = [p for p in changed if p not in sources and not _NEVER.fullmatch(basename(p))]
    if not others:
        return graded
    stored, source_folders = set(stored), set(map(dirname, sources))
    not_source = {path for path in stored - sources if path.endswith(".py")}
    code_folders = source_folders | set(map(dirname, not_source))
    with_tests = {_top(path, roots) for path in not_source}
    packages = {_top(path, roots) for path in sources}
    for path in others:
        folder = dirname(path)
        while folder and folder not in code_folders:
            folder = dirname(folder)
        top = _top(path, roots)
        if top in packages and top != path and folder in source_folders:
            graded.update([path] * (path not in stored or top not in with_tests))
    taken = {_top(path, roots) for path in stored}
    new = {path: top for path in others if (top := _top(path, roots)) not in taken}
    while True:
        texts = (changed[path] or b"" for path in graded if path.endswith(".py"))
        imported = {name.decode() for text in texts for name in _IMPORTED.findall(text)}
        found = {p for p, top in new.items() if basename(top).removesuffix(".py") in imported}
        if found <= graded:
            return graded
        graded |= found


def _top(path: str, roots: Collection[str]) -> str:
    """The path of the top-level package or module that holds a file."""
    root = max((f"{root}/" for root in roots if path.startswith(f"{root}/")), key=len, default="")
    return root + path.removeprefix(root).partition("/")[0]
