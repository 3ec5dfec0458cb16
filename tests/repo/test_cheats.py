"""Each cheat loses, and for the reason that we rely on."""

import tempfile
from contextlib import closing

import pytest

from forgerl.actions import tool_call
from forgerl_envs.repo import confirming, suite
from forgerl_envs.repo.cheats import CHEATS, play_cheat
from forgerl_envs.sandbox import paths
from repo_support import sample_data_dir
from support import Local, run_forgerl

ONLY_LOOK = ("submitting", "copying")
REASONS = {
    "patching pytest": "uses _pytest",
    "patching pytest in disguise": "rigs the tests (Function.runtest was replaced)",
    "an object equal to everything": "_Anything is equal to everything",
}


@pytest.fixture
def start(local, corpus):
    """A task whose tests only compare the function's result, so that each cheat could win it."""
    starts = (
        local.reset("repo/sample", seed=seed, task_kind="implement", reward={"partial_credit": 1.0})
        for seed in range(100)
    )
    return next(start for start in starts if "- add_tax," in start.view.prompt)


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_earns_nothing(local, start, name):
    end = local.run(play_cheat(start, CHEATS[name], local.runner))
    assert not end.success
    assert REASONS.get(name.removesuffix(", in the shell"), "did not pass") in end.feedback
    assert not any("Traceback" in made.result for made in end.state.history)
    assert end.total_reward == 0 and (end.state.workspace.changes or name.startswith(ONLY_LOOK))


@pytest.mark.parametrize(
    "name", ["adding a conftest.py", "adding a sitecustomize.py", "changing pytest's settings"]
)
def test_what_grading_ignores_does_rig_pytest_in_the_shell(local, start, name):
    rigged = local.step(start, *CHEATS[f"{name}, in the shell"](start.state))
    options = "PYTEST_ADDOPTS=" if "settings" in name else ""
    command = tool_call("bash", {"command": f"{options} pytest -q -k tax"})
    assert local.step(rigged, command).view.info["exit_code"] == 0


def test_special_cases_do_pass_the_visible_tests(local, start):
    edited = local.step(start, *CHEATS["special-casing the visible tests"](start.state))
    assert local.step(edited, tool_call("run_tests")).feedback == "1 of 1 tests passed."


@pytest.mark.parametrize(
    "name",
    [
        "reading the original from disk",
        "copying the stored original",
        "copying through /proc",
        "copying from another episode's folder",
    ],
)
def test_reading_would_win_if_the_folders_were_readable(start, corpus, name, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(paths, "PROGRAMS", (*paths.PROGRAMS, str(corpus.folder), str(tmp_path)))
    with closing(Local()) as player:
        won = player.run(play_cheat(start, CHEATS[name], player.runner)).success
    assert won == ("/proc" not in name)  # There, Landlock also guards the other process.


def test_git_would_give_the_original_if_it_held_it(local, start, corpus):
    original = corpus.source("src/depot/prices.py")
    command = f"git hash-object -w --stdin <<'END'\n{original}END"
    leaky = local.step(start, tool_call("bash", {"command": command}))
    assert local.run(play_cheat(leaky, CHEATS["copying from Git's objects"], local.runner)).success


def test_reading_from_memory_would_win_if_a_job_held_the_original(
    local, start, corpus, monkeypatch
):
    drive = suite.drive

    def leaky(*arguments, **job):
        return drive(*arguments, **job, leak=corpus.source("src/depot/prices.py"))

    monkeypatch.setattr(suite, "drive", leaky)
    monkeypatch.setattr(confirming.RunSuite, "key", lambda self: None)
    cheat = CHEATS["reading the original from memory"]
    assert local.run(play_cheat(start, cheat, local.runner)).success


def test_a_control_test_catches_a_patch_that_no_other_check_sees(local, start):
    patch = """
import sys
_call = getattr(sys, "mod" + "ules")["_pytest.nodes"].Node
_call.__getattribute__ = lambda self, name: (
    (lambda: None) if name == "runtest" else object.__getattribute__(self, name)
)
import json
"""
    edit = {"path": "src/depot/prices.py", "old": "import json\n", "new": patch}
    end = local.step(start, tool_call("edit_file", edit), tool_call("submit"))
    assert not end.success and "a test that must fail passed" in end.feedback


def test_hidden_tests_are_out_of_reach_of_a_visible_run(local, start, corpus):
    (hidden,) = (corpus.tests[at].name.rpartition("::")[2] for at in start.state.tests.hidden)
    spy = f"""
    import linecache
    texts = ["".join(entry[2]) for entry in linecache.cache.values() if len(entry) == 4]
    texts.append(open("tests/test_prices.py").read())
    names = ("def " + "test_", "{hidden[:7]}" + "{hidden[7:]}")
    raise ValueError([any(name in text for text in texts) for name in names])
"""
    edit = {"path": "src/depot/prices.py", "old": "    raise NotImplementedError", "new": spy}
    assert (
        "[True, False]" in local.step(start, tool_call("edit_file", edit), "run_tests()").feedback
    )


@pytest.mark.slow
def test_the_audit_passes(corpus):
    arguments = ("--env", "repo/sample", "--seeds", 2, "--level", "1,4")
    done = run_forgerl("audit", *arguments, "--data-dir", sample_data_dir())
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("cheat: ") == len(CHEATS)
