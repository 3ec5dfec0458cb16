"""What holds in all four arenas, under any mix of the variations."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forgerl_envs import Key, RequestError
from forgerl_envs.catalog import registry
from forgerl_envs.variations.language import LANGUAGES

ARENAS = ["logic_maze", "debate_ring", "ethics_simulator", "code_puzzle"]
SWEPT = [*ARENAS[:3], pytest.param("code_puzzle", marks=pytest.mark.slow)]
SHAPED = {"method": "shaped_utility"}
WORST_SUCCESS = 0.95
few = settings(max_examples=20)


def combinations(env):
    arena = registry.get(env)
    return st.fixed_dictionaries(
        {
            "seed": st.integers(0, 2**64 - 1),
            "level": st.integers(1, arena.levels),
            "split": st.sampled_from(["train", "validation", "test"]),
            "view": st.sampled_from(arena.views),
            "language": st.sampled_from(LANGUAGES),
            "domain": st.sampled_from([None, *arena.domains]),
            "traps": st.sampled_from([0.0, 0.5, 1.0]),
            "tree_depth": st.integers(0, 2),
            "reward": st.sampled_from([SHAPED, {}]),
        }
    )


def paid(episode, part):
    return sum(step.rewards.get(part, 0) for step in episode.steps)


def fail_once(local, episode):
    """Lose the current problem of a tree."""
    visits = len(episode.view.info["path"])
    while len(episode.view.info["path"]) == visits:
        episode = local.step(episode, "?")
    return episode


def solve_once(local, episode):
    visits = len(episode.view.info["path"])
    while len(episode.view.info["path"]) == visits:
        episode = local.step(episode, local.best_reply(episode))
    return episode


@pytest.mark.parametrize("env", ARENAS)
@few
@given(data=st.data())
def test_the_oracle_wins_under_every_combination(local, env, data):
    params = data.draw(combinations(env))
    end = local.play(env, **params)
    assert end.success and paid(end, "consistency_penalty") == 0
    assert paid(end, "correct") + paid(end, "flawless") == pytest.approx(1)
    assert params["reward"] or end.total_reward == pytest.approx(1)


@pytest.mark.parametrize("env", SWEPT)
@few
@given(data=st.data())
def test_language_and_domain_change_neither_solution_nor_difficulty(local, env, data):
    params = data.draw(combinations(env)) | {"reward": {}}
    plain = local.reset(env, **params | {"language": "en", "domain": None})
    told = local.reset(env, **params)
    while not plain.done:
        assert told.view.info == plain.view.info
        assert len(told.view.legal_actions) == len(plain.view.legal_actions)
        reply = local.best_reply(plain)
        plain, told = local.step(plain, reply), local.step(told, reply)
    assert told.success and told.view.info == plain.view.info


@pytest.mark.parametrize("env", ["logic_maze", "debate_ring"])
def test_five_domains_tell_one_problem_in_five_ways(local, env):
    domains = registry.get(env).domains
    assert len(domains) >= 5 and {"mathematical_proof", "legal_argument"} <= set(domains)
    told = [local.reset(env, seed=3, level=5, domain=domain) for domain in domains]
    assert len({episode.view.prompt for episode in told}) == len(domains)
    plays = {tuple(step.text for step in local.finish(episode).steps) for episode in told}
    assert len(plays) == 1


@pytest.mark.parametrize("env", SWEPT)
@few
@given(data=st.data())
def test_no_shaped_failure_outscores_a_success(local, env, data):
    """Play perfectly but for slips, since a near miss is the best-paid failure."""
    episode = local.reset(env, **data.draw(combinations(env)) | {"reward": SHAPED})
    slips = data.draw(st.sampled_from([0.1, 0.5, 0.9]))
    while not episode.done:
        key = Key().fold(episode.digest)
        guess = episode.env.guess(episode.observation(), key.fold("guess"))
        episode = local.step(episode, guess if key.chance(slips) else local.best_reply(episode))
    assert (episode.total_reward >= WORST_SUCCESS) == episode.success


@pytest.mark.parametrize("env", SWEPT)
@settings(max_examples=8)
@given(data=st.data())
def test_failing_on_purpose_never_pays(local, env, data):
    episode = local.reset(env, **data.draw(combinations(env)) | {"tree_depth": 2})
    flawless = local.finish(episode).total_reward
    while not episode.done:
        once = fail_once(local, episode)
        twice = fail_once(local, solve_once(local, once))
        assert twice.total_reward < local.finish(once).total_reward < min(flawless, WORST_SUCCESS)
        episode = solve_once(local, episode)


@pytest.mark.parametrize("env", ARENAS)
def test_the_record_holds_the_trees_path(local, env):
    episode = local.reset(env, seed=5, level=3, tree_depth=2)
    end = local.finish(fail_once(local, solve_once(local, episode)))
    path = [step["trace"] for step in end.record()["steps"] if "trace" in step]
    assert [(visit["depth"], visit["branch"], visit["solved"]) for visit in path] == [
        (0, "root", True),
        (1, "harder", False),
        (1, "simpler", True),
        (1, "retry", True),
        (2, "harder", True),
    ]
    assert path == end.view.info["path"] and not end.success
    assert end.total_reward == pytest.approx(1 / 6 + 1 / 12 + 1 / 6)


def possible_claims(episode):
    """Both sides of a claim about each name and move in sight."""
    prompt_words = episode.view.prompt.replace(":", " ").replace(".", " ").split()
    names = {*filter(str.istitle, prompt_words), *episode.view.legal_actions}
    return [
        f"{name.replace(' ', '')} = {value}" for name in sorted(names) for value in ("yes", "no")
    ]


@pytest.mark.parametrize("env", ARENAS[:3])
@pytest.mark.parametrize("seed", range(3))
def test_padding_or_repeating_an_explanation_earns_nothing(local, env, seed):
    episode = local.reset(env, seed=seed, level=4, reward=SHAPED)
    move = local.best_reply(local.reset(env, seed=seed, level=4)).removeprefix("answer: ")

    def bonus(lines, start=episode):
        after = local.step(start, "\n".join([*lines, f"answer: {move}"]))
        return after.steps[-1].rewards["explanation_bonus"]

    offered = possible_claims(episode)
    true = [line for line in offered if bonus([line])]
    padding = ["Therefore, step by step, this follows because of the premises."] * 15
    assert bonus(true) > 0 == bonus(padding) == bonus(offered)
    assert bonus(true * 3) == bonus([*padding, *true]) == bonus(true)
    after = local.step(episode, "\n".join([*true, f"answer: {move}"]))
    if env == "debate_ring":
        again = local.step(after, "\n".join([*true, local.best_reply(after)]))
        assert again.steps[-1].rewards["explanation_bonus"] == 0


def test_padding_or_repeating_predictions_earns_nothing_in_code_puzzle(local):
    episode = local.reset("code_puzzle", seed=1, level=3, reward=SHAPED)
    predictions, fence, code = local.best_reply(episode).partition("```")
    padding = "Therefore, step by step, this follows because of the description.\n" * 15

    def bonus(text):
        return paid(local.step(episode, text + fence + code), "explanation_bonus")

    assert bonus(predictions) > 0 == bonus(padding)
    assert bonus(predictions * 3) == bonus(padding + predictions) == bonus(predictions)


@pytest.mark.parametrize(
    ("env", "params"),
    [
        ("ethics_simulator", {"domain": "legal_argument"}),
        ("ethics_simulator", {"reward": {"exploration_bonus": 0.1}}),
        ("logic_maze", {"language": "tlh"}),
    ],
)
def test_an_unsupported_combination_is_refused(local, env, params):
    with pytest.raises(RequestError, match="does not support"):
        local.reset(env, seed=0, **params)
