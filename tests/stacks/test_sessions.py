"""OpenEnv's own harness and capture proxy, on our sessions."""

import json
import pickle
import threading

import httpx
import psutil
import pytest

from forgerl import RequestRefused
from stacks.engine import engine

pytestmark = pytest.mark.slow  # Importing OpenEnv takes seconds.

WINNING = [("add", {"amount": 2}), ("add", {"amount": 3}), ("stop", {})]
TALLY = {"env": "tally"}


def factory(client, **options):
    from forgerl.sessions import SessionFactory

    return pickle.loads(pickle.dumps(SessionFactory(client, **options)))


def harness_plays(sessions, task, calls):
    """The reward, and the messages and tools that the model was last shown."""
    from openenv.core import harness
    from openenv.core.llm_client import LLMResponse, ToolCall

    shown, script = [], iter(calls)

    def model(messages, tools, sampling):
        shown[:] = list(messages), [tool.name for tool in tools]
        call = next(script, None)
        return harness.ModelStepResult(LLMResponse("", [ToolCall("id", *call)] if call else []))

    rollouts = harness.build_harness_rollout_func(
        session_factory=sessions,
        harness_adapter=harness.MCPHarnessAdapter(),
        model_step_builder=lambda trainer, session: model,
        limits=harness.HarnessRunLimits(max_turns=100),
    )
    return rollouts([task], None)["env_reward"][0], *shown


def test_the_harness_plays_with_an_environments_own_tools(plugged):
    reward, messages, tools = harness_plays(factory(plugged), TALLY, WINNING)
    assert (reward, tools, messages[-1]["content"]) == (1, ["add", "stop"], "Added.\n\nTotal: 5")
    assert harness_plays(factory(plugged), TALLY, [("reset", {})])[0] == 0
    assert harness_plays(factory(plugged), TALLY, WINNING[:2])[0] == 0


def test_a_row_of_a_data_set_is_played_through_act_for_the_whole_return(plugged, local):
    from forgerl.trl import dataset

    won, prompt = local.play("forge", seed=7), dataset(plugged, "forge", 1, seed=7)[0]["prompt"]
    calls = [("act", {"reply": step.text}) for step in won.steps]
    reward, messages, tools = harness_plays(factory(plugged), prompt, calls)
    assert reward == pytest.approx(won.total_reward) != won.steps[-1].reward
    assert tools == ["act"] and messages[0].keys() == {"role", "content"}
    assert factory(plugged).create(prompt, seed=1).episode.observation.seed == 7
    assert factory(plugged).create({"env": "forge"}, seed=1).episode.observation.seed == 1


def mcp_agent(episode, model):
    """Knows only two addresses, as a program in another process would."""
    url, messages = episode.mcp_url(), [{"role": "user", "content": episode.observation.prompt}]
    with httpx.Client(trust_env=False, timeout=60) as http:
        while True:
            request = {"model": "mangled", "messages": messages, "temperature": 0}
            headers = {"Authorization": f"Bearer {model.api_key}"}
            reply = http.post(f"{model.base_url}/chat/completions", json=request, headers=headers)
            if reply.is_error:
                return 1
            messages.append(reply.json()["choices"][0]["message"])
            (call,) = messages[-1]["tool_calls"]
            params = call["function"] | {"arguments": json.loads(call["function"]["arguments"])}
            rpc = {"jsonrpc": "2.0", "id": call["id"], "method": "tools/call", "params": params}
            result = http.post(url, json=rpc).json()["result"]["structuredContent"]
            if result["done"]:
                return 0
            messages.append({"role": "tool", "tool_call_id": "id", "content": result["update"]})


def test_an_agent_that_owns_its_loop_is_recorded_as_the_engines_tokens(plugged):
    from openenv.core.harness import TrainableSession

    with engine(WINNING) as model:
        options = {"llm_url": model.url, "model": "base", "sampling": {"temperature": 0.7}}
        sessions = factory(plugged, agent=mcp_agent, **options)
        sessions.model = "adapter"  # As TRL does, to train with LoRA.
        session = sessions.create(TALLY)
        assert isinstance(session, TrainableSession) and session.wait_for_completion() == 0
    turns = session.fetch_training_trace().turns
    replies = [bytes(turn.completion_token_ids) for turn in turns]
    assert replies == [b'add{"amount": 2}\n', b'add{"amount": 3}\n', b"stop{}\n"]
    assert [sum(turn.loss_mask) for turn in turns] == list(map(len, replies))
    assert b"Total: 5" in bytes(turns[-1].prompt_token_ids)
    assert (model.requests[-1]["model"], model.requests[-1]["temperature"]) == ("adapter", 0.7)
    assert session.verify([]).env_reward == 1
    session.close()
    with pytest.raises(RequestRefused, match="no episode"):
        session.verify([])  # An episode that the server has lost is no score of 0.


def test_a_failure_of_the_engine_or_the_agent_is_no_score(plugged):
    from forgerl.sessions import SessionFactory

    with engine([WINNING[0], None]) as model:
        where = {"llm_url": model.url, "model": "base"}
        session = SessionFactory(plugged, agent=lambda *a: 0 * mcp_agent(*a), **where).create(TALLY)
        assert session.wait_for_completion() == 0 and session.verify([]).env_reward is None
        for code, reward in ((0, 0), (1, None)):
            session = SessionFactory(plugged, agent=lambda *_, c=code: c, **where).create(TALLY)
            assert (session.wait_for_completion(), session.verify([]).env_reward) == (code, reward)
        with pytest.raises(ZeroDivisionError):
            crashing = SessionFactory(plugged, agent=lambda *_: 1 / 0, **where)
            crashing.create(TALLY).wait_for_completion()


def test_an_engine_that_was_down_is_asked_again(plugged):
    script = [None]
    with engine(script) as model:
        sessions = factory(plugged, agent=mcp_agent, llm_url=model.url, model="base")
        with pytest.raises(ValueError, match="cannot be recorded"):
            sessions.create(TALLY)
        script[:] = WINNING
        assert sessions.create(TALLY).wait_for_completion() == 0


def test_the_proxy_is_on_loopback_and_answers_an_agent_only_until_its_time_is_up(plugged):
    from forgerl.sessions import SessionFactory

    given, finish = [], threading.Event()

    def slow(episode, model):
        given.append(model)
        finish.wait()

    with engine(WINNING) as model:
        sessions = SessionFactory(plugged, agent=slow, llm_url=model.url, model="m", timeout_s=0.2)
        session = sessions.create(TALLY)
        with pytest.raises(TimeoutError):
            session.wait_for_completion()
    finish.set()
    assert session.verify([]).env_reward is None
    url, headers = httpx.URL(given[0].base_url), {"Authorization": f"Bearer {given[0].api_key}"}
    sockets = psutil.Process().net_connections()
    assert {each.laddr.ip for each in sockets if each.laddr.port == url.port} == {"127.0.0.1"}
    for path in ("/v1/chat/completions", "/sessions"):
        assert (
            httpx.post(url.join(path), json={}, headers=headers, trust_env=False).status_code == 401
        )
