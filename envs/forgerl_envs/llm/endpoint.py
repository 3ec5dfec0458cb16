"""A model behind an OpenAI-compatible endpoint.

The address and the key are the operator's. No message or reply that leaves here holds them.
"""

import asyncio
import json
import logging
import random
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from forgerl_envs.core.errors import Outage, RequestError, quoted
from forgerl_envs.core.runner import Runner, RunnerSettings
from forgerl_envs.llm.failures import Failure, parse_json
from forgerl_envs.llm.settings import LlmSettings

Messages = Sequence[Mapping[str, Any]]

LONGEST_REPLY = 200_000
"""In characters. A longer reply counts as cut off there."""
LONGEST_WAIT = 60.0
"""A longer `Retry-After` goes to the caller at once, and is not sat out here."""
_FIRST_PAUSE = 0.5
_BYTES_A_TOKEN = 3  # Low for prose and code alike, so that a guess errs on the high side.
_SHORTEST_SECRET = 8  # Local servers take keys such as `EMPTY`, which a reply may hold by right.
_UNSENDABLE = re.compile("[\0\ud800-\udfff]")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_OLLAMA_CONTEXTS = (2048, 2050, 4095, 4096)
"""The prompt tokens that Ollama reports once it has cut a prompt to its default context."""
_PROBE_TOKENS = 16
_log = logging.getLogger(__name__)
_jitter = random.SystemRandom()


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    prompt_tokens: int
    completion_tokens: int
    cut_off: bool = False
    tool_message: Mapping[str, Any] | None = None
    """The whole assistant message, if it calls tools. Providers want its signatures sent back."""

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


def guess_tokens(messages: Messages) -> int:
    texts = (each.get("content") or "" for each in messages)
    return sum(8 + len(text.encode(errors="replace")) // _BYTES_A_TOKEN for text in texts)


def sendable(text: str) -> str:
    """Without NUL and lone surrogates, which no file or JSON answer can hold."""
    return _UNSENDABLE.sub("\ufffd", text)


def base_url(given: str | None) -> str:
    """The address as the `openai` package wants it. There is no default host."""
    if not (url := (given or "").strip()):
        message = (
            "No model endpoint is set. Give --llm-url an OpenAI-compatible address, such as "
            "http://127.0.0.1:8080/v1, and put its key, if it has one, in FORGERL_LLM_KEY."
        )
        raise RequestError("llm_not_configured", message)
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\x00-\x20?#]", url):
        message = "--llm-url must be an address like http://127.0.0.1:8080/v1, with no query."
        raise RequestError("llm_not_configured", message)
    return url.rstrip("/").removesuffix("/chat/completions")


def api_key(given: str | None) -> str:
    key = (given or "").strip()
    if not (key.isascii() and key.isprintable()):
        message = "FORGERL_LLM_KEY holds a character that no key has. Copy the key again."
        raise RequestError("llm_not_configured", message)
    return key


class Endpoint:
    """Belongs to one event loop. Every failure is an `Outage`: none is ever a model's reply."""

    def __init__(self, settings: LlmSettings) -> None:
        self._settings = settings
        self._url = base_url(settings.url)
        self._key = api_key(settings.key)
        self._slots = asyncio.Semaphore(settings.concurrency)
        self._client: Any = None
        self._quiet_until = 0.0
        self._refused: set[tuple[str, str]] = set()  # A model, and a parameter that it refuses.
        self._noted: set[str] = set()

    async def complete(
        self, model: str, messages: Messages, max_tokens: int, **sampling: Any
    ) -> Completion:
        """A rate limit, a 5xx or a time-out is tried again, `retries` times.

        `sampling` holds further parameters of the request, such as `temperature` and `tools`.
        """
        async with self._slots:
            attempt = 0
            while True:
                await self._keep_quiet()
                try:
                    return await self._request(model, messages, max_tokens, sampling)
                except Outage as outage:
                    asked = outage.retry_after or 0.0
                    self._quiet_until = max(self._quiet_until, time.monotonic() + asked)
                    if outage.status == 500 or attempt >= self._settings.retries:
                        raise
                    if not asked:
                        pause = min(_FIRST_PAUSE * 2.0 ** min(attempt, 10), LONGEST_WAIT / 2)
                        await asyncio.sleep(pause * _jitter.uniform(0.75, 1.25))
                attempt += 1

    async def aclose(self) -> None:
        if self._client is not None:
            await self._client.close()

    async def _keep_quiet(self) -> None:
        """One `Retry-After` holds for every caller."""
        while (wait := self._quiet_until - time.monotonic()) > 0:
            if wait > LONGEST_WAIT:
                message = f"The model endpoint takes no requests for another {wait:,.0f} s."
                raise Outage("llm_rate_limited", message, 429, wait)
            await asyncio.sleep(wait)

    async def _request(
        self, model: str, messages: Messages, max_tokens: int, sampling: Mapping[str, Any]
    ) -> Completion:
        # OpenAI's reasoning models refuse the older name, and many servers know no other.
        limit = "max_completion_tokens" if (model, "max_tokens") in self._refused else "max_tokens"
        sent = {name: v for name, v in sampling.items() if (model, name) not in self._refused}
        sent[limit] = max_tokens
        status, headers, body = await self._post(model=model, messages=list(messages), **sent)
        answer = parse_json(body)
        if not (failure := Failure.find(status, headers, answer)):
            reply = self._read(answer, messages)
            await self._require_whole_prompt(reply, model, messages, {**sent, limit: _PROBE_TOKENS})
            return reply
        reason = self._without_secrets(failure.reason)
        if not (parameter := failure.refused_parameter(sent)):
            raise failure.outage(model, reason, sent)
        self._refused.add((model, parameter))
        if parameter == "temperature":
            self._note(f"{quoted(model)} refuses the temperature, and samples at its own default.")
        return await self._request(model, messages, max_tokens, sampling)

    async def _require_whole_prompt(
        self, reply: Completion, model: str, messages: Messages, sent: Mapping[str, Any]
    ) -> None:
        """Ollama cuts a prompt with no error. It has, if a longer one gets the same count."""
        read = reply.prompt_tokens
        if read not in _OLLAMA_CONTEXTS or guess_tokens(messages) <= max(_OLLAMA_CONTEXTS):
            return
        *earlier, last = messages
        longer = [*earlier, {**last, "content": f"{last.get('content')} And a few more words."}]
        status, headers, body = await self._post(model=model, messages=longer, **sent)
        answer = parse_json(body)
        if failure := Failure.find(status, headers, answer):
            raise failure.outage(model, self._without_secrets(failure.reason), sent)
        if self._read(answer, longer).prompt_tokens == read:
            message = (
                f"The model endpoint cut a prompt to {read:,} tokens. If it is Ollama, restart it "
                "with OLLAMA_CONTEXT_LENGTH=32768."
            )
            raise Outage("llm_prompt_cut", message, 500)

    async def _post(self, **request: Any) -> tuple[int, Mapping[str, str], bytes]:
        # The import takes a second, which other episodes must not wait for.
        openai = await asyncio.to_thread(import_module, "openai")
        self._client = self._client or self._connect(openai)
        seconds = self._settings.timeout
        try:
            async with asyncio.timeout(seconds):
                raw = await self._client.chat.completions.with_raw_response.create(**request)
            response = raw.http_response
        except (TimeoutError, openai.APITimeoutError):
            message = f"The model gave no answer in {seconds:g} s. --llm-timeout sets that."
            raise Outage("llm_timeout", message, 504) from None
        except openai.APIConnectionError:
            message = "The model endpoint cannot be reached. Is it running, at --llm-url?"
            raise Outage("llm_unavailable", message, 502) from None
        except openai.APIStatusError as error:
            response = error.response
        return response.status_code, response.headers, response.content

    def _connect(self, openai: Any) -> Any:
        """Whatever is left out here, the package would take from an `OPENAI_…` variable."""
        remote = urlsplit(self._url).hostname not in _LOOPBACK
        key = self._key or "none"
        headers = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.Omit())
        return openai.AsyncOpenAI(
            base_url=self._url,
            api_key=key,
            default_headers={**headers, "Authorization": f"Bearer {key}"},
            timeout=self._settings.timeout,
            max_retries=0,
            http_client=openai.DefaultAsyncHttpxClient(trust_env=remote, follow_redirects=False),
        )

    def _without_secrets(self, reason: str) -> str:
        parts = urlsplit(self._url)
        for secret in (self._key, self._url, parts.netloc, parts.password, parts.hostname):
            reason = reason.replace(secret, "…") if secret else reason
        return " ".join(sendable(reason[:300]).split())

    def _note(self, note: str) -> None:
        if note not in self._noted:
            self._noted.add(note)
            _log.warning("Note: %s", note)

    def _read(self, answer: Any, messages: Messages) -> Completion:
        match answer:
            case {"choices": [{"message": dict(said)} as choice, *_]}:
                text = _text(said.get("content"))
            case _:
                message = "The model endpoint's answer is no chat completion. Check --llm-url."
                raise Outage("llm_unavailable", message, 502)
        for secret in (self._key, self._url):
            text = text.replace(secret, "…") if len(secret) >= _SHORTEST_SECRET else text
        usage = answer["usage"] if isinstance(answer.get("usage"), dict) else {}
        prompt = _count(usage.get("prompt_tokens"), guess_tokens(messages))
        written = _count(usage.get("completion_tokens"), guess_tokens([{"content": text}]))
        # Some endpoints count a model's reasoning in the total alone, and some give only a total.
        total = _count(usage.get("total_tokens"), prompt + written)
        prompt = min(prompt, total)
        cut_off = choice.get("finish_reason") == "length" or len(text) > LONGEST_REPLY
        text = sendable(text[:LONGEST_REPLY])
        return Completion(text, prompt, total - prompt, cut_off, _tool_message(said, text))


def shared_endpoint(runner: Runner) -> Endpoint:
    """The one endpoint that all of a runner's effects share, with its limit on requests at once."""
    return runner.resource(_open_endpoint)


def _open_endpoint(settings: RunnerSettings) -> Endpoint:
    return Endpoint(LlmSettings.of(settings))


def _tool_message(said: Mapping[str, Any], text: str) -> Mapping[str, Any] | None:
    if not (calls := said.get("tool_calls")):
        return None
    for call in calls if isinstance(calls, list) else [None]:
        match call:
            case {"function": {"name": str()}}:
                continue
        raise Outage("llm_unavailable", "The model endpoint sent a tool call with no name.", 502)
    message = {key: value for key, value in said.items() if value} | {"content": text}
    return dict(json.loads(sendable(json.dumps(message, ensure_ascii=False))), role="assistant")


def _text(content: Any) -> str:
    """A refusal or a tool call has no content, and some servers send it in parts."""
    if isinstance(content, list):
        parts = (part.get("text") for part in content if isinstance(part, dict))
        return "".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else ""


def _count(reported: Any, guess: int) -> int:
    return reported if type(reported) is int and 0 < reported < 10**9 else guess
