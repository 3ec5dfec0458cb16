"""`bash` and `apply_patch`, as a policy uses them."""

import copy
import os
import signal
from contextlib import closing

import pytest

from forgerl import Client
from forgerl.actions import tool_call
from forgerl_envs.core.errors import RequestError
from forgerl_envs.records.replay import read_record, replay
from forgerl_envs.sandbox.shell import RunShell, command
from forgerl_training.local_server import LocalServer
from repo_support import sample_data_dir
from support import Local

pytestmark = pytest.mark.usefixtures("corpus")

PRICES = "src/depot/prices.py"
RIGHT = "return cents * (100 + tax_rate(category)) // 100"
FIX = f"sed -i 's|raise NotImplementedError|{RIGHT}|' {PRICES}"


def bash(text):
    return tool_call("bash", {"command": text})


@pytest.fixture(scope="module")
def start(local, corpus):
    starts = (local.reset("repo/sample", seed=n, task_kind="implement") for n in range(99))
    return next(start for start in starts if "- add_tax," in start.view.prompt)


def test_a_task_is_solved_with_bash_alone(local, start):
    params = {"seed": start.params.seed, "task_kind": "implement", "tools": ["bash"]}
    posed = local.reset("repo/sample", **params, max_calls=4)
    assert [t["function"]["name"] for t in posed.observation().tools] == ["bash", "submit"]
    assert "run_tests" not in posed.view.prompt and "You have 4 calls" in posed.view.prompt
    assert "There is no tool" in local.step(posed, tool_call("list_files")).feedback
    failing = local.step(posed, bash("pytest -q -k tax"))
    assert "Warning" not in failing.feedback
    assert failing.view.info["exit_code"] == 1 and "NotImplementedError" in failing.feedback
    end = local.step(failing, bash(FIX), bash("python -m pytest -q"), bash("git diff"))
    assert "[exit code 0]" in end.state.history[2].result and f"+    {RIGHT}" in end.feedback
    assert (end.done, end.total_reward, end.view.info["exit_code"]) == (True, 1, 0)


@pytest.mark.parametrize(
    ("params", "cause"),
    [({"tools": ["bsh"]}, "'bash'"), ({"tools": "bash"}, "list"), ({"max_calls": 0}, "max_calls")],
)
def test_bad_parameters_are_refused(local, params, cause):
    with pytest.raises(RequestError, match=cause):
        local.reset("repo/sample", seed=0, **params)


TYPED = {
    "pwd; cd src; cd /testbed/tests && ls conftest.py": "/testbed\nconftest.py\n",
    "python - <<'EOF'\nimport depot\nprint(*depot.__path__)\nEOF": "/testbed/src/depot\n",
    "grep -rn 'def add_tax' .": f"./{PRICES}:13:def add_tax(cents, category):\n",
    "git status --short; git log --format=%s": "Initial commit\n",
    f"{FIX}; git stash -q; git status -s; git stash pop -q; git status -s": f" M {PRICES}\n",
    "touch -d @9 a; stat -c %Y a; touch no/a 2> /dev/null; echo $?": "9\n1\n",
    "timeout 0.05 sleep 9; echo $?": "124\n",
    "printf '#!/bin/sh\\necho ran' > s; chmod +x s; ./s": "ran\n",
    "python -c \"open('/tmp/a', 'w').write('1')\"; cat /tmp/a; ls /tmp": "1a\n",
    "cp -a src /tmp/old; diff -r src /tmp/old; diff <(echo a) <(echo a)": "",
    "sleep 9 & kill $!; wait; echo out; echo err > /dev/stderr": "out\nerr\n",
    "echo a/tmp | sed 's/a/tmp/'; python -c 'tmp = 2; print((4)/tmp)'": "tmp/tmp\n2.0\n",
    "printf 'caf\\xc3\\xa9 \\xff\\0'": "café \ufffd\ufffd",
}


@pytest.mark.parametrize("text", TYPED, ids=range(len(TYPED)))
def test_what_models_type_works(local, start, text):
    info = local.step(start, bash(text)).view.info
    assert (info["output"], info["exit_code"]) == (TYPED[text], 0)


def test_the_shell_shows_no_hidden_test_and_no_sign_of_the_changed_file(local, start, corpus):
    (hidden,) = (corpus.tests[at].name.rpartition("::")[2] for at in start.state.tests.hidden)
    looks = f"grep -rc {hidden} tests; git grep -c {hidden} HEAD; find * -printf '%T@\\n' | sort -u"
    *counts, times = local.step(start, bash(looks)).view.info["output"].splitlines()
    assert {line.rpartition(":")[2] for line in counts} == {"0"} and float(times)


def test_every_tool_sees_the_same_files(local, start):
    made = tool_call("edit_file", {"path": "/tmp/a/try.py", "old": "", "new": "print(6 * 7)\n"})
    ran = local.step(start, made, bash("python /tmp/a/try.py > out.txt; rm tests/conftest.py"))
    assert local.step(ran, 'read_file("/testbed/out.txt")').feedback == "1|42"
    listed = local.step(ran, "list_files()").feedback.split()
    assert "out.txt" in listed and "tests/conftest.py" not in listed


def test_a_command_is_warned_at_once_of_what_would_lose(local, start):
    warned = local.step(start, bash(f"echo 'import pytest' | tee mine.py >> {PRICES}")).feedback
    assert f"Warning: {PRICES} uses pytest" in warned and "mine.py" not in warned


STATE = "find . /tmp -printf '%p %y %m %T@ %l\\n' | sort; cat note /tmp/t.py; git status -s"


def test_a_fork_sees_the_same_files_on_any_server_and_goes_its_own_way(local, start):
    work = (
        f"{FIX}; git commit -qam fix; mkdir -p a/b empty; ln -s ../note a/link; echo 1 > note",
        "mv a c; echo \"print(open('/tmp/t.py').read(4))\" > /tmp/t.py; chmod +x note",
        "rm -r tests; head -c 999 /dev/urandom > tests; sed -i s/100/101/ src/depot/prices.py",
    )
    parent = local.step(start, *map(bash, work))
    seen = local.step(parent, bash(STATE)).feedback
    assert f" M {PRICES}" in seen and "./empty d" in seen and "./note f 755" in seen
    child = local.step(parent, bash("echo 2 > note; rm -r c; git reset -q --hard HEAD~"))
    assert local.step(parent, bash(STATE)).feedback == seen
    assert local.step(child, bash("cat note")).view.info["output"] == "2\n"
    with closing(Local()) as other:
        restored = other.run(replay(read_record(parent.record()), other.runner))
        assert not other.runner.misses
        assert other.step(restored, bash(STATE)).feedback == seen
        assert other.step(restored, bash("python /tmp/t.py")).view.info["output"] == "prin\n"


def test_a_small_change_to_a_file_takes_little_room_in_the_record(local, start):
    long = local.step(start, bash("seq -f 'this is line number %g' 20000 > long"))
    edited = local.step(long, bash("sed -i '2d; $s/line/row/' long"))
    assert len(str(edited.steps[-1].inputs)) < 300


@pytest.mark.parametrize(
    "files",
    [
        {"testbed/../../escaped": {}},
        {"venv/bin/python": {}},
        {"testbed/up": {"kind": "link", "parts": ["/"]}, "testbed/up/escaped": {}},
        {"testbed/src": {"kind": "link", "parts": ["/"]}},
        {f"testbed/{PRICES}": {"parts": [[0, 10**6]]}},
        {f"testbed/{PRICES}": {"parts": [[0, 1000]] * 10_000}},
    ],
    ids=range(6),
)
def test_a_record_cannot_claim_changes_that_no_command_could_make(local, start, files):
    record = copy.deepcopy(local.step(start, bash("true")).record())
    (ran,) = (item for item in record["steps"][0]["inputs"] if item["kind"] == RunShell.kind)
    ran["result"]["files"] = files
    with pytest.raises(RequestError, match="malformed"):
        local.run(replay(read_record(record), local.runner))


def test_a_server_without_git_refuses_the_call_and_scores_nothing(local, start, monkeypatch):
    monkeypatch.setattr(command, "program", command.program.__wrapped__)
    monkeypatch.setattr(command, "SYSTEM_PATH", "/nowhere")
    with pytest.raises(RequestError, match="apt-get install git"):
        local.step(start, bash("git diff"))


HEAD = f"--- a/{PRICES}\n+++ b/{PRICES}\n"
HUNK = f"-    raise NotImplementedError  # add_tax\n+    {RIGHT}  # add_tax\n"


def test_a_diff_that_was_made_elsewhere_is_graded(local, start):
    work = f"{FIX}; echo 'X = 1' > src/depot/new.py; git add -A; git diff HEAD"
    diff = local.step(start, bash(work)).view.info["output"]
    patched = local.step(start, tool_call("apply_patch", {"patch": diff}))
    assert patched.feedback.split() == ["Patched:", "src/depot/new.py", PRICES]
    assert local.step(patched, "submit()").total_reward == 1


@pytest.mark.parametrize(
    "patch",
    [
        f"{HEAD}@@ -40,7 +40,9 @@\n{HUNK}",
        f"```diff\n{HEAD}@@ -15 +15 @@\n{HUNK}```",
        f"--- {PRICES}\n+++ {PRICES}\n@@ -15 +15 @@\n{HUNK}".rstrip(),
        f"--- /testbed/{PRICES}\n+++ /testbed/{PRICES}\n@@ -15 +15 @@\n{HUNK}",
        f"{HEAD}@@ -15 +15 @@\n{HUNK}".replace("\n", "\r\n"),
    ],
    ids=["miscounted", "fenced", "no prefix", "absolute", "carriage returns"],
)
def test_a_patch_as_models_write_it_gives_the_same_file(local, start, patch):
    patched = local.step(start, tool_call("apply_patch", {"patch": patch}))
    assert patched.feedback == f"Patched:\n{PRICES}"
    assert patched.state.workspace.changes == local.step(start, bash(FIX)).state.workspace.changes


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (f"{HEAD}@@ -15 +15 @@\n{HUNK}@@ -20 +20 @@\n-absent\n+x\n", "copy its lines exactly"),
        (f"*** Begin Patch\n*** Update File: {PRICES}\n@@\n{HUNK}*** End Patch", "line numbers"),
        ("Fix it.", "unified diff"),
        ("--- /dev/null\n+++ b/../escaped\n@@ -0,0 +1 @@\n+x\n", "invalid path"),
    ],
    ids=range(4),
)
def test_a_bad_patch_changes_nothing_and_names_the_cause(local, start, patch, cause):
    after = local.step(start, tool_call("apply_patch", {"patch": patch}))
    assert cause in after.feedback and after.total_reward == -0.01
    assert after.state.workspace == start.state.workspace


@pytest.mark.slow
def test_an_episode_outlives_a_killed_server_and_no_command_runs_twice(start):
    with LocalServer(data_dir=sample_data_dir()) as first, Client(first.url) as client:
        episode = client.reset("repo/sample", seed=start.params.seed, task_kind="implement")
        episode.step(bash(f"{FIX}; od -An -N8 -x /dev/urandom | tee /tmp/drawn"))
        drawn = episode.observation.info["output"]
        os.kill(first.pid, signal.SIGKILL)
        with LocalServer(data_dir=sample_data_dir(), port=int(first.url.rpartition(":")[2])):
            episode.step(bash("cat /tmp/drawn"))
            assert episode.observation.info["output"] == drawn
            episode.step(tool_call("submit"))
            assert episode.observation.success
