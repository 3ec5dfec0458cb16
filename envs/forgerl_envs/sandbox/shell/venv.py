"""A virtual environment of links, in which a project is installed as with `pip install -e`."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from forgerl_envs.sandbox import paths
from forgerl_envs.sandbox.runtime import Runtime

_PIP = """#!/bin/sh
echo "There is no pip, and no network. The project and its dependencies are installed." >&2
exit 1
"""
_SCRIPT = """#!{python}
import sys
from {module} import {name}
sys.exit({function}())
"""


@dataclass(frozen=True)
class Install:
    """How Python finds a project and its dependencies."""

    runtime: Runtime = field(default_factory=Runtime)
    roots: tuple[str, ...] = (".",)
    """The project's folders that are on the import path."""
    folders: tuple[str, ...] = ()
    """Other folders for the import path, such as one that holds the project's `.dist-info`."""
    scripts: tuple[tuple[str, str], ...] = ()
    """Each command's name, and its `module:function`."""
    imported_first: tuple[str, ...] = ()
    """Modules that Python imports as it starts."""

    @property
    def python(self) -> Path:
        return Path(self.runtime.python or sys.executable).resolve()

    @property
    def readable(self) -> tuple[str, ...]:
        """What running it takes, beside the environment's folder and the runtime's own paths."""
        stdlib, _ = paths.python_libraries(self.runtime)
        start_up = f"{stdlib}/sitecustomize.py"  # On Debian, a link into /etc.
        return (*paths.PROGRAMS, str(self.python), start_up, *self.folders)

    def import_path(self, project: Path) -> list[str]:
        return [*(str(project / root) for root in self.roots), *self.folders]

    def path_file(self, project: Path) -> str:
        """The text of the `.pth` file that installs it."""
        imports = (f"import {module}" for module in self.imported_first)
        return "\n".join([*self.import_path(project), *imports, ""])

    def commands(self, folder: Path) -> dict[str, str]:
        """The text of each script, for an environment in this folder."""
        texts = {}
        for command, entry in (*self.scripts, ("pytest", "pytest:main")):
            module, _, function = entry.partition(":")
            parts = {"module": module, "function": function, "name": function.partition(".")[0]}
            texts[command] = _SCRIPT.format(python=folder / "bin/python", **parts)
        return texts

    def create(self, folder: Path, project: Path) -> None:
        stdlib, libraries = paths.python_libraries(self.runtime)
        site, programs = folder / "lib" / Path(stdlib).name / "site-packages", folder / "bin"
        site.mkdir(parents=True)
        programs.mkdir()
        (folder / "lib64").symlink_to("lib")
        (folder / "pyvenv.cfg").write_text(f"home = {Path(libraries).parent / 'bin'}\n")
        installed = map(Path, self.runtime.readable)
        _link(site, {path.name: path for path in installed if path.suffix != ".pth"}.items())
        (site / "project.pth").write_text(self.path_file(project))
        _link(programs, ((name, self.python) for name in {"python", "python3", Path(stdlib).name}))
        for command, text in {"pip": _PIP, "pip3": _PIP, **self.commands(folder)}.items():
            if not (programs / command).is_symlink():
                (programs / command).write_text(text)
                (programs / command).chmod(0o755)


def _link(folder: Path, targets: Iterable[tuple[str, Path]]) -> None:
    for name, target in targets:
        (folder / name).symlink_to(target)
