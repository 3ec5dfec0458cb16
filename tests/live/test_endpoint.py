"""The endpoint's failures are ours: they score nothing, and give away no secret."""

import json
import socket
import threading
from email.utils import formatdate

import httpx
import pytest

from forgerl import Client
from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.llm.endpoint import Endpoint
from forgerl_envs.llm.settings import LlmSettings
from forgerl_training.local_server import LocalServer
from live.scripted import CALL, KEY, Raw, capable, completion, live_flags

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def connect(endpoint, live):
    opened = []

    def connect(**settings):
        usual = {"url": endpoint.url, "key": KEY, "retries": 0}
        opened.append(client := Endpoint(LlmSettings(**usual | settings)))
        return lambda: live.run(client.complete("a-model", HELLO, 50))

    yield connect
    for client in opened:
        live.run(client.aclose())


@pytest.mark.parametrize(
    ("answer", "code", "status"),
    [
        (Raw(429), "llm_rate_limited", 429),
        (Raw(500, "<html>Oops</html>"), "llm_unavailable", 502),
        (Raw(503), "llm_unavailable", 502),
        (Raw(401, {"error": {"message": f"Bad key {KEY[:12]}***"}}), "llm_key_refused", 500),
        (Raw(403), "llm_key_refused", 500),
        (Raw(404, {"error": {"message": "No such model"}}), "llm_refused", 500),
        (Raw(400, {"detail": f"Too long for {KEY}"}), "llm_refused", 500),
        (Raw(307, headers={"Location": "/elsewhere"}), "llm_refused", 500),
        (Raw(200, "<html>Sign in</html>"), "llm_unavailable", 502),
        (Raw(200, {"choices": []}), "llm_unavailable", 502),
        (Raw(200, {"error": {"message": "Overloaded"}}), "llm_unavailable", 502),
    ],
    ids=range(11),
)
def test_a_failing_endpoint_scores_nothing_and_the_step_can_be_tried_again(
    live, endpoint, answer, code, status
):
    start = live.begin()
    endpoint.queue("intake", answer)
    with pytest.raises(Outage) as raised:
        live.step(start, "intake")
    assert (raised.value.code, raised.value.status) == (code, status)
    assert KEY[:12] not in raised.value.message
    again = live.step(start, "intake")
    assert (len(again.steps), again.view.info["tokens_used"]) == (1, CALL)


def test_a_reply_from_before_an_outage_is_not_paid_for_twice(live, endpoint):
    start = live.begin()
    endpoint.queue("intake", "Hm.", Raw(503))
    with pytest.raises(Outage):
        live.step(start, "intake")
    assert live.step(start, "intake").view.info["tokens_used"] == 2 * CALL
    assert len(endpoint.asked) == 3


def test_a_time_out_is_an_outage(connect, endpoint):
    gate = threading.Event()
    endpoint.queue("policy", Raw(gate=gate))
    with pytest.raises(Outage, match=r"no answer in 0\.1 s") as raised:
        connect(timeout=0.1)()
    gate.set()
    assert raised.value.status == 504


def test_an_endpoint_that_is_not_there_is_an_outage_that_names_no_address(connect):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        with pytest.raises(Outage, match="cannot be reached") as raised:
            connect(url=f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")()
    assert "127.0.0.1" not in raised.value.message


@pytest.mark.parametrize("header", ["7", "7.0", formatdate(7, usegmt=True)])
def test_retry_after_is_sat_out(connect, endpoint, clock, header):
    endpoint.queue("policy", Raw(429, headers={"Retry-After": header}), "Hi")
    assert connect(retries=1)().text == "Hi"
    assert clock == [7]


def test_retry_after_holds_for_the_next_caller_and_a_long_one_is_passed_on(
    connect, endpoint, clock
):
    ask = connect(retries=3)
    endpoint.queue("policy", Raw(429, headers={"Retry-After": "3600"}))
    for _ in range(2):
        with pytest.raises(Outage) as raised:
            ask()
        assert (raised.value.status, raised.value.retry_after) == (429, 3600)
    assert len(endpoint.asked) == 1 and not clock


def test_a_5xx_is_tried_again_with_growing_pauses_and_a_refused_key_is_not(
    connect, endpoint, clock
):
    ask = connect(retries=2)
    endpoint.queue("policy", Raw(500), Raw(429, headers={"Retry-After": "soon"}), "Hi", Raw(401))
    assert ask().text == "Hi" and 0 < clock[0] < clock[1]
    with pytest.raises(Outage, match="FORGERL_LLM_KEY"):
        ask()
    assert len(endpoint.asked) == 4


@pytest.mark.parametrize(
    ("usage", "tokens"),
    [
        ({"prompt_tokens": 30, "completion_tokens": 12}, 42),
        ({"prompt_tokens": 30, "completion_tokens": 12, "total_tokens": 542}, 542),
        ({"total_tokens": 5}, 5),
        # Guessed: 8 for each message, and one for every three bytes.
        (None, 9 + 12),
        ({"prompt_tokens": -1, "completion_tokens": "many", "total_tokens": 0}, 9 + 12),
    ],
)
def test_tokens_come_from_the_usage_and_are_guessed_only_without_it(
    connect, endpoint, usage, tokens
):
    endpoint.queue("policy", completion([{"type": "text", "text": "Hello there!"}], usage=usage))
    reply = connect()()
    assert (reply.text, reply.tokens) == ("Hello there!", tokens)


def test_a_model_that_refuses_max_tokens_gets_the_newer_name(connect, endpoint):
    refusal = {"error": {"message": "Use 'max_completion_tokens' instead."}}
    endpoint.queue("policy", Raw(400, refusal), "Hi", "Hi")
    ask = connect()
    assert ask().text == ask().text == "Hi"
    limits = [[key for key in asked.body if key.startswith("max_")] for asked in endpoint.asked]
    assert limits == [["max_tokens"], ["max_completion_tokens"], ["max_completion_tokens"]]


def test_nothing_is_taken_from_openais_own_variables(connect, endpoint, monkeypatch):
    for name in ("API_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "meant-for-openai")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{endpoint.url}/other")
    connect(key=None, url=f" {endpoint.url}/chat/completions/ ")()
    connect(key=f"{KEY}\n")()
    keyless, keyed = endpoint.asked
    assert "meant-for-openai" not in str(keyless.headers) and keyless.path == "/v1/chat/completions"
    assert keyed.headers["authorization"] == f"Bearer {KEY}"
    with pytest.raises(RequestError, match="No model endpoint is set"):
        connect(url=None)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"url": None}, "No model endpoint is set"),
        ({"url": "127.0.0.1:8080/v1"}, "must be an address like"),
        ({"url": "http://127.0.0.1:port/v1"}, "must be an address like"),
        ({"key": "sk-“curly”"}, "a character that no key has"),
        ({"model": None}, "No role has a model"),
        ({"roles": {"codr": "a-model"}}, "nearest valid one is 'coder'"),
    ],
)
def test_a_live_reset_says_what_the_settings_lack(live, settings, cause):
    with pytest.raises(RequestError, match=cause):
        live.begin(settings=settings)


def test_a_server_passes_outages_on_and_keeps_its_endpoint_and_key_to_itself(endpoint, local):
    endpoint.script = capable(local.reset("forge", seed=1).state.project)
    secrets = (KEY, endpoint.url.removeprefix("http://").removesuffix("/v1"))
    args = [*live_flags(endpoint), "--llm-retries=0", "--workers=1"]
    with (
        LocalServer(args=args, env={"FORGERL_LLM_KEY": KEY}) as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=120) as http,
        Client(server.url) as client,
    ):
        for key in ("llm_url", "llm_key", "llm_model"):
            assert http.post("/reset", json={"agents": "live", key: "x"}).status_code == 422
        episode = client.reset("forge", agents="live", seed=1)
        echo = f"Sent to {endpoint.url} with {KEY}"
        endpoint.queue(
            "intake",
            Raw(429, {"error": {"message": echo}}, {"Retry-After": "0.2"}),
            Raw(401, {"error": {"message": echo}}),
            Raw(502, {"error": echo}),
            echo,
        )
        step = {"episode_id": episode.id, "action": {"text": "intake"}}
        seen = [limited := http.post("/step", json=step), refused := http.post("/step", json=step)]
        assert (limited.status_code, limited.headers["Retry-After"]) == (429, "1")
        assert (refused.status_code, refused.json()["error"]["code"]) == (500, "llm_key_refused")
        assert http.get("/state", params={"episode_id": episode.id}).json()["step_count"] == 0

        episode.step("intake")  # The client sends it again after the 502.
        assert episode.observation.info["phase"] == "specification"
        calls = len(endpoint.asked)
        [twin] = episode.fork()
        restored = client.restore(episode.record().model_copy(update={"episode_id": "restored"}))
        assert twin.observation.prompt == restored.observation.prompt == episode.observation.prompt
        assert len(endpoint.asked) == calls

        routes = (f"/episodes/{episode.id}", "/envs", "/metadata", "/metrics", "/health")
        told = [response.text for response in (*seen, *map(http.get, routes))]
        everything = json.dumps([*told, server.log()])
    assert "Sent to" in told[2] and not [secret for secret in secrets if secret in everything]
