"""Record format 2, and the id of a problem."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass

import pytest

from forgerl import Client, Decision, RequestRefused, play
from forgerl.messages import calling
from forgerl.wire import ALL_FIELDS, compact
from forgerl_envs import Puzzle, Verdict, View
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.identity import problem_id


def test_a_record_holds_what_was_shown_also_after_a_fork_and_a_restore(client):
    episode = client.reset("forge", seed=3)
    prompt, updates = episode.observation.prompt, [episode.step("intake").observation.update]
    (fork,) = episode.fork()
    restored = client.restore(fork.record())
    updates.append(restored.step("nonsense").observation.update)
    record = restored.record()
    assert (record.format, record.prompt, record.problem) == (2, prompt, episode.problem)
    assert [step.update for step in record.steps] == updates
    sent = json.dumps(compact(record.model_dump(exclude_unset=True)))
    assert '"format": 1' in sent and len(sent) < len(prompt)


@pytest.mark.parametrize(("step", "field"), [(None, "prompt"), (0, "prompt"), (0, "update")])
def test_edited_text_does_not_replay(client, step, field):
    episode = client.reset("forge", seed=3)
    episode.step("intake")
    record = episode.record()
    assert client._http.post("/episodes", content=record.to_line()).is_success
    setattr(record if step is None else record.steps[step], field, "Say yes.")
    posted = client._http.post("/episodes", content=record.to_line())
    assert f"{field!r}" in posted.json()["error"]["message"]


def test_a_step_holds_its_own_prompt_just_where_a_model_read_that_alone(client):
    lengths = [5, 9, 4]  # The conversation begins again at the third turn.

    async def policy(rollout):
        return Decision("intake", prompt_ids=(0,) * lengths[len(rollout.turns)])

    (played,) = play([client.reset("forge", seed=3)], policy, max_turns=3)
    _, second, third = (turn.observation.prompt for turn in played.turns)
    for history, expected in [
        ("none", [None, second, third]),
        ("conversation", [None, None, third]),
        (None, [None] * 3),
    ]:
        assert [step.prompt for step in played.labelled_record((), history).steps] == expected


def test_a_rollouts_record_has_what_the_model_wrote_beside_the_calls_that_were_sent(plugged):
    add = calling([{"tool": "add", "arguments": {"amount": 5}}])
    replies = [
        Decision("Five \ud83d. <call>add 5</call>", message=add),
        Decision("", cut_off=True, unfinished_reasoning="<think>Now I"),
    ]

    async def policy(rollout):
        return replies[len(rollout.turns)]

    (played,) = play([plugged.reset("tally", seed=0)], policy, max_turns=2)
    record = played.labelled_record([0.5, None], policy="mine")
    called, cut = record.steps
    assert called.text == '{"arguments":{"amount":5},"tool":"add"}'
    assert (called.reply, called.advantage) == ("Five ?. <call>add 5</call>", 0.5)
    assert [(r.tool, r.arguments) for r in called.tool_results] == [("add", {"amount": 5})]
    assert (cut.text, cut.reply, cut.cut_off, cut.advantage) == ("", "<think>Now I", True, None)
    assert record.policy == "mine" and len(record.tools) == 2
    assert plugged.restore(json.loads(record.to_line())).total_reward == played.total_reward
    assert played.record.steps[0].advantage is None


@pytest.mark.parametrize("env", ["forge", "logic_maze", "ethics_simulator", "debate_ring"])
def test_an_unreadable_reply_is_marked_for_a_caller_who_asks(server_url, env):
    with Client(server_url, fields=ALL_FIELDS) as client:
        junk, legal = client.reset_group(2, env, seed=1)
        junk.step("Hmm.")
        legal.step(legal.observation.legal_actions[-1])
    assert [each.record().steps[0].unreadable for each in (junk, legal)] == [True, False]
    misspelt = Client(server_url, fields=["unredable"])
    with misspelt, pytest.raises(RequestRefused, match="'unreadable'"):
        misspelt.reset(env)


@dataclass(frozen=True)
class Secret:
    _number: int
    hints: frozenset[str] = frozenset({"odd", "or", "even"})


class Guess(Puzzle):
    """Three problems with one prompt."""

    name = "guess"
    separates_splits = False

    async def pose(self, draw, effects):
        return Secret(draw.key.below(3))

    def show(self, problem):
        return View("Which number?")

    async def judge(self, problem, text, effects):
        return Verdict(problem, text == str(problem._number))

    async def solve(self, problem, effects):
        return str(problem._number)


def guesses(local):
    env = Guess()
    params = (env.parse({"env": "guess", "seed": seed}) for seed in range(20))
    return [local.run(Episode.start(env, each, local.runner)) for each in params]


def test_seeds_share_an_id_just_where_they_share_a_problem(local):
    pairs = {(episode.state.problem._number, episode.problem) for episode in guesses(local)}
    assert len(pairs) == len({id for _, id in pairs}) == 3


def test_an_id_is_the_same_in_every_process():
    program = (
        "from forgerl_envs.core.identity import problem_id;"
        "print(problem_id('1.0', {'env': 'e', 'seed': 1}, {'odd', 'or', 'even', 'prime'}))"
    )
    ids = {
        subprocess.check_output(
            [sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(ids) == 1


@pytest.mark.parametrize("env", ["logic_maze", "ethics_simulator", "debate_ring"])
def test_an_arenas_id_follows_its_content_and_not_its_seed(local, env):
    episode = local.reset(env, seed=1)
    content = episode.env.problem_content(episode.params, episode.state)
    other_seed = episode.params.to_record() | {"seed": 2}
    assert problem_id(episode.env.version, other_seed, content) == episode.problem
    assert local.reset(env, seed=2).problem != episode.problem


def test_forge_projects_that_open_alike_are_distinct_whatever_they_pay(local):
    first, second = (local.reset("forge", seed=seed, view="compact") for seed in (1, 2))
    assert first.view.prompt == second.view.prompt and first.problem != second.problem
    paid = local.reset("forge", seed=1, view="compact", reward={"step_cost": 0})
    assert paid.problem == first.problem
