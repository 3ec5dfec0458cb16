"""Replies in the shapes that real models write, put to whole environments."""

import json
from pathlib import Path

import pytest


def cases(name):
    return json.loads(Path(__file__).with_name(f"{name}.json").read_text("utf-8"))["cases"]


@pytest.mark.parametrize("case", cases("answer_shapes"), ids=lambda case: case["kind"])
def test_an_answer_gets_its_verdict(local, case):
    start = local.reset(case["env"], seed=0, item=case["item"])
    assert local.step(start, case["text"]).success is case["success"]


@pytest.mark.parametrize("case", cases("move_sentences"), ids=lambda case: case["text"][:30])
def test_a_sentence_plays_the_move_that_it_means(local, case):
    def effect(text):
        after = local.step(start, text)
        return after.view, after.feedback, after.total_reward

    start = local.step(local.reset(**case["reset"]), *case["before"])
    assert effect(case["means"]) != effect("?")
    assert effect(case["text"]) == effect(case["means"])


@pytest.mark.parametrize(
    ("task", "text", "success"),
    [
        ("leg_counting", "<answer>100 kg</answer>", False),
        ("leg_counting", "<answer>\\boxed{92} \\boxed{100}</answer>", False),
        ("leg_counting", "Answer: 100\nCorrection: 92", False),
        ("syllogism", "**Yes**\n\nThe first group is part of the second.", True),
        ("syllogism", "Yes, it seems so.\nOn reflection, no.", False),
        ("acre", "So the light would be **on**.", True),
    ],
)
def test_units_corrections_and_opening_verdicts(local, task, text, success):
    start = local.reset(f"rg/{task}", seed=0, item={"seed": 42, "index": 0})
    assert local.step(start, text).success is success
