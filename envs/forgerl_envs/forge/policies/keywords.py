"""`keywords`: `blind`, plus a classifier of lines by their tokens, fitted on `train`.

It shows what a shortcut earns. `benchmarks/evidence/fit.py` writes its weights.
"""

import json
import math
import re
from collections.abc import Iterator, Mapping
from functools import cache, lru_cache
from pathlib import Path, PurePosixPath
from typing import cast

from forgerl.wire import Observation
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.roles import PRICES
from forgerl_envs.forge.policies.blind import blind
from forgerl_envs.forge.policies.diff_shortcuts import keywords_on_diffs
from forgerl_envs.forge.views.board import Board
from forgerl_envs.forge.views.status import Stage
from forgerl_envs.forge.views.summary import sections_of
from forgerl_envs.keyed import Key

NOTE_ABOVE = 0.4
REVIEW_ABOVE = 0.2

_TOKEN = re.compile(r"\w+|[<>=!/]=|//|\S")
_NUMBERED = re.compile(r"^(\d+)\| (.*)$", re.MULTILINE)
_AUTHORS = {
    Stage.DESIGN: Move.ARCHITECT,
    Stage.TESTS: Move.QA,
    Stage.RED: Move.CODER,
    Stage.GREEN: Move.CODER,
}


def keywords(observation: Observation, key: Key) -> str:
    board = cast(Board, observation.info)
    if any("diff_size" in row for row in board.get("tasks", ())):
        return keywords_on_diffs(observation, key)
    role = _AUTHORS.get(Stage(board["stage"])) if "tasks" in board else None
    if role is None or role not in observation.legal_actions or board["tokens_spare"] < 0:
        return blind(observation, key)
    sections = sections_of(observation.prompt)
    kind = board["project"].partition("/")[0]
    chance, line = _suspect(kind, sections["Delivered"], sections.get("Requirements", ""))
    row = next((row for row in board["tasks"] if row["id"] == board["task"]), None)
    tried = [note for note in board["notes"] if note[:2] == [role, board["task"]]]
    fixes = len(row["fixed"]) if row else 0
    if chance > NOTE_ABOVE and len(tried) <= fixes and board["tokens_spare"] >= PRICES[role]:
        return f"{role}: line {line}"
    unread = row and board["stage"] == Stage.GREEN and not (row["reads"] or row["fixed"] or tried)
    if chance > REVIEW_ABOVE and unread and board["tokens_spare"] >= 3 * PRICES[Move.REVIEWER]:
        return Move.REVIEWER.value
    return blind(observation, key)


def line_features(delivered: str, requirements: str) -> Iterator[tuple[int, set[str]]]:
    """For each line of a prompt's artefact: its runs of tokens, alone and with the file's name."""
    name = PurePosixPath(delivered.partition("\n")[0]).stem if "::" not in delivered[:200] else ""
    stated, previous = set(re.findall(r"\b\d+\b", requirements)), ""
    for number, text in _NUMBERED.findall(delivered):
        tokens = ["^", *_TOKEN.findall(text), "$"]
        shapes = [("#stated" if t in stated else "#") if t.isdecimal() else t for t in tokens]
        runs = {
            " ".join(each[at : at + length])
            for each in (tokens, shapes)
            for length in (1, 2, 3, 4)
            for at in range(len(each) - length + 1)
        }
        start = " ".join(shapes[1:4])
        runs.add(f"{previous} > {start}")
        previous = start
        yield int(number), {"", *runs, *(f"{name}: {run}" for run in runs if name)}


@lru_cache(maxsize=256)
def _suspect(kind: str, delivered: str, requirements: str) -> tuple[float, int]:
    weights = _weights(kind)
    scores = (
        (math.fsum(weights.get(feature, 0.0) for feature in features), number)
        for number, features in line_features(delivered, requirements)
    )
    score, number = max(scores, default=(-20.0, 0))
    return (1 + math.tanh(score / 2)) / 2, number


def weights_file(kind: str) -> Path:
    """For the kind of project `generated` or `repo`."""
    return Path(__file__).with_name(f"keywords_{kind}.json")


@cache
def _weights(kind: str) -> Mapping[str, float]:
    return cast(Mapping[str, float], json.loads(weights_file(kind).read_text(encoding="utf-8")))
