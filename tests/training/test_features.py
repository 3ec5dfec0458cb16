"""What a config's keys add to a run: the mix, curves, rewards, self-critique and twins."""

from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from forgerl_envs.core.errors import RequestError
from forgerl_envs.keyed import Key
from forgerl_training.config_file import read_config
from forgerl_training.config_file.mix_members import spread_reward
from forgerl_training.grpo import plan
from forgerl_training.grpo.groups import Assignment
from forgerl_training.hooks import Hook
from forgerl_training.hooks.critique import Revision, credit
from forgerl_training.hooks.difficulty import Difficulty, level_at
from forgerl_training.hooks.mix import promise
from forgerl_training.model.backend import resolve
from forgerl_training.model.loading import load_actor
from forgerl_training.run import train

CASES = Path(__file__).with_name("cases")
MAZE = [{"env": "logic_maze"}]


class Spy(Hook):
    """Keeps every group that the session plays, for whichever hook."""

    def start(self, session, step):
        self.groups, play = [], session.play

        def watched(*arguments, **options):
            played = play(*arguments, **options)
            self.groups += played.groups
            return played

        session.play = watched


def test_the_mix_prefers_what_is_being_learned_to_what_is_stuck_or_settled():
    def history(*rates):
        return [(1, rate) for rate in rates for _ in range(12)]

    rising, stuck, falling = history(0.25, 0.75), history(0.25, 0.25), history(0.75, 0.25)
    never, always = history(0, 0), history(1, 1)
    assert promise(rising) > 2 * promise(stuck) > 10 * promise(never) > 0
    assert promise(falling) == promise(stuck)
    assert promise(always) == promise(never)
    demoted = [(2, 0.25)] * 12 + [(1, 0.75)] * 12
    assert promise(demoted) == promise(stuck)


def test_a_run_leans_away_from_what_it_always_solves(configure):
    mix = [{"env": "doors", "params": {"flat": True}}, {"env": "doors"}]
    spy = Spy()
    rows = train(configure(environments=mix, mix="progress", groups=8, steps=8), [spy]).rows()
    assert rows[0]["mix"] == {"doors": 0.5, "doors (2)": 0.5}
    assert rows[-1]["mix"]["doors"] < 0.35
    played = Counter(group.assignment.source for group in spy.groups[-40:])
    assert played[0] < played[1] / 1.5


def test_the_curves_rise_from_the_first_level_to_the_last():
    assert [level_at("linear", step, 4, 10) for step in (1, 2, 3, 4)] == [1, 4, 7, 10]
    assert [level_at("exponential", step, 4, 8) for step in (1, 2, 3, 4)] == [1, 2, 4, 8]
    assert level_at("linear", 1, 1, 10) == 1


def test_a_curve_moves_only_the_environments_that_give_no_level(configure):
    mix = [{"env": "doors"}, {"env": "doors", "params": {"level": 5}}]
    config = configure(environments=mix, difficulty_curve="linear", max_level=3, steps=3, groups=6)
    levels = [set(row["environments"]["doors"]["levels"]) for row in train(config).rows()]
    assert levels == [{"1", "5"}, {"2", "5"}, {"3", "5"}]


def test_an_adaptive_run_climbs_and_resumes_where_it_stood(configure):
    settings = {"params": {"flat": True}, "difficulty_curve": "adaptive", "max_level": 2}
    settings |= {"groups": 8, "group_size": 2}
    train(configure(steps=1, **settings))
    rows = train(configure(steps=7, **settings), resume=True).rows()
    levels = [list(row["environments"]["doors"]["levels"]) for row in rows]
    assert [max(played) for played in levels] == ["1", "1", "2", "2", "2", "2", "2"]
    assert any("1" in played for played in levels[2:])


def test_an_adaptive_level_follows_whole_updates_whatever_order_they_end_in(configure, doors):
    config = configure(difficulty_curve="adaptive")
    hook = Difficulty(config, doors.envs())

    def after(level, *successes):
        played = Assignment({"level": level}, source=0)
        hook.observe(None, 0, [SimpleNamespace(assignment=played, success=s) for s in successes])
        return hook.state()["levels"][0]

    assert after(1, *[0] * 16, *[1] * 16) == 1
    assert after(1, *[0.75] * 16) == 2
    assert after(1, *[0] * 16) == 2
    assert after(2, *[0.25] * 15) == 2
    assert after(2, 0.25) == 1


def test_every_key_of_the_sample_file_reaches_the_resets(doors):
    config = spread_reward(read_config(CASES / "arenas.yaml"), doors.envs())
    drawn = {}
    for assignment in plan.draw(config, 60, Key()):
        params = {name: value for name, value in assignment.params.items() if name != "seed"}
        drawn[params.pop("programming_language", params["env"])] = params
    shaped = {"method": "shaped_utility"}
    explored = shaped | {"exploration_bonus": 0.05}
    code = {"env": "code_puzzle", "timeout_ms": 4000, "reward": explored}
    debate = {"opponent_sophistication": "adaptive", "rounds": 6, "reward": explored}
    assert drawn == dict.fromkeys(["python", "javascript", "rust"], code) | {
        "debate_ring": {"env": "debate_ring", **debate},
        "ethics_simulator": {
            "env": "ethics_simulator",
            "cultural_context": "global",
            "reward": shaped,
        },
    }


def test_a_reward_key_is_paid_where_it_is_supported(configure):
    mix = [*MAZE, {"env": "ethics_simulator"}]
    config = configure(environments=mix, reward={"exploration_bonus": 0.05}, groups=4, steps=1)
    (row,) = train(config).rows()
    assert row["environments"]["logic_maze"]["rewards"]["exploration_bonus"] > 0
    assert list(row["environments"]["ethics_simulator"]["rewards"]) == ["correct"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reward": {"exploration_bonus": 0.05}}, "supports the reward key 'exploration_bonus'"),
        ({"twins": True}, "needs an environment with domains"),
        ({"twins": ["law"], "environments": MAZE}, "has the domain 'law'"),
    ],
)
def test_what_no_environment_supports_is_refused_before_a_model_loads(configure, changes, message):
    changes = {"environments": [{"env": "ethics_simulator"}], **changes}
    with pytest.raises(RequestError, match=message):
        train(configure(model="/no/such/model", **changes))


def test_a_teacher_that_explains_itself_still_teaches_a_choice(configure, doors):
    actor = load_actor(resolve(configure())[0])
    seen = doors.reset("logic_maze", seed=3, reward={"explanation_bonus": True}).observation
    label = actor.imitate(seen, "Felix = no\nMove: B")
    assert (label.text, label.moves) == ("B", ("A", "B", "C"))


def test_a_critique_is_credited_by_whether_its_retry_improved():
    def attempt(total):
        return SimpleNamespace(total_reward=total, success=total == 1)

    def advantages(*totals):
        revisions = [Revision(attempt(0.25), n, attempt(total)) for n, total in enumerate(totals)]
        return {sample.decision: sample.advantage for sample in credit(revisions, weight=0.5)}

    assert advantages(1, 0.25, 0.5, 0) == {0: 0.5, 1: -0.5, 2: 0.5, 3: -0.5}
    assert advantages(0, 0.25) == advantages(1, 1) == {}


def test_self_critique_retries_the_failed_problem_and_trains_on_the_critiques(configure):
    spy, meta = Spy(), {"self_critique": True, "critiques": 8, "critique_tokens": 5}
    (row,) = train(configure("with", meta=meta, steps=1), [spy]).rows()
    (plain,) = train(configure("without", steps=1)).rows()
    firsts, retries = spy.groups[:2], [group.rollouts[0] for group in spy.groups[2:]]
    assert Counter(retry.observation.seed for retry in retries) == {
        group.assignment.params["seed"]: 8 for group in firsts
    }
    prompts = [retry.turns[0].observation.prompt for retry in retries]
    assert all("The judge said:\nNext: sign" in prompt for prompt in prompts)
    assert len(set(prompts)) == row["critique"]["critiques"] == 16
    assert row["critique"]["retry_success"] == sum(retry.success for retry in retries) / 16
    assert row["samples"] - plain["samples"] == row["critique"]["trained_on"] > 0
    assert row["reward"] == plain["reward"] and row["grad_norm"] != plain["grad_norm"]


def test_a_critique_with_no_room_in_the_context_is_left_out(configure):
    (row,) = train(configure(meta={"self_critique": True}, context=64, steps=1)).rows()
    assert row["critique"] == {
        "critiques": 0,
        "improved": None,
        "retry_success": None,
        "trained_on": 0,
    }


def test_a_solved_problem_is_played_again_in_another_domain(configure):
    spy = Spy()
    config = configure(environments=MAZE, twins=["legal_argument"], groups=6, steps=1)
    (row,) = train(config, [spy]).rows()
    firsts, twins = spy.groups[:6], spy.groups[6:]
    solved = [g.rollouts[0].record.params for g in firsts if any(r.success for r in g.rollouts)]
    assert 0 < len(solved) == row["twins"]["pairs"] < 6
    assert [twin.rollouts[0].record.params for twin in twins] == [
        params | {"domain": "legal_argument"} for params in solved
    ]
    assert all("Precedent" in twin.rollouts[0].turns[0].observation.prompt for twin in twins)
    assert row["samples"] == sum(len(r.turns) for group in spy.groups for r in group.rollouts)
