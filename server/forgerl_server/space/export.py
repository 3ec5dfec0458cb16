"""Writes a Space's folder: the project's source and Dockerfile, laid out as in the checkout."""

import json
import shutil
import tomllib
from collections.abc import Iterator
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from forgerl import __version__
from forgerl_envs.core.errors import RequestError

DEFAULT_TITLE = "ForgeRL"
_PROJECT_FILES = (
    "Dockerfile",
    "LICENSE",
    "constraints.txt",
    "openenv.yaml",
    "pyproject.toml",
    "server/app.py",
)
"""A wheel carries these as extra metadata: see pyproject.toml."""
_SOURCE_SUFFIXES = frozenset(
    {".css", ".html", ".jinja", ".js", ".lark", ".md", ".po", ".pot", ".py", ".svg", ".typed"}
)
"""Only these leave a package's folder, so that no stray run data or key file does."""
_DATA_FILES = frozenset(
    {"diff_shortcuts.json", "keywords_generated.json", "keywords_repo.json", "starter.txt"}
)
"""By name, since a key file may have either suffix."""


def export(folder: Path, title: str = DEFAULT_TITLE) -> int:
    """Fill a folder that is new, or holds only hidden files. Returns the number of files."""
    files = _contents(title)
    tops = sorted({PurePosixPath(name).parts[0] for name in files})
    if folder.exists() and not folder.is_dir():
        raise RequestError("not_a_folder", f"{folder} is a file. Name a new folder.")
    present = sorted(path.name for path in folder.iterdir()) if folder.exists() else []
    if found := [name for name in present if not name.startswith(".")]:
        message = (
            f"{folder} already holds {found[0]}, and nothing is overwritten. Name a new folder."
        )
        raise RequestError("folder_not_empty", message)
    try:
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
    except BaseException:
        # Half a Space would stand in the way of the next try.
        for path in (folder / top for top in tops):
            if path.is_dir():
                shutil.rmtree(path)
            elif path.exists():
                path.unlink()
        raise
    return len(files)


def _contents(title: str) -> dict[str, bytes]:
    root = _project_root()
    files = {name: (root / name).read_bytes() for name in _PROJECT_FILES}
    project = tomllib.loads(files["pyproject.toml"].decode())
    for place in project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        files.update(_sources(place))
    templates = Environment(
        loader=PackageLoader(__package__), undefined=StrictUndefined, keep_trailing_newline=True
    )
    fields = {
        # As JSON, which is YAML too, whatever the title holds.
        "title": json.dumps(" ".join(title.split()) or DEFAULT_TITLE, ensure_ascii=False),
        "port": yaml.safe_load(files["openenv.yaml"])["port"],
        "version": __version__,
    }
    for name in templates.list_templates(["jinja"]):
        files[name.removesuffix(".jinja")] = templates.get_template(name).render(fields).encode()
    return files


def _project_root() -> Path:
    checkout = Path(__file__).parents[3]
    if Path(__file__).parents[2].name == "server" and (checkout / "pyproject.toml").is_file():
        return checkout
    for file in distribution("openenv-forgerl").files or ():
        if file.parts[1:] == ("extra_metadata", "project", "pyproject.toml"):
            return Path(file.locate()).parent
    message = "This installation lacks the Dockerfile and its neighbours. Install ForgeRL again."
    raise RequestError("incomplete_install", message)


def _sources(place: str) -> Iterator[tuple[str, bytes]]:
    """The files of the package that belongs at `place`, from wherever it is installed."""
    spec = find_spec(PurePosixPath(place).name)
    if spec is None or spec.origin is None:
        message = f"This installation lacks {place}. Install ForgeRL again."
        raise RequestError("incomplete_install", message)
    package = Path(spec.origin).parent
    for path in sorted(package.rglob("*")):
        inner = path.relative_to(package)
        hidden = any(part.startswith(".") for part in inner.parts)
        is_source = path.suffix in _SOURCE_SUFFIXES or path.name in _DATA_FILES
        if is_source and path.is_file() and not hidden:
            yield f"{place}/{inner.as_posix()}", path.read_bytes()
