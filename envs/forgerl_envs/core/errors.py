"""Each failure belongs to one boundary.

A bad reply from the model is a scored step, and raises nothing. A bad request raises
`RequestError`. A failure of ours raises `Outage`. Neither changes an episode or pays a reward.
"""

import difflib
from collections.abc import Iterable


class EpisodeError(Exception):
    """`code` is for programs, the message says what to do, `status` is the fitting HTTP status."""

    def __init__(self, code: str, message: str, status: int) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.status = status


class RequestError(EpisodeError):
    """The caller asked for something that cannot be done. Sending it again will not help."""

    def __init__(self, code: str, message: str, status: int = 422) -> None:
        super().__init__(code, message, status)


class Outage(EpisodeError):
    """We failed: sandbox, model endpoint or capacity. The same request may be sent again."""

    def __init__(
        self, code: str, message: str, status: int = 503, retry_after: float | None = None
    ) -> None:
        super().__init__(code, message, status)
        self.retry_after = retry_after


def quoted(value: object) -> str:
    """A caller's value as it may stand in a message: on one line, and short."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def suggest(value: object, choices: Iterable[str]) -> str:
    """A sentence that names the nearest valid choice, and all of them when they are few."""
    by_folded = {choice.casefold(): choice for choice in choices}
    if not by_folded:
        return "There is none to choose from."
    nearest = difflib.get_close_matches(str(value)[:100].casefold(), by_folded, n=1, cutoff=0)
    listing = f" Choose from: {', '.join(by_folded.values())}." if 1 < len(by_folded) <= 20 else ""
    return f"The nearest valid one is {by_folded[nearest[0]]!r}.{listing}"
