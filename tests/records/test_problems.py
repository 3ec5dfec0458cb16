"""`forgerl problems`, and playing the lists that it writes."""

import gzip
import json
from itertools import combinations
from pathlib import Path
from statistics import fmean

import pytest

from forgerl import Record
from forgerl.wire import compact
from forgerl_training.evaluation import Scores
from forgerl_training.evaluation.intervals import pass_at, rate
from forgerl_training.evaluation.summary import evaluate_resets
from forgerl_training.policies import load_policy
from forgerl_training.rollout_store import RolloutStore


def played(outcomes, **labels):
    """`outcomes` has a text of 0s and 1s for each seed."""
    for seed, results in enumerate(outcomes):
        params = {"env": "maze", "seed": seed, "level": 1, "split": "train", "reward": {"a": 1}}
        head = {"format": 2, "episode_id": "e", "env_version": "2.1", "problem": f"p{seed}"}
        for result in results:
            yield Record(**head, params=params, steps=[], success=result == "1", **labels)


def write(name, *records):
    Path(name).write_text("".join(f"{record.to_line()}\n" for record in records))
    return name


def as_json(forgerl, *arguments):
    status, out, err = forgerl("problems", "--json", *arguments)
    assert status == 0, err
    return json.loads(out)


def test_pass_at_k_is_the_share_of_all_draws_that_hold_a_success():
    for rollouts in range(1, 7):
        for solved in range(rollouts + 1):
            outcomes = [at < solved for at in range(rollouts)]
            counted = [fmean(map(any, combinations(outcomes, k))) for k in range(1, rollouts + 1)]
            assert list(pass_at(solved, rollouts)) == pytest.approx(counted)


def test_two_policies_get_their_rates_and_what_changed_between_them(forgerl):
    old = played(["0000", "0100", "1111", "0010"], policy="old")
    new = played(["0000", "1101", "1111", "0000", "10"], policy="new")
    found = as_json(forgerl, write("r.jsonl", *old, *new))
    assert (found["never_solved"], found["always_solved"], found["rollouts"]) == (1, 1, 34)
    first, second = found["policies"]
    assert [point["pass"] for point in first["pass_at_k"]] == [0.375, 0.5, 0.625, 0.75]
    assert [point["problems"] for point in second["pass_at_k"]] == [5, 5, 4, 4]
    assert [p.get("change", {}).get("kind") for p in found["problems"]] == [
        *("unchanged", "rose", "unchanged", "no_longer_solved", None)
    ]
    assert found["problems"][1]["policies"]["new"] == {
        "rollouts": 4,
        "solved": 3,
        "pass_rate": 0.75,
    }
    table = " ".join(forgerl("problems", "r.jsonl")[1].split())
    assert "maze, level 1, seed 3 1/4 0/4 no longer solved" in table
    assert "From old to new: 0 newly solved, 1 rose, 2 unchanged, 0 fell, 1 no longer" in table


def test_a_run_is_compared_between_updates_and_keeps_its_held_out_problems_apart(forgerl):
    store = RolloutStore(Path("run"))
    for update, outcomes in enumerate([["00", "11"], ["01", "10"], ["11", "11"]], start=1):
        hinted = played(["11"], policy="m", hook="SelfCritique", preface="Try again.")
        store.add(update, [*played(outcomes, policy="m"), *hinted], 10**6)
    store.add_held_out(0, "start", played(["0"], policy="m"), 10**6)

    def kinds(*flags):
        return [p["change"]["kind"] for p in as_json(forgerl, "run", *flags)["problems"]]

    assert kinds() == ["newly_solved", "unchanged"]
    assert kinds("--updates=1-2") == ["newly_solved", "fell"]
    found = as_json(forgerl, "run")
    assert (found["rollouts"], found["left_out"]) == (12, {"retries with a hint": 6})
    assert as_json(forgerl, "run/rollouts/held-out")["rollouts"] == 1


def test_a_filter_writes_its_problems_with_both_ends_included(forgerl):
    write("r.jsonl", *played(["0000", "0100", "0110", "1110", "1111"]))
    assert forgerl("problems", "r.jsonl", "--min-pass=.25", "--max-pass=.5", "--output=p")[0] == 0
    assert [json.loads(line)["params"] for line in Path("p").read_text().splitlines()] == [
        {"env": "maze", "seed": seed, "level": 1, "split": "train", "version": 2} for seed in (1, 2)
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone"], "gone: No such file"),
        (["."], "Did you mean run?"),
        (["run", "--updates=7"], "It has updates from 1 to 1"),
        (["run", "--min-pass=0.9", "--max-pass=0.1"], "above --max-pass"),
        (["run", "--min-pass=0.1", "--output=new"], "1 were never solved"),
        (["run", "--output=other.jsonl"], "nothing is overwritten"),
        (["other.jsonl"], "other.jsonl, line 2: a record needs"),
        (["cut.jsonl.gz"], "is cut off"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(forgerl, arguments, cause):
    RolloutStore(Path("run")).add(1, played(["00"]), 10**6)
    Path("other.jsonl").write_text('\n{"question": "?"}')
    Path("cut.jsonl.gz").write_bytes(gzip.compress(next(played(["1"])).to_line().encode())[:-9])
    status, _, err = forgerl("problems", *arguments)
    assert status and cause in err and not Path("new").exists()


def test_eval_plays_just_the_problems_that_a_filter_kept(forgerl, server_url):
    evaluate = ["eval", f"--url={server_url}", "--json"]
    first = ["--env=debate_ring", "--level=1-2", "--episodes=8", "--samples=8", "--records=a.jsonl"]
    assert forgerl(*evaluate, *first)[0] == 0
    kept = as_json(forgerl, "a.jsonl", "--min-pass=0.01", "--output=some.jsonl")["problems"]
    assert 0 < len(kept) < 16
    flags = ["--problems=some.jsonl", "--policy=oracle"]
    assert forgerl(*evaluate, *flags, "--records=b.jsonl")[0] == 0
    again = [json.loads(line) for line in Path("b.jsonl").read_text().splitlines()]
    assert [(r["problem"], r["policy"]) for r in again] == [(p["problem"], "oracle") for p in kept]
    assert "It has debate_ring at level 1 in test" in forgerl(*evaluate, *flags, "--level=4")[2]

    older = (
        json.dumps(compact(json.loads(line))) for line in Path("a.jsonl").read_bytes().splitlines()
    )
    Path("old.jsonl").write_text("\n".join(older), encoding="utf-16")
    assert as_json(forgerl, "old.jsonl", "--min-pass=0.01")["problems"] == kept


def test_a_problem_that_is_drawn_again_counts_once_in_figures_and_intervals(client):
    async def knows_one(rollout):
        return await oracle(rollout) if rollout.observation.seed == 0 else "No idea."

    oracle, scores, best = load_policy("oracle"), Scores(), Scores()
    resets = [{"env": "ethics_simulator", "seed": seed} for seed in [0] * 7 + [1, 2, 3]]
    summary = evaluate_resets(client, knows_one, resets, on_played=scores.add)
    assert (summary.episodes, summary.problems, summary.mean_return.value) == (10, 4, 0.25)
    assert summary.success_rate == rate(1, 4)
    evaluate_resets(client, oracle, resets, on_played=best.add)
    difference = best.minus(scores)
    assert (difference.success_rate.value, difference.wins) == (0.75, 3)
