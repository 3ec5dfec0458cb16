"""Success of the scripted managers in the evidence view, as a Markdown table.

    python benchmarks/evidence/table.py [--seeds 200] [--tiers 1,2,3,4,5]
    python benchmarks/evidence/table.py --data-dir D --repos boltons,sqlparse --tiers 3

With `--repos`, the seeds take turns among those repositories, whose commits are played if they
have any.
"""

import argparse
import asyncio
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import product
from statistics import fmean, median

from forgerl_envs.catalog import registry
from forgerl_envs.catalog.sources import Sources
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import Outage
from forgerl_envs.core.runner import Effects, Runner
from forgerl_envs.keyed import Key
from forgerl_training.evaluation.intervals import rate

POLICIES = "blind,keywords,reader:0.5,reader:0.9,oracle"
ATTEMPTS = 10


async def retried(call: Callable[[], Awaitable[Episode]]) -> Episode:
    """As a client does. On a busy machine, a test that reads the clock may give no verdict."""
    for _ in range(ATTEMPTS - 1):
        with suppress(Outage):
            return await call()
    return await call()


async def play(episode: Episode, name: str, runner: Runner, lengths: list[int]) -> Episode:
    key, privileged = Key().fold(episode.params.seed), episode.env.privileged_policy(name)
    while not episode.done:
        lengths.append(len(episode.view.prompt))
        if name == "oracle":
            reply = await episode.best_reply(runner)
        elif privileged:
            reply = await privileged(episode.state, key, Effects(runner))
        else:
            reply = episode.env.policies[name](episode.observation(), key)
        episode = await retried(partial(episode.step, reply, runner))
    return episode


def cell(results: list[tuple[bool, float]]) -> str:
    wins = sum(success for success, _ in results)
    _, low, high = rate(wins, len(results))
    mean = fmean(total for _, total in results)
    return f"{100 * wins / len(results):.1f} [{100 * low:.0f}, {100 * high:.0f}], {mean:.1f}"


async def measure(options: argparse.Namespace) -> None:
    names, tiers = options.policies.split(","), list(map(int, options.tiers.split(",")))
    projects = [f"repo/{name}" for name in options.repos.split(",") if name] or ["generated"]
    results, lengths = defaultdict(list), defaultdict(list)
    async with Runner() as runner:
        # One repository at a time, so that its test runs stay in the cache.
        for (first, project), tier in product(enumerate(projects), tiers):
            chosen = {"project": project, "split": options.split, "level": tier}
            for seed in range(first, options.seeds, len(projects)):
                reset = partial(registry.start, runner, view="evidence", seed=seed, **chosen)
                start = await retried(reset)
                for name in names:
                    end = await play(start, name, runner, lengths[tier])
                    results[name, tier].append((bool(end.success), end.total_reward))
            wins = {name: sum(won for won, _ in results[name, tier]) for name in names}
            print(f"After {project}, wins at tier {tier}: {wins}", file=sys.stderr, flush=True)
    print(f"Success in percent [95% interval], and mean return, on {options.seeds} seeds.\n")
    print(
        f"| Policy | {' | '.join(f'Tier {tier}' for tier in tiers)} |\n|{'---|' * (len(tiers) + 1)}"
    )
    for name in names:
        print(f"| `{name}` | {' | '.join(cell(results[name, tier]) for tier in tiers)} |")
    print("\nMedian prompt in characters:", *(f"{median(lengths[tier]):,.0f}" for tier in tiers))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--tiers", default="1,2,3,4,5")
    parser.add_argument("--split", default="test")
    parser.add_argument("--policies", default=POLICIES)
    parser.add_argument("--data-dir")
    parser.add_argument("--repos", default="")
    options = parser.parse_args()
    Sources(data_dir=options.data_dir).load()
    asyncio.run(measure(options))


if __name__ == "__main__":
    main()
