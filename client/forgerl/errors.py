"""What a call can raise. Neither kind is ever a reward, and neither changes the episode."""

from collections.abc import Mapping
from typing import Any


class ForgeRLError(Exception):
    """`status` is the HTTP status, or 0 where no answer came."""

    def __init__(
        self, code: str, message: str, status: int = 0, retry_after: float | None = None
    ) -> None:
        super().__init__(code, message, status, retry_after)
        self.code = code
        self.message = message
        self.status = status
        self.retry_after = retry_after

    def __str__(self) -> str:
        return self.message

    @property
    def retryable(self) -> bool:
        # A 500 of our own is a bug, and would come again. One from a proxy is a lost replica.
        from_proxy = self.status == 500 and self.code == "unexpected_response"
        return from_proxy or self.status in (0, 429, 502, 503, 504)


class RequestRefused(ForgeRLError):
    """The request was wrong, and the message says how."""


class ServerFailure(ForgeRLError):
    """The server failed, was full or was out of reach."""


def from_wire(error: Mapping[str, Any], status: int) -> ForgeRLError:
    kind = RequestRefused if 400 <= status < 500 and status != 429 else ServerFailure
    return kind(error["code"], error["message"], status, error.get("retry_after"))
