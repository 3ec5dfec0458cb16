"""A digest of a user's module, by which a resumed run tells that the code has changed."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType

from forgerl_envs.core.runner import content_key

_INSTALLED = ("site-packages", "dist-packages")


def code_digest(*modules: ModuleType | None) -> str:
    """Of their files, and of those beside them or in their package that they import.

    It does not depend on where the files are. It is empty if no module has a source file.
    """
    files = [file for module in modules for file in _source_files(module)]
    texts = (file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return content_key(*texts)[:4].hex() if files else ""


def _source_files(module: ModuleType | None) -> list[Path]:
    first = Path(getattr(module, "__file__", None) or "")
    if module is None or first.suffix != ".py" or not first.is_file():
        return []
    package = module.__package__.split(".") if module.__package__ else []
    root = first.parents[len(package)]
    found = [first]
    for file in found:
        for parts in _imported(file, file.parent.relative_to(root).parts):
            if root.name in _INSTALLED and [*parts[:1]] != package[:1]:
                continue
            for place in (root.joinpath(*parts[:end]) for end in range(1, len(parts) + 1)):
                forms = (place / "__init__.py", place.with_suffix(".py"))
                found += [form for form in forms if form not in found and form.is_file()]
    return found


def _imported(file: Path, package: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The parts of each dotted name that the file imports."""
    with suppress(SyntaxError, ValueError):  # A file may be imported only where it is valid.
        for node in ast.walk(ast.parse(file.read_bytes())):
            match node:
                case ast.Import(aliases):
                    yield from (tuple(alias.name.split(".")) for alias in aliases)
                case ast.ImportFrom(module, aliases, level):
                    base = package[: len(package) - level + 1] if level else ()
                    base += tuple(module.split(".")) if module else ()
                    yield from ((*base, alias.name) for alias in aliases)
