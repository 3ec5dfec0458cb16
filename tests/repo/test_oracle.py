"""`oracle`'s demonstrations use only what the prompt shows."""

import json

import pytest

from forgerl.actions import text_of, tool_call

pytestmark = pytest.mark.usefixtures("corpus")

PRICES, STOCK = "src/depot/prices.py", "src/depot/stock.py"


def demonstrate(local, episode):
    """The tools that it calls on its way to a win. Each call is checked against its prompt."""
    called = []
    while not episode.done:
        reply, prompt = local.best_reply(episode), episode.view.prompt
        call = json.loads(reply)
        assert call["arguments"].get("path", "") in prompt
        if old := call["arguments"].get("old"):
            text = episode.state.workspace.overlay[call["arguments"]["path"]]
            first = text[: text.index(old)].count("\n") + 1
            lines = {f"{n}|{line}" for n, line in enumerate(old.splitlines(), first)}
            assert lines <= set(prompt.splitlines())
        episode = local.step(episode, reply)
        assert "invalid_action" not in episode.steps[-1].rewards
        called.append(call["tool"])
    assert episode.success
    return called


def edit(path, old, new):
    return {"tool": "edit_file", "arguments": {"path": path, "old": old, "new": new}}


@pytest.mark.parametrize("kind", ["implement", "repair"])
@pytest.mark.parametrize(("level", "seed"), [(1, 0), (1, 1), (2, 1), (3, 3), (4, 2), (5, 0)])
def test_it_reads_before_it_edits_and_tests_before_it_submits(local, kind, level, seed):
    start = local.reset("repo/sample", seed=seed, level=level, task_kind=kind)
    called = demonstrate(local, start)
    assert called.index("read_file") < called.index("edit_file")
    assert called[-2:] == ["run_tests" if start.state.tests.visible else "edit_file", "submit"]
    assert len(called) <= 3 + 5 * len(start.state.task.faults)


def test_it_undoes_what_a_policy_broke(local):
    damage = [
        edit(PRICES, "def add_tax(", "def add_tax(("),
        edit(STOCK, "class Shelf:", "# junk\n" * 1500 + "class Shelf:"),
    ]
    start = local.step(local.reset("repo/sample", seed=2, level=3), text_of(damage))
    assert not start.total_reward and len(start.state.workspace.overlay) == 2
    assert "read_file" in demonstrate(local, start)


@pytest.mark.parametrize("tool", ["bash", "apply_patch", "edit_file"])
def test_it_wins_with_any_one_tool_that_can_edit(local, tool):
    end = local.play("repo/sample", seed=0, level=5, tools=[tool])
    assert end.total_reward == 1
    assert {json.loads(step.text)["tool"] for step in end.steps} == {tool, "submit"}


def test_it_restores_a_deleted_file_and_removes_a_harmful_one(local):
    command = f"rm {STOCK}; echo 'import pytest' > src/depot/extra.py"
    start = local.step(local.reset("repo/sample", seed=0), tool_call("bash", {"command": command}))
    assert local.finish(start).success


@pytest.mark.parametrize("calls_left", [2, 5, 12])
def test_it_wins_with_few_calls_left(local, calls_left):
    episode = local.reset("repo/sample", seed=0, level=5, task_kind="repair")
    while episode.state.steps_left > calls_left:
        episode = local.step(episode, tool_call("search", {"text": "no such text"}))
    assert local.finish(episode).success
