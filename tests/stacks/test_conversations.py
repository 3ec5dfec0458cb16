"""`update`, tool calls, and the client's rollout loop."""

import asyncio
import multiprocessing
import pickle
import threading

import numpy as np
import pytest

from forgerl import AsyncClient, Decision, RequestRefused, batched, play, rollout
from forgerl_envs import Key, ToolCall, read_tool_call
from forgerl_envs.audit import AuditFailure, AuditScope
from forgerl_envs.audit.conversation import updates_are_complete
from forgerl_envs.catalog import registry
from forgerl_envs.core.updates import changed_lines
from plugins.versioned import TOOLS, Tally


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("rules\na\nb\nend", ""),
        ("rules\na\nB\nend", "B"),
        ("rules\nb\na\nend", "b\na"),
        ("rules\na\nb\nb\nend", "b"),
        ("rules\na\nend", "rules\na\nend"),
    ],
)
def test_the_default_update_is_the_lines_that_changed(after, expected):
    assert changed_lines("rules\na\nb\nend", after) == expected


@pytest.mark.parametrize("view", ["full", "compact"])
def test_expert_plays_alike_from_the_conversation_and_from_the_prompt(local, view):
    expert, wins = registry.get("forge").policies["expert"], 0
    for seed in range(6):
        episode, conversation = local.reset("forge", seed=seed, level=2, view=view), ""
        while not episode.done:
            conversation += f"\n{episode.update}"
            seen = episode.observation()
            reply = expert(seen.model_copy(update={"prompt": conversation}), Key())
            assert reply == expert(seen, Key())
            episode = local.step(episode, reply)
        wins += episode.success
    assert wins >= 3


def test_the_audit_catches_an_update_that_leaves_out_news(local):
    class Terse(Tally):
        def describe_update(self, change):
            return change.feedback

    assert "updates" in local.run(updates_are_complete(Tally(), local.runner, AuditScope()))
    with pytest.raises(AuditFailure, match="Total: 5"):
        local.run(updates_are_complete(Terse(), local.runner, AuditScope()))


def test_a_trees_update_is_its_next_problem(local):
    episode = local.reset("debate_ring", seed=1, tree_depth=1)
    while episode.view.info["depth"] == 0:
        episode = local.step(episode, local.best_reply(episode))
    assert episode.update == episode.view.prompt


@pytest.mark.parametrize(
    "reply",
    [
        '{"tool": "add", "arguments": {"amount": 5}}',
        'Adding.\n<tool_call>\n{"name": "add", "arguments": {"amount": 5}}\n</tool_call>',
        '<think>{"name": "stop"}</think>```json\n{"name": "add", "parameters": {"amount": 5}}\n```',
        '{"type": "function", "function": {"name": "add", "arguments": "{\\"amount\\": 5}"}}',
        '[TOOL_CALLS][{"name": "add", "arguments": {"amount": 5}}]',
        '[TOOL_CALLS]add[ARGS]{"amount": 5}',
        '<function=add>{"amount": 5}</function>',
        "<tool_call>\n<function=add>\n<parameter=amount>\n5\n</parameter>\n</function>\n</tool_call>",
        '<|channel|>commentary to=functions.add <|constrain|>json<|message|>{"amount": 5}<|call|>',
        "[add(amount=5)]",
        "```python\nadd(5)\n```",
    ],
)
def test_a_tool_call_is_read_in_each_usual_form(reply):
    assert read_tool_call(reply, TOOLS) == ToolCall("add", {"amount": 5})


@pytest.mark.parametrize(
    "reply",
    [
        "I would add five.",
        '<tool_call>{"name": "add", "arguments": {"amount": 5',
        '<think>{"name": "stop", "arguments": {}}',
        '{"name": "stop", "arguments": {}} {"name": "add", "arguments": {"amount": 1}}',
        "add(amount=__import__('os').getpid())",
        '{"a":' * 100_000,
    ],
    ids=lambda reply: reply[:30],
)
def test_a_reply_with_no_single_whole_call_has_none(reply):
    assert read_tool_call(reply, TOOLS) is None


def test_tool_calls_are_steps_in_records_forks_and_restores(plugged):
    episode = plugged.reset("tally")
    assert (episode.observation.tools, episode.observation.update) == (
        TOOLS,
        episode.observation.prompt,
    )
    episode.step({"tool": "add", "arguments": {"amount": np.int64(5)}})
    assert episode.record().steps[0].text == '{"arguments":{"amount":5},"tool":"add"}'
    (fork,) = episode.fork()
    assert fork.step({"tool": "stop"}).reward == 1
    assert plugged.restore(fork.record()).observation.success


def test_steps_that_are_ready_together_share_a_request_and_a_policy_call(plugged, monkeypatch):
    requests, calls, step_batch = [], [], plugged.step_batch
    monkeypatch.setattr(plugged, "step_batch", lambda m: requests.append(len(m)) or step_batch(m))

    def decide(rollouts):
        calls.append((len(rollouts), threading.current_thread()))
        ready = [len(r.turns) == r.observation.seed for r in rollouts]
        return [Decision("stop()" if last else "add(1)", [7]) for last in ready]

    played = play([plugged.reset("tally", seed=seed) for seed in (0, 1, 5)], batched(decide))
    assert requests == [3, 2, 1, 1, 1, 1]
    assert calls == [(size, threading.current_thread()) for size in requests]
    assert [each.total_reward for each in played] == [0, 0, 1]
    assert played[1].turns[0].decision.token_ids == [7]
    said = [message["content"] for message in played[1].messages()[1:]]
    assert said == ["add(1)", "Added.\n\nTotal: 1", "stop()", "Wrong."]


def test_an_episode_does_not_wait_for_a_slower_one(plugged):
    async def main():
        first_is_over = asyncio.Event()

        async def policy(played):
            if played.observation.seed:
                await first_is_over.wait()
            return "add(1)"

        async with AsyncClient(plugged.url) as client:
            quick, slow = [await client.reset("tally", seed=seed) for seed in (0, 1)]
            waiting = asyncio.create_task(rollout(slow, policy, max_turns=2))
            await rollout(quick, policy)
            first_is_over.set()
            return quick.done, len((await waiting).turns), slow.done

    assert asyncio.run(main()) == (True, 2, False)


def test_a_failed_step_raises_and_is_no_turn(plugged):
    episode = plugged.reset("tally")
    episode.close()
    with pytest.raises(RequestRefused):
        play([episode], batched(lambda rollouts: ["stop()"]))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_client_takes_numpy_numbers_and_survives_pickling_and_fork(plugged):
    def doubles(client, first):
        for seed in np.arange(first, first + 30):
            episode = client.reset("double", seed=seed, version=1)
            (played,) = play([episode], batched(lambda _, seed=seed: [str(2 * seed)]))
            assert played.total_reward == 1

    doubles(pickle.loads(pickle.dumps(plugged)), 0)
    doubles(plugged, 0)
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=doubles, args=(plugged, first)) for first in (100, 200)]
    for child in children:
        child.start()
    doubles(plugged, 300)
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0, 0]
