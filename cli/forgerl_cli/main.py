"""Finds the command that was asked for, runs it, and turns a failure into one line."""

import platform
import sys
from importlib import import_module
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup, TyperOption

from forgerl_cli import terminal
from forgerl_cli.full_disk import failed_write

COMMANDS = {
    "serve": "Run the environment server.",
    "demo": "Watch one narrated Forge episode.",
    "eval": "Measure policies, with 95% intervals.",
    "audit": "Check environments for conformance and reward farming.",
    "replay": "Run records again, and fail where one differs.",
    "train": "Train a model with GRPO.",
    "merge": "Write a trained run as a stand-alone model.",
    "view": "Read the rollouts of runs and evaluations in a browser.",
    "problems": "Give each problem's pass rate, and filter by it.",
    "export": "Write episodes for supervised training, or as Inspect's logs.",
    "repo": "Turn Python repositories into coding environments.",
    "transfer": "Measure runs trained in one domain on every other.",
    "report": "Write a run's report as one HTML file.",
    "init": "Write a starter project.",
    "build": "Have live agents build software from your own brief.",
    "space": "Export or push a Hugging Face Space.",
    "doctor": "Say what works on this machine, and how to get the rest.",
}
_STYLE: dict[str, Any] = {"add_completion": False, "pretty_exceptions_enable": False}


def build_app(wanted: str | None) -> typer.Typer:
    """Only the wanted command's module is imported; the rest are just listed."""
    app = typer.Typer(no_args_is_help=True, **_STYLE)

    @app.callback(help="ForgeRL: environments for training language models by reinforcement.")
    def root(
        version: bool = typer.Option(False, "--version", callback=_version, help="Print it."),
    ) -> None: ...

    for name, summary in COMMANDS.items():
        if name != wanted:
            app.command(name, help=summary)(lambda: None)
            continue
        module = import_module(f"forgerl_cli.commands.{name}")
        if hasattr(module, "command"):
            app.command(name)(module.command)
        else:
            app.add_typer(module.app, name=name)
    return app


def _version(asked: bool) -> None:
    if asked:
        print(import_module("forgerl").__version__)
        raise typer.Exit


def _read_from_environment(command: Any) -> None:
    """Give every flag the variable `FORGERL_<FLAG>`."""
    for parameter in command.params:
        if isinstance(parameter, TyperOption) and parameter.envvar is None:
            flag = max(parameter.opts, key=len).removeprefix("--")
            parameter.envvar = "FORGERL_" + flag.upper().replace("-", "_")
            parameter.show_envvar = False
    for child in command.commands.values() if isinstance(command, TyperGroup) else ():
        _read_from_environment(child)


def main(arguments: list[str] | None = None) -> None:
    if platform.system() == "Windows":
        sys.exit("Error: ForgeRL does not run on Windows itself: use WSL2, or the Docker image.")
    arguments = sys.argv[1:] if arguments is None else arguments
    group = typer.main.get_command(build_app(arguments[0] if arguments else None))
    for command in getattr(group, "commands", {}).values():
        _read_from_environment(command)
    try:
        with terminal.reservation:
            status = group.main(arguments or ["--help"], "forgerl", standalone_mode=False)
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)
    except Exception as error:
        _fail(error)
    sys.exit(status if isinstance(status, int) else 0)


def _fail(error: Exception) -> NoReturn:
    """What a user can mend gets one line. A bug of ours keeps its traceback."""
    from forgerl import ForgeRLError
    from forgerl_envs.core.errors import EpisodeError

    if hasattr(error, "format_message"):  # A usage error, from typer.
        message, status = error.format_message(), getattr(error, "exit_code", 2)
    elif cause := failed_write(error):
        message, status = cause, 1
    elif isinstance(error, OSError) and error.filename:
        message, status = f"{error.filename}: {error.strerror}.", 1
    elif isinstance(error, EpisodeError | ForgeRLError | OSError):
        message, status = str(error), 1
    else:
        raise error
    print("Error:", " ".join(message.split()), file=sys.stderr)
    sys.exit(status)
