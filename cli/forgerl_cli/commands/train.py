"""`forgerl train`."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from forgerl_cli import llm_flags, options, terminal
from forgerl_envs.llm.settings import LlmSettings

if TYPE_CHECKING:
    from forgerl_training.config import RunConfig


@llm_flags.added(without=("role", "scale"))
def command(
    llm: LlmSettings,
    config: Annotated[Path | None, typer.Argument(help="A YAML file. Flags override it.")] = None,
    env: Annotated[
        list[str] | None,
        typer.Option(help="One, or several to mix. Default: the data sets, or forge."),
    ] = None,
    level: Annotated[int | None, typer.Option("--level", "--tier", min=1)] = None,
    model: Annotated[
        str | None, typer.Option(help="A hub name, or a model, adapter or run folder.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=0, help="GRPO updates. Default: 100.")] = None,
    output: Annotated[
        str | None, typer.Option(help="The run folder. Default: runs/forgerl.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Default: 0.")] = None,
    set_: options.Set = None,
    url: options.Url = None,
    token: options.Token = None,
    plugin: options.Plugins = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Continue the run in --output from its checkpoint.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the config as JSON and the expected tokens.")
    ] = False,
    dataset: options.Datasets = None,
    data_dir: Annotated[
        str | None, typer.Option(help="Where added repositories are kept. Default: .forgerl.")
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, help="In one reply. Default: by the environment.")
    ] = None,
    context: Annotated[
        int | None,
        typer.Option(min=16, help="Tokens in a prompt and its reply. Default: by the model."),
    ] = None,
    problems: options.Problems = None,
) -> None:
    """Train a model with GRPO."""
    # Read when torch loads. Its idle threads would spin on the cores that the server needs.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    from forgerl_envs.records.problem_lists import environments_in, read_problems
    from forgerl_training.config import RunConfig, Source, locate_datasets
    from forgerl_training.config_file import read_config
    from forgerl_training.errors import require_train_extra
    from forgerl_training.run_folder import RunFolder

    datasets = locate_datasets(dataset or (), Path())
    if config:
        run = read_config(config, plugin or (), bool(url), datasets=datasets, data_dir=data_dir)
    else:
        run = RunConfig(
            environments=[Source(env=f"data/{name}") for name in datasets] or [Source()]
        )
    if resume and not config:
        run = RunFolder(Path(output or run.output)).config() or run
    flags = {"model": model, "steps": steps, "output": output, "seed": seed, "url": url}
    flags |= {"data_dir": data_dir, "max_tokens": max_tokens, "context": context}
    flags["config_file"] = str(config.absolute()) if config else None
    flags["problems"] = str(problems) if problems else None
    names = options.names(env)
    if (listed := problems or run.problems) and not names and run.environments == [Source()]:
        names = environments_in(read_problems(Path(listed)))
    params = options.reset_params(set_) | ({"level": level} if level else {})
    run = run.with_changes(
        **{key: value for key, value in flags.items() if value is not None},
        plugins=list(dict.fromkeys([*run.plugins, *(plugin or ())])),
        datasets=datasets,
        environments=_environments(run, names, params),
    )
    require_train_extra()
    if dry_run:
        from forgerl_envs.catalog.sources import Sources
        from forgerl_training.model.backend import resolve
        from forgerl_training.token_estimate import describe_tokens

        sources = Sources(datasets=run.sources().datasets)
        sources.load()
        terminal.print_previews(sources.describe_datasets(), sys.stderr)
        resolved = resolve(run)[0]
        print(json.dumps(resolved.to_json(), indent=2), flush=True)
        print(describe_tokens(resolved), file=sys.stderr)
    else:
        from forgerl_training.run import train

        train(run, resume=resume, token=token, llm=llm)


def _environments(run: "RunConfig", names: list[str], params: dict[str, Any]) -> list[Any]:
    """`--env` picks from the configured mix or replaces it; `params` go to each environment."""
    sources = [source.model_dump() for source in run.environments]
    if names:
        configured = {source["env"]: source for source in sources}
        sources = [configured.get(name, {"env": name, "params": {}}) for name in names]
    for source in sources if "level" in params else ():
        source["params"].pop("tier", None)
    return [source | {"params": source["params"] | params} for source in sources]
