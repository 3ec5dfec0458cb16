"""Makes some of the installed packages importable, and the rest look absent.

Landlock keeps the rest unread. Without this, an optional import of one would raise
`PermissionError` where its author expects `ImportError`.
"""

import sys
from collections.abc import Iterable, Sequence
from importlib import machinery
from types import ModuleType


class _Finder(machinery.FileFinder):
    def __init__(self, folder: str, names: Iterable[str]) -> None:
        extensions = (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES)
        super().__init__(folder, extensions, (machinery.SourceFileLoader, [".py"]))
        self._names = set(names)

    def find_spec(
        self, fullname: str, target: ModuleType | None = None
    ) -> machinery.ModuleSpec | None:
        return super().find_spec(fullname, target) if fullname in self._names else None


def expose(sites: Iterable[tuple[str, Sequence[str]]]) -> None:
    """`sites` holds each folder of packages, with the top-level names to import from it."""
    for folder, names in sites:
        sys.path.append(folder)
        sys.path_importer_cache[folder] = _Finder(folder, names)
