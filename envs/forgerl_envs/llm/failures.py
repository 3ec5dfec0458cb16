"""Reads the failures that model providers report: their true cause, and whether to try again."""

import json
import math
import re
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, Self

from forgerl_envs.core.errors import Outage, quoted

_FAILED_FINISHES = {
    "error": (502, "the generation failed"),
    "abort": (502, "the generation was aborted"),
    "insufficient_system_resource": (502, "the generation was aborted"),
    "content_filter": (403, "a content filter stopped the generation"),
}
"""Each `finish_reason` that is the endpoint's doing, with the status that it stands for."""
_NO_CREDIT = re.compile(r"insufficient_quota|credit balance", re.IGNORECASE)
_MODERATED = re.compile(r"moderation|flagged|content[ _]filter", re.IGNORECASE)
_BAD_KEY = re.compile(r"API_KEY_INVALID|valid API key|API key (not valid|expired)", re.IGNORECASE)
_TOO_LONG = re.compile(r"context|too (long|large)|max(imum)?[ _]\w*[ _]?tokens", re.IGNORECASE)
_RETRY_DELAY = re.compile(r'"retryDelay": "(\d{1,9}(?:\.\d+)?)s"')


def parse_json(body: str | bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


@dataclass(frozen=True)
class Failure:
    status: int
    reason: str
    """The provider's own words, which may quote the key or the address."""
    details: str
    """The whole error as JSON, for the codes in it."""
    retry_after: float | None

    @classmethod
    def find(cls, status: int, headers: Mapping[str, str], answer: Any) -> Self | None:
        """The failure in a response, also where its status is 200."""
        if isinstance(answer, list) and answer:  # Gemini wraps an error in an array.
            answer = answer[0]
        if 200 <= status < 300:
            if not (answer := _error_inside(answer)):
                return None
            code = str(answer.get("code")) if isinstance(answer, dict) else ""
            status = int(code) if re.fullmatch("[45][0-9]{2}", code) else 502
        details, reason = json.dumps(answer), answer
        for field in ("error", "detail", "message"):
            reason = reason.get(field, reason) if isinstance(reason, dict) else reason
        delay = _RETRY_DELAY.search(details)
        wait = _seconds(headers.get("retry-after") or (delay[1] if delay else ""))
        return cls(status, reason if isinstance(reason, str) else "", details, wait)

    def refused_parameter(self, sent: Collection[str]) -> str | None:
        """A parameter without which the same request may work."""
        if self.status not in (400, 422):
            return None
        # A validation error may quote the whole request, so only its words are searched.
        if "max_tokens" in sent and re.search(r"use\W+max_completion_tok", self.details, re.I):
            return "max_tokens"
        if "temperature" in sent and "temperature" in self.reason.lower():
            return "temperature"
        return None

    def outage(self, model: str, reason: str, sent: Collection[str]) -> Outage:
        """Our 500 is for what only the operator can fix: no client sends it again by itself.

        `reason` is this failure's, with its secrets removed.
        """
        status = self.status
        said = f"{status}: {reason}" if reason else str(status)
        if status == 402 or _NO_CREDIT.search(self.details):
            message = f"The account at the model endpoint is out of credit or quota ({said})."
            return Outage("llm_no_credit", message, 500)
        if status in (400, 403) and _MODERATED.search(self.details):
            message = f"The model endpoint's moderation refused the prompt or the reply ({said})."
            return Outage("llm_moderated", message, 500)
        if status in (401, 403) or (status == 400 and _BAD_KEY.search(self.details)):
            # Its reason may quote part of the key.
            message = f"The model endpoint refused the key ({status}). Check FORGERL_LLM_KEY."
            return Outage("llm_key_refused", message, 500)
        if status == 429:
            message = f"The model endpoint is limiting requests ({said})."
            return Outage("llm_rate_limited", message, 429, self.retry_after)
        if status >= 500 or status in (408, 409):
            message = f"The model endpoint failed ({said})."
            return Outage("llm_unavailable", message, 502, self.retry_after)
        message = f"The model endpoint refused the request ({said}). {self._advice(model, sent)}"
        return Outage("llm_refused", message.rstrip(), 500)

    def _advice(self, model: str, sent: Collection[str]) -> str:
        if "tools" in sent and "tool" in self.reason.lower():
            return "If it has no native tool calls, give --tool-calls text."
        if self.status in (404, 405) or self.status < 400:
            return (
                f"Check the model's name, {quoted(model)}, and --llm-url, which mostly ends in /v1."
            )
        if self.status == 413 or _TOO_LONG.search(self.reason):
            return "Serve the model with a longer context, or allow it fewer tokens in a reply."
        return ""


def _error_inside(answer: Any) -> Any:
    match answer:
        case {"error": error} if error:
            return error
        case {"choices": [{"error": error}, *_]} if error:
            return error
        case {"choices": [{"finish_reason": str(finish)}, *_]} if finish in _FAILED_FINISHES:
            code, message = _FAILED_FINISHES[finish]
            return {"code": code, "message": message}
    return None


def _seconds(given: str) -> float | None:
    """`Retry-After` holds seconds or a date."""
    try:
        seconds = float(given)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(given).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return seconds if math.isfinite(seconds) and seconds > 0 else None
