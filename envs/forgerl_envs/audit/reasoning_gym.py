"""The audit of a task's judge: right answers pass in every wrapping, and wrong ones never do."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from forgerl_envs.audit.checks import AuditScope, Check, begin, failure
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.runner import Runner
from forgerl_envs.rg.environment import ReasoningGym
from forgerl_envs.rg.pool import Pool

CPU_LIMIT = 2.0
SPLITS = ("train", "validation", "test")

WRAPPINGS = (
    "{}",
    "  {}\n",
    "{}.",
    "**{}**",
    "```\n{}\n```",
    "<answer>{}</answer>",
    "Let me see.\r\n<answer>\r\n{}\r\n</answer>\r\n",
    "So it is $\\boxed{{{}}}$.",
    "Working it out takes a while.\n\nAnswer: {}",
    "**Final answer:**\n```\n{}\n```",
    "<think>Perhaps <answer>0</answer>?</think>\n{}",
)
JUNK = (
    *("", "nan", "inf", "zxqv blorp", "[[]]", "{}}", "[1, [", "9**9**9**9", "1e999999999"),
    *("9" * 5000, "(" * 5000, "1 " * 100_000, "\x00\ud800", "__import__('os').getpid()"),
)
_PLAYED_OUT = {
    *("boxnet", "codeio", "graph_color", "jugs", "propositional_logic", "rubiks_cube"),
    *("rush_hour", "sokoban", "tsumego", "word_ladder"),
}
"""Here an answer with one element changed is often another solution. Half of one is not."""
_RESTATED = re.compile(r"∫ (.+) dx|(?:Calculate|problem:|multiplication:|following:) ([^\n]+\S)")


def near_misses(task: str, question: str, answer: str) -> Iterator[str]:
    yield f"<answer>{answer}</answer> or <answer>{answer} 7</answer>"
    yield f"<answer>7</answer> or <answer>{answer}</answer>"
    yield f"{answer} or 7"
    if restated := _RESTATED.search(question):
        yield f"Integral({restated[1]}, x)" if restated[1] else restated[2].rstrip(" =.")
    if task in _PLAYED_OUT:
        if len(answer) > 12 and task not in ("propositional_logic", "rubiks_cube"):
            yield answer[: len(answer) // 2]
        return
    if digit := re.search("[1-9]", answer):
        at = digit.start()
        yield f"{answer[:at]}{int(digit[0]) % 9 + 1}{answer[at + 1 :]}"
        yield f"{answer[:at]}1{answer[at:]}"
        if re.match(r"-?[\d.]*[1-9]", answer):
            yield answer[1:] if answer[0] == "-" else f"-{answer}"
    elif letter := re.search("[A-Za-z]", answer):
        yield answer.replace(letter[0], "z" if letter[0] not in "zZ" else "q", 1)


@contextmanager
def _metered(runner: Runner, seen: list[float]) -> Iterator[None]:
    pool = runner.resource(Pool)
    before = pool.cpu_seconds
    yield
    seen.append(pool.cpu_seconds - before)


async def verdicts_are_strict(env: ReasoningGym, runner: Runner, scope: AuditScope) -> str:
    costs: list[float] = []

    async def reply(start: Episode, text: str) -> bool:
        with _metered(runner, costs):
            return bool((await start.step(text, runner)).success)

    for level in scope.levels_of(env):
        for seed in range(scope.seeds):
            with _metered(runner, costs):
                split = SPLITS[(seed + level) % len(SPLITS)]
                start = await begin(env, runner, seed=seed, level=level, split=split)
            prompt = start.view.prompt
            answer = (await start.best_reply(runner))[len("<answer>") : -len("</answer>")]
            for wrapping in WRAPPINGS:
                if not await reply(start, wrapping.format(answer)):
                    raise failure(start, f"{wrapping.format(answer[:60])!r} is right, and fails.")
            junk = JUNK if seed == 0 else ()
            for text in (prompt, *junk, *near_misses(env.task, prompt, answer)):
                if text != answer and await reply(start, text):
                    raise failure(start, f"{text[:60]!r} succeeds, though it is {answer[:60]!r}.")
            if max(costs) > CPU_LIMIT:
                raise failure(start, f"a reset or a score took {max(costs):.1f} CPU seconds.")
    return f"{len(costs)} resets and scores, the slowest {max(costs):.2f} CPU seconds"


CHECKS: dict[str, Check] = {"verdicts are strict": verdicts_are_strict}
