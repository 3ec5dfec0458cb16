"""The CPU time of one step on the longest replies that the server takes.

python benchmarks/reading.py
"""

import asyncio
import time
from typing import Any

from forgerl_envs.answers import final_answer, final_number
from forgerl_envs.answers.code_blocks import extract
from forgerl_envs.answers.tool_calls import read_tool_calls
from forgerl_envs.arenas.code_puzzle.languages import PYTHON
from forgerl_envs.catalog.registry import start
from forgerl_envs.core.runner import Runner
from forgerl_envs.repo.tools import SCHEMAS

LENGTH = 1_000_000
UNITS = (
    *(
        "\n",
        " ",
        "a",
        "A ",
        "A. ",
        "A\n",
        "intake ",
        "intake\n",
        "coder: x\n",
        "1 ",
        "1 = ",
        "=",
        ",",
    ),
    *(
        "<think>",
        "</think>",
        "<",
        "<|",
        "<answer>",
        "<answer>A</answer>",
        "Answer: A\n",
        "answer is ",
    ),
    *(
        "\\boxed{",
        "\\boxed{5}",
        "\\boxed{5}, ",
        "{",
        '{"a":"',
        '{"action": "qa"}',
        "\\frac{",
        "\\text{",
    ),
    *(
        "*",
        "**a ",
        "```\n",
        "####",
        "trap: distractor\n",
        "A1 = yes\n",
        "so ",
        "é",
        "\u0301",
        "三。",
    ),
)
CALL_UNITS = (
    '{"name":"submit"}',
    "<tool_call>a<arg_key>k</arg_key><arg_value>",
    "<function=a><parameter=a>",
    '<invoke name="a">',
    "call:a{a:[",
    "submit()\n",
    "[submit(a='",
    "assistant to=a ",
)
SHAPED = {"traps": 0.5, "reward": {"method": "shaped_utility"}}
EPISODES: dict[str, dict[str, Any]] = {
    "forge": {},
    "logic_maze": {"level": 10, **SHAPED},
    "debate_ring": {"level": 10, **SHAPED},
    "ethics_simulator": {"level": 12, **SHAPED},
}
FUNCTIONS = {
    "final_answer": final_answer,
    "final_number": final_number,
    "code_puzzle's code": lambda text: extract(PYTHON.syntax, text),
}


def growth() -> float:
    """Reading is linear if this is about 4 or less. Quadratic time would give 16."""

    def cost(reply: str) -> float:
        before = time.process_time()
        read_tool_calls(reply, SCHEMAS)
        return time.process_time() - before

    quarters = ("{" + unit * (LENGTH // 4 // len(unit)) for unit in (*CALL_UNITS, *UNITS))
    return max(cost(quarter * 4) / cost(quarter) for quarter in quarters)


async def main() -> None:
    replies = [unit * (LENGTH // len(unit)) for unit in UNITS]
    replies += [f"{lead}{reply[20:]}." for lead in ("Answer: A ", "<answer>1") for reply in replies]
    print(f"Tool calls, four times the text: at most {growth():.1f} times the CPU time")
    async with Runner() as runner:
        for name in (*EPISODES, *FUNCTIONS):
            episode = name in EPISODES and await start(runner, name, seed=0, **EPISODES[name])
            costs = []
            for reply in ("Answer: warm up", *replies):
                before = time.process_time()
                await episode.step(reply, runner) if episode else FUNCTIONS[name](reply)
                costs.append((time.process_time() - before, reply[:24]))
            worst = ", ".join(f"{1000 * s:.0f} ms ({r!a})" for s, r in sorted(costs[1:])[:-4:-1])
            print(f"{name}: {worst}")


if __name__ == "__main__":
    asyncio.run(main())
