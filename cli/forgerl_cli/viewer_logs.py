"""Writing Inspect's logs, for `forgerl view` and `forgerl export`."""

import sys
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from forgerl import Record
from forgerl_cli import terminal
from forgerl_envs.core.errors import RequestError

if TYPE_CHECKING:
    from forgerl_training.rollouts.inspect_logs import InspectLogs
    from forgerl_training.rollouts.sources import RecordFile


def write_logs(
    files: Sequence["RecordFile"],
    folder: Path,
    allow_unconfined: bool,
    is_wanted: Callable[[Record], bool],
) -> "InspectLogs":
    if not find_spec("inspect_ai"):
        message = 'This needs Inspect. In the checkout, run: pip install ".[view]"'
        raise RequestError("missing_extra", message)
    from forgerl_training.rollouts.inspect_logs import InspectLogs
    from forgerl_training.rollouts.older import OlderRecords

    folder.mkdir(exist_ok=True)
    logs = InspectLogs(folder)
    with OlderRecords(allow_unconfined) as older, terminal.progress() as bar:
        for file in bar.track(files, description="files"):
            logs.add(file, map(older.with_text, filter(is_wanted, file.records())))
    if older.incomplete:
        note = f"{older.incomplete} records of format 1 do not run here, and show only replies."
        print(f"Note: {note} {older.cause}", file=sys.stderr)
    return logs
