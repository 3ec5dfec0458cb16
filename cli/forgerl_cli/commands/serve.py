"""`forgerl serve`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from forgerl_cli import llm_flags, terminal
from forgerl_cli.options import DATA_DIR, DataDir, Datasets, Plugins
from forgerl_envs.catalog.curricula import Rules
from forgerl_envs.core.runner import RunnerSettings, usable_cores
from forgerl_envs.llm.settings import LlmSettings
from forgerl_server.settings import Limits, Settings

_LLM_RETRIES = 2
"""Fewer than elsewhere, since a server's clients try again too."""
_RAY_REPLICAS = 2
_WORKERS_A_REPLICA = 2


def _option(panel: str, help: str, **bounds: Any) -> Any:
    return typer.Option(help=help, rich_help_panel=panel, **bounds)


def _limit(help: str) -> Any:
    return _option("Limits", help, min=1)


def _share(help: str) -> Any:
    return _option("Curriculum", help, min=0.0, max=1.0)


@llm_flags.added(retries=_LLM_RETRIES)
def command(
    llm: LlmSettings,
    host: Annotated[str, typer.Option(help="The interface to listen on.")] = "127.0.0.1",
    port: Annotated[
        int,
        typer.Option(envvar=["FORGERL_PORT", "PORT"], min=0, max=65535, help="0: any free one."),
    ] = 8000,
    data_dir: DataDir = DATA_DIR,
    token: Annotated[str | None, typer.Option(help="Guards every route but /health.")] = None,
    public: Annotated[
        bool,
        typer.Option(
            "--public",
            help="Serve your data sets, repositories and plugins beyond loopback with no token. "
            "Without it, the server makes one and prints it.",
        ),
    ] = False,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A proxy or site that may call it with no token."),
    ] = None,
    plugin: Plugins = None,
    dataset: Datasets = None,
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="Processes that run code. Default: one a core; 2 a replica."),
    ] = None,
    allow_unconfined: Annotated[
        bool,
        typer.Option("--allow-unconfined", help="Run model-written code even with no isolation."),
    ] = False,
    log_seconds: Annotated[
        float, typer.Option(min=0.1, help="How often rates are logged.")
    ] = Settings.log_seconds,
    ray: Annotated[
        bool, typer.Option("--ray", help="Run on Ray Serve.", rich_help_panel="Ray")
    ] = False,
    replicas: Annotated[
        int | None, _option("Ray", "Processes that hold episodes. Default: 2.", min=1, max=4096)
    ] = None,
    ray_address: Annotated[
        str | None, _option("Ray", "A cluster to join, or `auto`. Default: a private Ray.")
    ] = None,
    promote_at: Annotated[float, _share("Success that promotes.")] = Rules.promote_at,
    demote_at: Annotated[float, _share("Success that demotes.")] = Rules.demote_at,
    easier_share: Annotated[float, _share("Resets at an easier level.")] = Rules.easier_share,
    curriculum_window: Annotated[
        int, _option("Curriculum", "Distinct problems that a move rests on.", min=1)
    ] = Rules.window,
    max_body_bytes: Annotated[int, _limit("In a request or a frame.")] = Limits.body_bytes,
    max_reply_chars: Annotated[int, _limit("In a model's reply.")] = Limits.reply_chars,
    max_batch: Annotated[int, _limit("Items in a batch.")] = Limits.batch,
    max_fork: Annotated[int, _limit("Copies in a fork.")] = Limits.fork,
    max_record_steps: Annotated[int, _limit("In a posted record.")] = Limits.record_steps,
    max_json_depth: Annotated[int, _limit("Levels of nesting.")] = Limits.json_depth,
    max_episodes: Annotated[int, _limit("Unfinished episodes.")] = Limits.episodes,
    max_finished: Annotated[int, _limit("Finished episodes kept readable.")] = Limits.finished,
    max_idle_seconds: Annotated[float, _limit("Before an episode is freed.")] = Limits.idle_seconds,
    stop_with_stdin: Annotated[bool, typer.Option("--stop-with-stdin", hidden=True)] = False,
    max_stored_bytes: Annotated[int, _limit("For episodes and caches.")] = Limits.stored_bytes,
    max_json_values: Annotated[int, _limit("In a request or a frame.")] = Limits.json_values,
    url_file: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run the environment server. Each flag is also read from FORGERL_<FLAG>."""
    from forgerl_server import serve
    from forgerl_server.origins import host_name

    if demote_at >= promote_at:
        raise typer.BadParameter("it must lie below --promote-at.", param_hint="--demote-at")
    if token is not None and not token.strip():
        raise typer.BadParameter("it is empty, which would guard nothing.", param_hint="--token")
    if not all(allowed_hosts := tuple(map(host_name, allow_host or ()))):
        raise typer.BadParameter("it takes a name such as example.org.", param_hint="--allow-host")
    if not ray and (replicas or ray_address):
        flag = "--replicas" if replicas else "--ray-address"
        raise typer.BadParameter("it has no meaning without --ray.", param_hint=flag)
    settings = Settings(
        data_dir=data_dir,
        token=token and token.strip(),
        public=public,
        allowed_hosts=allowed_hosts,
        plugins=tuple(plugin or ()),
        datasets=tuple(dataset or ()),
        log_seconds=log_seconds,
        curriculum=Rules(promote_at, demote_at, curriculum_window, easier_share),
        limits=Limits(
            body_bytes=max_body_bytes,
            reply_chars=max_reply_chars,
            batch=max_batch,
            fork=max_fork,
            record_steps=max_record_steps,
            json_depth=max_json_depth,
            episodes=max_episodes,
            finished=max_finished,
            idle_seconds=max_idle_seconds,
            stored_bytes=max_stored_bytes,
            json_values=max_json_values,
        ),
        runner=RunnerSettings(
            workers=workers or (_WORKERS_A_REPLICA if ray else usable_cores()),
            allow_unconfined=allow_unconfined,
            llm=llm,
        ),
    )
    if stop_with_stdin:
        serve.stop_when_stdin_closes()
    announce = partial(_announce, url_file, settings)
    if ray:
        from forgerl_server.cluster.launch import serve_on_ray

        serve_on_ray(settings, host, port, announce, replicas or _RAY_REPLICAS, ray_address)
    else:
        serve.serve(settings, host, port, announce)


def _announce(url_file: Path | None, settings: Settings, url: str) -> None:
    from forgerl_envs.catalog.sources import Sources

    print(f"ForgeRL is serving at {url} (playground: /web, routes: /docs)", flush=True)
    terminal.print_previews(Sources(datasets=settings.datasets).describe_datasets())
    if url_file:
        url_file.write_text(url + "\n")
