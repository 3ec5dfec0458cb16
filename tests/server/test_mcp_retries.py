"""An MCP call that is sent again is one step."""

from concurrent.futures import ThreadPoolExecutor

from wire import reset, socket


def rpc(call_id, method, **params):
    return {"jsonrpc": "2.0", "id": call_id, "method": method, "params": params}


def act(call_id, reply):
    return rpc(call_id, "tools/call", name="act", arguments={"reply": reply})


def connect(http, episode, initialize=True):
    url, headers = f"/mcp?episode_id={episode}", {}
    if initialize:
        opened = http.post(url, json=rpc(0, "initialize"))
        headers["Mcp-Session-Id"] = opened.headers["Mcp-Session-Id"]
    return lambda call: http.post(url, json=call, headers=headers).json()["result"]


def steps(http, episode):
    return [step["text"] for step in http.get(f"/episodes/{episode}").json()["steps"]]


def test_a_call_sent_again_gets_its_first_result_even_after_the_end(http):
    for initialize in (True, False):
        episode = reset(http)
        send = connect(http, episode, initialize)
        calls = [act(1, "a"), act("1", "a"), act(2, "bb"), act(3, "win")]
        results = [send(call) for call in calls]
        assert [send(call) for call in calls] == results
        assert len(steps(http, episode)) == 4 and results[3]["structuredContent"]["success"]


def test_two_clients_may_use_the_same_ids(http):
    episode = reset(http)
    for send in (connect(http, episode), connect(http, episode)):
        assert send(act(1, "a")) == send(act(1, "a"))
    assert len(steps(http, episode)) == 2


def test_another_call_or_another_episode_under_a_used_id_is_a_step(http):
    episode = reset(http)
    send = connect(http, episode, initialize=False)
    for reply in ("a", "bb", "a"):
        assert send(act(1, reply))["structuredContent"]["reward"] == len(reply)
    assert len(steps(http, episode)) == 3
    reset(http, episode_id=episode)
    send(act(1, "a"))
    assert len(steps(http, episode)) == 1


def test_a_retry_waits_for_the_call_that_is_still_running(http):
    episode = reset(http, "code_puzzle", seed=1)
    send = connect(http, episode)
    slow = act(1, "```python\nimport time\ntime.sleep(0.2)\ndef solve(x):\n    return x\n```")
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(send, [slow] * 3)
    assert others == [first, first] and len(steps(http, episode)) == 1


def test_on_a_socket_too(http, toy_server):
    with socket(toy_server.url) as send:
        opened = send({"type": "reset", "data": {"env": "notebook"}})
        assert send({"type": "mcp", "data": act(1, "a")}) == send(
            {"type": "mcp", "data": act(1, "a")}
        )
    assert len(steps(http, opened["data"]["observation"]["episode_id"])) == 1


def test_an_unsupported_protocol_version_gets_400_and_takes_no_step(http):
    episode = reset(http)
    url, future = f"/mcp?episode_id={episode}", {"MCP-Protocol-Version": "2999-01-01"}
    refused = http.post(url, json=act(1, "a"), headers=future)
    assert refused.status_code == 400 and "2025-06-18" in refused.json()["error"]["message"]
    assert steps(http, episode) == []
    agreed = http.post(url, json=rpc(0, "initialize"), headers=future).json()["result"]
    headers = {"MCP-Protocol-Version": agreed["protocolVersion"]}
    assert http.post(url, json=act(1, "a"), headers=headers).status_code == 200
