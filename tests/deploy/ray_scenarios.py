"""The server on a real Ray. `test_ray.py` runs these; anywhere else they refuse to start it."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from forgerl import Client, Rollout, blocking
from forgerl_training.local_server import LocalServer
from forgerl_training.policies.scripted import EnvironmentPolicy
from repo_support import SHELL_COMMAND, SHELL_OUTPUT, sample_data_dir
from support import TOYS, run_forgerl, wait_until
from training.conftest import DOORS, make_tiny
from wire import refusal, reset, socket, step

TOKEN = "open-sesame"
# The level stays put, so that trajectories do not depend on the order in which episodes end.
FLAGS = [f"--token={TOKEN}", "--curriculum-window=100000", "--workers=1"]


@pytest.fixture(scope="module", autouse=True)
def only_loopback():
    interfaces = [name for name, status in psutil.net_if_stats().items() if status.isup]
    if interfaces != ["lo"] or os.environ.get("RAY_USAGE_STATS_ENABLED") != "0":
        pytest.exit("Ray starts only in a loopback-only network namespace: run make test-ray.", 1)


def descendants(server):
    return psutil.Process(server.pid).children(recursive=True)


def process_of(server, deployment):
    """Only among this server's own descendants."""
    found = []
    for process in descendants(server):
        with suppress(psutil.Error):
            if f"ray::ServeReplica:forgerl:{deployment}" in " ".join(process.cmdline()):
                found.append(process)
    (process,) = found
    return process


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def events(http, event):
    """How often each replica saw it."""
    counts = {"0": 0, "1": 0}
    for family in text_string_to_metric_families(http.get("/metrics").text):
        for sample in family.samples:
            if sample.name == "forgerl_events_total" and sample.labels["event"] == event:
                counts[sample.labels["replica"]] += sample.value
    return counts


def play(client, curriculum, after_round=lambda _: None):
    """Groups of Forge and LogicMaze episodes, forked and stepped in batches as a trainer does."""
    resets = [
        {"env": "logic_maze" if seed % 8 else "forge", "seed": seed, "level": 2}
        for seed in range(64)
    ]
    roots = client.reset_batch([{**params, "curriculum": curriculum} for params in resets])
    episodes = [episode for root in roots for episode in (root, *root.fork(1))]
    policies = {"forge": EnvironmentPolicy("heuristic"), "logic_maze": EnvironmentPolicy("random")}
    rounds = 0
    while live := [episode for episode in episodes if not episode.done]:
        moves = [(e, blocking.run(policies[e.observation.env](Rollout(e)))) for e in live]
        assert not [r for r in client.step_batch(moves) if isinstance(r, Exception)]
        after_round(rounds := rounds + 1)
    return [episode.record().model_dump(exclude={"episode_id", "ticket"}) for episode in episodes]


class TestPrivateRay:
    @pytest.fixture(scope="class")
    @classmethod
    def server(cls, tmp_path_factory):
        folder = tmp_path_factory.mktemp("sources")
        rows = ({"question": f"What is {n} + 17?", "answer": str(n + 17)} for n in range(40))
        (folder / "sums.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        shutil.copytree(sample_data_dir(), folder / "data", symlinks=True)
        relative = os.path.relpath(folder)
        flags = [*FLAGS, "--ray", "--replicas=2", f"--dataset=sums={relative}/sums.jsonl"]
        with LocalServer(f"{relative}/data", [TOYS, DOORS], flags) as server:
            yield server
            print(server.log())

    @pytest.fixture
    def http(self, server):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with httpx.Client(base_url=server.url, headers=headers, timeout=120) as http:
            yield http

    @pytest.fixture
    def client(self, server):
        with Client(server.url, token=TOKEN) as client:
            yield client

    def test_everything_listens_on_loopback(self, server):
        listening = [c for c in psutil.net_connections("tcp") if c.status == psutil.CONN_LISTEN]
        assert httpx.URL(server.url).port in {c.laddr.port for c in listening}
        loopback = ("127.0.0.1", "::ffff:127.0.0.1", "::1")
        exposed = [c for c in listening if c.laddr.ip not in loopback]
        assert [(c.laddr, psutil.Process(c.pid).cmdline()[:3]) for c in exposed] == []

    def test_plain_requests_reach_their_episodes_with_no_replay(self, http):
        ids = [reset(http, seed=seed) for seed in range(4)]
        for episode_id in ids:
            assert step(http, episode_id, "one").json()["reward"] == 3
            assert step(http, episode_id, "win").json()["observation"]["success"]
            assert http.get("/state", params={"episode_id": episode_id}).json()["step_count"] == 2
        assert events(http, "step") == {"0": 4, "1": 4}
        assert events(http, "restore") == {"0": 0, "1": 0}

    def test_many_open_sockets_play_and_share_episodes_with_http(self, server, http):
        with ExitStack() as stack:
            sends = [stack.enter_context(socket(server.url, f"?token={TOKEN}")) for _ in range(12)]
            for seed, send in enumerate(sends):
                send({"type": "reset", "data": {"env": "notebook", "seed": seed}})
            for seed, send in enumerate(sends):
                seen = send({"type": "step", "data": {"text": "one"}})["data"]["observation"]
                seen = step(http, seen["episode_id"], "two").json()["observation"]
                assert seen["prompt"] == f"seed {seed}\none\ntwo"

    @pytest.mark.parametrize("replica", [0, 1])
    def test_each_replica_serves_data_sets_repositories_and_tool_actions(
        self, client, local, replica
    ):
        row = client.reset("data/sums", row=3, episode_id=f"{replica:032x}")
        assert row.observation.update == row.observation.prompt
        assert row.step({"text": 20}).reward == 1

        expected = local.play("repo/sample", seed=1, level=1)
        first, second = client.reset_group(
            2, "repo/sample", seed=1, level=1, version=expected.params.version, episode_id=row.id
        )
        assert "edit_file" in [tool["function"]["name"] for tool in first.observation.tools]
        assert ".py" in second.step({"tool": "list_files", "arguments": {}}).observation.update
        ran = second.step({"tool": "bash", "arguments": {"command": SHELL_COMMAND}})
        assert SHELL_OUTPUT in ran.observation.update
        for taken in expected.steps:
            call = json.loads(taken.text)
            assert first.step({"tool": call["tool"], "arguments": call["arguments"]}).reward == (
                taken.reward
            )
        assert first.observation.success

    def test_fields_reach_a_replica_over_http_and_over_a_socket(self, server, http):
        over_http = http.post("/batch/reset?fields=update", json={"items": [{}]}).json()["items"][0]
        with socket(server.url, f"?token={TOKEN}&fields=update") as send:
            over_socket = send({"type": "reset"})["data"]
        for result in (over_http, over_socket):
            assert "update" in result["observation"] and "prompt" not in result["observation"]

    def test_the_token_guards_all_but_health_and_is_never_logged(self, server):
        assert httpx.get(f"{server.url}/health").json() == {"status": "healthy"}
        assert refusal(httpx.get(f"{server.url}/metrics"), 401)["code"] == "unauthorized"
        logs = [path for path in Path(os.environ["RAY_TMPDIR"]).rglob("*.log") if path.is_file()]
        assert logs
        assert [path.name for path in logs if TOKEN.encode() in path.read_bytes()] == []

    def test_the_playground_opens(self, http):
        assert "ForgeRL" in http.get("/", follow_redirects=True).text
        assert http.get("/web/config").json()["components"]

    def test_losing_a_replica_and_a_router_changes_no_trajectory(self, server, client, http):
        with LocalServer(args=FLAGS) as single, Client(single.url, token=TOKEN) as undisturbed:
            expected = play(undisturbed, "c")
            counted = undisturbed.curriculum()["c"]

        victims = {2: process_of(server, "replica-1"), 6: process_of(server, "router")}
        disturbed = play(client, "c", lambda at: at in victims and victims.pop(at).kill())

        assert not victims
        assert disturbed == expected
        restores = events(http, "restore")
        assert restores["0"] == 0 < restores["1"]
        shared = client.curriculum()["c"]
        assert (shared["forge"]["episodes"], shared["logic_maze"]["episodes"]) == (16, 112)
        assert shared == counted

    @pytest.mark.parametrize("victim", ["replica-0", "router"])
    def test_a_step_in_flight_survives_a_loss(self, server, client, tmp_path, victim):
        gate = tmp_path / "gate"
        episode = client.reset("notebook", seed=1, episode_id="0" * 32, curriculum=victim)
        episode.step("one")
        with ThreadPoolExecutor(1) as pool:
            waiting = pool.submit(episode.step, f"wait {gate}")
            wait_until(Path(f"{gate}.waiting").exists)
            process = process_of(server, victim)
            process.kill()
            wait_until(lambda: not alive(process))
            gate.touch()
            assert waiting.result().observation.prompt == f"seed 1\none\nwait {gate}"
        episode.step("win")
        assert client.curriculum()[victim]["notebook"]["episodes"] == 1

    def test_the_trainer_runs_unchanged(self, server, http, tmp_path):
        config = {
            "model": make_tiny(tmp_path / "model"),
            "device": "cpu",
            "precision": "float32",
            "environments": [{"env": "doors"}],
            "plugins": [DOORS],
            "groups": 2,
            "steps": 2,
        }
        (tmp_path / "run.yaml").write_text(json.dumps({"training": config}))
        before = sum(events(http, "step").values())
        done = run_forgerl(
            *("train", tmp_path / "run.yaml", "--output", tmp_path / "run"),
            *("--url", server.url, "--token", TOKEN),
        )
        assert done.returncode == 0, done.stderr
        rows = map(json.loads, (tmp_path / "run" / "metrics.jsonl").read_text().splitlines())
        assert [row["step"] for row in rows] == [1, 2]
        assert sum(events(http, "step").values()) > before

    def test_sigterm_ends_it_with_status_zero_and_leaves_no_process(self, server):
        processes, parent = descendants(server), psutil.Process(server.pid)
        parent.terminate()
        assert parent.wait(120) == 0
        wait_until(lambda: not any(map(alive, processes)))


class TestJoinedCluster:
    ADDRESS = "127.0.0.1:6379"

    @pytest.fixture
    def head(self, tmp_path, monkeypatch):
        monkeypatch.setenv("RAY_AUTH_TOKEN", "a" * 64)
        command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block"]
        command += ["--node-ip-address=127.0.0.1", "--port=6379", "--include-dashboard=false"]
        command += ["--num-cpus=2", "--num-gpus=0", '--resources={"TPU": 0}']
        log = tmp_path / "head.log"
        with log.open("w") as output:
            process = subprocess.Popen(
                [*command, "--disable-usage-stats"],
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, "PYTHONUNBUFFERED": "1"},
            )
        with process:
            try:
                wait_until(lambda: "runtime started" in log.read_text() or process.poll(), 180)
                assert process.poll() is None, log.read_text()
                yield process
            finally:
                process.terminate()

    def test_it_serves_alone_and_leaves_the_cluster_running(self, head, tmp_path):
        join = ["--ray", f"--ray-address={self.ADDRESS}", "--workers=1"]
        with LocalServer(tmp_path / "data", [TOYS], join) as server, Client(server.url) as client:
            second = run_forgerl("serve", *join, "--port=0", cwd=tmp_path)
            assert second.returncode == 1
            assert "Another `forgerl serve --ray` runs" in second.stderr
            for seed in range(2):
                assert client.reset("notebook", seed=seed, curriculum="c").step("win").done
            replica = process_of(head, "replica-0")
        wait_until(lambda: not alive(replica))
        assert head.poll() is None
        with LocalServer(tmp_path / "data") as single, Client(single.url) as client:
            assert client.curriculum()["c"]["notebook"]["episodes"] == 2

    def test_without_rays_token_it_says_so(self, head, tmp_path, monkeypatch):
        monkeypatch.delenv("RAY_AUTH_TOKEN")
        ran = run_forgerl("serve", "--ray", f"--ray-address={self.ADDRESS}", cwd=tmp_path)
        assert ran.returncode == 1
        assert "Cannot join the Ray cluster" in ran.stderr and "token" in ran.stderr
        assert "Traceback" not in ran.stderr
