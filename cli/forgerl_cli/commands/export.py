"""`forgerl export`."""

import asyncio
import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal, TextIO

import typer

from forgerl_cli import options, terminal


def command(
    records: Annotated[Path, typer.Argument(help="A file of records, one a line.")],
    output: Annotated[Path, typer.Option(help="A new JSONL file.")],
    history: Annotated[
        Literal["conversation", "none"],
        typer.Option(help="One example for each episode, or one for each turn."),
    ] = "conversation",
    successful: Annotated[
        bool, typer.Option("--successful", help="Only the episodes that succeeded.")
    ] = False,
    system_prompt: Annotated[str | None, typer.Option(help="Start each example with it.")] = None,
    format_: Annotated[
        Literal["transformers", "openai"],
        typer.Option("--format", help="A tool call's arguments as an object, or as JSON text."),
    ] = "transformers",
    plugin: options.Plugins = None,
    dataset: options.Datasets = None,
    data_dir: options.DataDir = options.DATA_DIR,
    allow_unconfined: Annotated[
        bool, typer.Option("--allow-unconfined", help="Run model-written code with no isolation.")
    ] = False,
) -> None:
    """Write episodes as chat messages, for supervised training."""
    from forgerl_envs.catalog.sources import Sources
    from forgerl_envs.core.errors import RequestError
    from forgerl_envs.core.runner import Runner, RunnerSettings
    from forgerl_envs.llm.endpoint import sendable
    from forgerl_envs.records.files import read_records
    from forgerl_envs.records.replay import read_record, replay_with_corrections
    from forgerl_training.evaluation.transcripts import ChatFormat, examples, replay_each_step

    if output.exists() and (not output.is_file() or output.stat().st_size):
        message = f"{output} exists, and nothing is overwritten. Remove it, or choose another."
        raise typer.BadParameter(message, param_hint="--output")
    Sources(plugin or (), dataset or (), data_dir).load()
    chat = ChatFormat(history, system_prompt, arguments_as_text=format_ == "openai")
    written: Counter[str] = Counter()
    left_out: Counter[str] = Counter()

    async def export(data: object, runner: Runner, file: TextIO) -> None:
        record = read_record(data)
        last, corrections = await replay_with_corrections(record, runner)
        if corrections:  # Its later replies may answer prompts that no longer arise.
            left_out["now scored differently"] += 1
        elif not record.steps:
            left_out["with no step"] += 1
        elif successful and not last.success:
            left_out["not successful"] += 1
        else:
            written["episodes"] += 1
            for example in examples(await replay_each_step(record, runner), chat):
                print(sendable(json.dumps(example, ensure_ascii=False)), file=file)
                written["examples"] += 1

    async def export_all(file: TextIO) -> None:
        async with Runner(RunnerSettings(allow_unconfined=allow_unconfined)) as runner:
            with terminal.progress() as bar:
                for line, data in bar.track(read_records(records), description="records"):
                    try:
                        await export(data, runner, file)
                    except RequestError as error:
                        message = f"{records}, line {line}: {error} Nothing was written."
                        raise RequestError(error.code, message) from None

    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".forgerl-", dir=output.parent) as scratch:
        draft = Path(scratch, "draft")
        with draft.open("w", encoding="utf-8") as file:
            asyncio.run(export_all(file))
        reasons = ", ".join(f"{count} {reason}" for reason, count in left_out.items())
        skipped = f" Left out: {reasons}." if reasons else ""
        if not written:
            raise RequestError("no_records", f"{records} has no episode to write.{skipped}")
        draft.replace(output)
    counts = f"{written['examples']} examples from {written['episodes']} episodes"
    print(f"Wrote {counts} to {output}.{skipped}")
