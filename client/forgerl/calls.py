"""Every call, with its retries and restores, written once and free of I/O.

A call is a generator. It yields a `Send` or a pause in seconds, and the sync or the async client
carries that out and hands back the response, or the transport's error.
"""

import itertools
import json
import os
import random
import re
import secrets
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import quote, urlencode
from weakref import WeakSet

import httpx

from forgerl.actions import Action, plain, text_of
from forgerl.addresses import without_secrets
from forgerl.errors import ForgeRLError, RequestRefused, ServerFailure, from_wire
from forgerl.tracked import Tracked
from forgerl.wire import EnvInfo, Record, Result, State, compact

T = TypeVar("T")
E = TypeVar("E", bound=Tracked)
Json = dict[str, Any]

DEFAULT_URL = "http://127.0.0.1:8000"
_SURROGATE = re.compile("[\ud800-\udfff]")
_FIRST_CONTACT_RETRIES = 5
_jitter = random.SystemRandom()  # Leaves the caller's seeded stream alone.


@dataclass(frozen=True, slots=True)
class Send:
    method: str
    path: str
    content: bytes | None = None
    headers: Mapping[str, str] | None = None


Call = Generator[Send | float, Any, T]


def server_of(url: str | None, token: str | None) -> tuple[str, str | None]:
    """For adapters that another program builds from its config, and so are given no client."""
    url = url or os.environ.get("FORGERL_URL", DEFAULT_URL)
    return url, token or os.environ.get("FORGERL_TOKEN")


def http_options(url: str, token: str | None, timeout: float) -> Json:
    # The server shares its workers among callers, and this one may use many connections.
    headers = {"Content-Type": "application/json", "ForgeRL-Caller": secrets.token_hex(8)}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    try:
        base = httpx.URL(url if "://" in url else f"http://{url}")
    except httpx.InvalidURL:
        base = httpx.URL()
    if base.scheme not in ("http", "https") or not base.host:
        message = f"{without_secrets(url)!r} is no server address like {DEFAULT_URL}."
        raise RequestRefused("bad_url", message, 400)
    return {
        "base_url": base,
        "headers": headers,
        # Waiting for one of our own connections is queueing, not a failure.
        "timeout": httpx.Timeout(timeout, connect=min(timeout, 10), pool=None),
        # A proxy from the environment cannot reach a server on this machine's loopback.
        "trust_env": base.host not in ("127.0.0.1", "localhost", "::1"),
    }


class Calls(Generic[E]):
    def __init__(
        self,
        url: str,
        make: Callable[[Json, list[Json]], E],
        retries: int,
        batch_size: int,
        fields: Sequence[str] | None = None,
    ) -> None:
        self._query = "?log=true"
        if fields is not None:  # `rollout` reads the rewards.
            names = fields if isinstance(fields, str) else ",".join(fields)
            self._query += f"&fields=rewards,{quote(names)}"
        self._url, self._shown_url = url, without_secrets(url)
        self._make = make
        self._retries = retries
        self._batch_size = batch_size
        self._reached = False
        self._spent: WeakSet[ForgeRLError] = WeakSet()  # Errors that have had their retries.

    def reset(self, env: str | None, params: Json) -> Call[E]:
        body = params if env is None else {"env": env, **params}
        response = yield from self._request("POST", f"/reset{self._query}", body)
        return self._make(response.json(), [])

    def reset_batch(self, items: Sequence[Mapping[str, Any]]) -> Call[list[E | ForgeRLError]]:
        path = f"/batch/reset{self._query}"
        replies = yield from self._batch(path, len(items), lambda at, _: dict(items[at]))
        return [r if isinstance(r, ForgeRLError) else self._make(r, []) for r in replies]

    def reset_group(self, count: int, env: str | None, params: Json) -> Call[list[E]]:
        body = params if env is None else {"env": env, **params}
        (group,) = yield from self.reset_groups([body], count)
        if isinstance(group, ForgeRLError):
            raise group
        return group

    def reset_groups(
        self, items: Sequence[Mapping[str, Any]], count: int
    ) -> Call[list[list[E] | ForgeRLError]]:
        path = f"/batch/reset{self._query}&group={count}"
        size = max(self._batch_size // max(count, 1), 1)
        replies = yield from self._batch(path, len(items), lambda at, _: dict(items[at]), size=size)
        return [
            r if isinstance(r, ForgeRLError) else [self._make(each, []) for each in r["items"]]
            for r in replies
        ]

    def step(self, episode: E, text: Action) -> Call[Result]:
        (outcome,) = yield from self.step_batch([(episode, text)])
        if isinstance(outcome, ForgeRLError):
            raise outcome
        return outcome

    def step_batch(self, moves: Sequence[tuple[E, Action]]) -> Call[list[Result | ForgeRLError]]:
        texts = [_sendable(text) for _, text in moves]
        episodes = [episode for episode, _ in moves]
        positions = [episode._position() for episode in episodes]

        def item(at: int, with_record: bool) -> Json:
            body = {"episode_id": episodes[at].id, "action": {"text": texts[at]}, **positions[at]}
            return {**body, "record": episodes[at]._record_data()} if with_record else body

        def needs_record(at: int, code: str) -> bool:
            return episodes[at]._needs_record(code) and episodes[at]._position() == positions[at]

        try:
            path = f"/batch/step{self._query}"
            replies = yield from self._batch(path, len(moves), item, needs_record)
        except GeneratorExit:  # Cancelled or interrupted.
            for episode in episodes:
                episode._unanswered = True
            raise
        results: list[Result | ForgeRLError] = []
        for episode, text, reply in zip(episodes, texts, replies, strict=True):
            if isinstance(reply, ForgeRLError):
                episode._unanswered |= isinstance(reply, ServerFailure)
                results.append(reply)
            else:
                results.append(episode._advance(text, reply))
        return results

    def fork(self, episode: E, count: int) -> Call[list[E]]:
        steps = list(episode._steps)
        response = yield from self._about(
            episode,
            lambda path: self._request(
                "POST", f"{path}/fork{self._query}", {"count": count, **episode._position()}
            ),
        )
        return [self._continued(item, episode._header, steps) for item in response.json()["items"]]

    def workspace(self, episode: E) -> Call[bytes]:
        response = yield from self._about(
            episode,
            lambda path: self._request("GET", f"{path}/workspace?{urlencode(episode._position())}"),
        )
        return response.content

    def mcp_url(self, episode: E) -> Call[str]:
        response = yield from self._about(
            episode, lambda path: self._request("POST", f"{path}/mcp")
        )
        origin = self._url if "://" in self._url else f"http://{self._url}"
        return f"{origin.rstrip('/')}{response.json()['path']}"

    def state(self, episode: E) -> Call[State]:
        """A lost episode is not put back: our record would lack the steps that others took."""
        query = urlencode({"episode_id": episode.id})
        return State.model_validate((yield from self.get(f"/state?{query}")))

    def restore(self, record: Record | Mapping[str, Any]) -> Call[E]:
        data = record.model_dump(exclude_unset=True) if isinstance(record, Record) else dict(record)
        response = yield from self._request("POST", f"/episodes{self._query}", compact(data))
        return self._continued(response.json(), data, data["steps"])

    def _continued(self, reply: Json, header: Json, steps: Sequence[Json]) -> E:
        """An episode that goes on from a record. Steps that were scored again replace its text."""
        if "steps" not in reply["log"]:
            reply["log"] |= {
                key: header[key] for key in ("prompt", "tools", "row") if key in header
            }
        return self._make(reply, list(steps))

    def free(self, episodes: Sequence[E]) -> Call[None]:
        for episode in episodes:
            episode.closed = True
        yield from self._batch("/batch/delete", len(episodes), lambda at, _: episodes[at].id)

    def envs(self) -> Call[list[EnvInfo]]:
        return [EnvInfo.model_validate(item) for item in (yield from self.get("/envs"))["items"]]

    def get(self, path: str) -> Call[Json]:
        return dict((yield from self._request("GET", path)).json())

    def _about(
        self, episode: E, request: Callable[[str], Call[httpx.Response]]
    ) -> Call[httpx.Response]:
        """A request under an episode's path. If the server has lost it, it is put back first."""
        path = f"/episodes/{quote(episode.id, safe='')}"
        for _ in range(self._retries):
            try:
                return (yield from request(path))
            except RequestRefused as error:
                if not episode._needs_record(error.code):
                    raise
            restored = yield from self._request(
                "POST", "/episodes?log=true", episode._record_data()
            )
            episode._digest = restored.json().get("digest")  # A newer minor version's differs.
        return (yield from request(path))

    def _batch(
        self,
        path: str,
        count: int,
        item: Callable[[int, bool], Any],
        needs_record: Callable[[int, str], bool] = lambda at, code: False,
        size: int | None = None,
    ) -> Call[list[Json | ForgeRLError]]:
        """Send all items, and again those that the server lost or failed on."""
        outcomes: dict[int, Json | ForgeRLError] = {}
        waiting, lost = list(range(count)), set[int]()
        for attempt in itertools.count():
            for chunk in _chunks(waiting, size or self._batch_size):
                body = {"items": [item(at, at in lost) for at in chunk]}
                replies = yield from self._send_chunk(path, body)
                outcomes.update(zip(chunk, replies, strict=True))
            errors = {at: e for at in waiting if isinstance(e := outcomes[at], ForgeRLError)}
            retryable = errors.items() if attempt < self._retries else ()
            failed = {at: e for at, e in retryable if e.retryable and e not in self._spent}
            newly_lost = {at for at, e in errors.items() if needs_record(at, e.code)} - lost
            lost |= newly_lost
            if not (waiting := sorted({*failed, *newly_lost})):
                break
            if failed:
                yield max(_pause(attempt, error) for error in failed.values())
        return [outcomes[at] for at in range(count)]

    def _send_chunk(self, path: str, body: Json) -> Call[list[Json | ForgeRLError]]:
        """A chunk that fails as a whole fails item by item, so that no other result is lost."""
        items = body["items"]
        try:
            replies = (yield from self._request("POST", path, body)).json()["items"]
        except ForgeRLError as error:
            if error.status == 413 and len(items) > 1:
                half = len(items) // 2
                first = yield from self._send_chunk(path, {"items": items[:half]})
                return first + (yield from self._send_chunk(path, {"items": items[half:]}))
            return [error] * len(items)
        return [from_wire(r["error"], r["error"]["status"]) if "error" in r else r for r in replies]

    def _request(self, method: str, path: str, body: Any = None) -> Call[httpx.Response]:
        content = None if body is None else json.dumps(body, default=plain).encode()
        send = Send(method, path, content, {"Idempotency-Key": secrets.token_hex(16)})
        attempt = 0
        while True:
            response = yield send
            if isinstance(response, httpx.Response):
                self._reached = True
                if response.is_success:
                    return response
                error = self._refusal(response)
            elif isinstance(response, httpx.ReadTimeout | httpx.WriteTimeout):
                self._reached = True
                message = (
                    f"The request to {self._shown_url} timed out: the server is busy, or the "
                    "work is long. Give the client a longer `timeout`, or a smaller `batch_size`."
                )
                error = ServerFailure("timeout", message)
            else:
                cause = str(response) or type(response).__name__
                message = f"No answer from {self._shown_url} ({cause}). Is `forgerl serve` running?"
                error = ServerFailure("unreachable", message)
            # A server that was never there is more likely a wrong address than a restart.
            limit = self._retries if self._reached else min(self._retries, _FIRST_CONTACT_RETRIES)
            if not error.retryable or attempt >= limit:
                self._spent.add(error)
                raise error
            yield _pause(attempt, error)
            attempt += 1

    def _refusal(self, response: httpx.Response) -> ForgeRLError:
        status = response.status_code
        try:
            return from_wire(response.json()["error"], status)
        except (ValueError, KeyError, TypeError):
            message = f"{self._shown_url} answered {status}, and not as a ForgeRL server does."
            return from_wire({"code": "unexpected_response", "message": message}, status)


def _pause(attempt: int, error: ForgeRLError) -> float:
    backoff = min(0.1 * 2.0**attempt, 5.0) * _jitter.uniform(0.75, 1.25)
    return max(backoff, min(error.retry_after or 0.0, 60.0))


def _chunks(items: list[int], size: int) -> Iterator[list[int]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def _sendable(action: Action) -> str:
    """A lone surrogate, as a cut-off decoder leaves one, is not JSON text."""
    text = text_of(action)
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)
