"""`forgerl audit`."""

import asyncio
from typing import Annotated

import typer

from forgerl_cli import llm_flags, options, terminal
from forgerl_envs.llm.settings import LlmSettings


@llm_flags.added(without=("role", "scale"))
def command(
    llm: LlmSettings,
    env: Annotated[
        list[str] | None,
        typer.Option(
            help="One or several names, or rg:CATEGORY. Default: those of --dataset, or else all, "
            "which takes long."
        ),
    ] = None,
    level: Annotated[list[str] | None, typer.Option(help="Such as 1-3. Default: all.")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Seeds for each case.")] = 3,
    plugin: options.Plugins = None,
    dataset: options.Datasets = None,
    data_dir: options.DataDir = options.DATA_DIR,
    allow_unconfined: Annotated[
        bool, typer.Option("--allow-unconfined", help="Run code even with no isolation.")
    ] = False,
) -> None:
    """Check environments for conformance and reward farming."""
    from forgerl_envs.audit import AuditScope, audit, checks_for
    from forgerl_envs.catalog import mix, registry
    from forgerl_envs.catalog.sources import Sources
    from forgerl_envs.core.errors import RequestError
    from forgerl_envs.core.runner import Runner, RunnerSettings

    Sources(plugin or (), dataset or (), data_dir).load()
    asked = options.names(env)
    if dataset and not asked:
        asked = [name for name in registry.names() if name.startswith("data/")]
    names = mix.expand(dict.fromkeys(asked, 1.0)) if asked else registry.names()
    envs = [registry.get(name) for name in names]
    scope = AuditScope(seeds, tuple(options.levels(level)) or None)
    terminal.print_previews(one.describe() for one in envs if one.category == "data")
    total = sum(len(checks_for(one)) for one in envs)

    async def count_failures() -> int:
        failures = 0
        async with Runner(RunnerSettings(allow_unconfined=allow_unconfined, llm=llm)) as runner:
            with terminal.progress() as bar:
                task = bar.add_task("checks", total=total)
                for one in envs:
                    async for outcome in audit(one, runner, scope):
                        mark = "ok  " if outcome.passed else "FAIL"
                        print(f"{mark} {one.name}: {outcome.check}: {outcome.detail}", flush=True)
                        failures += not outcome.passed
                        bar.advance(task)
        return failures

    if failures := asyncio.run(count_failures()):
        raise RequestError("audit_failed", f"{failures} of {total} checks failed.")
    print(f"All {total} checks passed.")
