"""Prints the table of `learning.py`'s results, and draws benchmarks/learning/curve.png."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from forgerl_training.evaluation.intervals import Estimate, mean, rate

FOLDER = Path(__file__).with_name("learning")
ARMS = {"warmup": "warm-up alone", "control": "more supervised steps", "grpo": "GRPO"}
COLOURS = {"grpo": "#0072b2", "control": "#d55e00"}


def wins(result: dict[str, Any]) -> list[int]:
    return [int(digit) for digit in result["wins"]]


def percent(estimate: Estimate | None) -> str:
    assert estimate is not None
    return "{:.1f} [{:.1f}, {:.1f}]".format(*(100 * figure for figure in estimate))


def success(result: dict[str, Any]) -> str:
    return percent(rate(sum(wins(result)), len(wins(result))))


def lead(ours: Sequence[dict[str, Any]], theirs: Sequence[dict[str, Any]]) -> str:
    """Paired twice over: across the training seeds, and across the test problems."""
    gaps = [
        [a - b for a, b in zip(wins(one), wins(other), strict=True)]
        for one, other in zip(ours, theirs, strict=True)
    ]
    by_seed = mean([fmean(row) for row in gaps])
    by_problem = mean([fmean(column) for column in zip(*gaps, strict=True)])
    return f"{percent(by_seed)} over training seeds, {percent(by_problem)} over test problems"


def draw(results: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    held_out, sampled = figure.subplots(1, 2, sharey=True)
    for seed, warm in enumerate(results["warmup"]):
        for arm, colour in COLOURS.items():
            points = [[0, warm["curve"][-1][1]], *results[arm][seed]["curve"]]
            label = None if seed else ARMS[arm]
            held_out.plot(*zip(*points, strict=True), ".-", color=colour, alpha=0.8, label=label)
        lines = (FOLDER / f"tier2_seed{seed}.jsonl").read_text().splitlines()
        rows = [json.loads(line) for line in lines]
        steps, shares = ([row[key] for row in rows] for key in ("step", "success"))
        sampled.plot(steps, shares, color=COLOURS["grpo"], alpha=0.5, linewidth=1)
    held_out.set(title="Greedy, on 100 validation seeds", xlabel="CPU seconds after the warm-up")
    held_out.set(ylabel="success at tier 2", ylim=(0, 1))
    held_out.yaxis.set_major_formatter(PercentFormatter(1))
    held_out.legend(loc="lower right", title="a line a training seed")
    sampled.set(title="Sampled, on each update's four projects", xlabel="GRPO update")
    return figure


def main() -> None:
    results = json.loads((FOLDER / "results.json").read_text())
    print(f"teacher: {success(results['teacher'])}")
    for arm, name in ARMS.items():
        for seed, result in enumerate(results[arm]):
            cost = f"{result['steps']} steps, {result['cpu_seconds']:.0f} CPU s"
            print(f"{name}, seed {seed}: {success(result)}, {cost}")
    grpo = results["grpo"]
    print("GRPO less teacher:", lead(grpo, [results["teacher"]] * len(grpo)))
    print("GRPO less control:", lead(grpo, results["control"]))
    draw(results).savefig(FOLDER / "curve.png", dpi=100)


if __name__ == "__main__":
    main()
