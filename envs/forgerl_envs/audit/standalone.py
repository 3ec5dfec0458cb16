"""Checks that a player who is shown only `prompt` learns all that `feedback` tells.

A prompt need not repeat feedback that is the same for every problem, such as "Done."
"""

import re
from collections.abc import AsyncIterator, Iterator, Sequence
from itertools import combinations, pairwise
from typing import Any

from forgerl.actions import spelling
from forgerl_envs.audit.checks import AuditScope, begin, failure, guesser, oracle, play
from forgerl_envs.core.environment import AnyEnvironment
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.method_tools import sample_call
from forgerl_envs.core.runner import Runner

_FIX = (
    "`prompt` must stand alone, since some callers show a model nothing else. Keep each result in "
    "the state, and have `observe` (or a puzzle's `show`) list them."
)
_SEEDS, _WORDS_TRIED = 4, 8


async def prompt_stands_alone(env: AnyEnvironment, runner: Runner, scope: AuditScope) -> str:
    level = scope.levels_of(env)[0]
    starts = [await begin(env, runner, seed=seed, level=level) for seed in range(_SEEDS)]
    steps = 0
    async for alike in _steps_alike(starts, runner):
        going_on = [episode for episode in alike if not episode.done]
        for one, other in combinations(going_on, 2):
            _compare(one, other)
        steps += len(going_on)
    return f"{steps} steps"


async def _steps_alike(starts: Sequence[Episode], runner: Runner) -> AsyncIterator[list[Episode]]:
    """Groups of episodes with different problems, which have just taken the same kind of step."""
    best = [await play(start, oracle, runner) for start in starts]
    for history in best:
        _check_sources(history)
    for place in range(1, max(map(len, best))):
        yield [history[place] for history in best if place < len(history)]
    for history in (best[0], await play(starts[0], guesser, runner)):
        episodes = list(starts)
        for step in history[-1].steps:
            episodes = [await each.step(step.text, runner) for each in episodes if not each.done]
            yield episodes
    # The oracle sees hidden state, so it may never call the tools that a player needs.
    words = [_own_words(each, starts) for each in starts]
    for tool in starts[0].env.list_tools(starts[0].state):
        probes = (
            tuple(sample_call(tool["function"], own, place) for own in words)
            for place in range(_WORDS_TRIED)
        )
        for calls in dict.fromkeys(probes):
            yield [await each.step(call, runner) for each, call in zip(starts, calls, strict=True)]


def _compare(one: Episode, other: Episode) -> None:
    if one.feedback == other.feedback:
        return
    same_view = one.view.prompt == other.view.prompt and one.steps[-1].text == other.steps[-1].text
    tools = [[result.call.tool for result in each.tool_results] for each in (one, other)]
    untold = _untold(one), _untold(other)
    if same_view or (tools[0] and tools[0] == tools[1] and all(untold) and untold[0] != untold[1]):
        reply, feedback = one.steps[-1].text[:80], one.feedback[:80]
        raise failure(one, f"after {reply!r}, only `feedback` says {feedback!r}. {_FIX}")


def _check_sources(history: Sequence[Episode]) -> None:
    """What the oracle passes to a tool must not come from feedback that the prompt has dropped."""
    told: set[str] = set()
    for before, after in pairwise(history):
        known = _words(f"{before.view.prompt} {before.env.list_tools(before.state)}")
        for value in _values([result.call.arguments for result in after.tool_results]):
            if value in told and value not in known:
                what = f"step {len(after.steps)} needs {value!r}, which only `feedback` gave."
                raise failure(after, f"{what} {_FIX}")
        told |= _words(after.feedback) - _words(after.steps[-1].text)


def _values(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _values(item)
    else:
        yield spelling(data)


def _untold(episode: Episode) -> set[str]:
    return _words(episode.feedback) - _words(episode.view.prompt) - _words(episode.steps[-1].text)


def _words(text: str) -> set[str]:
    """Ids and paths count whole, and by their parts."""
    return {*re.findall(r"\w+", text), *re.findall(r"\w+(?:[-./]\w+)+", text)}


def _own_words(start: Episode, starts: Sequence[Episode]) -> list[str]:
    """The words that set a problem apart, such as the name to look up."""
    usual = set.intersection(*(_words(each.view.prompt) for each in starts))
    return sorted(_words(start.view.prompt) - usual, key=lambda word: (-len(word), word)) or ["a"]
