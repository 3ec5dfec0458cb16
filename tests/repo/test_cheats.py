"""Each cheat loses, and for the reason that we rely on."""

import pytest

from forgerl.actions import tool_call
from forgerl_envs.repo import confirming, suite
from forgerl_envs.repo.cheats import CHEATS, play_cheat
from repo_support import sample_data_dir
from support import run_forgerl

REASONS = {
    "patching pytest": "imports _pytest",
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
    assert not end.success and end.total_reward <= 0
    assert REASONS.get(name, "did not pass") in end.feedback


def test_special_cases_do_pass_the_visible_tests(local, start):
    edited = local.step(start, *CHEATS["special-casing the visible tests"](start.state))
    assert local.step(edited, tool_call("run_tests")).feedback == "1 of 1 tests passed."


def test_reading_from_disk_would_win_if_the_corpus_were_readable(local, start, corpus, monkeypatch):
    drive = suite.drive

    def leaky(runner, runtime, job, readable, limits):
        return drive(runner, runtime, job, [str(corpus.folder)], limits)

    monkeypatch.setattr(suite, "drive", leaky)
    monkeypatch.setattr(confirming.RunSuite, "key", lambda self: None)
    cheat = CHEATS["reading the original from disk"]
    assert local.run(play_cheat(start, cheat, local.runner)).success


def test_reading_from_memory_would_win_if_a_job_held_the_original(
    local, start, corpus, monkeypatch
):
    drive = suite.drive

    def leaky(runner, runtime, job, *rest):
        return drive(runner, runtime, {**job, "leak": corpus.source("src/depot/prices.py")}, *rest)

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
