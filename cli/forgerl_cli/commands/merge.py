"""`forgerl merge`."""

from pathlib import Path
from typing import Annotated

import typer

from forgerl_training.config import Precision
from forgerl_training.errors import require_train_extra


def command(
    run: Annotated[Path, typer.Argument(help="A run, adapter or checkpoint folder.")],
    output: Annotated[Path, typer.Option(help="A new or empty folder.")],
    precision: Annotated[
        Precision,
        typer.Option(help="auto: the base model's, or float32 if that loses the training."),
    ] = "auto",
) -> None:
    """Write a trained run as a stand-alone model, with its tokenizer."""
    require_train_extra()
    from forgerl_training.trained.merge import merge

    merge(run, output, precision)
    print(f"The model is in {output}.")
