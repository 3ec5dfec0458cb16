"""The CPU time of one step on the longest replies that the server takes.

python benchmarks/reading.py
"""

import asyncio
import time
from typing import Any

from forgerl_envs.answers import final_answer, final_number
from forgerl_envs.arenas.code_puzzle.languages import PYTHON
from forgerl_envs.arenas.code_puzzle.replies import extract
from forgerl_envs.registry import start
from forgerl_envs.runner import Runner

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


async def main() -> None:
    replies = [unit * (LENGTH // len(unit)) for unit in UNITS]
    replies += [f"{lead}{reply[20:]}." for lead in ("Answer: A ", "<answer>1") for reply in replies]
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
