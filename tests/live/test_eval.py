"""`forgerl eval` with a model as the policy, and with live agents."""

import json
import threading

import pytest

from forgerl import Rollout, blocking
from forgerl.rollouts import together
from forgerl_cli.main import main
from forgerl_envs.core.errors import Outage
from forgerl_envs.llm.settings import LlmSettings
from forgerl_training.policies import PolicySettings, load_policy
from live.scripted import KEY, Raw, buggy, capable, live_flags
from support import wait_until


@pytest.fixture
def evaluate(capsys, monkeypatch):
    monkeypatch.setenv("FORGERL_LLM_KEY", KEY)

    def run(*flags):
        with pytest.raises(SystemExit) as ended:
            main(["eval", *map(str, flags)])
        return ended.value.code, *capsys.readouterr()

    return run


@pytest.mark.parametrize(
    "env",
    [
        *("forge", "logic_maze", "debate_ring", "ethics_simulator"),
        *(pytest.param(env, marks=pytest.mark.slow) for env in ("code_puzzle", "rg/countdown")),
    ],
)
def test_a_model_plays_any_environment(evaluate, endpoint, server_url, local, env):
    best = {}
    for seed in range(2):
        episode = local.reset(env, seed=seed, split="test")
        while not episode.done:
            best[episode.view.prompt] = reply = local.best_reply(episode)
            episode = local.step(episode, reply)
    endpoint.script = lambda asked: f"<think>Let me see.</think>\n{best[asked.text]}"
    flags = [f"--env={env}", "--episodes=2", f"--url={server_url}", f"--llm-url={endpoint.url}"]
    flags += ["--policy=openai:org/model:7b", "--temperature=0.3", "--max-tokens=77", "--json"]
    status, out, _ = evaluate(*flags)
    assert (status, json.loads(out)["success_rate"]) == (0, 1.0)
    asked = endpoint.asked[0]
    sent = [asked.body[key] for key in ("model", "temperature", "max_tokens")]
    assert sent == ["org/model:7b", 0.3, 77] and asked.headers["authorization"] == f"Bearer {KEY}"


def test_no_more_requests_than_the_concurrency_are_out_at_once(endpoint, client):
    episodes = client.reset_batch([{"env": "logic_maze", "seed": seed} for seed in range(9)])
    lock, counts = threading.Lock(), {"now": 0, "most": 0}
    three = threading.Barrier(3, timeout=60)

    def script(asked):
        with lock:
            counts["now"] += 1
            counts["most"] = max(counts.values())
        three.wait()
        wait_until(lambda: len(endpoint.asked) % 3 == 0)
        with lock:
            counts["now"] -= 1
        return asked.text

    endpoint.script = script
    policy = load_policy("openai:m", PolicySettings(llm=LlmSettings(endpoint.url, concurrency=3)))

    def replies():
        return [d.text for d in blocking.run(together(policy(Rollout(e)) for e in episodes))]

    assert replies() == [episode.observation.prompt for episode in episodes]
    assert counts["most"] == 3

    endpoint.reset()
    endpoint.script = lambda asked: Raw(401)
    with pytest.raises(Outage, match="refused the key"):
        replies()
    policy.close()
    assert len(endpoint.asked) < len(episodes)


def test_a_failing_or_missing_endpoint_gives_an_error_and_no_figure(evaluate, endpoint, server_url):
    endpoint.script = lambda asked: Raw(503)
    flags = ["--policy=openai:m", f"--url={server_url}", "--episodes=1", "--llm-retries=0"]
    for more, cause in (([f"--llm-url={endpoint.url}"], "failed (503)"), ([], "No model endpoint")):
        status, out, err = evaluate(*flags, *more)
        assert (status, out) == (1, "") and cause in err


def test_a_server_with_no_endpoint_refuses_live_agents(evaluate, server_url):
    status, _, err = evaluate("--set=agents=live", f"--url={server_url}", "--llm-model=m")
    assert status == 1 and "No model endpoint is set" in err and "that server's own flags" in err


def test_observed_fault_rates_load_as_a_reliability_profile(evaluate, endpoint, local, tmp_path):
    projects = [local.reset("forge", seed=seed, split="test").state.project for seed in range(2)]
    well = capable(*projects)

    def script(asked):
        """The coder slips on the first task of each project."""
        if asked.role == "coder" and asked.task_path == "app/records.py":
            return buggy(next(p for p in projects if p.name in asked.text).tasks[0])
        return well(asked)

    endpoint.script = script
    records = tmp_path / "records.jsonl"
    flags = ["--set=agents=live", "--policy=thorough", "--episodes=2", f"--records={records}"]
    flags += ["--llm-role=qa=simulated", "--set=reliability.qa=0"]
    status, out, _ = evaluate(*flags, *live_flags(endpoint), "--json")
    result, tasks = json.loads(out), sum(len(project.tasks) for project in projects)
    assert status == 0 and not endpoint.asked_of("qa") and "qa" not in result["reliability"]
    coder = result["agent_faults"]["coder"]
    assert (coder["faults"], coder["trials"]) == (2, tasks)
    assert coder["interval"][0] < 2 / tasks < coder["interval"][1]
    assert result["reliability"]["coder"] == pytest.approx(2 / tasks, abs=1e-4)
    assert result["reliability"]["intake"] == 0

    loaded = local.reset("forge", seed=0, reliability=result["reliability"]).state.reliability
    rates = [loaded.fault(fault) for fault in ("bug", "edge_bug", "gaming", "dropped_requirement")]
    assert sum(rates[:3]) == pytest.approx(2 / tasks, abs=1e-4) and rates[3] == 0

    calls = len(endpoint.asked)
    with pytest.raises(SystemExit) as ended:
        main(["replay", str(records)])
    assert ended.value.code == 0 and len(endpoint.asked) == calls
    assert KEY not in records.read_text() and endpoint.url not in records.read_text()
