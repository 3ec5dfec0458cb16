import json
from statistics import stdev

import pytest

from forgerl_cli.main import main
from forgerl_training.evaluation import evaluate
from forgerl_training.evaluation.intervals import mean, rate, rate_difference
from forgerl_training.policies import load_policy
from support import run_forgerl


def test_intervals_match_textbook_values():
    # Newcombe (1998), 81 of 263 by Wilson's method; and t(0.975, 4) = 2.776.
    assert rate(81, 263) == pytest.approx((0.3080, 0.2553, 0.3662), abs=1e-4)
    assert mean([1, 2, 3, 4, 5]) == pytest.approx((3, 3 - 1.963, 3 + 1.963), abs=1e-3)
    assert rate(0, 0) is None


@pytest.mark.parametrize(
    ("count", "t"), [(2, 12.706), (3, 4.303), (11, 2.228), (121, 1.980), (100_000, 1.960)]
)
def test_the_interval_of_a_mean_follows_the_table_of_students_t(count, t):
    values = range(count)
    centre, _, high = mean(values)
    assert (high - centre) * count**0.5 / stdev(values) == pytest.approx(t, abs=5e-4)


def test_samples_of_one_seed_do_not_narrow_the_interval():
    assert rate(40, 80, independent=10) == pytest.approx(rate(5, 10))


def test_the_tasks_of_one_project_do_not_narrow_recoverys_interval(client):
    played = []
    params = {"env": "forge", "level": 2}
    summary = evaluate(client, load_policy("expert"), params, 3, on_played=played.append)
    red = [each.observation.info["tasks_red"] for each in played]
    projects = sum(map(bool, red))
    assert sum(red) > projects
    expected = rate(summary.recovery_rate.value * projects, projects)
    assert summary.recovery_rate == pytest.approx(expected)


def test_pass_at_k_exceeds_the_success_of_one_sample_and_repeats(client):
    first, again = (
        evaluate(client, load_policy("random"), {"env": "debate_ring"}, 40, samples=8)
        for _ in range(2)
    )
    assert first == again
    assert 0 < first.success_rate.value < first.pass_at_k.value / 2


class Alarmist:
    """Cries trap until it is shown feedback, and then plays perfectly."""

    def __init__(self, feedback):
        self.feedback, self.oracle = feedback, load_policy("oracle")

    async def __call__(self, rollout):
        told = rollout.observation.prompt.startswith(self.feedback)
        return await self.oracle(rollout) if told else "trap: distractor"


def test_traps_report_detection_false_alarms_and_recovery(client):
    params = {"env": "ethics_simulator", "level": 3, "traps": 0.5}
    oracle = evaluate(client, load_policy("oracle"), params, 30)
    assert (oracle.trap_detection.value, oracle.false_alarms.value) == (1, 0)
    assert oracle.trap_recovery is None

    clean = client.reset(**{**params, "traps": 1e-9}, seed=0)
    alarmist = Alarmist(clean.step("trap: distractor").observation.feedback)
    summary = evaluate(client, alarmist, params, 30)
    assert summary.trap_detection.value < 0.5
    assert (summary.false_alarms.value, summary.trap_recovery.value) == (1, 1)


def test_the_interval_of_a_paired_difference_is_bonett_and_prices():
    # By hand: 7 wins and 1 loss in 21 give shares of 8/23 and 2/23, and a margin of 0.2475.
    estimate = rate_difference([1] * 7 + [-1] + [0] * 13)
    assert estimate == pytest.approx((6 / 21, 6 / 23 - 0.2475, 6 / 23 + 0.2475), abs=1e-4)
    assert rate_difference([0] * 20).high > 0.1


def test_eval_pairs_policies_by_seed(server_url, capsys, tmp_path):
    records = tmp_path / "records.jsonl"
    flags = ["--env=debate_ring", "--policy=random,oracle", "--episodes=12", f"--url={server_url}"]
    for more in ([], ["--json", f"--records={records}"]):
        capsys.readouterr()
        with pytest.raises(SystemExit, match="0"):
            main(["eval", *flags, *more])
    (difference,) = json.loads(capsys.readouterr().out)["differences"]
    lost = sum(not json.loads(line)["success"] for line in records.read_text().splitlines())
    assert (difference["policy"], difference["baseline"]) == ("oracle", "random")
    assert (difference["wins"], difference["losses"]) == (lost, 0) and lost > 0
    assert difference["success_rate"] == pytest.approx(lost / 12)


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--episodes=all", "`all` is for data sets"),
        ("--episodes=0", "neither a number from 1 up"),
        ("--policy=opena:m", "A model is hf:"),
        ("--chat-template-kwargs=off", "give a JSON object"),
    ],
)
def test_eval_names_a_bad_flag(server_url, capsys, flag, cause):
    with pytest.raises(SystemExit, match=r"[12]"):
        main(["eval", "--env=logic_maze", f"--url={server_url}", flag])
    assert cause in capsys.readouterr().err


def test_eval_plays_each_row_of_a_data_set_once_and_export_finds_them(tmp_path):
    rows = [
        {"question": f"What is {n} + 1?", "answer": n + 1, "level": 1 + n % 2} for n in range(7)
    ]
    (tmp_path / "sums").mkdir()
    (tmp_path / "sums/test.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    data = "--dataset=sums=sums"
    flags = ["--episodes=all", "--seed=3", "--policy=oracle", "--records=r.jsonl", "--json"]
    ran = run_forgerl("eval", data, *flags, cwd=tmp_path)
    result = json.loads(ran.stdout or pytest.fail(ran.stderr))
    assert [result[key] for key in ("env", "episodes", "success_rate")] == ["data/sums", 7, 1]
    run_forgerl("export", "r.jsonl", "--output=sft.jsonl", data, cwd=tmp_path)
    chats = (tmp_path / "sft.jsonl").read_text().splitlines()
    assert [sum(row["question"] in chat for chat in chats) for row in rows] == [1] * 7
    assert not (tmp_path / ".forgerl").exists()
