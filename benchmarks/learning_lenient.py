"""Did a run on a task with numeric answers learn more than the answer's format?

Scores the run and the model that it began from on the same test seeds: by the environment, and
leniently, by the last number in the reply, wherever and however it stands. Replies get four times
the tokens that they had in training.
"""

import argparse
import json
import re
from contextlib import closing
from pathlib import Path
from typing import Any

from forgerl import Client
from forgerl_training.config import RunConfig
from forgerl_training.evaluation.intervals import rate
from forgerl_training.evaluation.play import play
from forgerl_training.local_server import connect
from forgerl_training.policies import PolicySettings, load_policy
from forgerl_training.trained.transfer import read_runs


def score(client: Client, model: str, config: RunConfig, episodes: int) -> dict[str, Any]:
    source = config.environments[0]
    resets = [
        {"env": source.env, **source.params, "split": "test", "seed": seed}
        for seed in range(episodes)
    ]
    settings = PolicySettings(max_tokens=4 * config.max_tokens)
    with closing(load_policy(f"hf:{model}#generate", settings)) as policy:
        played = [samples[0] for samples in play(client, policy, resets)]
    numbers = [re.findall(r"-?\d+", each.record.steps[0].text)[-1:] for each in played]
    lenient = sum(
        n == [each.observation.info["answer"]] for n, each in zip(numbers, played, strict=True)
    )
    # Seeds that pose the same problem are no new evidence.
    distinct = len({each.observation.prompt for each in played})
    return {
        "strict": rate(sum(each.success for each in played), episodes, distinct),
        "lenient": rate(lenient, episodes, distinct),
        "distinct_problems": distinct,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--episodes", type=int, default=200)
    options = parser.parse_args()
    config = read_runs([options.run])[options.run]
    with connect(None) as client:
        for model in (str(config.model), str(options.run)):
            print(json.dumps({"model": model, **score(client, model, config, options.episodes)}))


if __name__ == "__main__":
    main()
