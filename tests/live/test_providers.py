"""What real providers answer: each failure gets its cause, and a retry only where one can help."""

import pytest

from forgerl_envs.core.errors import Outage
from forgerl_envs.llm.endpoint import Endpoint
from forgerl_envs.llm.settings import LlmSettings
from live.scripted import KEY, Raw, completion

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def ask(endpoint, live, clock):
    client = Endpoint(LlmSettings(url=endpoint.url, key=KEY, retries=1))
    yield lambda messages=HELLO, **more: live.run(client.complete("m", messages, 50, **more))
    live.run(client.aclose())


def error(status, message, **fields):
    return Raw(status, {"error": {"message": message, **fields}})


def gemini(status, message, *details):
    return Raw(status, [{"error": {"code": status, "message": message, "details": details}}])


def in_choice(**fields):
    return Raw(200, {"choices": [{"message": {"content": "Half an ans"}, **fields}]})


FLAGGED = {"code": 403, "metadata": {"reasons": ["violence"], "flagged_input": "…"}}
FAILURES = {
    "openrouter top": (error(200, "Upstream fell", code=502), "llm_unavailable", "Upstream", 2),
    "openrouter limit": (error(200, "Slow down", code=429), "llm_rate_limited", "Slow down", 2),
    "openrouter choice": (in_choice(error={"message": "Lost"}), "llm_unavailable", "Lost", 2),
    "openrouter finish": (in_choice(finish_reason="error"), "llm_unavailable", "failed", 2),
    "openrouter 402": (error(402, "Add more", code=402), "llm_no_credit", "credit", 1),
    "openrouter 402 in 200": (error(200, "Add more", code=402), "llm_no_credit", "credit", 1),
    "openrouter 403": (error(403, "Not allowed", **FLAGGED), "llm_moderated", "moderation", 1),
    "content filter": (in_choice(finish_reason="content_filter"), "llm_moderated", "filter", 1),
    "vllm abort": (in_choice(finish_reason="abort"), "llm_unavailable", "aborted", 2),
    "vllm context": (
        Raw(400, {"message": "This model's maximum context length is 2048 tokens."}),
        *("llm_refused", "longer context", 1),
    ),
    "gemini key": (
        gemini(400, "Check it.", {"reason": "API_KEY_INVALID"}),
        *("llm_key_refused", "FORGERL_LLM_KEY", 1),
    ),
    "gemini model": (gemini(404, "models/m is not found"), "llm_refused", "m is not found", 1),
    "gemini quota": (
        gemini(429, "You exceeded your current quota"),
        *("llm_rate_limited", "exceeded", 2),
    ),
    "openai quota": (
        error(429, "You exceeded your current quota", code="insufficient_quota"),
        *("llm_no_credit", "quota", 1),
    ),
    "anthropic credit": (error(400, "Your credit balance is low"), "llm_no_credit", "credit", 1),
    "nameless call": (
        Raw(200, {"choices": [{"message": {"tool_calls": [{"function": {}}]}}]}),
        *("llm_unavailable", "no name", 2),
    ),
}


@pytest.mark.parametrize(("answer", "code", "cause", "sent"), FAILURES.values(), ids=FAILURES)
def test_a_failure_gets_its_cause_and_is_sent_again_only_if_that_can_help(
    ask, endpoint, answer, code, cause, sent
):
    endpoint.script = lambda asked: answer
    with pytest.raises(Outage, match=cause) as raised:
        ask()
    assert (raised.value.code, len(endpoint.asked)) == (code, sent)
    assert (raised.value.status == 500) == (sent == 1)


def test_an_aborted_reply_of_a_live_agent_is_not_scored(live, endpoint):
    start = live.begin()
    endpoint.queue("intake", in_choice(finish_reason="abort"))
    with pytest.raises(Outage, match="aborted"):
        live.step(start, "intake")


def test_a_null_error_is_no_failure(ask, endpoint):
    endpoint.queue("policy", Raw(200, {**in_choice(error=None).body, "error": None}))
    assert ask().text == "Half an ans"


def test_a_retry_delay_in_the_body_is_waited_out(ask, endpoint, clock):
    endpoint.queue("policy", gemini(429, "Later", {"retryDelay": "17s"}), "Hi")
    assert ask().text == "Hi" and clock == [17]


def test_a_refused_temperature_is_dropped_with_one_note(ask, endpoint, caplog):
    def reasoning_model(asked):
        if "max_tokens" in asked.body:
            return error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        if "temperature" in asked.body:
            return error(400, "Unsupported value: 'temperature' does not support 0.0.")
        return "Hi"

    endpoint.script = reasoning_model
    assert ask(temperature=0.0).text == ask(temperature=0.0).text == "Hi"
    assert len(endpoint.asked) == 4 and caplog.text.count("refuses the temperature") == 1


def test_a_thinking_model_that_runs_out_of_tokens_is_cut_off(ask, endpoint):
    endpoint.queue("policy", completion(None, finish="length"))
    reply = ask()
    assert (reply.text, reply.cut_off) == ("", True)


def test_a_server_without_tool_calls_names_the_flag(ask, endpoint):
    endpoint.queue("policy", error(400, '"auto" tool choice requires --enable-auto-tool-choice'))
    with pytest.raises(Outage, match="--tool-calls text"):
        ask(tools=[{"type": "function", "function": {"name": "stop"}}])


def test_a_prompt_that_ollama_cut_is_an_error_and_no_reply(ask, endpoint):
    endpoint.script = lambda asked: completion("Hi", usage={"prompt_tokens": 2050})
    assert ask([{"role": "user", "content": "word " * 2000}]).text == "Hi"
    with pytest.raises(Outage, match="OLLAMA_CONTEXT_LENGTH"):
        ask([{"role": "user", "content": "word " * 9000}])


def test_a_prompt_that_only_has_the_length_of_ollamas_context_is_answered(ask, endpoint):
    endpoint.script = lambda asked: completion(
        "Hi", usage={"prompt_tokens": len(asked.text.split())}
    )
    reply = ask([{"role": "user", "content": "word " * 4096}])
    assert (reply.text, reply.prompt_tokens, len(endpoint.asked)) == ("Hi", 4096, 2)
