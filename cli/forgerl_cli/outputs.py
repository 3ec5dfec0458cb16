"""An `--output` that overwrites nothing, and appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from forgerl_envs.core.temporary import TemporaryFolder


def require_free(output: Path, folder: bool = False) -> None:
    """It may exist if it is empty."""
    if folder:
        is_empty = output.is_dir() and not any(output.iterdir())
    else:
        is_empty = output.is_file() and not output.stat().st_size
    if output.exists() and not is_empty:
        message = f"{output} exists, and nothing is overwritten. Remove it, or choose another."
        raise typer.BadParameter(message, param_hint="--output")


@contextmanager
def drafted(output: Path) -> Iterator[Path]:
    """Where to make the file or folder. It takes the output's place unless the block raises."""
    output = output.resolve()
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryFolder(".forgerl-", output.parent) as scratch:
        yield (draft := Path(scratch, "draft"))
        draft.replace(output)
