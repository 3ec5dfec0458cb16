"""Problems as rows of a data set, and scores for single replies: what trainers' adapters share."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from forgerl.client import Client, Episode
from forgerl.errors import ForgeRLError
from forgerl.wire import Result

T = TypeVar("T")
_CHUNK = 256
_FIRST = ("forge", "logic_maze", "debate_ring", "code_puzzle", "ethics_simulator")


def openings(
    client: Client, env: str | None, size: int, seed: int, params: Mapping[str, Any]
) -> Iterator[Episode]:
    """An unplayed episode for each of the seeds from `seed` on. The server keeps none of them."""
    named = params if env is None else {"env": env, **params}
    for start in range(seed, seed + size, _CHUNK):
        seeds = range(start, min(start + _CHUNK, seed + size))
        with opened(client, [{**named, "seed": number} for number in seeds]) as episodes:
            yield from episodes


def params_to_store(episode: Episode) -> str:
    """Reset parameters that give this problem also after the environment gains a major version."""
    record = episode.record()
    return json.dumps({"version": record.env_version.partition(".")[0], **record.params})


def stored_params(text: str) -> dict[str, Any]:
    """Rows of the first release name no version, and its own environments were all at 1."""
    params = dict(json.loads(text))
    name = str(params.get("env"))
    return {"version": 1, **params} if name in _FIRST or name.startswith("rg/") else params


def score(
    client: Client, resets: Sequence[Mapping[str, Any]], replies: Sequence[str], advice: str
) -> list[Result]:
    """Each reply as the only one to its problem. `advice` is for a problem that needs more."""
    with opened(client, resets) as episodes:
        results = _all(client.step_batch(list(zip(episodes, replies, strict=True))))
    for result in results:
        if not result.done:
            raise ValueError(
                f"{result.observation.env} takes more than one reply, and a reward function "
                f"sees only the first. {advice}"
            )
    return results


@contextmanager
def opened(client: Client, resets: Sequence[Mapping[str, Any]]) -> Iterator[list[Episode]]:
    outcomes = client.reset_batch(resets)
    try:
        yield _all(outcomes)
    finally:
        client.free([outcome for outcome in outcomes if isinstance(outcome, Episode)])


def _all(outcomes: Sequence[T | ForgeRLError]) -> list[T]:
    for outcome in outcomes:
        if isinstance(outcome, ForgeRLError):
            raise outcome
    return [outcome for outcome in outcomes if not isinstance(outcome, ForgeRLError)]
