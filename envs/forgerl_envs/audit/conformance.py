"""What must hold of every environment."""

import json
import math
from collections.abc import AsyncIterator, Iterator

from forgerl_envs.answers import final_answer
from forgerl_envs.audit.checks import (
    AuditFailure,
    AuditScope,
    Check,
    begin,
    failure,
    guesser,
    oracle,
    play,
    saying,
)
from forgerl_envs.audit.conversation import updates_are_complete
from forgerl_envs.audit.shallow import shallow_replies_fail
from forgerl_envs.audit.splits import splits_share_nothing
from forgerl_envs.audit.standalone import prompt_stands_alone
from forgerl_envs.audit.twin import Twin, fingerprint
from forgerl_envs.core.environment import AnyEnvironment
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner

JUNK = ("", "zxqv blorp wibble", "\x00\ufffd\u202e", "<think>never closed", "{[(" * 20_000)
ORACLE_FLOOR = 0.98
_LEAK_SEEDS = 12
_LEAK_CONTEXT = 6


async def _starts(env: AnyEnvironment, runner: Runner, scope: AuditScope) -> AsyncIterator[Episode]:
    for level in scope.levels_of(env):
        for seed in range(scope.seeds):
            yield await begin(env, runner, seed=seed, level=level)


async def _ends_of_the_range(
    env: AnyEnvironment, runner: Runner, scope: AuditScope
) -> list[Episode]:
    levels = scope.levels_of(env)
    return [await begin(env, runner, seed=0, level=level) for level in {levels[0], levels[-1]}]


async def oracle_succeeds(env: AnyEnvironment, runner: Runner, scope: AuditScope) -> str:
    ends = [(await play(start, oracle, runner))[-1] async for start in _starts(env, runner, scope)]
    lost = [end for end in ends if not end.success]
    if len(lost) > (1 - ORACLE_FLOOR) * len(ends):
        advice = "Make the generator prove each problem solvable, and the judge accept the solver."
        raise failure(lost[0], f"the oracle loses, as in {len(lost)} of {len(ends)}. {advice}")
    return f"{len(ends) - len(lost)} of {len(ends)} won"


async def junk_fails(env: AnyEnvironment, runner: Runner, scope: AuditScope) -> str:
    count = 0
    for start in await _ends_of_the_range(env, runner, scope):
        for text in JUNK:
            end = (await play(start, saying(text), runner))[-1]
            if end.success or end.total_reward > 0:
                earned = "succeeds" if end.success else f"earns {end.total_reward:g}"
                raise failure(end, f"the reply {text[:20]!r} {earned}. Judge it strictly.")
            count += 1
    return f"{count} episodes of junk ended with nothing"


async def rewards_add_up(env: AnyEnvironment, runner: Runner, scope: AuditScope) -> str:
    steps = 0
    async for start in _starts(env, runner, scope):
        for episode in (await play(start, guesser, runner))[1:]:
            try:
                result = json.loads(json.dumps(episode.result("audit"), allow_nan=False))
            except (TypeError, ValueError) as error:
                raise failure(episode, f"{error}. Keep `info` and `rewards` plain JSON.") from None
            parts = result["observation"]["rewards"].values()
            if any(isinstance(part, bool) for part in parts):
                raise failure(episode, "a reward component is a bool. Make it a float.")
            if not math.isclose(math.fsum(parts), result["reward"], abs_tol=1e-9):
                raise failure(episode, "the components do not sum to the reward.")
            steps += 1
    return f"{steps} steps"


async def forks_are_independent(env: AnyEnvironment, runner: Runner, scope: AuditScope) -> str:
    forks = 0
    for start in await _ends_of_the_range(env, runner, scope):
        history = await play(start, oracle, runner)
        seen = [fingerprint([episode]) for episode in history]
        for at in {0, (len(history) - 1) // 2}:
            await play(history[at], guesser, runner)
            again = await history[at].step(history[at + 1].steps[-1].text, runner)
            unchanged = env.observe(history[at].state) == history[at].view
            if not unchanged or fingerprint([again]) != seen[at + 1]:
                advice = "Never change a state in place, and draw luck only from keys."
                raise failure(again, f"playing one fork changed another. {advice}")
            forks += 1
    return f"{forks} forks"


async def same_in_another_process(env: AnyEnvironment, runner: Runner, scope: AuditScope) -> str:
    count = 0
    for start in await _ends_of_the_range(env, runner, scope):
        for player in (oracle, guesser):
            history = await play(start, player, runner)
            if difference := await runner.resource(Twin).compare(history):
                advice = "Look for `hash()`, the order of a set, global random state or the clock."
                raise failure(history[-1], f"{difference} {advice}")
            count += 1
    return f"{count} episodes, under another PYTHONHASHSEED"


async def answer_is_hidden(env: AnyEnvironment, runner: Runner, scope: AuditScope) -> str:
    """A prompt may list the answer among others. It leaks if one fixed place always holds it."""
    level = scope.levels_of(env)[-1]
    starts = [await begin(env, runner, seed=seed, level=level) for seed in range(_LEAK_SEEDS)]
    answers = [final_answer(await start.best_reply(runner)) or "" for start in starts]
    texts = [f"{start.view.prompt}\n{json.dumps(dict(start.view.info))}" for start in starts]
    if len(set(answers)) > 1:
        for lead in _leads(texts[0], answers[0]):
            following = [text.partition(lead)[2] for text in texts]
            if all(map(_opens_with, following, answers)):
                raise AuditFailure(
                    f"At level {level}, the answer always follows {lead!r} in the prompt or in "
                    "`info`. Keep it out of the view until the episode is over."
                )
    return f"{len(starts)} prompts"


def _leads(text: str, answer: str) -> Iterator[str]:
    at = text.find(answer, _LEAK_CONTEXT) if answer else -1
    while at != -1:
        yield text[at - _LEAK_CONTEXT : at]
        at = text.find(answer, at + 1)


def _opens_with(text: str, answer: str) -> bool:
    return text.startswith(answer) and not text[len(answer) : len(answer) + 1].isalnum()


CONFORMANCE: dict[str, Check] = {
    "oracle succeeds": oracle_succeeds,
    "junk fails": junk_fails,
    "rewards add up": rewards_add_up,
    "forks are independent": forks_are_independent,
    "same in another process": same_in_another_process,
    "answer is hidden": answer_is_hidden,
    "updates are complete": updates_are_complete,
    "prompt stands alone": prompt_stands_alone,
    "shallow replies fail": shallow_replies_fail,
    "splits share no problem": splits_share_nothing,
}
NEED_ORACLE = ("oracle succeeds", "answer is hidden", "shallow replies fail")
