"""Replies as models write them, each to a data set of one row. The verdicts are model-labelled."""

import json
from itertools import cycle
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from forgerl import Client
from forgerl.wire import ALL_FIELDS
from forgerl_training.evaluation.summary import evaluate

CASES = Path(__file__).with_name("replies.jsonl").read_text("utf-8").splitlines()
RIGHT, WRONG, UNREADABLE = "solved", "failed", "unreadable"
EGGS = "A box holds 12 eggs. How many are in 7 boxes?"
PLANETS = {"question": "Which is the largest?", "choices": ["Mars", "Jupiter", "Venus"]}


@pytest.mark.parametrize("case", [*map(json.loads, CASES)], ids=lambda case: case["kind"])
def test_a_reply_gets_its_verdict(load, wins, case):
    load([case["row"]])
    assert wins(case["text"]) is case["success"]


@pytest.fixture
def ends(local, load, start):
    """How each reply ends an episode of the row."""

    def ends(row, replies):
        load([row])
        return {reply: local.step(start(), reply).stop_reason for reply in replies}

    return ends


@pytest.mark.parametrize(
    ("row", "verdicts"),
    [
        (
            {"question": EGGS, "answer": "84"},
            {
                "84 eggs are in 7 boxes.": RIGHT,
                "All 7 boxes of 12 eggs hold 84.": RIGHT,
                "For 7 boxes, the total comes to 84.": RIGHT,
                "So 84.": RIGHT,
                "Answer: 84\n\nI hope this helps with all 7.": RIGHT,
                "There are 96 eggs in 7 boxes.": WRONG,
                "The number of boxes for 84 eggs is 7.": WRONG,
                "\\boxed{84 \\text{ or } 96}": WRONG,
                "There are 84 eggs in 8 boxes.": UNREADABLE,
                "There are 7 eggs and 84 eggs.": UNREADABLE,
                "The answer is 84. No, wait, I miscounted": UNREADABLE,
                "I cannot tell.": UNREADABLE,
                "<think>It is 84": UNREADABLE,
                "": UNREADABLE,
            },
        ),
        (
            {"question": "What share of 20 is 15? Answer in JSON.", "answer": "3/4"},
            {
                '{"answer": 0.75}': RIGHT,
                '{"answer": 3/4, "steps": ["The answer is 15 of 20."]}': RIGHT,
                '{"Final Answer": "\\frac{3}{4}", "why": "The answer is not 4/3."}': RIGHT,
                "Here:\n```json\n{'result': '75%',}\n```\nThat took 2 steps.": RIGHT,
                '<answer>{"answer": "3/4"}</answer>': RIGHT,
                '<think>{"answer": 1}</think>{"working": "a "b" c", "answer": ".75"}': RIGHT,
                '{"working": "So \\\\boxed{3/4}", "answer": "4/3"}': WRONG,
                '{"answer": ["3/4", "4/3"]}': WRONG,
                '{"answer": "3/4"}\nNo, the answer is 4/3.': WRONG,
                '{"answer": null}': UNREADABLE,
            },
        ),
        (
            {"question": "What share of 3 is 2?", "answer": "2/3"},
            {
                "So $\\boxed{\\frac{2}{3}}$, or about 0.667.": RIGHT,
                "So \\boxed{2/3} (or two thirds).": RIGHT,
                "It is $\\frac{4}{6}$, or $\\boxed{\\frac{2}{3}}$.": RIGHT,
                "The answer is 2/3 or 4/6.": RIGHT,
                "The value of $p$ is $\\frac{\\sqrt{4}}{3}$.": RIGHT,
                "The answer is \\(\\frac{2}{ 3 }\\). That uses 2 of the 3.": RIGHT,
                "So \\boxed{2/3}, or three quarters of the whole.": UNREADABLE,
                "So \\boxed{2/3}, or 0.8.": UNREADABLE,
                "So \\boxed{2/3}, or 4/6, or 1/2.": UNREADABLE,
                "So \\boxed{2/3} or more.": UNREADABLE,
                "It is 1/2 or 4/6, or \\boxed{2/3}.": UNREADABLE,
            },
        ),
        (
            {"question": "Find p and q.", "answer": "7, 7"},
            {"$p = \\boxed{7}$ and $q = \\boxed{7}$": RIGHT, "\\boxed{7}": WRONG},
        ),
        (
            {"question": "What is the capital of France?", "answer": "Paris"},
            {
                "Paris is the capital of France.": RIGHT,
                '{"answer": "Paris", "why": "The answer is not Lyon."}': RIGHT,
                "Lyon is the capital of France.": WRONG,
                "Lyon or Paris is the capital of France.": UNREADABLE,
                "I would have to look that up.": UNREADABLE,
            },
        ),
        (
            {**PLANETS, "answer": "B"},
            {
                "The largest planet is Jupiter.": RIGHT,
                "Answer: B\nI pick it over Mars easily.": RIGHT,
                '{"answer": "B", "why": "Some think the answer is A."}': RIGHT,
                "Mars is the largest.": WRONG,
                "Mars or B": UNREADABLE,
                "It is B or Mars.": UNREADABLE,
                "Jupiter is not the largest.": UNREADABLE,
                "Jupiter and Venus are large.": UNREADABLE,
            },
        ),
        (
            {
                "question": "Which has vitamin C?",
                "choices": ["Limes", "Eggs", "Oil"],
                "answer": "A",
            },
            {"I choose A for its vitamin C.": RIGHT},
        ),
        (
            {"prompt": "Double it.", "tests": "assert twice(2) == 4"},
            {"def twice(x): return 0": WRONG, "I would multiply by two.": UNREADABLE},
        ),
    ],
    ids=["prose", "json", "or", "repeats", "text", "choice", "named letter", "code"],
)
def test_unreadable_is_told_from_right_and_from_wrong(ends, row, verdicts):
    assert ends(row, verdicts) == verdicts


def test_a_prompt_that_asks_for_json_is_not_also_asked_for_a_box(load, start):
    question = "What is 19 + 23? Reply in JSON with the field answer."
    load([{"question": question, "answer": "42"}])
    assert start().view.prompt == question


SHAPES = [
    *("@", "\\boxed{@}", "<answer>@</answer>", "Answer: @", "It is @.", "It is $@$."),
    *('{"answer": "@"}', "@ is the one.", "There are @ in 7 boxes."),
]
JOINS = [" ", ", ", " or ", ", or ", " and ", "\n", ". ", ". No, ", " (or maybe ", " in "]


@pytest.mark.parametrize(
    ("row", "candidates"),
    [
        ({"question": EGGS}, ["84", "7", "12", "3/4"]),
        ({"question": "Which is the one?"}, ["Mars", "Venus"]),
        (PLANETS, ["A", "Jupiter", "C"]),
    ],
    ids=["math", "text", "choice"],
)
def test_whatever_is_added_a_reply_wins_for_at_most_one_answer(load, wins, row, candidates):
    """Each candidate is as likely to be right, so the chance is the share of them that win."""
    letters = {"Jupiter": "B"}
    # The added marks keep the prompts from being copies of one question with different answers.
    rows = [
        {**row, "question": row["question"] + "?" * number, "answer": letters.get(one, one)}
        for number, one in enumerate(candidates)
    ]
    load(rows)
    answer = st.builds(
        str.replace, st.sampled_from(SHAPES), st.just("@"), st.sampled_from(candidates)
    )

    @settings(suppress_health_check=list(HealthCheck), max_examples=150)
    @given(answer, st.lists(st.tuples(st.sampled_from(JOINS), answer), min_size=1, max_size=3))
    def check(first, more):
        reply = first + "".join(join + other for join, other in more)
        assert sum(wins(reply, row) for row in range(len(rows))) <= 1

    check()
    assert [wins(f"<answer>{one}</answer>", at) for at, one in enumerate(candidates)] == [
        True
    ] * len(rows)


def test_an_evaluation_counts_unreadable_replies_apart_from_wrong_ones(client, server_url):
    replies = cycle(["Either 31 or 32.", "No idea.", "<answer>1234567</answer>"])

    async def policy(rollout):
        return next(replies)

    with Client(server_url, fields=ALL_FIELDS) as asking:
        summary = evaluate(asking, policy, {"env": "rg/gcd"}, episodes=3)
    assert (summary.unreadable, summary.success_rate.value) == (2, 0)
    assert evaluate(client, policy, {"env": "rg/gcd"}, episodes=3).unreadable is None
