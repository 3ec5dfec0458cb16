import json

import pytest

from forgerl_envs.core.errors import RequestError
from forgerl_envs.forge import COMPACT_PREFIX, Forge, Move
from forgerl_envs.forge.game.moves import OWN_MOVES
from forgerl_envs.forge.game.reliability import Reliability
from forgerl_envs.forge.project import hidden_scenarios
from forgerl_envs.forge.views.status import read_status, status_of
from forgerl_envs.keyed import Key


def wander(local, seed, level=2, **params):
    """The unfinished episodes along a rollout of `expert` with 30% random moves."""
    episode = local.reset("forge", seed=seed, level=level, **params)
    while not episode.done:
        yield episode
        key = Key().fold(seed, len(episode.steps))
        policy = episode.env.guess if key.fold("dice").chance(0.3) else Forge.policies["expert"]
        episode = local.step(episode, policy(episode.observation(), key))


def test_the_compact_view_is_a_fixed_prefix_and_a_short_status(local):
    statuses = set()
    for seed in range(10):
        for episode in wander(local, seed, view="compact"):
            assert episode.view.prompt.startswith(COMPACT_PREFIX)
            statuses.add(episode.view.prompt.removeprefix(COMPACT_PREFIX))
    assert 10 < len(statuses) < 100
    assert max(len(status.split()) for status in statuses) <= 16
    assert not any(character.isdigit() for character in "".join(statuses))


def test_the_full_view_stands_alone(local):
    episode = local.step(local.reset("forge", seed=3), "intake", "architect", "planner", "qa")
    prompt = episode.view.prompt
    wanted = [item.text for item in episode.state.project.requirements]
    wanted += [move for move in Move if move not in OWN_MOVES]
    wanted += ["T1 (current)", episode.feedback, ", ".join(episode.view.legal_actions)]
    assert [text for text in wanted if text not in prompt] == []


def test_views_do_not_depend_on_hidden_faults_or_reliability(local):
    for episode in wander(local, 5):
        blind = episode.state._replace(planted=(), reliability=Reliability((0.0,) * 9))
        assert episode.env.observe(blind) == episode.view
        assert Forge.snapshot(blind) == Forge.snapshot(episode.state)
    assert episode.state.planted


def test_hidden_scenarios_stay_hidden_until_the_end(local):
    episodes = list(wander(local, 2))
    shown = json.dumps([(e.view.prompt, e.feedback, dict(e.view.info)) for e in episodes])
    assert "tests_passed" not in shown
    assert not any(s.script in shown for s in hidden_scenarios(episodes[0].state.project))
    assert not any("acceptance" in path for path in Forge.snapshot(episodes[-1].state).files)
    with pytest.raises(RequestError, match="Finish the episode"):
        Forge.workspace(episodes[-1].state)


def test_exactly_the_listed_moves_are_legal(local):
    for episode in [*wander(local, 0, 1), *wander(local, 1, 1)]:
        taken = [
            m for m in Move if "invalid_action" not in local.step(episode, m).steps[-1].rewards
        ]
        assert sorted(taken) == sorted(episode.view.legal_actions)


@pytest.mark.parametrize("view", ["full", "compact"])
def test_every_policy_has_a_legal_move_in_any_state(local, view):
    for seed in range(10):
        for episode in wander(local, seed, view=view):
            observation = episode.observation()
            assert read_status(observation.prompt) == status_of(episode.state)
            for policy in Forge.policies.values():
                assert policy(observation, Key()) in observation.legal_actions
            best = local.step(episode, local.best_reply(episode))
            assert "invalid_action" not in best.steps[-1].rewards
