"""What was right in the problems that a finished episode missed, and which traps they held.

The reference replies are played on a copy of the episode, so only those that win are shown.
Nothing of this enters an observation or a record.
"""

from collections.abc import Awaitable, Callable, Iterator
from typing import NamedTuple

from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.core.puzzle import Puzzle, PuzzleState
from forgerl_envs.core.runner import Effects, Runner
from forgerl_envs.variations.traps import Trap
from forgerl_envs.variations.tree import Branch
from forgerl_server.web.trail import Trail, read_reply

_MAX_REPLIES = 100
"""A plugin's oracle may never finish."""


class Problem(NamedTuple):
    """One problem of an episode. Only a tree has several."""

    posed: Episode
    branch: Branch
    solved: bool
    trap: Trap | None
    named: str | None
    """The trap that the visitor named."""
    solution: tuple[str, ...] = ()
    """The winning replies, without their working and their markup."""


async def review(trail: Trail, solve: bool = True) -> list[Problem]:
    """Empty until the episode is over, since a tree poses a missed problem again."""
    if not trail.now.done:
        return []
    problems = []
    for problem in _problems(trail):
        if solve and not problem.solved and problem.branch is not Branch.RETRY:
            problem = problem._replace(solution=await _solution(problem, trail.service.runner))
        problems.append(problem)
    return problems


def _problems(trail: Trail) -> Iterator[Problem]:
    end = trail.now
    if not isinstance(end.state, PuzzleState):
        yield Problem(trail.values[0], Branch.ROOT, bool(end.success), None, None)
        return
    stage = end.state.stage
    for number, visit in enumerate(stage.path):
        posed = next(value for value in trail.values if len(value.state.stage.path) == number)
        named = stage.alarms[number]["named"] if stage.alarms else None
        branch, trap = Branch(visit["branch"]), posed.state.stage.trap
        yield Problem(posed, branch, visit["solved"], trap, named)


async def _solution(problem: Problem, runner: Runner) -> tuple[str, ...]:
    """The oracle only names a trap, so a problem that still has an answer is solved first."""
    env = problem.posed.env
    if not env.has_oracle:
        return ()
    if isinstance(env, Puzzle) and problem.trap and problem.trap.solvable:
        replies = await _winning(
            problem.posed, runner, lambda now: env.solve(now.state.problem, Effects(runner))
        )
        if replies:
            return replies
    return await _winning(problem.posed, runner, lambda now: now.best_reply(runner))


async def _winning(
    posed: Episode, runner: Runner, policy: Callable[[Episode], Awaitable[str]]
) -> tuple[str, ...]:
    """The policy's replies to the end of one problem. Empty unless they solve it."""
    episode, replies = posed, list[str]()
    try:
        while len(replies) < _MAX_REPLIES and (text := await policy(episode)):
            reading = read_reply(episode, text)
            replies.append(reading.answer if reading and reading.answer else text)
            episode = await episode.step(text, runner)
            if (solved := _outcome(posed, episode)) is not None:
                return tuple(replies) if solved else ()
    except (Outage, RequestError):
        pass  # The visitor's own verdict must still be shown.
    return ()


def _outcome(posed: Episode, now: Episode) -> bool | None:
    """Whether the problem was solved. None while it goes on."""
    if not isinstance(now.state, PuzzleState):
        return now.success
    ended = now.state.stage.path[len(posed.state.stage.path) :]
    return bool(ended[0]["solved"]) if ended else None
