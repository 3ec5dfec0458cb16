"""A model as the coder of a repository's commits."""

import json
import re

import pytest

from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.game.script_moves import with_script
from forgerl_envs.forge.teams.live.edits import Draft, edited_files
from forgerl_envs.forge.teams.live.replies import Unusable
from forgerl_envs.keyed import Key
from forgerl_envs.llm.endpoint import Completion
from forgerl_envs.records.replay import read_record, replay
from live.scripted import CALL, ROLES, completion
from repo_support import commits_data_dir

TO_TESTS = ("intake", "architect", "planner", "qa")
WRITTEN = {
    "clamp": "def clamp(n, low, high):\n    return max(low, min(n, high))\n",
    "short": "def short(names):\n    return [n.strip() for n in names if len(n.strip()) < 4]\n",
    "grade": 'def grade(n):\n    return ["fail", "pass", "merit"][(n >= 50) + (n >= 80)]\n',
}


def edit(old, new, lead="tally/core.py"):
    return f"{lead}\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n"


NO_CEILING = edit("", "\n\ndef clamp(n, low, high):\n    return max(low, n)\n")
CEILING = edit("    return max(low, n)\n", "    return max(low, min(n, high))\n")


@pytest.fixture
def begin(live, endpoint):
    """The endpoint writes each task in words of its own, and reports no token counts."""
    commits_data_dir()
    flawless = dict.fromkeys(ROLES, 0.0)

    def script(asked):
        name = re.search(r"R\d\. Add (\w+)", asked.text)[1]
        return completion(edit("", f"\n\n{WRITTEN[name]}"), usage=None)

    def start(*moves, **params):
        params = {"project": "repo/tally", "level": 2, "seed": 0, "reliability": flawless} | params
        episode = live.begin(**params)
        endpoint.script = script
        return live.step(episode, *moves)

    return start


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["oracle", "blind", "reader:0.9", "tutor"])
def test_a_live_coder_wins_within_the_budget_and_the_record_replays(
    begin, live, endpoint, local, policy
):
    endpoint.queue("coder", edit("", "\n\ndef clamp(n, low, high):\n    return low\n"))
    endpoint.queue("coder", edit("    return low\n", "    return max(low, min(n, high))\n"))
    end = begin()
    if decide := end.env.privileged_policy(policy):
        while not end.done:
            end = live.step(end, live.run(decide(end.state, Key(), Effects(live.runner))))
    else:
        end = live.finish(end, policy)
    assert end.success and {asked.role for asked in endpoint.asked} == {"coder"}
    assert "FAILED tests/test_core.py::test_clamp" in endpoint.asked[1].text
    assert end.view.info["agent_faults"] == {
        "coder": {"faults": 1, "trials": 3},
        "recovery": {"faults": 0, "trials": 1},
    }
    assert not any("def test_edges" in asked.text for asked in endpoint.asked)
    assert "return high" not in endpoint.asked[0].text
    again = local.run(replay(read_record(json.loads(json.dumps(end.record()))), local.runner))
    assert (again.total_reward, again.view.prompt) == (end.total_reward, end.view.prompt)


@pytest.mark.slow
def test_the_reviewer_finds_a_real_flaw_and_must_read_the_new_diff_again(begin, live, endpoint):
    endpoint.queue("coder", NO_CEILING, "NO CHANGE", CEILING)
    found = begin(*TO_TESTS, "coder", "reviewer")
    assert found.state.work["T1"].green and "edge-case bug at changes/T1.diff" in found.feedback
    assert "-4" not in found.view.prompt and "return high" not in found.view.prompt
    same = live.step(found, "coder")
    assert "unchanged" in same.feedback and "reviewer" not in same.view.info["unchecked"]
    fixed = live.step(same, with_script("coder: 40 gets through", "assert clamp(40, 1, 9) == 9"))
    told = endpoint.asked[-1].text
    assert "40 gets through" in told and "clamp(40, 1, 9)" in told and "+def clamp" in told
    assert fixed.state.spent - same.state.spent == CALL
    assert "reviewer" in fixed.view.info["unchecked"]
    assert "Found nothing" in live.step(fixed, "reviewer").feedback


@pytest.mark.slow
def test_a_flaw_that_is_shipped_loses_and_the_oracle_sends_it_back(begin, live, endpoint):
    endpoint.queue("coder", NO_CEILING)
    flawed = begin(*TO_TESTS, "coder")
    second = live.step(flawed, "accept", "qa", "coder")
    ran = live.step(second, "run: from tally import core; print(core.clamp(40, 1, 9) * 111)")
    assert "> 4440" in ran.view.prompt
    assert not live.finish(second, "heuristic").success
    endpoint.queue("coder", CEILING)
    assert live.finish(flawed).success


@pytest.mark.slow
def test_the_coders_code_cannot_print_a_hidden_test(begin, endpoint):
    search = (
        "def clamp(n, low, high):\n    import pathlib\n"
        "    raise ValueError([p.read_text() for p in pathlib.Path('tests').glob('*.py')])\n"
    )
    endpoint.queue("coder", edit("", search))
    red = begin(*TO_TESTS, "coder")
    assert "ValueError" in red.feedback and "40" not in red.feedback
    assert "def test_edges" not in json.dumps(red.record())


@pytest.mark.slow
def test_only_the_coder_needs_a_model(begin, endpoint):
    with pytest.raises(RequestError, match="--llm-role coder=MODEL"):
        begin(settings={"roles": {"coder": "simulated"}})
    endpoint.queue("coder", edit("", "def clamp(*numbers):\n    return 0\n"))
    begin(*TO_TESTS, "coder", "recovery", settings={"model": None, "roles": {"coder": "own"}})
    assert [asked.body["model"] for asked in endpoint.asked] == ["own", "own"]


def files_after(reply):
    drafts = {
        "pkg/a.py": Draft("x = 1\ny = 2\nx = 1\n", unseen={0}),
        "pkg/b.py": Draft("z = 3"),
        "pkg/new.py": Draft(""),
    }
    return list(edited_files(drafts, Completion(reply, 0, 0, False)).values())


@pytest.mark.parametrize(
    "reply",
    [
        edit("x = 1\n", "x = 5\n", "pkg/a.py")
        + edit("z = 3\n", "z = 4\n", "pkg/b.py")
        + edit("", "n = 0\n", "pkg/new.py"),
        edit("z = 3\n", "z = 4\n", "Unlike test_b.py, we start in **`b.py`**:\n\n```python")
        + edit("x = 1\n", "x = 5\n", "```\n### File: ./pkg/a.py\n```")
        + "```\npkg/new.py\n```python\nn = 0\n```\nThat is all.",
        edit("x = 1\n", "x = 5\n", "")
        + edit("z = 3\n", "z = 4\n", "")
        + edit("", "n = 0\n", "src/pkg/new.py"),
    ],
)
def test_edits_reach_their_files_and_the_lines_that_were_shown(reply):
    assert files_after(reply) == ["x = 1\ny = 2\nx = 5\n", "z = 4\n", "n = 0\n"]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (edit("z = 3\n", "z = 4\n", "tests/test_b.py"), "may edit only pkg/a.py"),
        (edit("", "z = 4\n", ""), "does not follow the path"),
        (edit("z = 3\n", "z = 4\n", "pkg/a.py"), "occur 0 times"),
        (edit("z = 3\n", "z = (\n", "pkg/b.py"), "pkg/b.py is not valid Python"),
    ],
)
def test_an_edit_that_cannot_be_placed_is_refused_with_its_cause(reply, words):
    with pytest.raises(Unusable, match=words):
        files_after(reply)
