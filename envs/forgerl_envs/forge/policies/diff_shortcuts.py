"""`shape`, and `keywords` on diffs: `blind`, with its checks aimed by a classifier.

Neither can write a proof, so they show what is gained by knowing where to look without
understanding. `benchmarks/evidence/fit_diffs.py` writes their weights.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import cast

from forgerl.wire import Observation
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import PRICES
from forgerl_envs.forge.policies.blind import (
    Priors,
    blind,
    blind_reply,
    chances_in_diff,
    usual_priors,
)
from forgerl_envs.forge.views.board import Board, TaskRow
from forgerl_envs.forge.views.status import Stage
from forgerl_envs.forge.views.summary import sections_of
from forgerl_envs.keyed import Key

WEIGHTS = Path(__file__).with_name("diff_shortcuts.json")
READ_BELOW = 400
"""`keywords` pays to read the diffs that cost no more than this."""
CHECK_ABOVE = 1.25
"""It checks a diff at once if a finding is this much likelier than in one that it has not read."""
_TOKEN = re.compile(r"\w+|[<>=!/]=|\S")
_CHANGED = re.compile(r"^\d+\| ([-+@])(?!\+\+ |-- )(.*)$", re.MULTILINE)


def shape(observation: Observation, key: Key) -> str:
    """It judges by the size of each diff, which is free to know. Elsewhere it is `blind`."""
    if "tasks" not in observation.info:
        return blind(observation, key)
    board, tier = cast(Board, observation.info), observation.level

    def judge(row: TaskRow) -> Priors:
        return _priors("shape", shape_features(row["diff_size"]), usual_priors(board, tier))

    return blind_reply(board, observation.legal_actions, tier, judge=judge)


def keywords_on_diffs(observation: Observation, key: Key) -> str:
    board = cast(Board, observation.info)
    row = next((row for row in board["tasks"] if row["id"] == board["task"]), None)
    can_act = board["tokens_spare"] >= PRICES[Move.REVIEWER] + PRICES[Move.CODER]
    if (
        row
        and board["stage"] == Stage.GREEN
        and can_act
        and not (row["fixed"] or board["findings"])
    ):
        if 0 < row["diff_price"] <= READ_BELOW:
            return f"{Move.INSPECT} {row['id']}"
        if row["diff_price"] == 0:
            usual = usual_priors(board, observation.level)
            features = word_features(row["diff_size"], sections_of(observation.prompt)["Delivered"])
            chances = chances_in_diff(row, _priors("keywords", features, usual))
            chance, role = max(each[:2] for each in chances)
            unread = chances_in_diff({**row, "reads": {}}, usual)
            if chance > CHECK_ABOVE * max(each[0] for each in unread):
                return role.value
    return shape(observation, key)


def shape_features(size: Sequence[int]) -> set[str]:
    added, removed, files = size
    sizes = {"added": added, "removed": removed, "files": files, "net": max(added - removed, 0)}
    steps = (2**power for power in range(8))
    features = {f"{name} >= {step}" for step in steps for name, n in sizes.items() if n >= step}
    return {"", *features, f"same {added == removed}", f"shrinks {added < removed}"}


def word_features(size: Sequence[int], delivered: str) -> set[str]:
    """The diff's shape, the number of its hunks, and the runs of tokens in its changed lines."""
    lines = _CHANGED.findall(delivered)
    features = {f"hunks > {n}" for n in range(min(sum(sign == "@" for sign, _ in lines), 8))}
    for sign, text in (line for line in lines if line[0] != "@"):
        tokens = [sign, *_TOKEN.findall(text)]
        runs = (tokens[at : at + length] for length in (1, 2, 3) for at in range(len(tokens)))
        features |= {f"{sign} {' '.join(run)}" for run in runs}
    return features | shape_features(size)


def score(weights: Mapping[str, float], features: Iterable[str]) -> float:
    """The chance of a flaw, where half of all diffs have one."""
    return (1 + math.tanh(math.fsum(weights.get(each, 0.0) for each in features) / 2)) / 2


def _priors(model: str, features: set[str], usual: Priors) -> Priors:
    return {
        role: 2 * sum(usual.values()) * score(_weights()[model][role], features) for role in usual
    }


@cache
def _weights() -> Mapping[str, Mapping[str, Mapping[str, float]]]:
    return cast(dict[str, dict[str, dict[str, float]]], json.loads(WEIGHTS.read_bytes()))
