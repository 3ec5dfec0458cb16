"""A model behind an OpenAI-compatible endpoint.

The address and the key are the operator's. No message or reply that leaves here holds them.
"""

import asyncio
import json
import math
import random
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from forgerl_envs.errors import Outage, RequestError, quoted
from forgerl_envs.runner import RunnerSettings

Messages = Sequence[Mapping[str, str]]

LONGEST_REPLY = 200_000
"""In characters. A longer reply counts as cut off there."""
LONGEST_WAIT = 60.0
"""A longer `Retry-After` goes to the caller at once, and is not sat out here."""
_FIRST_PAUSE = 0.5
_BYTES_A_TOKEN = 3  # Low for prose and code alike, so that a guess errs on the high side.
_SHORTEST_SECRET = 8  # Local servers take keys such as `EMPTY`, which a reply may hold by right.
_UNSENDABLE = re.compile("[\0\ud800-\udfff]")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_jitter = random.SystemRandom()


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    prompt_tokens: int
    completion_tokens: int
    cut_off: bool = False

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


def guess_tokens(messages: Messages) -> int:
    return sum(
        8 + len(each["content"].encode(errors="replace")) // _BYTES_A_TOKEN for each in messages
    )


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

    def __init__(self, settings: RunnerSettings) -> None:
        self._settings = settings
        self._url = base_url(settings.llm_url)
        self._key = api_key(settings.llm_key)
        self._slots = asyncio.Semaphore(settings.llm_concurrency)
        self._client: Any = None
        self._quiet_until = 0.0
        self._wants_newer_limit: set[str] = set()

    async def complete(
        self, model: str, messages: Messages, max_tokens: int, **sampling: float
    ) -> Completion:
        """A rate limit, a 5xx or a time-out is tried again, `llm_retries` times."""
        async with self._slots:
            attempt = 0
            while True:
                await self._keep_quiet()
                try:
                    return await self._request(model, messages, max_tokens, sampling)
                except Outage as outage:
                    asked = outage.retry_after or 0.0
                    self._quiet_until = max(self._quiet_until, time.monotonic() + asked)
                    if outage.status == 500 or attempt >= self._settings.llm_retries:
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
        self, model: str, messages: Messages, max_tokens: int, sampling: Mapping[str, float]
    ) -> Completion:
        # The import takes a second, which other episodes must not wait for.
        openai = await asyncio.to_thread(import_module, "openai")
        self._client = self._client or self._connect(openai)
        newer = model in self._wants_newer_limit
        limit = {"max_completion_tokens" if newer else "max_tokens": max_tokens}
        seconds = self._settings.llm_timeout
        try:
            async with asyncio.timeout(seconds):
                response = await self._client.chat.completions.with_raw_response.create(
                    model=model, messages=list(messages), **limit, **sampling
                )
        except (TimeoutError, openai.APITimeoutError):
            message = f"The model gave no answer in {seconds:g} s. --llm-timeout sets that."
            raise Outage("llm_timeout", message, 504) from None
        except openai.APIConnectionError:
            message = "The model endpoint cannot be reached. Is it running, at --llm-url?"
            raise Outage("llm_unavailable", message, 502) from None
        except openai.APIStatusError as error:
            refused = error.response
            # OpenAI's reasoning models refuse the older name, and many servers know no other.
            if not newer and refused.status_code == 400 and "max_completion_tok" in refused.text:
                self._wants_newer_limit.add(model)
                return await self._request(model, messages, max_tokens, sampling)
            raise self._refusal(model, refused.status_code, refused.headers, refused.text) from None
        return self._read(response.http_response.content, messages)

    def _connect(self, openai: Any) -> Any:
        """Whatever is left out here, the package would take from an `OPENAI_…` variable."""
        remote = urlsplit(self._url).hostname not in _LOOPBACK
        key = self._key or "none"
        headers = dict.fromkeys(("OpenAI-Organization", "OpenAI-Project"), openai.Omit())
        return openai.AsyncOpenAI(
            base_url=self._url,
            api_key=key,
            default_headers={**headers, "Authorization": f"Bearer {key}"},
            timeout=self._settings.llm_timeout,
            max_retries=0,
            http_client=openai.DefaultAsyncHttpxClient(trust_env=remote, follow_redirects=False),
        )

    def _refusal(self, model: str, status: int, headers: Mapping[str, str], body: str) -> Outage:
        """Our 500 is for what only the operator can mend: no client sends it again by itself."""
        if status in (401, 403):  # Its body may quote part of the key.
            message = f"The model endpoint refused the key ({status}). Check FORGERL_LLM_KEY."
            return Outage("llm_key_refused", message, 500)
        said = f"{status}{self._reason(body)}"
        if status == 429:
            message = f"The model endpoint is limiting requests ({said})."
            return Outage("llm_rate_limited", message, 429, _retry_after(headers))
        if status >= 500 or status in (408, 409):
            message = f"The model endpoint failed ({said})."
            return Outage("llm_unavailable", message, 502, _retry_after(headers))
        advice = (
            f"Check the model's name, {quoted(model)}, and --llm-url, which mostly ends in /v1."
            if status in (404, 405) or status < 400
            else "If the model's context is too short, allow it fewer tokens in a reply."
        )
        message = f"The model endpoint refused the request ({said}). {advice}"
        return Outage("llm_refused", message, 500)

    def _reason(self, body: str) -> str:
        reason = _parsed(body)
        for field in ("error", "detail", "message"):
            reason = reason.get(field, reason) if isinstance(reason, dict) else reason
        if not isinstance(reason, str):
            return ""
        parts = urlsplit(self._url)
        for secret in (self._key, self._url, parts.netloc, parts.password, parts.hostname):
            reason = reason.replace(secret, "…") if secret else reason
        return ": " + " ".join(sendable(reason[:300]).split())

    def _read(self, body: bytes, messages: Messages) -> Completion:
        match answer := _parsed(body):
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
        return Completion(sendable(text[:LONGEST_REPLY]), prompt, total - prompt, cut_off)


def _parsed(body: str | bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _text(content: Any) -> str:
    """A refusal or a tool call has no content, and some servers send it in parts."""
    if isinstance(content, list):
        parts = (part.get("text") for part in content if isinstance(part, dict))
        return "".join(part for part in parts if isinstance(part, str))
    return content if isinstance(content, str) else ""


def _count(reported: Any, guess: int) -> int:
    return reported if type(reported) is int and 0 < reported < 10**9 else guess


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The header holds seconds or a date."""
    given = headers.get("retry-after", "")
    try:
        seconds = float(given)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(given).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return seconds if math.isfinite(seconds) and seconds > 0 else None
