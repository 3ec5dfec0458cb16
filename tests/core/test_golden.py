"""Records that users hold must keep replaying, for as long as their environment's version stands.

Where one fails, an environment's behaviour has changed: undo that, or raise its `version` and run
this file as a script to write the records anew.
"""

import json
from pathlib import Path

import pytest

from forgerl_envs.replay import read_record, replay

GOLDEN = Path(__file__).with_name("golden.jsonl")
VARIED = {"level": 3, "traps": 0.5, "tree_depth": 1, "reward": {"method": "shaped_utility"}}
CASES = [
    *({"env": "forge", "level": level, "policy": "expert"} for level in range(1, 6)),
    {"env": "forge", "level": 2, "view": "compact", "split": "test", "policy": "random"},
    {"env": "logic_maze", "level": 5, "policy": "random"},
    {"env": "logic_maze", "language": "ja", "domain": "legal_argument", **VARIED},
    {"env": "debate_ring", "level": 6, "opponent_sophistication": 0.5},
    {"env": "debate_ring", "language": "de", **VARIED},
    {"env": "ethics_simulator", "level": 8},
    {"env": "ethics_simulator", "language": "ar", **VARIED},
    {"env": "code_puzzle", "level": 4},
    {"env": "rg/countdown", "level": 2},
    {"env": "rg/syllogism", "split": "validation"},
]


@pytest.mark.parametrize("line", range(len(CASES)), ids=[case["env"] for case in CASES])
def test_a_stored_record_replays_exactly(local, line):
    stored = json.loads(GOLDEN.read_text(encoding="utf-8").splitlines()[line])
    assert local.run(replay(read_record(stored), local.runner)).record("golden") == stored


if __name__ == "__main__":
    from support import Local

    player = Local()
    records = [player.play(**case, seed=11).record("golden") for case in CASES]
    GOLDEN.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    player.close()
