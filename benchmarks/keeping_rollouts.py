"""What keeping its rollouts added to a finished run, as a share of the trainer's CPU time.

    python benchmarks/keeping_rollouts.py runs/forge-tier1

Some of the run's updates are played again with their recorded replies, and then kept by the
trainer's own code. The server's part, problem ids and unreadable marks, is timed in this process.
The warm-up and the rest of the server's work are left out of the denominator, so the share is an
upper bound. Run it on the machine that trained. It fails above 3%.
"""

import argparse
import sys
import tempfile
import time
from itertools import groupby
from pathlib import Path

from forgerl import Client, Decision, Record, Rollout, blocking
from forgerl_envs.core.identity import problem_id
from forgerl_envs.core.runner import Runner
from forgerl_training.evaluation.transcripts import replay_each_step
from forgerl_training.grpo import advantages
from forgerl_training.grpo.groups import Assignment, play
from forgerl_training.hooks import Session
from forgerl_training.learner.kept import records_of
from forgerl_training.local_server import connect
from forgerl_training.rollouts.sources import files_in
from forgerl_training.run_folder import RunFolder

TARGET = 0.03


def trainer_seconds(session: Session, client: Client, update: int, records: list[Record]) -> float:
    groups = [list(members) for _, members in groupby(records, lambda record: record.group)]

    async def as_recorded(rollout: Rollout) -> Decision:
        group, member = rollout.place
        return Decision(groups[group][member].steps[len(rollout.turns)].text)

    config = session.config
    assignments = [Assignment(group[0].params) for group in groups]
    played = play(client, as_recorded, assignments, config.group_size)
    samples = advantages.samples(played.groups, config.step_weight, config.min_reward_std)
    started = time.process_time()
    kept = records_of(session, update, [(None, played)], samples)
    session.folder.rollouts.add(update, kept, config.rollouts_gib * 2**30)
    seconds = time.process_time() - started
    assert [r.total_reward for r in kept] == [r.total_reward for r in records]
    return seconds


async def server_seconds(records: list[Record]) -> float:
    async with Runner() as runner:
        episodes = [await replay_each_step(record, runner) for record in records]
    started = time.process_time()
    for record, (first, *later) in zip(records, episodes, strict=True):
        content = first.env.problem_content(first.params, first.state)
        problem_id(record.env_version, record.params, content)
        sum(episode.unreadable for episode in later)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--every", type=int, default=10, help="Measure every nth update.")
    arguments = parser.parse_args()
    run, files = RunFolder(arguments.run), files_in(arguments.run)
    config = run.config()
    if config is None or not files or files[0].update is None:
        sys.exit(f"{run.path} is no run with kept rollouts. Make one with `make train`.")
    rows = {row["step"]: row for row in run.rows()}
    trainer = server = whole = 0.0
    with connect(None) as client, tempfile.TemporaryDirectory() as scratch:
        session = Session(config, None, client, RunFolder(Path(scratch)))
        for file in files[:: arguments.every]:
            records = [record for record in file.records() if not record.hook]
            trainer += trainer_seconds(session, client, file.update, records)
            server += blocking.run(server_seconds(records))
            whole += rows[file.update]["cpu_seconds"]
    share = (trainer + server) / (whole - trainer)
    size = sum(file.path.stat().st_size for file in files)
    episodes = sum(rows[file.update]["episodes"] for file in files)
    print(f"Trainer {trainer:.3f} s and server {server:.3f} s, of {whole:.1f} s: {share:.2%}.")
    print(f"On disk: {size / 1e6:.2f} MB, or {size / episodes:,.0f} bytes an episode.")
    sys.exit(share >= TARGET)


if __name__ == "__main__":
    main()
