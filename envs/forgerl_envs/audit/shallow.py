"""Checks that no reply wins unsolved: a constant, a fixed choice, or a copy of the prompt."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

from forgerl_envs.answers import final_answer, normalise
from forgerl_envs.audit.checks import (
    AuditScope,
    Player,
    begin_if_any,
    failure,
    guesser,
    play,
    scripted,
)
from forgerl_envs.core.environment import AnyEnvironment, View
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner

MARGIN = 0.15
SAMPLES = (20, 60, 200)
"""A level's sample grows through these sizes while some policy may still be past the margin."""
_SURENESS = 1.3
"""How many standard errors below the margin clear a policy before the last sample."""
_CONSTANTS = 3
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")

Policy = Callable[[View], str]


class _Problem(NamedTuple):
    start: Episode
    reply: str
    """The oracle's first."""
    answer: str


def _nth(items: Callable[[View], Sequence[str]], index: int) -> Policy:
    return lambda view: "".join(items(view)[index:][:1])


def _numbers(view: View) -> list[str]:
    return _NUMBER.findall(view.prompt)


def _lines(view: View) -> list[str]:
    return [line.rpartition(": ")[2] for line in view.prompt.splitlines() if line.strip()]


_CHOICES: dict[str, Policy] = {
    "the first legal action": _nth(lambda view: view.legal_actions, 0),
    "the last legal action": _nth(lambda view: view.legal_actions, -1),
    "the longest legal action": lambda view: max(view.legal_actions, key=len, default=""),
}
_COPIES: dict[str, Policy] = {
    f"the prompt's {kind} {place}": _nth(items, index)
    for kind, items in (("number", _numbers), ("line", _lines))
    for index, place in [(n, str(n + 1)) for n in range(3)] + [(-n, f"-{n}") for n in range(1, 4)]
}


async def shallow_replies_fail(env: AnyEnvironment, runner: Runner, scope: AuditScope) -> str:
    counts = [await _check_level(env, runner, level) for level in scope.levels_of(env)]
    return f"{sum(counts)} problems, and none of the policies beat chance by {MARGIN:.0%}"


async def _check_level(env: AnyEnvironment, runner: Runner, level: int) -> int:
    problems: list[_Problem] = []
    outcomes: dict[tuple[str, int], bool] = {}
    for size in SAMPLES:
        for seed in range(len(problems), size):
            if not (start := await begin_if_any(env, runner, seed=seed, level=level)):
                return 0
            reply = await start.best_reply(runner)
            problems.append(_Problem(start, reply, normalise(final_answer(reply) or "")))
        rates = {}
        for name, (policy, source) in _policies(problems).items():
            others = [problem for problem in problems if problem is not source]
            for problem in others:
                if (name, problem.start.params.seed) not in outcomes:
                    won = await _wins(problem.start, policy, runner)
                    outcomes[name, problem.start.params.seed] = won
            rates[name] = fmean(outcomes[name, problem.start.params.seed] for problem in others)
        best = max(rates, key=rates.__getitem__)
        if not rates[best]:
            return size
        chance = await _chance(problems, runner)
        bound = min(chance + MARGIN, 1)
        if rates[best] < bound - _SURENESS * math.sqrt(bound * (1 - bound) / size):
            return size
    if rates[best] > bound:
        raise failure(
            problems[0].start,
            f"always giving {best} wins {rates[best]:.0%} of {size} seeds, where chance is "
            f"{chance:.0%}. Draw the answer first and then a problem that has it, or draw again "
            "when the answer is a common one.",
        )
    return size


def _policies(problems: Sequence[_Problem]) -> dict[str, tuple[Policy, _Problem | None]]:
    """Each policy worth playing, and the problem that it was taken from, which it would win."""
    policies: dict[str, tuple[Policy, _Problem | None]] = {}
    for answer, _ in Counter(problem.answer for problem in problems).most_common(_CONSTANTS):
        source = next(problem for problem in problems if problem.answer == answer)
        policies[f"the reply {source.reply[:60]!r}"] = _constant(source.reply), source
    if problems[0].start.view.legal_actions:
        return policies | {name: (policy, None) for name, policy in _CHOICES.items()}
    for name, policy in _COPIES.items():
        if sum(normalise(policy(one.start.view)) == one.answer != "" for one in problems) > 1:
            policies[name] = policy, None
    return policies


def _constant(reply: str) -> Policy:
    return lambda view: reply


async def _wins(start: Episode, policy: Policy, runner: Runner) -> bool:
    async def player(episode: Episode, runner: Runner) -> str:
        return policy(episode.view)

    return bool((await play(start, player, runner))[-1].success)


async def _chance(problems: Sequence[_Problem], runner: Runner) -> float:
    """The success of a uniform guess among the legal actions, or among the possible answers.

    Where the world's luck alone can win, an environment names its `chance_policy` instead.
    """
    env = problems[0].start.env
    if name := env.chance_policy:
        return await _success(problems, scripted(env.policies[name]), runner)
    views = [problem.start.view for problem in problems]
    if not views[0].legal_actions:
        among = [{*map(normalise, _numbers(view))} for view in views]
        answers = {problem.answer for problem in problems}
        picks = all(one.answer in numbers for one, numbers in zip(problems, among, strict=True))
        sizes = [len(numbers) for numbers in among] if picks else [len(answers)]
        return fmean(1 / max(size, 2) for size in sizes)
    if (await problems[0].start.step(problems[0].reply, runner)).done:
        return fmean(1 / max(len(view.legal_actions), 2) for view in views)
    return await _success(problems, guesser, runner)


async def _success(problems: Sequence[_Problem], player: Player, runner: Runner) -> float:
    ends = [(await play(problem.start, player, runner))[-1] for problem in problems]
    return fmean(bool(end.success) for end in ends)
