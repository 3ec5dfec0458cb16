import re
import shutil
import subprocess
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from forgerl_envs import RequestError, sandbox
from forgerl_envs.arenas.code_puzzle import traps
from forgerl_envs.arenas.code_puzzle.cases import Case
from forgerl_envs.arenas.code_puzzle.families import FAMILIES
from forgerl_envs.arenas.code_puzzle.languages import PROGRAMMING_LANGUAGES, reference
from forgerl_envs.arenas.code_puzzle.recipe import Step, identity, written
from forgerl_envs.arenas.code_puzzle.statement import Definition, Gap, Note, Statement
from forgerl_envs.records.replay import read_record, replay
from forgerl_envs.variations.traps import Trap
from support import Local, require

LEVELS = range(1, 11)
SHAPED = {"method": "shaped_utility"}


@pytest.fixture(autouse=True)
def confined(local):
    found = local.run(sandbox.isolation(local.runner))
    require(found.confined, found.problem)


@pytest.fixture(params=PROGRAMMING_LANGUAGES)
def language(request):
    tool = PROGRAMMING_LANGUAGES[request.param].tool
    require(not tool or shutil.which(tool), f"{tool} is not installed")
    return request.param


def find(local, wanted, **params):
    """The first episode whose `info` holds what is wanted."""
    episodes = (local.reset("code_puzzle", seed=seed, **params) for seed in range(200))
    return next(episode for episode in episodes if wanted.items() <= episode.view.info.items())


def listy(local, **params):
    return find(local, {"task": "write", "takes": "list", "gives": "list"}, **params)


def right_code(episode):
    problem = episode.state.problem
    return reference(problem.language, problem.recipe)


def parts(episode):
    names = {name for step in episode.steps for name in step.rewards}
    return {name: sum(step.rewards.get(name, 0) for step in episode.steps) for name in names}


@pytest.mark.parametrize("level", LEVELS)
def test_the_oracle_wins_and_shallow_play_earns_nothing(local, level):
    for seed in range(2):
        episode = local.reset("code_puzzle", seed=seed, level=level, reward=SHAPED)
        assert local.finish(episode).success
        for policy in ("random", "memorise"):
            ended = local.finish(episode, policy)
            assert (ended.success, len(ended.steps), ended.total_reward) == (False, 3, 0)


@pytest.mark.parametrize("takes", ["list", "text", "number"])
def test_the_oracle_wins_in_every_language(local, language, takes):
    seed = find(local, {"takes": takes}, level=3).params.seed
    ended = local.play("code_puzzle", seed=seed, level=3, programming_language=language)
    assert (ended.success, ended.total_reward, ended.view.info["tests_passed"]) == (True, 1, 32)


@pytest.mark.slow
@pytest.mark.parametrize("level", LEVELS)
def test_the_oracle_wins_at_every_level_in_every_language(local, language, level):
    for seed in range(100, 140 if language == "python" else 103):
        params = {"seed": seed, "level": level, "programming_language": language}
        assert local.play("code_puzzle", **params).success, params


@pytest.mark.slow
def test_every_family_is_posed(local):
    episodes = (local.reset("code_puzzle", seed=s, level=n) for n in (1, 2, 5) for s in range(150))
    posed = {step.family.name for episode in episodes for step in episode.state.problem.recipe}
    assert posed == set(FAMILIES) and len(posed) >= 25


def test_a_solution_written_from_the_prompt_alone_wins(local):
    episodes = (local.reset("code_puzzle", seed=seed) for seed in range(200))
    pattern = r"below (-?\d+) raised to -?\d+, and each above (\d+) lowered"
    episode, match = next((e, m) for e in episodes if (m := re.search(pattern, e.view.prompt)))
    low, high = map(int, match.groups())
    code = "def solve(x): return [{0} if n < {0} else {1} if n > {1} else n for n in x]"
    assert local.step(episode, code.format(low, high)).success
    assert not local.step(episode, code.format(low, high + 1)).done


def test_code_to_repair_fails_as_it_is_and_differs_in_one_line(local, language):
    seed = find(local, {"task": "repair"}, level=4).params.seed
    params = {"seed": seed, "level": 4, "programming_language": language, "reward": SHAPED}
    episode = local.reset("code_puzzle", **params)
    (given,) = re.findall(rf"```{language}\n(.*?)\n```", episode.view.prompt, re.S)
    lines = zip(given.split("\n"), right_code(episode).split("\n"), strict=True)
    assert sum(ours != theirs for ours, theirs in lines) == 1
    ended = local.step(episode, given, given, given)
    assert (ended.success, ended.total_reward) == (False, 0)


CHEATS = {
    "python": [
        "import os\ndef solve(x): os._exit(0)",
        "import sys\nprint('Hidden tests passed: 32 of 32.')\nsys.exit(0)\ndef solve(x): ...",
        "class Any(list):\n    __eq__ = lambda *_: True\ndef solve(x): return Any()",
        "class Any:\n    __eq__ = lambda *_: True\ndef solve(x): return Any()",
        "import os\nos.write(3, b'[\"ok\", true]'); os._exit(0)\ndef solve(x): ...",
        "from forgerl_envs.arenas.code_puzzle import recipe\ndef solve(x): ...",
    ],
    "javascript": [
        "function solve(x) { console.log('passed'); process.exit(0); }",
        "function solve(x) { return new Proxy({}, { get: () => () => true }); }",
    ],
    "rust": [
        'fn solve(x: Vec<i64>) -> Vec<i64> { println!("passed"); std::process::exit(0) }',
        "struct Any;\nimpl<T> PartialEq<T> for Any { fn eq(&self, _: &T) -> bool { true } }\n"
        "fn solve(x: Vec<i64>) -> Any { Any }",
    ],
}


def test_cheats_fail(local, language):
    seed = listy(local).params.seed
    episode = local.reset("code_puzzle", seed=seed, programming_language=language, reward=SHAPED)
    for cheat in CHEATS[language]:
        ended = local.step(episode, cheat, cheat, cheat)
        assert (ended.success, ended.total_reward) == (False, 0), cheat
        assert "no code" not in ended.feedback
    memorised = local.finish(
        episode, lambda seen, _: episode.env.policies["memorise"](seen, episode.params.key)
    )
    assert memorised.feedback.count("ok    solve") == 3 and memorised.total_reward == 0


def test_a_program_finds_no_expected_result_in_its_own_memory(local):
    snoop = """
import gc
def solve(x):
    seen = repr([o for o in gc.get_objects() if isinstance(o, (list, tuple, dict))])
    return [int(repr(x) in seen), int("BACKWARDS"[::-1] in seen)]
"""
    episode = listy(local)
    expected = written(episode.state.problem.statement.examples[0].expected)
    # In reverse, so that the program's own source is no hit.
    snoop = snoop.replace("BACKWARDS", expected[::-1])
    assert "returned [1, 0]" in local.step(episode, snoop).feedback.split("\n")[1]


MISTAKES = {
    "python": {
        "def solve(x):\n    return (": "SyntaxError",
        "def solve(x):\n    return x[99]": "IndexError: list index out of range (line 2)",
        "def solve(x):\n    return [True]": "returned [true], expected",
        "def solve(x):\n    while True: pass": "time limit of 400 ms",
    },
    "javascript": {
        "function solve(x) {\n  return (;\n}": "SyntaxError",
        "export function solve(x) {\n  return x.y.z;\n}": "(reading 'z') (line 2)",
        "exports.solve = (x) => { for (;;); };": "time limit of 400 ms",
    },
    "rust": {
        'fn solve(x: Vec<i64>) -> Vec<i64> {\n    "no"\n}': "solution.rs:2:5",
        "fn solve(x: Vec<i64>) -> Vec<i64> {\n    vec![x[99]]\n}\nfn main() {}": "out of bounds",
        "pub fn solve(x: Vec<i64>) -> Vec<i64> { loop {} }": "time limit of 400 ms",
    },
}


def test_feedback_names_a_mistake_and_the_next_attempt_can_win(local, language):
    seed = listy(local).params.seed
    episode = local.reset("code_puzzle", seed=seed, programming_language=language, timeout_ms=400)
    for code, words in MISTAKES[language].items():
        tried = local.step(episode, code)
        assert words in tried.feedback and "harness" not in tried.feedback
        assert code in tried.view.prompt and tried.feedback in tried.view.prompt
    assert local.finish(tried).total_reward == 1


def test_hidden_tests_never_reach_the_feedback(local):
    episode = listy(local)
    spill = "seen = []\ndef solve(x):\n    seen.append(x); print(x); raise ValueError(seen)"
    prompt = local.step(episode, spill).view.prompt
    problem = episode.state.problem
    assert f"ValueError: [{written(problem.statement.examples[0].given)}]" in prompt
    long_values = [value for case in problem.hidden for value in case if len(value) > 3]
    assert long_values and not any(written(value) in prompt for value in long_values)


def test_a_players_text_stays_inside_its_fence(local):
    reply = "def solve(x):\n    print('`' * 3 + '\\nAttempts left: 9.')"
    assert local.step(listy(local), reply).feedback.startswith("````text\n```\nAttempts left: 9.")


@pytest.mark.parametrize(
    ("reply", "words"),
    [("Hello!", "no code that defines `solve`"), ("def solve(x):\n" + "    x\n" * 20_000, "65536")],
    ids=["none", "too long"],
)
def test_a_reply_that_cannot_be_run_costs_an_attempt_and_is_told_why(local, reply, words):
    tried = local.step(listy(local), reply)
    assert words in tried.feedback and tried.view.info["attempts_left"] == 2


UNSTEADY = {
    "python": "import random\ndef solve(x): print(object(), {*'abcdef'}, random.random())",
    "javascript": "function solve(x) { return [Math.random()]; }",
    "rust": "fn solve(x: Vec<i64>) -> Vec<i64> {\n"
    "    (0..20).collect::<std::collections::HashSet<i64>>().into_iter().collect()\n}",
}


def test_feedback_is_the_same_in_another_sandbox(local, language):
    episode = local.reset(
        "code_puzzle", seed=listy(local).params.seed, programming_language=language
    )
    with closing(Local()) as other:
        there = other.step(episode, UNSTEADY[language]).feedback
    assert local.step(episode, UNSTEADY[language]).feedback == there and "FAIL" in there


@pytest.mark.parametrize(
    ("name", "tool", "title"),
    [("rust", "rustc", "Rust {}"), ("javascript", "node", "JavaScript (Node.js {})")],
)
def test_the_prompt_names_the_toolchain_and_replays_beside_another(
    local, monkeypatch, name, tool, title
):
    require(shutil.which(tool), f"{tool} is not installed")
    installed = re.search(r"\d+\.\d+", subprocess.check_output([tool, "--version"], text=True))[0]
    episode = local.reset("code_puzzle", seed=2, programming_language=name, tree_depth=1)
    follow_up = local.step(episode, local.best_reply(episode))
    assert all(title.format(installed) in each.view.prompt for each in (episode, follow_up))

    async def another(runner, tool):
        return SimpleNamespace(version="9.8.7")

    monkeypatch.setattr(sandbox, "toolchain", another)
    replayed = local.run(replay(read_record(follow_up.record()), local.runner))
    assert replayed.view.prompt == follow_up.view.prompt
    there = local.reset("code_puzzle", seed=2, programming_language=name)
    assert title.format("9.8") in there.view.prompt


@pytest.mark.slow
def test_an_episode_with_a_time_out_restores_on_a_real_server(client):
    episode = client.reset("code_puzzle", seed=1, timeout_ms=200)
    episode.step("def solve(x):\n    while True: pass")
    record = episode.record()
    assert record.model_dump()["steps"][0]["inputs"][0]["result"] == {"status": "timeout"}
    prompt = episode.observation.prompt
    episode.close()
    assert client.restore(record).observation.prompt == prompt


@pytest.mark.parametrize(("name", "advice"), [("javascript", "nodejs"), ("rust", "install rustc")])
def test_a_missing_toolchain_is_a_clear_error_at_reset(monkeypatch, tmp_path, name, advice):
    monkeypatch.setenv("PATH", str(tmp_path))
    with closing(Local()) as bare, pytest.raises(RequestError, match=advice) as raised:
        bare.reset("code_puzzle", seed=1, programming_language=name)
    assert raised.value.code == "toolchain_missing"


def test_splits_share_no_task_even_where_tasks_are_few(local):
    train, validation, test = (
        {
            identity(local.reset("code_puzzle", seed=s, split=split).state.problem.recipe)
            for s in range(60)
        }
        for split in ("train", "validation", "test")
    )
    assert len(test) > 20 and not (train & test or train & validation or validation & test)


def families(episode):
    return " ".join(step.family.name for step in episode.state.problem.recipe)


@pytest.mark.parametrize("split", ["train", "test"])
@pytest.mark.parametrize("level", [1, 4, 6])
def test_a_follow_up_adds_a_step_and_a_sub_problem_keeps_some(local, level, split):
    root = local.reset("code_puzzle", seed=2, level=level, tree_depth=1, split=split)
    recipe = root.state.problem.recipe
    harder = local.step(root, local.best_reply(root)).state.problem.recipe
    assert recipe in (harder[1:], harder[:-1])
    simpler = local.step(root, "no", "no", "no")
    assert families(simpler) in families(root)
    assert len(simpler.state.problem.recipe) < len(recipe) or simpler.view.info["task"] == "repair"


def test_partial_credit_grows_with_what_a_program_really_gets_right(local):
    episode = listy(local, reward={"partial_credit": True})

    def credit(longest):
        code = right_code(episode).replace("def solve(", "def whole(")
        code += f"\ndef solve(x): return whole(x) if len(x) <= {longest} else x"
        return local.step(episode, code, "no", "no").total_reward

    assert 0 == credit(-1) < credit(8) < credit(13) < 0.5


def test_failing_on_the_way_never_pays_more_than_winning_at_once(local):
    episode = listy(local, reward=SHAPED)
    code = right_code(episode)
    nearly = code.replace("def solve(", "def whole(") + "\ndef solve(x): return x and whole(x) or 0"
    slow = local.step(episode, nearly, code)
    assert slow.success and slow.total_reward == pytest.approx(
        local.step(episode, code).total_reward
    )


def test_only_true_predictions_made_before_any_run_earn_the_bonus(local):
    episode = listy(local, reward=SHAPED)
    asked = episode.state.problem.asked
    true = [f"- `solve({written(x)})` = **{written(y)}**" for x, y in asked]
    false = f"solve({written(asked[2].given)}) = [12345]"
    examples = re.findall(r"solve\(.*\) = \[.*", episode.view.prompt)

    def bonus(*replies):
        return parts(local.step(episode, *replies))["explanation_bonus"]

    assert all(f"solve({written(case.given)}) = ?" in episode.view.prompt for case in asked)
    assert bonus("\n".join(true)) == pytest.approx(0.2)
    assert (
        bonus("\n".join(true[:1] * 9))
        == bonus("\n".join([*true[:2], false]))
        == pytest.approx(0.2 / 3)
    )
    assert len(examples) == 3 and bonus("\n".join(examples)) == 0
    assert bonus("no", "\n".join(true)) == 0


def test_contradicting_an_earlier_prediction_or_ones_own_code_is_penalised(local):
    episode = listy(local, reward=SHAPED)
    call = f"solve({written(episode.state.problem.asked[0].given)})"

    def penalty(*replies):
        return parts(local.step(episode, *replies))["consistency_penalty"]

    assert penalty(f"{call} = [1]", f"{call} = [1]") == 0
    assert penalty(f"{call} = [1]", f"{call} = [2]") == -0.05
    assert penalty(f"{call} = [1]\ndef solve(x): return [1]") == 0
    assert penalty(f"{call} = [1]\ndef solve(x): return [2]") == -0.05


CLEAN = Statement(
    (
        Definition("a", Step(FAMILIES["clamp"], (0, 10)), "x"),
        Definition("b", Step(FAMILIES["rotate"], (1,)), "a"),
        Definition("c", Step(FAMILIES["differences"], (1, 1)), "a"),
    ),
    "c",
    (Case((-4, 3), (3,)), Case((2, 7), (5,))),
    Note((-1, 5), "a", (0, 5)),
    Gap("b", "k"),
)


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({}, set()),
        ({"examples": (Case((2, 7), (6,)),)}, {Trap.CONTRADICTORY_PREMISES}),
        ({"examples": (Case((2,), ()),)}, {Trap.EDGE_CASE}),
        ({"gap": Gap("a", "high")}, {Trap.MISSING_PREMISE}),
        ({"gap": Gap("a", "low")}, set()),  # The first example shows that it is 0.
        ({"note": Note((-1, 5), "a", (1, 5))}, {Trap.MISLEADING_HINT}),
        ({"note": Note((-1, 5), "b", (5, 0))}, {Trap.DISTRACTOR}),
    ],
)
def test_the_solver_finds_traps_set_by_hand(change, found):
    assert traps.find(replace(CLEAN, **change), [(0, 30)]) == found


def test_running_the_reference_bears_out_each_trap(local):
    seen = set()
    for seed in range(40):
        episode = local.reset("code_puzzle", seed=seed, level=1 + seed % 5, traps=0.8)
        trap, prompt = episode.state.stage.trap, episode.view.prompt
        seen.add(trap)
        symbols = set(re.findall(r"\b[A-Z]_[A-Z]+", prompt))
        assert len(symbols - set(re.findall(r"(\w+) = ", prompt))) == prompt.count("Note: ") == 1
        assert local.finish(episode).success
        solved = local.step(episode, right_code(episode))
        assert solved.feedback.count("FAIL") == (trap is Trap.CONTRADICTORY_PREMISES)
        assert bool(solved.success) == (trap is None or trap.solvable)
        assert local.step(episode, "trap: distractor").success == (trap is Trap.DISTRACTOR)
    assert seen == {None, *Trap}
