import json
from pathlib import Path

import pytest

CASES = json.loads(Path(__file__).with_name("library_faults.json").read_text("utf-8"))["cases"]


@pytest.mark.parametrize("case", CASES, ids=[f"{c['env']}: {c['library_fault']}" for c in CASES])
def test_a_reply_that_the_library_misjudges_gets_the_right_verdict(local, case, tmp_path):
    marker = tmp_path / "ran"
    start = local.reset(case["env"], seed=0, item=case["item"])
    end = local.step(start, case["text"].replace("{marker}", str(marker)))
    assert (end.success, end.total_reward) == (case["success"], float(case["success"]))
    assert not marker.exists()
