"""`openai:` policies in conversations and with tools, and the export of their records."""

import json
import threading

import pytest

from forgerl import Client
from forgerl_cli.main import main
from forgerl_envs.llm.settings import LlmSettings
from forgerl_training.evaluation import play
from forgerl_training.local_server import LocalServer
from forgerl_training.policies import PolicySettings, load_policy
from live.scripted import Raw, completion
from support import VERSIONED


@pytest.fixture(scope="module")
def url():
    with LocalServer(plugins=[VERSIONED]) as server:
        yield server.url


@pytest.fixture
def forgerl(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([*map(str, arguments)])
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def evaluate(forgerl, url, endpoint):
    flags = [f"--url={url}", f"--llm-url={endpoint.url}", "--policy=openai:m", "--episodes=1"]

    def run(*more):
        status, out, err = forgerl("eval", *flags, "--json", *more)
        assert status == 0, err
        return json.loads(out), err

    return run


def calling(*calls, **fields):
    listed = [
        {"id": f"id{n}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for n, (name, arguments) in enumerate(calls)
    ]
    message = {"content": None, "tool_calls": listed, **fields}
    return Raw(200, {"choices": [{"message": message, "finish_reason": "tool_calls"}]})


def test_native_calls_are_played_in_order_and_each_gets_its_result(evaluate, endpoint):
    both = calling(("add", '{"amount": 2}'), ("add", '{"amount": 3}'), reasoning_content="2+3")
    endpoint.queue("policy", both, calling(("stop", "")))
    result, _ = evaluate("--env=tally", "--system-prompt=Be exact.")
    assert (result["success_rate"], result["mean_steps"]) == (1, 2)
    assert result["replies"] == {"replies": 2, "cut_off": 0, "empty": 0}
    first, second = (asked.body for asked in endpoint.asked)
    assert [tool["function"]["name"] for tool in first["tools"]] == ["add", "stop"]
    system, user, assistant, *results = second["messages"]
    assert [system, user] == first["messages"] and system["content"] == "Be exact."
    assert assistant["reasoning_content"] == "2+3" and len(assistant["tool_calls"]) == 2
    assert [(each["role"], each["tool_call_id"]) for each in results] == [
        ("tool", "id0"),
        ("tool", "id1"),
    ]
    assert "Total: 2" in results[0]["content"] and "Total: 5" in results[1]["content"]


def test_broken_arguments_are_the_models_mistake(evaluate, endpoint):
    endpoint.queue("policy", calling(("add", '{"amount": ')))
    assert evaluate("--env=tally")[0]["success_rate"] == 0


@pytest.mark.parametrize(
    ("history", "roles"), [("none", ["user"]), ("conversation", ["user", "assistant", "user"])]
)
def test_calls_in_text_need_no_tools_in_the_request(evaluate, endpoint, history, roles):
    endpoint.queue("policy", "add(amount=5)", "stop()")
    flags = ["--tool-calls=text", f"--history={history}", '--chat-template-kwargs={"a": false}']
    assert evaluate("--env=tally", *flags)[0]["success_rate"] == 1
    last = endpoint.asked[-1].body
    assert [message["role"] for message in last["messages"]] == roles
    assert "tools" not in last and last["chat_template_kwargs"] == {"a": False}
    assert ("Bring the total" in last["messages"][-1]["content"]) == (history == "none")


def test_cut_off_and_empty_replies_are_reported_with_the_flag_to_raise(evaluate, endpoint):
    endpoint.queue("policy", completion(None, "length"), completion(None, "length"), " ")
    result, err = evaluate("--env=double", "--episodes=3")
    assert result["replies"] == {"replies": 3, "cut_off": 2, "empty": 1}
    assert "2 of 3 replies" in err and "Raise --max-tokens" in err and "were empty" in err


def test_a_slow_reply_holds_up_no_other_episode(url, endpoint):
    """The first request is answered only once the other episode has asked twice."""
    gate, first = threading.Event(), threading.Lock()

    def script(asked):
        if first.acquire(blocking=False):
            return "add(amount=5)" if gate.wait(60) else "waited in vain"
        if "Total: 5" not in asked.text:
            return "add(amount=5)"
        gate.set()
        return "stop()"

    endpoint.script = script
    policy = load_policy("openai:m", PolicySettings(llm=LlmSettings(endpoint.url), history="none"))
    with Client(url) as client:
        groups = list(play(client, policy, [{"env": "tally", "seed": seed} for seed in range(2)]))
    policy.close()
    assert [group[0].success for group in groups] == [True, True]


@pytest.fixture
def records(evaluate, endpoint, tmp_path):
    """A won and a lost episode with tools, and a won one in plain text."""
    path = tmp_path / "records.jsonl"
    endpoint.queue("policy", "add(amount=5)", calling(("stop", "{}")), "I give up.", "0")
    for env in ("tally", "tally", "double"):
        evaluate(f"--env={env}", f"--records={path}")
    return path


def test_export_writes_conversations_with_tool_calls(forgerl, records, tmp_path):
    output = tmp_path / "new" / "sft.jsonl"

    def export(*flags):
        output.unlink(missing_ok=True)
        ran = forgerl("export", records, "--output", output, "--plugin", VERSIONED, *flags)
        assert ran[0] == 0, ran[2]
        return ran[1], [json.loads(line) for line in output.read_text().splitlines()]

    said, (tally, double) = export("--successful")
    assert "2 examples from 2 episodes" in said and "1 not successful" in said
    assert double == {
        "messages": [
            {"role": "user", "content": "What is twice 0?"},
            {"role": "assistant", "content": "0"},
        ]
    }
    _, add, result, stop = tally["messages"]
    assert add["tool_calls"][0]["function"] == {"name": "add", "arguments": {"amount": 5}}
    assert (result["role"], result["tool_call_id"]) == ("tool", add["tool_calls"][0]["id"])
    assert stop["tool_calls"][0]["function"]["name"] == "stop" and len(tally["tools"]) == 2

    _, turns = export("--history=none", "--format=openai", "--system-prompt=Hi")
    assert [len(turn["messages"]) for turn in turns] == [3] * 4
    assert turns[0]["messages"][2]["tool_calls"][0]["function"]["arguments"] == '{"amount": 5}'
    assert "Total: 5" in turns[1]["messages"][1]["content"]


def test_export_refuses_an_altered_record_and_writes_nothing(forgerl, records, tmp_path):
    output = tmp_path / "sft.jsonl"
    records.write_text(records.read_text().replace('"text":"0"', '"text":"1"'))
    status, _, err = forgerl("export", records, "--output", output, "--plugin", VERSIONED)
    assert status == 1 and "line 3: The record does not replay" in err
    assert list(tmp_path.iterdir()) == [records]
