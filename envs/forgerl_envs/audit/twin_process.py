"""The second process of `twin.py`: it plays each record on its input, and prints a fingerprint."""

import asyncio
import json
import sys
from typing import Any

from forgerl_envs.audit.twin import fingerprint
from forgerl_envs.catalog import registry
from forgerl_envs.catalog.sources import Sources
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import EpisodeError
from forgerl_envs.core.runner import VERDICT, Runner, RunnerSettings


async def _play(job: dict[str, Any], runner: Runner) -> str:
    record = job["record"]
    name = record["params"]["env"]
    if name not in registry.names():
        Sources(**job["origin"]).load()
    env = registry.get(name)
    history = [
        await Episode.start(env, env.parse(record["params"]), runner, record.get("inputs", ()))
    ]
    for step in record["steps"]:
        # With no verdict played back, so that this process judges the code for itself.
        inputs = [item for item in step.get("inputs", ()) if not item["kind"].startswith(VERDICT)]
        history.append(await history[-1].step(step["text"], runner, inputs))
    return fingerprint(history)


def main() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr  # A plugin may print.
    runner = None
    with asyncio.Runner() as loop:
        for line in sys.stdin:
            job = json.loads(line)
            runner = runner or Runner(RunnerSettings(1, allow_unconfined=job["allow_unconfined"]))
            try:
                answer = {"fingerprint": loop.run(_play(job, runner))}
            except EpisodeError as error:
                answer = {"error": error.message}
            print(json.dumps(answer), file=answers, flush=True)
        if runner:
            loop.run(runner.aclose())
