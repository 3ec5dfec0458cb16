"""How often the best constant reply wins at each level of each Reasoning Gym task.

    python benchmarks/balance.py [TASK ...] [--version 1] [--split test] [--cpu-seconds 3]

The reply is the commonest of the oracle's, and the real judge scores it. A level stops early once
its answers are plainly all different, or when its CPU time is spent.
"""

import argparse
import asyncio
from collections import Counter

from forgerl_envs.catalog.registry import start
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner, RunnerSettings
from forgerl_envs.rg.catalog import TASKS
from forgerl_envs.rg.pool import Pool

_ALL_DIFFERENT = 20


async def measure(runner: Runner, task: str, level: int, options: argparse.Namespace) -> str:
    pool, episodes, replies = runner.resource(Pool), list[Episode](), Counter[str]()
    params = {"level": level, "split": options.split, "version": options.version}
    await start(runner, f"rg/{task}", seed=options.seeds, **params)  # It loads the task.
    before = pool.cpu_seconds
    for seed in range(options.seeds):
        episode = await start(runner, f"rg/{task}", seed=seed, **params)
        episodes.append(episode)
        replies[await episode.best_reply(runner)] += 1
        cost = pool.cpu_seconds - before
        if len(replies) == len(episodes) == _ALL_DIFFERENT or cost > options.cpu_seconds:
            break
    wins = dict[str, int]()
    for reply, _ in replies.most_common(2):
        wins[reply] = sum([bool((await one.step(reply, runner)).success) for one in episodes])
    best, count = max(wins, key=wins.__getitem__), len(episodes)
    answer = best.removeprefix("<answer>").removesuffix("</answer>")[:20]
    figures = f"{count}\t{len(replies)}\t{wins[best] / count:.0%}\t{1000 * cost / count:.1f}"
    return f"{task}\t{level}\t{figures}\t{answer!r}"


async def main(options: argparse.Namespace) -> None:
    print("task\tlevel\tseeds\tanswers\tconstant wins\tCPU ms a seed\treply")
    async with Runner(RunnerSettings(workers=1)) as runner:
        for task in options.tasks or TASKS:
            for level in range(1, TASKS[task].levels + 1):
                print(await measure(runner, task, level, options), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--version", type=int)
    parser.add_argument("--split", default="train")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--cpu-seconds", type=float, default=3)
    asyncio.run(main(parser.parse_args()))
