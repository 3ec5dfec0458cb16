import json

import pytest
import reasoning_gym
from reasoning_gym.algorithmic.word_sorting import TextTransformation
from reasoning_gym.logic.aiw import TaskType

from forgerl_envs import RequestError
from forgerl_envs.rg.environment import INSTRUCTION


def fetch(local, task, index=0, seed=42, **config):
    item = {"seed": seed, "index": index, "config": json.loads(json.dumps(config))}
    return local.reset(f"rg/{task}", seed=0, item=item)


@pytest.mark.parametrize(
    ("task", "config"),
    [
        ("acre", {"size": 20}),
        ("aiw", {"task_types": [TaskType.FRIENDS], "task_type_weights": [1]}),
        ("basic_arithmetic", {"operators": ["+", "*"], "max_digits": 9, "whitespace": "random"}),
        ("countdown", {"max_numbers": 4}),
        ("gcd", {"max_value": 10**15}),
        ("gsm_symbolic", {}),
        ("number_sequence", {"max_terms": 5}),
        ("pool_matrix", {}),
        ("survo", {}),
        ("word_sorting", {"transformation": TextTransformation.UPPERCASE}),
    ],
)
def test_an_item_is_the_librarys_own(local, task, config):
    for seed, index in [(42, 3), (7, 0)]:
        entry = reasoning_gym.create_dataset(task, seed=seed, **config)[index]
        start = fetch(local, task, index, seed, **config)
        assert start.view.prompt.startswith(f"{entry['question']}\n\n")
        assert local.step(start, entry["answer"]).success


@pytest.mark.parametrize(
    ("task", "config", "cause"),
    [
        ("gcd", {"max_valeu": 5}, "'max_value'"),
        ("gcd", {"seed": 5}, "item.seed"),
        ("gcd", {"max_value": "5"}, "whole number"),
        ("gcd", {"min_value": 9, "max_value": 5}, "the library says"),
        ("gcd", {"max_numbers": 10**9}, "the limit is 1,000"),
        ("gcd", {"size": 10**9}, "the limit is 100,000"),
        ("gcd", {"max_value": "5" * 20_000}, "10,000 characters"),
        ("spell_backward", {"data_file": "../../../words.txt"}, "must match"),
        ("spell_backward", {"data_file": "absent.txt"}, "No such file"),
        ("figlet_font", {"static_font": "/tmp/font"}, "nearest valid"),
        ("basic_arithmetic", {"operators": ["**"]}, "nearest valid"),
        ("rearc", {"board_format_opts": {}}, "cannot be set"),
        (
            "products",
            {"min_terms": 9, "max_terms": 9, "min_digits": 200, "max_digits": 200},
            "past",
        ),
    ],
)
def test_a_config_past_the_limits_is_refused_with_the_cause(local, task, config, cause):
    with pytest.raises(RequestError, match=cause):
        local.reset(f"rg/{task}", seed=0, item={"seed": 1, "config": config})


def test_an_item_has_no_level_or_split(local):
    with pytest.raises(RequestError, match=r"item\.config"):
        local.reset("rg/gcd", seed=0, level=2, item={"seed": 1})


def test_one_tasks_decimal_precision_does_not_reach_the_next(local):
    local.reset("rg/decimal_arithmetic", seed=0)
    end = local.play("rg/decimal_chain_sum", seed=0, level=4)
    terms = end.view.prompt.partition(": ")[2].partition(" =")[0].replace("- ", "-").split()
    total = sum(float(term) for term in terms if term != "+")
    assert float(end.view.info["answer"]) == pytest.approx(total, rel=1e-12)


def test_the_answer_and_the_librarys_score_appear_only_at_the_end(local):
    start = fetch(local, "leg_counting")
    assert start.view.info == {}
    assert start.view.prompt.endswith(INSTRUCTION)
    end = local.step(start, "<answer>-100</answer>")
    assert end.view.info == {"answer": "100", "library_score": 0.75}
    assert (end.total_reward, end.feedback) == (0, "That is wrong.")


@pytest.mark.parametrize(
    ("task", "text"),
    [("countdown", "1 + 1"), ("coin_flip", "1e999999999"), ("rubiks_cube", "U999999999")],
)
def test_the_librarys_scorer_is_not_run_where_it_could_do_harm(local, task, text):
    assert local.step(fetch(local, task), text).view.info["library_score"] is None


def test_a_reply_may_quote_the_prompt_before_it_answers(local):
    start = fetch(local, "leg_counting")
    assert local.step(start, f"{start.view.prompt}\n<answer>100</answer>").success


def test_an_item_with_an_empty_answer_can_be_answered(local):
    dataset = reasoning_gym.create_dataset("ab", seed=42, length=2)
    index = next(index for index in range(99) if not dataset[index]["answer"])
    start = fetch(local, "ab", index, length=2)
    assert local.finish(start).success
    assert not local.step(start, "A#").success


def test_a_record_holds_no_answer(local):
    start = fetch(local, "caesar_cipher")
    assert local.finish(start).view.info["answer"] not in json.dumps(start.record())
