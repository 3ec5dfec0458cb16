"""Reads each task in a folder with Harbor's own loader, and prints what Harbor would do with it."""

import json
import sys
import typing
from pathlib import Path

import typing_extensions

typing.override = typing_extensions.override  # All that the loader needs of Python 3.12.

from harbor.models.task.task import Task  # noqa: E402
from harbor.models.task.verifier_mode import resolve_task_verifier_mode  # noqa: E402


def described(folder):
    task = Task(folder)
    config = task.config
    return {
        "valid": Task.is_valid_dir(folder)
        and bool(task.paths.discovered_solve_path_for(config.environment.os)),
        "instruction": task.instruction,
        "metadata": config.metadata,
        "networks": [config.agent.network_mode, config.verifier.network_mode],
        "verifier": [resolve_task_verifier_mode(config), *config.artifacts, config.agent.user],
    }


print(json.dumps([described(folder) for folder in Path(sys.argv[1]).glob("*/*")]))
