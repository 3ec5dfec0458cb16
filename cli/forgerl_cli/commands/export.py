"""`forgerl export`."""

import asyncio
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TextIO

import typer

from forgerl_cli import options, outputs, terminal
from forgerl_envs.core.errors import RequestError

if TYPE_CHECKING:
    from forgerl_training.evaluation.transcripts import ChatFormat
    from forgerl_training.rollouts.sources import RecordFile


def command(
    records: options.RecordSources,
    output: Annotated[Path, typer.Option(help="A new JSONL file, or for `inspect` a folder.")],
    history: Annotated[
        Literal["conversation", "none"],
        typer.Option(help="One example for each episode, or one for each turn."),
    ] = "conversation",
    successful: Annotated[
        bool, typer.Option("--successful", help="Only the episodes that succeeded.")
    ] = False,
    system_prompt: Annotated[str | None, typer.Option(help="Start each example with it.")] = None,
    format_: Annotated[
        Literal["transformers", "openai", "inspect"],
        typer.Option(
            "--format",
            help="Chat messages with a call's arguments as an object, or as JSON text. Or logs "
            "for Inspect's viewer.",
        ),
    ] = "transformers",
    plugin: options.Plugins = None,
    dataset: options.Datasets = None,
    data_dir: options.DataDir = options.DATA_DIR,
    allow_unconfined: options.AllowUnconfined = False,
    updates: options.Updates = None,
) -> None:
    """Write episodes as chat messages for supervised training, or as Inspect's logs."""
    from forgerl_cli.viewer_logs import write_logs
    from forgerl_envs.catalog.sources import Sources
    from forgerl_training.evaluation.transcripts import ChatFormat
    from forgerl_training.rollouts.sources import record_files

    for_viewer = format_ == "inspect"
    if for_viewer and (system_prompt or history != "conversation"):
        message = "`inspect` shows what the model saw, so it takes no --history or --system-prompt."
        raise typer.BadParameter(message, param_hint="--format")
    outputs.require_free(output, folder=for_viewer)
    files = record_files(records, options.updates(updates), held_out=for_viewer)
    Sources(plugin or (), dataset or (), data_dir).load(for_records=True)
    left_out: Counter[str] = Counter()
    with outputs.drafted(output) as draft:
        if for_viewer:
            logs = write_logs(files, draft, allow_unconfined, lambda r: r.success or not successful)
            episodes, made = logs.episodes, f"{logs.logs} logs"
        else:
            chat = ChatFormat(history, system_prompt, arguments_as_text=format_ == "openai")
            with draft.open("w", encoding="utf-8") as stream:
                writing = _write_chats(files, stream, chat, successful, allow_unconfined)
                episodes, examples, left_out = asyncio.run(writing)
            made = f"{examples} examples"
        reasons = ", ".join(f"{count} {reason}" for reason, count in left_out.items())
        skipped = f" Left out: {reasons}." if reasons else ""
        if not episodes:
            names = " and ".join(map(str, records))
            raise RequestError("no_records", f"{names} has no episode to write.{skipped}")
    print(f"Wrote {made} from {episodes} episodes to {output}.{skipped}")


async def _write_chats(
    files: Sequence["RecordFile"],
    stream: TextIO,
    chat: "ChatFormat",
    successful: bool,
    allow_unconfined: bool,
) -> tuple[int, int, Counter[str]]:
    """Returns the numbers of episodes and of examples, and how many were left out for what."""
    from forgerl_envs.core.runner import Runner, RunnerSettings
    from forgerl_envs.llm.endpoint import sendable
    from forgerl_envs.records.files import read_records
    from forgerl_envs.records.replay import read_record, replay_with_corrections, unconfirmed_steps
    from forgerl_training.evaluation.transcripts import examples, replay_each_step

    episodes, written, left_out = 0, 0, Counter[str]()
    lines = ((file.path, *entry) for file in files for entry in read_records(file.path))
    async with Runner(RunnerSettings(allow_unconfined=allow_unconfined)) as runner:
        with terminal.progress() as bar:
            for path, line, data in bar.track(lines, description="records"):
                try:
                    record = read_record(data)
                    last, corrections = await replay_with_corrections(record, runner)
                except RequestError as error:
                    message = f"{path}, line {line}: {error} Nothing was written."
                    raise RequestError(error.code, message) from None
                if corrections:  # Its later replies may answer prompts that no longer arise.
                    left_out["now scored differently"] += 1
                elif unconfirmed_steps(last):
                    left_out["with an unconfirmed verdict"] += 1
                elif not record.steps:
                    left_out["with no step"] += 1
                elif successful and not last.success:
                    left_out["not successful"] += 1
                else:
                    episodes += 1
                    for example in examples(await replay_each_step(record, runner), chat):
                        print(sendable(json.dumps(example, ensure_ascii=False)), file=stream)
                        written += 1
    return episodes, written, left_out
