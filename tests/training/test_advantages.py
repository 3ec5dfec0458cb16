from types import SimpleNamespace

import pytest

from forgerl import Decision, Rollout, Turn
from forgerl_training.grpo.advantages import samples
from forgerl_training.grpo.groups import Assignment, Group


def group(*episodes, env="forge"):
    """Each episode is a list of (name of the decision, prompt, task, reward)."""
    rollouts = []
    for episode in episodes:
        turns = [
            Turn(SimpleNamespace(prompt=prompt, info={"task": task}), Decision(name), paid, {})
            for name, prompt, task, paid in episode
        ]
        rollouts.append(Rollout(SimpleNamespace(observation=SimpleNamespace(env=env)), turns))
    return Group(Assignment({}), rollouts)


def advantages(groups, step_weight, min_std=0.1):
    return {s.decision.text: s.advantage for s in samples(groups, step_weight, min_std)}


# Returns are 6 and 2: their mean is 4 and their spread 2. From "green" on T1, the rewards still
# to come are 5 and 3 (mean 4). "green" on T2 is another state, met once.
WORKED = group(
    [("a1", "new", "T1", 1), ("a2", "green", "T1", 0), ("a3", "green", "T2", 5)],
    [("b1", "new", "T1", -1), ("b2", "green", "T1", 3)],
)


@pytest.mark.parametrize(
    ("step_weight", "expected"),
    [
        (0.0, {"a1": 1, "a2": 1, "a3": 1, "b1": -1, "b2": -1}),
        (1.0, {"a1": 1, "a2": 0.5, "a3": 0, "b1": -1, "b2": -0.5}),
        (0.8, {"a1": 1, "a2": 0.6, "a3": 0.2, "b1": -1, "b2": -0.6}),
    ],
)
def test_advantages_match_a_case_worked_on_paper(step_weight, expected):
    assert advantages([WORKED], step_weight) == pytest.approx(expected)


def test_equal_prompts_of_different_seeds_are_not_compared():
    easy = group([("a", "p", None, 10)], [("b", "p", None, 12)])
    hard = group([("c", "p", None, 0)], [("d", "p", None, 2)])
    assert advantages([easy, hard], 1.0) == pytest.approx({"a": -1, "b": 1, "c": -1, "d": 1})


def test_environments_of_any_reward_scale_weigh_alike():
    forge = group([("a", "p", None, 40)], [("b", "p", None, 0)])
    puzzle = group([("c", "p", None, 1)], [("d", "p", None, 0)], env="puzzle")
    assert advantages([forge, puzzle], 0.5) == pytest.approx({"a": 1, "b": -1, "c": 1, "d": -1})


def test_a_difference_of_one_step_cost_stays_small():
    close = group([("a", "p", None, 40.0)], [("b", "p", None, 39.98)])
    assert advantages([close], 0.5, min_std=1) == pytest.approx({"a": 0.01, "b": -0.01})
