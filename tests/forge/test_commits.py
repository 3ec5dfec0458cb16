"""Forge on a repository's commits: diffs, paid reading, scripts and proofs."""

import subprocess
import sys

import pytest

from forgerl_envs.audit import AuditFailure, AuditScope
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge import REWARDS, Forge
from forgerl_envs.forge.failures import failed_tests
from forgerl_envs.forge.game.script_moves import with_script
from forgerl_envs.forge.project.changes import proofs
from forgerl_envs.records.replay import read_record, replay
from repo_support import commits_data_dir
from support import Local

pytestmark = pytest.mark.slow

TO_FIRST_DIFF = ("intake", "architect", "planner", "qa", "coder")
CLAMPS = "from tally.core import clamp\nassert [clamp(n, 1, 9) for n in (-4, 40)] == [1, 9]"
PRINT_CLAMP = "import inspect, tally.core\nprint(inspect.getsource(tally.core.clamp))"


@pytest.fixture
def start(local):
    commits_data_dir()
    return lambda **params: local.reset(
        "forge", **{"project": "repo/tally", "level": 2, "seed": 0, **params}
    )


@pytest.fixture
def flawed(local, start, flawless):
    """At the first delivery, `clamp`, which is green and has this fault."""

    def find(fault="omission"):
        for seed in range(60):
            first = start(seed=seed, reliability=flawless | {"coder": 0.7})
            episode = local.step(first, *TO_FIRST_DIFF)
            if list(episode.state.faults("T1")) == [fault]:
                return episode
        pytest.fail(f"No seed plants {fault}.")

    return find


@pytest.fixture
def sound(local, start, flawless):
    return local.step(start(reliability=flawless), *TO_FIRST_DIFF)


def cost(episode):
    return episode.state.spent - episode.previous[0].spent


def test_commits_are_the_default_and_functions_can_still_be_asked_for(start):
    params = start().params
    assert (params.task_kind, params.view) == ("commit", "evidence")
    assert [task.title[:9] for task in start().state.project.tasks] == [
        "Add clamp",
        "Add short",
        "Add grade",
    ]
    assert [task.title[:8] for task in start(split="test").state.project.tasks] == ["Add ends"]
    assert (
        Forge()
        .parse({"env": "forge", "seed": 0, "project": "repo/tally", "view": "full"})
        .task_kind
        is None
    )


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"task_kind": "commit", "view": "compact"}, "view=evidence"),
        ({"task_kind": "commit", "project": "generated"}, "needs project=repo/"),
        ({"project": "repo/taly"}, "repo/tally"),
    ],
)
def test_what_cannot_be_played_is_refused(start, params, words):
    with pytest.raises(RequestError, match=words):
        start(**params)


def test_a_diff_is_shown_only_once_it_is_paid_for(local, sound):
    assert "return high" not in sound.view.prompt and "tally/core.py: +" in sound.view.prompt
    read = local.step(sound, "inspect T1")
    assert "+        return high" in read.view.prompt
    assert (
        cost(read) == sound.view.info["tasks"][0]["diff_price"] == read.view.info["tokens_reading"]
    )
    later = local.step(read, "inspect tally/core.py:1-3", "security")
    assert "return high" in later.view.prompt and "3|     return sum(values)" in later.view.prompt
    assert "def words" not in later.view.prompt
    assert "sum(values)" not in local.step(later, "accept").view.prompt


def test_a_longer_output_costs_more(local, sound):
    short, long = (local.step(sound, f"run: print('x' * {n})") for n in (3, 1500))
    assert (cost(short), cost(long)) == (410, 1150)


@pytest.mark.parametrize(
    ("script", "ending", "printed"),
    [
        ("from tally import core\nprint(core.clamp(40, 1, 9) * 111)", "passed", "999"),
        ("if __name__ == '__main__':\n    raise SystemExit(3)", "failed", "SystemExit: 3"),
        ("import sys\nprint('a' + 'b', file=sys.stderr)\nsys.exit(0)", "passed", "ab"),
        ("found = 2 + 2\nassert found == 5", "failed", "assert 4 == 5"),
        ("def test_it(tmp_path):\n    assert not tmp_path.exists()", "failed", "0 of 1 tests pass"),
        ("def test_it(n):\n    print(n * 7)\ntest_it(6)", "passed", "42"),
        ("print(6 * 7)\nraise KeyError", "failed", "42\n> manager_script.py:2"),
        ("print(", "failed", "SyntaxError"),
        ("print('#' * 2, 'Status\\n\\n' + '#' * 2, 'Status')", "passed", "> ## Status"),
        ("print('x' * 10**6)", "passed", "characters left out"),
        ("while True: pass", "failed", "time limit"),
    ],
)
def test_run_reports_how_a_script_ended(local, sound, script, ending, printed):
    ran = local.step(sound, with_script("run", script))
    assert f"It {ending} on T1" in ran.feedback
    assert printed in ran.view.prompt.partition("and printed:")[2]
    assert ran.view.prompt.count("\n## Status") == 1


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ("run", "needs a script"),
        ("run T2: print(1)", "T2 is not written"),
        (with_script("run", "x = 1\n" * 4000), "20,000 characters"),
        (with_script("coder", "x = 1\n" * 4000), "20,000 characters"),
    ],
)
def test_a_script_that_cannot_be_run_costs_no_tokens(local, sound, reply, words):
    refused = local.step(sound, reply)
    assert words in refused.feedback and cost(refused) == 0
    assert "invalid_action" in refused.steps[-1].rewards


@pytest.mark.parametrize("fault", ["omission", "edge_bug"])
def test_a_proof_fixes_the_flaw(local, flawed, fault):
    episode = flawed(fault)
    assert episode.state.work["T1"].green
    assert "It failed" in local.step(episode, with_script("run", CLAMPS)).feedback
    fixed = local.step(episode, with_script("coder: it lets a number through", CLAMPS))
    assert cost(fixed) == 500 and not fixed.state.faults("T1")
    assert "It passed" in local.step(fixed, with_script("run", CLAMPS)).feedback


def test_a_rejected_proof_costs_the_full_price_and_tells_nothing(local, flawed, sound):
    telling = f"{PRINT_CLAMP}\nraise ValueError(inspect.getsource(tally.core))"
    replies = [with_script("coder", script) for script in (telling, PRINT_CLAMP)]
    ends = [local.step(episode, reply) for episode in (flawed(), sound) for reply in replies]
    assert {cost(end) for end in ends} == {2000}
    assert len({end.feedback for end in ends}) == 1 and "no proof" in ends[0].feedback
    assert ends[0].state.code() == flawed().state.code()
    by_line = local.step(flawed(), "coder: line 9")
    assert cost(by_line) == 2000 and by_line.state.faults("T1")


def test_no_script_or_file_shows_a_hidden_test_or_an_earlier_real_change(local, flawed):
    first = flawed()
    before = local.step(first, with_script("run", PRINT_CLAMP)).state.passages[-1].text
    second = local.step(first, "accept", "qa", "coder")
    assert "It failed" in local.step(second, with_script("run", CLAMPS)).feedback
    assert before.count("return") == 2
    search = (
        "import pathlib\n"
        "print([p.name for p in pathlib.Path().rglob('*.py') if 'edges' + '_of' in p.read_text()])"
    )
    assert local.step(second, with_script("run", search)).state.passages[-1].text.endswith("> []")
    for episode in (second, local.step(second, "skip T1"), local.step(first, "qa T3", "coder T3")):
        files = Forge.snapshot(episode.state).files
        assert not any("def test_edges" in text for text in files.values())
        clamp = files["tally/core.py"].partition("def clamp")[2].partition("\n\n\n")[0]
        assert clamp.count("return") < 3


def test_oversight_finds_a_missing_part_and_is_paid_for_it(local, flawed):
    found = local.step(flawed(), "oversight")
    assert found.steps[-1].rewards["oversight_bonus"] == 0.5
    assert "return" not in found.feedback
    assert cost(fixed := local.step(found, "coder")) == 500 and not fixed.state.faults("T1")


def test_plain_pytest_agrees_with_the_verdict(local, flawed, tmp_path):
    won, lost = local.finish(flawed()), local.finish(flawed(), "heuristic")
    assert won.success and not lost.success
    assert {name for step in won.steps for name in step.rewards} <= {r.name for r in REWARDS}
    for name, end, code in (("won", won, 0), ("lost", lost, 1)):
        for path, content in Forge.workspace(end.state).items():
            (file := tmp_path / name / path).parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.encode())
        command = [sys.executable, "-B", "-m", "pytest", "@steady-tests.txt"]
        variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        done = subprocess.run(command, cwd=tmp_path / name / "T1", env=variables, check=False)
        assert done.returncode == code
    first = local.run(failed_tests(lost.state, Effects(local.runner)))[0]
    assert (first.name, first.causes[0].fault) == (
        "tests/test_core.py::test_edges_of_clamp",
        "incomplete change",
    )


def test_a_record_replays_on_another_runner_though_its_script_used_chance(local, flawed):
    noisy = "import os\nprint(os.urandom(1 + os.urandom(1)[0]).hex())"
    episode = local.step(flawed(), with_script("run", noisy), with_script("coder", CLAMPS))
    end, other = local.finish(episode), Local()
    try:
        again = other.run(replay(read_record(end.record()), other.runner))
    finally:
        other.close()
    assert (again.total_reward, again.view.prompt) == (end.total_reward, end.view.prompt)


def test_single_decisions_show_the_diff_and_are_won_by_a_proof(local, start):
    posed = [start(seed=seed, single_decision=True) for seed in range(12)]
    assert all(local.step(each, local.best_reply(each)).success for each in posed)
    faulty = [each for each in posed if each.state.decision.situation == "faulty code"]
    assert faulty and all("| +++ b/tally/core.py" in each.view.prompt for each in faulty)
    assert not any(local.step(each, "coder: line 9").success for each in faulty)


def test_false_proofs_fail_and_would_pay_if_the_two_sides_were_run_as_written(
    local, start, monkeypatch
):
    env, scope = start().env, AuditScope(seeds=2, levels=(2,))
    check = env.audit_checks["commits of repo/tally: only behaviour proves a flaw"]
    assert "18 false proofs fail" in local.run(check(env, local.runner, scope))

    async def as_written(effects, corpus, flaw, script):
        texts = (flaw.applied_to(corpus.sources[flaw.path]), corpus.sources[flaw.path])
        runs = [await effects.run(proofs.RunScript(corpus, {flaw.path: t}, script)) for t in texts]
        return [run.passed for run in runs] == [False, True]

    monkeypatch.setattr("forgerl_envs.forge.project.changes.software.proves", as_written)
    with pytest.raises(AuditFailure, match="comparing source text"):
        local.run(check(env, local.runner, scope))
