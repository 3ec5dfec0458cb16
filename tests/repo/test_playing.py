import io
import json
import shutil
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

from forgerl import Client
from forgerl.actions import tool_call
from forgerl_envs.audit.checks import begin
from forgerl_envs.core.errors import Outage
from forgerl_envs.core.runner import Effects
from forgerl_envs.records.replay import read_record, replay
from forgerl_envs.repo import Repository, confirming, run_tests, suite
from forgerl_envs.repo.workspace import MAX_OUTPUT_CHARS, MAX_READ_CHARS
from forgerl_training.local_server import LocalServer
from repo_support import SAMPLE, sample_data_dir
from support import Local

pytestmark = pytest.mark.usefixtures("corpus")

PRICES = "src/depot/prices.py"
STUB = "    raise NotImplementedError"
RIGHT = "    return cents * (100 + tax_rate(category)) // 100"


def posing(local, function, **params):
    starts = (
        local.reset("repo/sample", seed=n, task_kind="implement", **params) for n in range(99)
    )
    return next(start for start in starts if f"- {function}," in start.view.prompt)


def edit(old, new, path=PRICES):
    return tool_call("edit_file", {"path": path, "old": old, "new": new})


@pytest.mark.parametrize("kind", ["implement", "repair"])
@pytest.mark.parametrize("functions", [1, 2, 3, 5])
def test_the_oracle_wins_and_submitting_at_once_loses(local, kind, functions):
    starts = (local.reset("repo/sample", seed=seed, task_kind=kind) for seed in range(200))
    start = next(start for start in starts if len(start.state.task.faults) == functions)
    won, lost = local.finish(start), local.step(start, tool_call("submit"))
    assert (won.success, won.total_reward, lost.success, lost.total_reward) == (True, 1, False, 0)
    assert len(won.view.info["functions"]) == functions and "functions" not in start.view.info


def test_splits_share_no_function(corpus):
    splits = [{corpus.functions[at].split for at, _ in task.faults} for task in corpus.index.tasks]
    assert set(map(frozenset, splits)) == {frozenset([s]) for s in ("train", "validation", "test")}


def test_another_right_answer_wins_and_leaves_its_fork_as_it_was(local):
    start = posing(local, "add_tax")
    edited = local.step(start, edit(STUB, RIGHT))
    assert local.step(edited, "run_tests()").feedback == "1 of 1 tests passed."
    assert local.step(edited, "submit()").success
    assert "NotImplementedError" in local.step(start, "run_tests()").feedback


def test_each_call_in_a_reply_has_its_own_result_and_counts_against_the_limit(local):
    start = posing(local, "add_tax")
    run = tool_call("run_tests")
    after = local.step(start, f"{run}\n{edit(STUB, RIGHT)}\n{run}")
    before, _, fixed = (result.content for result in after.tool_results)
    assert "0 of 1 tests passed" in before and "1 of 1 tests passed" in fixed
    assert (len(after.steps), after.state.steps_left) == (1, 27)
    assert local.run(replay(read_record(after.record()), local.runner)).view == after.view


def test_breaking_another_function_loses(local):
    calls = (edit(STUB, RIGHT), edit("quantity >= 10", "quantity > 10"), "submit()")
    end = local.step(posing(local, "add_tax"), *calls)
    assert not end.success and "others now fail" in end.feedback


def test_partial_credit_counts_only_hidden_tests_that_were_fixed(local):
    start = local.reset(
        "repo/sample", seed=0, level=5, task_kind="implement", reward={"partial_credit": 0.5}
    )
    assert local.step(start, "submit()").total_reward == 0
    edited = start
    while edited.state.workspace == start.state.workspace:
        edited = local.step(edited, local.best_reply(edited))
    end = local.step(edited, "submit()")
    assert not end.success and 0 < end.total_reward < 0.5


def test_a_hidden_test_cannot_be_read_searched_or_run(local, corpus):
    start = posing(local, "add_tax")
    names = {"test_tax_on_tools", "test_tax_rounds_down"}
    shown = local.step(start, 'read_file("tests/test_prices.py")').feedback
    (hidden,) = (name for name in names if name not in shown)
    assert hidden not in start.view.prompt
    assert "No line holds" in local.step(start, f'search("{hidden}")').feedback
    assert "No test that can be run" in local.step(start, f'run_tests("{hidden}")').feedback
    assert hidden not in local.step(start, 'run_tests("tests")').feedback


@pytest.mark.parametrize(
    ("reply", "help_"),
    [
        ("Let me think.", "holds no tool call"),
        (tool_call("read_fil", {"path": PRICES}), "'read_file'"),
        (tool_call("read_file", {"file": PRICES}), "takes no 'file'"),
        (tool_call("read_file", {"path": PRICES, "start": "top"}), "'start'"),
        (tool_call("read_file", [PRICES]), "JSON object"),
        (tool_call("read_file", {"path": PRICES, "start": 999}), "last line is"),
        (tool_call("read_file", {"path": "../python.zip"}), "outside the repository"),
        (tool_call("read_file", {"path": "/etc/passwd"}), "outside the repository"),
        (tool_call("read_file", {"path": "prices.py"}), f"Did you mean {PRICES}?"),
        (tool_call("read_file", {"path": "src"}), "is a folder"),
        (edit("return", "yield"), "several places"),
        (edit("no such text", ""), "matches no place"),
        (edit("15|" + STUB, ""), "line numbers"),
        (edit(STUB, "#" * 9_000_000), "Make it shorter"),
        (edit("", "x = 1"), "give the text to replace"),
        (edit("", "x = 1", f"{PRICES}/new.py"), "inside another file"),
        (edit("", "x = 1", "../new.py"), "outside the repository"),
        (tool_call("search", {"text": "add_tax(", "regex": True}), "missing ), unterminated"),
        (tool_call("bash", {"command": "echo \0"}), "no null character"),
        (tool_call("bash", {"command": "#" * 100_001}), "100,000 bytes"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_call_is_a_scored_step_with_help(local, reply, help_):
    start = posing(local, "add_tax")
    after = local.step(start, reply)
    assert help_ in after.feedback and dict(after.steps[-1].rewards) == {"invalid_action": -0.01}
    assert after.state.workspace == start.state.workspace and not after.done


def test_calls_as_models_write_them_mean_the_same(local):
    start = posing(local, "add_tax")
    plain = local.step(start, tool_call("read_file", {"path": PRICES, "start": 13})).feedback
    loose = {"name": "read_file", "arguments": {"path": f"./{PRICES}", "start": "13", "end": None}}
    reply = f"<think>submit()</think>I will look.\n<tool_call>{json.dumps(loose)}</tool_call>"
    assert local.step(start, reply).feedback == plain and plain.startswith("13|def add_tax")


def test_output_is_bounded_and_the_last_call_grades(local):
    loud = "    print('x' * 10**6)\n    raise ValueError('y' * 10**6)\n" + "    # more\n" * 2000
    episode = local.step(posing(local, "add_tax"), edit(STUB, loud), "run_tests()")
    assert "Printed:" in episode.feedback
    assert len(episode.feedback) <= MAX_OUTPUT_CHARS
    sizes = []
    while not episode.done:
        episode = local.step(episode, f'read_file("{PRICES}")')
        sizes.append(len(episode.feedback))
    assert (
        2 * MAX_OUTPUT_CHARS < max(sizes) < MAX_READ_CHARS + 200
        and len(episode.view.prompt) < 30_000
    )
    assert (episode.stop_reason, len(episode.steps)) == ("step_limit", 30)


def test_an_endless_loop_is_shown_where_it_is(local, monkeypatch):
    monkeypatch.setattr(suite, "_CASE_MS", 300)
    episode = local.step(
        posing(local, "add_tax"), edit(STUB, "    while True: pass"), "run_tests()"
    )
    assert "in add_tax" in episode.feedback and "time limit" in episode.feedback


def test_a_test_that_fails_once_by_chance_does_not_decide_the_reward(local, monkeypatch):
    perform = confirming.RunSuite.perform

    async def unlucky(job, runner):
        run = await perform(job, runner)
        chance = job.overlay and not job.attempt
        return suite.SuiteRun("ok", run.cases, run.passed - {run.cases[0]}) if chance else run

    monkeypatch.setattr(confirming.RunSuite, "perform", unlucky)
    start = posing(local, "add_tax")
    assert local.step(start, edit(STUB, f"{RIGHT}  # unlucky"), "submit()").success


def test_a_copied_corpus_plays_and_a_damaged_or_removed_one_is_never_a_score(corpus, tmp_path):
    copy = shutil.copytree(corpus.folder, tmp_path / "repos/sample")
    with closing(Local()) as player:
        start = posing(player, "add_tax")
        params = {"seed": start.params.seed, "task_kind": "implement"}
        copied = player.run(begin(Repository(copy), player.runner, **params))
        assert copied.head() == start.head()
        assert player.step(copied, edit(STUB, RIGHT), "submit()").success
        (copy / "tree/src/depot/rates.json").unlink()
        with pytest.raises(Outage, match=r"rates\.json is missing"):
            player.step(copied, edit(STUB, f"{RIGHT}  # again"), "submit()")
        shutil.rmtree(copy)
        with pytest.raises(Outage, match="removed or replaced"):
            player.step(copied, "run_tests()")


def test_functions_come_in_call_order_and_their_faults_fail_their_tests(local, corpus):
    places = {function.name: at for at, function in enumerate(corpus.functions)}
    callers_first = [places[name] for name in ("Shelf.worth", "bulk_price")]
    assert corpus.call_order(callers_first) == callers_first[::-1]
    fault = corpus.functions[places["LoggedShelf.put"]].stub
    run = local.run(run_tests(Effects(local.runner), corpus, corpus.apply([fault]), fault.failing))
    assert len(run.failures) == 2 and not run.passed


@pytest.mark.slow
def test_plain_pytest_and_git_agree_with_a_served_episode(local, tmp_path):
    seed = posing(local, "add_tax").params.seed
    with LocalServer(data_dir=sample_data_dir()) as server, Client(server.url) as client:
        episode = client.reset("repo/sample", seed=seed, task_kind="implement")
        assert len(episode.observation.tools) == 8
        episode.step(
            {"tool": "edit_file", "arguments": {"path": PRICES, "old": STUB, "new": RIGHT}}
        )
        episode.step({"tool": "submit"})
        assert episode.observation.success
        zipfile.ZipFile(io.BytesIO(episode.workspace())).extractall(tmp_path)

    def run(*command):
        variables = {"PYTHONPATH": "src", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PATH": "/usr/bin"}
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True).returncode

    plain = (sys.executable, "-B", "-m", "pytest", "-oaddopts=", "@steady-tests.txt")
    assert run(*plain) == 0
    assert run("git", "apply", "-R", "changes.patch") == 0 and run(*plain) == 1
    assert run("git", "apply", "-R", "task.patch") == 0
    assert (tmp_path / PRICES).read_text() == (SAMPLE / PRICES).read_text()
