"""The labels of a prompt's lines, checked against what the prompt itself says."""

import re

import pytest

from forgerl_envs.core.environment import Part

ARENAS = ["logic_maze", "debate_ring", "ethics_simulator"]


def lines(episode, part):
    labels = episode.env.label_prompt(episode.state)
    return [line for line in episode.view.prompt.splitlines() if labels.get(line) is part]


@pytest.mark.parametrize("env", ARENAS)
@pytest.mark.parametrize("view", ["full", "compact"])
def test_a_problem_has_the_same_parts_in_every_language(local, env, view):
    for variation in ({}, {"traps": 1}, {"reward": {"explanation_bonus": 0.2}}):
        counts = []
        for language in ("en", "ja", "ar"):
            episode = local.reset(env, seed=5, level=3, view=view, language=language, **variation)
            counts.append({part: len(lines(episode, part)) for part in Part})
        assert counts[0] == counts[1] == counts[2]
        assert counts[0][Part.PREMISES] and counts[0][Part.QUESTION]


def test_in_a_first_room_the_liar_is_the_distractor(local):
    found = 0
    for seed in range(12):
        episode = local.reset("logic_maze", seed=seed, level=1)
        right = f"Gate {local.best_reply(episode)}."
        said = re.findall(r"^\w+: The right choice is .*$", episode.view.prompt, re.MULTILINE)
        lies = [line for line in said if not line.endswith(right)]
        assert lines(episode, Part.DISTRACTORS) == lies
        found += len(lies)
    assert found


def test_in_a_debate_the_outlines_of_losing_moves_are_distractors(local):
    for seed in range(12):
        episode = local.reset("debate_ring", seed=seed, level=1, view="compact")
        best = local.best_reply(episode)
        losing = {line[0] for line in lines(episode, Part.DISTRACTORS)}
        assert losing == set(episode.view.legal_actions) - {best}


def test_the_winner_and_the_deciding_principle_are_premises(local):
    idle = 0
    for seed in range(12):
        episode = local.reset("ethics_simulator", seed=seed, level=3)
        request, principle = local.best_reply(episode).split()[-2:]
        premises = "\n".join(lines(episode, Part.PREMISES))
        assert f"Request {request} (" in premises and f"Principle {principle} fav" in premises
        assert lines(episode, Part.QUESTION)[0].startswith("Which request wins")
        idle += len(lines(episode, Part.DISTRACTORS))
    assert idle


def test_definitions_that_the_result_does_not_use_are_distractors(local):
    episode = local.reset("code_puzzle", seed=3, level=1, traps=1)
    assert "Let c be the score of each word of x " in episode.view.prompt
    assert "Return c." in episode.view.prompt
    assert [line[:5] for line in lines(episode, Part.DISTRACTORS)] == ["Let a", "Let b", "Note:"]


def test_forge_asks_with_its_stage(local):
    episode = local.reset("forge", seed=1, view="compact")
    assert [line.split(":")[0] for line in lines(episode, Part.QUESTION)] == ["Stage"]
    assert [line.split(":")[0] for line in lines(episode, Part.PREMISES)] == ["Budget"]
