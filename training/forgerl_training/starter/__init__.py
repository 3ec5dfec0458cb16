"""The starter project that `forgerl init` writes."""

import json
import os
import sys
from contextlib import ExitStack
from importlib import metadata
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from forgerl_envs.core.errors import RequestError

DISTRIBUTION = "openenv-forgerl"


def write_starter(folder: Path) -> list[Path]:
    """Writes all of its files, or none: if one is there already, it raises `RequestError`."""
    templates = Environment(
        loader=PackageLoader(__name__), undefined=StrictUndefined, keep_trailing_newline=True
    )
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    files = {
        folder / name.removesuffix(".jinja"): templates.get_template(name).render(
            python=python, requirement=json.dumps(_requirement())
        )
        for name in templates.list_templates(extensions=["jinja"])
    }
    if taken := [file.name for file in files if os.path.lexists(file)]:
        message = f"{folder} already has {', '.join(taken)}, so nothing was written."
        raise RequestError("exists", f"{message} Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as undo:
        for file, text in files.items():
            with file.open("x", encoding="utf-8") as stream:
                undo.callback(file.unlink)
                stream.write(text)
        undo.pop_all()
    return list(files)


def _requirement() -> str:
    """This very ForgeRL, from wherever it was installed (PEP 610)."""
    installed = metadata.distribution(DISTRIBUTION)
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if git := origin.get("vcs_info"):
        return f"{DISTRIBUTION}[train] @ {git['vcs']}+{origin['url']}@{git['commit_id']}"
    if origin:
        return f"{DISTRIBUTION}[train] @ {origin['url']}"
    return f"{DISTRIBUTION}[train]=={installed.version}"
