"""A reply's tool calls run in order, as one step."""

import httpx
import pytest

from forgerl import Client
from forgerl.actions import text_of
from forgerl_envs import Transition, View
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.tool_steps import MAX_CALLS
from plugins.versioned import Tally

STOP = {"tool": "stop"}


def add(amount):
    return {"tool": "add", "arguments": {"amount": amount}}


class Counter(Tally):
    """Takes any number of calls, pays for each, and keeps a text for each."""

    async def step(self, state, text, effects):
        count = state[0] + 1
        return Transition((count, 0), {"calls": 0.5}, effects.keep("said", f"Call {count}."))

    def observe(self, state):
        return View("Call tools.")


def begin(local, env):
    return local.run(Episode.start(env, env.parse({"env": env.name, "seed": 0}), local.runner))


def test_calls_run_in_order_until_the_episode_ends(plugged):
    episode = plugged.reset("tally")
    assert episode.observation.tool_results == []
    result = episode.step([add(2), add(3), STOP, add(9)])
    seen = result.observation
    assert (result.reward, seen.success, seen.step_count) == (1, True, 1)
    assert [(each.tool, each.arguments, each.content) for each in seen.tool_results] == [
        ("add", {"amount": 2}, "Added.\n\nTotal: 2"),
        ("add", {"amount": 3}, "Added.\n\nTotal: 5"),
        ("stop", {}, "Right."),
        ("add", {"amount": 9}, "This call was not run, because the episode had ended."),
    ]
    unrun = "The last call was not run, because the episode had ended."
    assert seen.feedback == f"Added.\n\nAdded.\n\nRight.\n\n{unrun}"
    assert seen.update == f"Added.\n\nTotal: 2\n\nAdded.\n\nTotal: 5\n\nRight.\n\n{unrun}"
    assert plugged.restore(episode.record()).observation == seen


def test_each_call_counts_against_the_environments_limit(plugged):
    seen = plugged.reset("tally").step([add(0)] * 7).observation
    assert [each.content for each in seen.tool_results[4:6]] == ["Added.", "Wrong."]
    assert seen.success is False


def test_rewards_are_summed_and_calls_past_the_bound_do_not_run(local):
    after = local.step(begin(local, Counter()), text_of([add(1)] * (MAX_CALLS + 2)))
    assert after.steps[-1].rewards == {"calls": MAX_CALLS / 2}
    *ran, _, last = (each.content for each in after.tool_results)
    assert ran == [f"Call {number}." for number in range(1, MAX_CALLS + 1)]
    assert f"at most {MAX_CALLS} calls" in last and "The last 2 calls were" in after.update


def test_a_reply_with_no_call_and_an_environment_with_no_tools_have_no_results(local):
    assert local.step(begin(local, Counter()), "add(1)", "Hello.").tool_results == ()
    act = text_of({"tool": "act", "arguments": {"reply": "A"}})
    assert local.step(local.reset("logic_maze", seed=1), act).tool_results == ()


def test_a_list_of_calls_is_an_action_over_http(plugged):
    def step(action):
        body = {"episode_id": plugged.reset("tally").id, "action": action}
        return httpx.post(f"{plugged.url}/step", json=body, trust_env=False)

    assert step([{"tool": "add", "arguments": '{"amount": 5}'}, STOP]).json()["reward"] == 1
    for bad in ([], [STOP, {"name": "add"}], ["stop()"]):
        assert step(bad).status_code == 422
        with pytest.raises(TypeError, match="list of one or more"):
            text_of(bad)


def test_results_are_models_when_other_fields_are_left_out(plugged):
    with Client(plugged.url, fields=["tool_results"]) as client:
        (only,) = client.reset("tally").step([STOP]).observation.tool_results
    assert only.content == "Wrong."


@pytest.mark.parametrize(
    "amount", ["9" * 30, "NaN", '"\\ud83d"', "[" * 60 + "]" * 60], ids=lambda text: text[:9]
)
def test_arguments_that_json_cannot_carry_are_scored(plugged, amount):
    call = f'{{"tool": "add", "arguments": {{"amount": {amount}}}}}'
    results = plugged.reset("tally").step(f"[{call}, {call}]").observation.tool_results
    assert [each.tool for each in results] == ["add", "add"]
