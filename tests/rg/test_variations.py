import math
import re

import pytest

from forgerl_envs import RequestError

PARTIAL = {"partial_credit": True}


def test_a_half_filled_sudoku_earns_partial_credit_only_on_request(local):
    start = local.reset("rg/sudoku", seed=1, reward=PARTIAL)
    puzzle = start.view.prompt.split("\n")[1:10]
    solution = local.finish(start).view.info["answer"].split("\n")
    half = "\n".join(solution[:4] + puzzle[4:])
    share = "".join(puzzle[:4]).count("_") / "".join(puzzle).count("_")
    assert local.step(start, half).total_reward == pytest.approx(0.5 * share)
    assert local.step(start, "\n".join(puzzle)).total_reward == 0
    assert local.step(start, "\n".join(puzzle).replace("_", "1")).total_reward == 0
    assert local.step(local.reset("rg/sudoku", seed=1), half).total_reward == 0


def test_substrings_and_lists_of_candidates_earn_no_partial_credit(local):
    start = local.reset("rg/leg_counting", seed=1, level=4, reward=PARTIAL)
    answer = local.finish(start).view.info["answer"]
    replies = [f"{answer}0", f"1, 2, {answer}", f"<answer>1</answer> or \\boxed{{{answer}}}"]
    assert [local.step(start, text).total_reward for text in replies] == [0, 0, 0]


def test_shaping_that_is_not_measured_is_refused(local):
    with pytest.raises(RequestError, match="explanation_bonus"):
        local.reset("rg/gcd", seed=1, reward={"explanation_bonus": 0.2})


def expression(episode):
    return re.search(r"problem: (.+) =", episode.view.prompt)[1]


def test_a_tree_carries_a_sum_further_or_takes_a_part_of_it(local):
    root = local.reset("rg/chain_sum", seed=3, level=4, tree_depth=2)
    harder, simpler = local.step(root, local.best_reply(root)), local.step(root, "no idea")
    assert expression(harder).startswith(f"{expression(root)} ")
    assert expression(simpler) in expression(root) != expression(simpler)
    for episode in (harder, simpler):
        total = sum(map(int, expression(episode).replace("- ", "-").replace("+ ", "").split()))
        assert local.best_reply(episode) == f"<answer>{total}</answer>"


def test_a_tree_adds_a_number_to_a_least_common_multiple(local):
    root = local.reset("rg/lcm", seed=3, tree_depth=1)
    harder = local.step(root, local.best_reply(root))
    before, after = (list(map(int, re.findall(r"\d+", e.view.prompt))) for e in (root, harder))
    assert after[:-1] == before
    assert local.step(harder, str(math.lcm(*after))).success


@pytest.mark.parametrize("task", ["futoshiki", "mini_sudoku"])
def test_a_simpler_board_is_the_same_board_with_more_clues(local, task):
    root = local.reset(f"rg/{task}", seed=3, level=2, tree_depth=1)
    simpler = local.step(root, "no idea")
    assert 1 < simpler.view.prompt.count("_") < root.view.prompt.count("_")
    assert local.best_reply(simpler) == local.best_reply(root)


@pytest.mark.parametrize("task", ["basic_arithmetic", "decimal_chain_sum", "products", "maze"])
def test_the_oracle_wins_a_whole_tree_from_a_level_or_an_item(local, task):
    for params in ({"level": 2, "split": "test"}, {"item": {"seed": 42}}):
        end = local.play(f"rg/{task}", seed=1, tree_depth=3, **params)
        assert (end.success, len(end.steps), end.total_reward) == (True, 4, 1.0)
