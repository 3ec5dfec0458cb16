"""Does reinforcement learning earn its place? Writes benchmarks/learning/results.json.

For each training seed, one model is warmed up on `heuristic`. GRPO goes on from it, and so does a
control that gets more supervised rounds on new episodes until it has spent as much CPU time.
An interrupted experiment goes on where it stopped. `learning_report.py` prints and draws it.
"""

import argparse
import json
import shutil
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import psutil
import yaml

from forgerl import Client
from forgerl.rollouts import Policy
from forgerl_training.config import RunConfig, parse_config
from forgerl_training.evaluation import evaluate
from forgerl_training.hooks import Hook, Session
from forgerl_training.local_server import LocalServer
from forgerl_training.policies import load_policy
from forgerl_training.policies.hf import ActorPolicy
from forgerl_training.run import train
from forgerl_training.run_folder import METRICS, WARMUP, RunFolder

HERE = Path(__file__).parent
CONFIG = HERE.parent / "training" / "configs" / "forge_tier2.yaml"
TEST_SEEDS, VALIDATION_SEEDS, PROBE_EVERY = 200, 100, 5
PROBLEMS = {"env": "forge", "level": 2, "view": "compact"}


def cpu_seconds() -> float:
    """Of this process, the server and its test runs."""
    total, root = 0.0, psutil.Process()
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


class Meter(Hook):
    """Adds the CPU time spent to each row, and now and then success on validation seeds.

    Given `marks`, it probes as the time passes each, and ends the run at the last.
    """

    def __init__(self, marks: Sequence[float] = ()) -> None:
        self._marks = marks
        self._spent = 0.0

    def start(self, session: Session, step: int) -> None:
        self._since = cpu_seconds()

    def after_warmup_step(self, session: Session, row: dict[str, Any]) -> None:
        before, warmup = self._spent, session.config.warmup
        row["spent"] = self._tick()
        passed = any(before < mark <= self._spent for mark in self._marks)
        if passed or row["step"] == warmup.rounds * warmup.steps:
            self._probe(session, row)
        session.stopping = bool(self._marks) and self._spent >= self._marks[-1]

    def after_update(self, session: Session, step: int, row: dict[str, Any]) -> None:
        row["spent"] = self._tick()
        if step % PROBE_EVERY == 0:
            self._probe(session, row)

    def state(self) -> float:
        return self._spent

    def restore(self, state: float) -> None:
        self._spent = state

    def _tick(self) -> float:
        now = cpu_seconds()
        self._spent, self._since = self._spent + now - self._since, now
        return self._spent

    def _probe(self, session: Session, row: dict[str, Any]) -> None:
        problems = PROBLEMS | {"split": "validation"}
        summary = evaluate(session.client, ActorPolicy(session.actor), problems, VALIDATION_SEEDS)
        row["validation"] = summary.success_rate.value
        self._since = cpu_seconds()


def run(config: RunConfig, meter: Meter) -> RunFolder:
    folder = RunFolder(Path(config.output))
    if not folder.adapter.is_dir():
        train(config, [meter], resume=folder.config() is not None)
    return folder


def test(client: Client, policy: Policy) -> dict[str, Any]:
    wins: dict[int, bool] = {}
    with closing(policy):
        summary = evaluate(
            client,
            policy,
            PROBLEMS | {"split": "test"},
            TEST_SEEDS,
            on_played=lambda played: wins.update({played.observation.seed: played.success}),
        )
    return {
        "wins": "".join(str(int(wins[seed])) for seed in range(TEST_SEEDS)),
        "mean_return": summary.mean_return.value,
    }


def arms(config: RunConfig, folder: Path) -> dict[str, RunFolder]:
    warm = run(config.with_changes(steps=0, output=str(folder / "warmup")), Meter())
    onward = config.with_changes(model=str(warm.path))
    grpo = run(onward.with_changes(warmup={"rounds": 0}, output=str(folder / "grpo")), Meter())
    marks = [row["spent"] for row in grpo.rows() if "validation" in row]
    # More rounds than the time allows, and another seed, so that their episodes are new.
    rounds = 2 * round(config.warmup.rounds * marks[-1] / warm.rows(WARMUP)[-1]["spent"])
    control = onward.with_changes(
        steps=0,
        seed=config.seed + 1000,
        warmup={"rounds": rounds, "learning_rate": config.warmup.learning_rate / 4},
        output=str(folder / "control"),
    )
    return {"warmup": warm, "grpo": grpo, "control": run(control, Meter(marks))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=Path, default=Path("runs/learning"))
    parser.add_argument("--results", type=Path, default=HERE / "learning")
    options = parser.parse_args()
    base = parse_config(yaml.safe_load(CONFIG.read_text())["training"])
    options.results.mkdir(exist_ok=True)
    with LocalServer() as server, Client(server.url) as client:
        results: dict[str, Any] = {"teacher": test(client, load_policy(base.warmup.policy))}
        for seed in range(3):
            config = base.with_changes(seed=seed, url=server.url)
            for arm, folder in arms(config, options.runs / f"seed{seed}").items():
                log = METRICS if arm == "grpo" else WARMUP
                rows = folder.rows(log)
                found = test(client, load_policy(f"hf:{folder.path}")) | {
                    "steps": len(rows),
                    "cpu_seconds": rows[-1]["spent"],
                    "curve": [[r["spent"], r["validation"]] for r in rows if "validation" in r],
                }
                results.setdefault(arm, []).append(found)
                if arm == "grpo":
                    shutil.copy(folder.path / log, options.results / f"tier2_seed{seed}.jsonl")
            (options.results / "results.json").write_text(json.dumps(results) + "\n")


if __name__ == "__main__":
    main()
