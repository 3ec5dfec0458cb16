"""Compares the verdicts of `data/<name>` with published labels, and lists each difference.

python benchmarks/data_judges.py FOLDER [gsm8k] [humaneval] [math500] [crossed] [hostile]

docs/results.md lists the files that FOLDER must hold, and where they are published.
"""

import asyncio
import json
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from forgerl_envs.core.runner import Effects, Runner
from forgerl_envs.core.text_files import read_text
from forgerl_envs.data import Dataset, load_dataset
from forgerl_envs.data.judges.judge import Judgement

HOSTILE = ("9^", "(", "1+", "x!", "\\pm", "1,", "\\frac", "\\sin", "999!*", "7^{999}/3^{999}+", "$")


def rows_of(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in read_text(path).split("\n") if line]


async def judge(dataset: Dataset, row: int, reply: str, runner: Runner) -> Judgement:
    return await dataset.judge.judge(dataset.table[row], reply, Effects(runner))


async def agreement(
    title: str, dataset: Dataset, labelled: list[tuple[int, str, bool]], runner: Runner
) -> None:
    differences = []
    for row, reply, label in labelled:
        solved, feedback, detail, _ = await judge(dataset, row, reply, runner)
        if solved != label:
            ending = reply[-100:]
            differences.append(f"  row {row}: labelled {label}. {detail or feedback} {ending!r}")
    agreed = len(labelled) - len(differences)
    print(f"{title}: {agreed:,} of {len(labelled):,} ({agreed / len(labelled):.2%})")
    print(*differences, sep="\n")


async def gsm8k(folder: Path, runner: Runner) -> None:
    dataset = load_dataset(f"gsm8k={folder / 'gsm8k_test.jsonl'}")
    labelled = [
        (row, sample["solution"], sample["is_correct"])
        for row, samples in enumerate(rows_of(folder / "gsm8k_model_solutions.jsonl.gz"))
        for sample in samples.values()
        if isinstance(sample, dict)
    ]
    await agreement("GSM8K, four models' labels", dataset, labelled, runner)


async def humaneval(folder: Path, runner: Runner) -> None:
    dataset = load_dataset(f"humaneval={folder / 'HumanEval.jsonl.gz'}")
    problems = rows_of(folder / "HumanEval.jsonl.gz")
    own = [(row, one["canonical_solution"], True) for row, one in enumerate(problems)]
    await agreement("HumanEval, reference solutions", dataset, own, runner)
    places = {one["task_id"]: row for row, one in enumerate(problems)}
    solutions = rows_of(folder / "humaneval_gpt4_solutions.jsonl.gz")
    labelled = [(places[one["task_id"]], one["solution"], one["is_solved"]) for one in solutions]
    await agreement("HumanEval, GPT-4's labels", dataset, labelled, runner)


async def math500(folder: Path, runner: Runner) -> None:
    dataset = load_dataset(f"math500={folder / 'math500.jsonl'}")
    problems = rows_of(folder / "math500.jsonl")
    own = [(row, one["solution"], True) for row, one in enumerate(problems)]
    await agreement("MATH-500, reference solutions", dataset, own, runner)


async def crossed(folder: Path, runner: Runner) -> None:
    """Each MATH-500 solution as the reply to every other row."""
    dataset = load_dataset(f"math500={folder / 'math500.jsonl'}")
    problems = rows_of(folder / "math500.jsonl")
    counts, spellings = Counter[str](), Counter[tuple[str, ...]]()
    for row, problem in enumerate(problems):
        for other in problems[:row] + problems[row + 1 :]:
            solved = (await judge(dataset, row, other["solution"], runner)).solved
            alike = other["answer"] == problem["answer"]
            counts[f"{'alike' if alike else 'unlike'}, {'succeed' if solved else 'fail'}"] += 1
            if solved != alike:
                spellings[tuple(sorted([problem["answer"], other["answer"]]))] += 1
    print("MATH-500, other rows' solutions, by the spelling of their answers:", dict(counts))
    for pair, count in sorted(spellings.items()):
        print(f"  {count:4} {'  =  '.join(pair)}")


async def hostile(folder: Path, runner: Runner) -> None:
    """The slowest of some answers that are built to be slow, against a usual one."""
    dataset = load_dataset(f"math500={folder / 'math500.jsonl'}")
    problems = rows_of(folder / "math500.jsonl")

    async def seconds(row: int, reply: str) -> float:
        began = time.process_time()
        await judge(dataset, row, reply, runner)
        return time.process_time() - began

    await seconds(0, "1")
    usual = sum([await seconds(row, one["solution"]) for row, one in enumerate(problems)]) / 500
    answers = [unit * (size // len(unit)) + "2" for unit in HOSTILE for size in (398, 10**6)]
    worst = max([(await seconds(1, f"\\boxed{{{one}}}"), one[:20]) for one in answers])
    print(
        f"Usual step: {1000 * usual:.2f} ms of CPU. Slowest: {1000 * worst[0]:.0f} ms, {worst[1]}"
    )


async def main(folder: Path, names: list[str]) -> None:
    measures = {one.__name__: one for one in (gsm8k, humaneval, math500, crossed, hostile)}
    async with Runner() as runner:
        for name in names or measures:
            await measures[name](folder, runner)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    asyncio.run(main(Path(sys.argv[1]), sys.argv[2:]))
