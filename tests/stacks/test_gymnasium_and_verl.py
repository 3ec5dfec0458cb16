import socket

import pytest
from gymnasium.utils.env_checker import check_env
from pyarrow import parquet

from forgerl import ServerFailure, verl
from forgerl.gym import ForgeRLEnv


@pytest.mark.parametrize("params", [{"env": "forge"}, {"env": "logic_maze", "language": "ja"}])
def test_gymnasiums_checker_passes(client, params):
    check_env(ForgeRLEnv(client, **params), skip_render_check=True)


def test_a_gymnasium_episode_ends_as_terminated_or_truncated(client, local):
    won, env = local.play("forge", seed=7), ForgeRLEnv(client, "forge")
    assert env.reset(seed=7)[0] == local.reset("forge", seed=7).view.prompt
    steps = [env.step(step.text) for step in won.steps]
    assert [step[1] for step in steps] == [step.reward for step in won.steps]
    assert steps[-1][2:4] == (True, False)
    assert steps[-1][4]["success"]
    env.reset()
    while not any(ended := env.step("nonsense")[2:4]):
        pass
    assert ended == (False, True)


def test_verls_rows_are_scored_as_its_reward_manager_calls_them(client, local, tmp_path):
    verl.export_parquet(client, "rg/chain_sum", 3, tmp_path / "train.parquet", seed=4)
    row = parquet.read_table(tmp_path / "train.parquet").to_pylist()[1]
    problem = local.reset("rg/chain_sum", seed=5)
    assert row["prompt"] == [{"role": "user", "content": problem.view.prompt}]

    def score(reply, url=client.url):
        return verl.compute_score(
            data_source=row["data_source"],
            solution_str=reply,
            ground_truth=row["reward_model"]["ground_truth"],
            extra_info=row["extra_info"],
            url=url,
        )

    assert score(local.best_reply(problem)) == {"score": 1, "acc": 1}
    assert score("no idea") == {"score": 0, "acc": 0}
    with socket.socket() as unanswered, pytest.raises(ServerFailure):
        unanswered.bind(("127.0.0.1", 0))
        score("no idea", f"http://127.0.0.1:{unanswered.getsockname()[1]}")
