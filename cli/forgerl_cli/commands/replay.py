"""`forgerl replay`."""

import asyncio
from collections import Counter

from forgerl import Correction
from forgerl_cli import options, terminal

_NOTES = (("corrected", "corrected scores"), ("unconfirmed", "unconfirmed verdicts"))
_UNCONFIRMED = (
    "is unconfirmed: its code did otherwise this time, so the recorded verdict stands. "
    "The code depends on chance, the clock or the machine, or the record was edited."
)


def command(
    records: options.RecordSources,
    plugin: options.Plugins = None,
    dataset: options.Datasets = None,
    data_dir: options.DataDir = options.DATA_DIR,
    allow_unconfined: options.AllowUnconfined = False,
    updates: options.Updates = None,
) -> None:
    """Run records again, and fail where one differs."""
    from forgerl_envs.catalog.sources import Sources
    from forgerl_envs.core.errors import RequestError
    from forgerl_envs.core.runner import Runner, RunnerSettings
    from forgerl_envs.records.files import read_records
    from forgerl_envs.records.replay import read_record, replay_with_corrections, unconfirmed_steps
    from forgerl_training.rollouts.sources import record_files

    files = record_files(records, options.updates(updates), held_out=True)
    lines = ((file.path, *entry) for file in files for entry in read_records(file.path))
    Sources(plugin or (), dataset or (), data_dir).load(for_records=True)

    async def replay_all() -> Counter[str]:
        outcomes: Counter[str] = Counter()
        async with Runner(RunnerSettings(allow_unconfined=allow_unconfined)) as runner:
            with terminal.progress() as bar:
                for path, line, data in bar.track(lines, description="records"):
                    try:
                        last, corrections = await replay_with_corrections(read_record(data), runner)
                    except RequestError as error:
                        print(f"{path}, line {line}: {error}")
                        outcomes["failed"] += 1
                        continue
                    for correction in corrections:
                        print(f"{path}, line {line}: {_described(correction)}")
                    for step in (unconfirmed := unconfirmed_steps(last)):
                        print(f"{path}, line {line}: step {step} {_UNCONFIRMED}")
                    usual = "unconfirmed" if unconfirmed else "exact"
                    outcomes["corrected" if corrections else usual] += 1
        return outcomes

    outcomes = asyncio.run(replay_all())
    count = outcomes.total()
    if failed := outcomes["failed"]:
        raise RequestError("record_altered", f"{failed} of {count} records do not replay.")
    notes = [f"{outcomes[kind]} of them with {what}" for kind, what in _NOTES if outcomes[kind]]
    if notes:
        print(f"All {count} records replay, {' and '.join(notes)}.")
    else:
        print(
            f"All {count} records replay exactly." if count > 1 else "The record replays exactly."
        )


def _described(correction: Correction) -> str:
    now = "is no longer reached" if correction.reward is None else f"earns {correction.reward:g}"
    return f"step {correction.step} is corrected: it earned {correction.recorded:g}, and now {now}."
