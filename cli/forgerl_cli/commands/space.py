"""`forgerl space export` and `forgerl space push`."""

from pathlib import Path
from typing import Annotated

import typer

from forgerl_envs.core.temporary import TemporaryFolder

app = typer.Typer(help="Export or push a Hugging Face Space.")

Title = Annotated[str, typer.Option(help="Shown on the Space's card.")]


@app.command("export")
def export_command(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    title: Title = "ForgeRL",
) -> None:
    """Write a complete Space folder. Nothing is overwritten."""
    from forgerl_server.space.export import export

    count = export(folder, title)
    print(f"Wrote {count} files. Upload them with: forgerl space push OWNER/NAME --folder {folder}")


@app.command("push")
def push_command(
    repo: Annotated[str, typer.Argument(help="OWNER/NAME. It is created if need be.")],
    folder: Annotated[
        Path | None, typer.Option(help="An exported folder. Default: a fresh export.")
    ] = None,
    private: Annotated[bool, typer.Option("--private", help="Create it private.")] = False,
    title: Title = "ForgeRL",
) -> None:
    """Upload a Space to the Hub, as the user of `hf auth login` or HF_TOKEN."""
    from forgerl_server.space.export import export
    from forgerl_server.space.push import push

    with TemporaryFolder("forgerl-space-") as fresh:
        if folder is None:
            export(fresh, title)
        typer.echo(f"Uploading to {repo} ...", err=True)
        url = push(repo, folder or fresh, private)
    print(f"Pushed. The Space now builds at {url}")
