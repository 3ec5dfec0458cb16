import json
import shutil
import subprocess
import sys
import time
from collections import Counter

import pytest
import torch

from forgerl_training.errors import TrainingError
from forgerl_training.hooks import Hook
from forgerl_training.rollouts.sources import files_in
from forgerl_training.run import train
from forgerl_training.run_folder import RunFolder
from support import ROOT

LAUNCHER = str(ROOT / "training" / "train_forgerl.py")
LEARNING = {"warmup": {"rounds": 2, "steps": 2}, "epochs": 2, "kl": 0.05, "save_every": 2}


def course(run):
    return [
        (r["step"], r["reward"], list(r["environments"]["doors"]["levels"])) for r in run.rows()
    ]


def save(config, path):
    path.write_text(json.dumps({"training": config.model_dump(mode="json")}))
    return str(path)


class Crash(Hook):
    """Counts the rows that it has seen, and fails at one of them."""

    logs = ("seen.jsonl",)

    def __init__(self, at=None):
        self.at, self.seen = at, 0

    def after_warmup_step(self, session, row):
        self.seen += 1
        session.folder.append("seen.jsonl", self.seen)
        if self.seen == self.at:
            raise KeyboardInterrupt

    def after_update(self, session, step, row):
        self.after_warmup_step(session, row)

    def state(self):
        return self.seen

    def restore(self, state):
        self.seen = state


@pytest.mark.parametrize("at", [1, 4, 5, 8])
def test_an_interrupted_run_resumes_to_the_same_end(configure, weights, at):
    whole = train(configure("whole", steps=5, **LEARNING))
    config = configure(steps=5, **LEARNING)
    with pytest.raises(KeyboardInterrupt):
        train(config, [Crash(at)])
    resumed = train(config, [Crash()], resume=True)
    assert course(resumed) == course(whole)
    assert resumed.rows("seen.jsonl") == list(range(1, 10))
    torch.testing.assert_close(weights(resumed), weights(whole), atol=1e-3, rtol=0)


def test_a_resume_learns_at_its_new_rate(configure, weights):
    before = weights(train(configure(steps=1, learning_rate=0.01)))
    resumed = train(configure(steps=3, learning_rate=1e-9), resume=True)
    assert [row["learning_rate"] for row in resumed.rows()] == pytest.approx([0.01, 1e-9, 1e-9])
    torch.testing.assert_close(weights(resumed), before)


def test_a_checkpoint_and_a_row_that_were_cut_short_are_discarded(configure):
    run = train(configure())
    (run.checkpoints / "checkpoint-3").mkdir()
    with (run.path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 3, "rew')
    assert [row["step"] for row in train(configure(steps=3), resume=True).rows()] == [1, 2, 3]


def test_a_run_is_never_overwritten_or_resumed_as_another(configure):
    with pytest.raises(TrainingError, match="no run to resume"):
        train(configure(), resume=True)
    rows = train(configure()).rows()
    with pytest.raises(TrainingError, match="already holds a run"):
        train(configure())
    with pytest.raises(TrainingError, match="`seed` 0, and cannot resume with 1"):
        train(configure(seed=1), resume=True)
    assert train(configure(), resume=True).rows() == rows


def test_a_new_run_can_start_from_an_earlier_runs_weights(configure, weights):
    first = train(configure("first"))
    second = train(configure("second", model=str(first.path), learning_rate=1e-9))
    torch.testing.assert_close(weights(second), weights(first))


@pytest.mark.slow
def test_after_kill_9_the_optimizer_seeds_and_curriculum_go_on(configure, weights, tmp_path):
    settings = {"url": None, "curriculum": "run", "steps": 30, "groups": 4, "save_every": 7}
    settings |= {"warmup": {"rounds": 1, "steps": 50, "learning_rate": 5e-3, "label_smoothing": 0}}
    settings |= {"lora": {"layers": 2}, "learning_rate": 1e-4}
    whole, killed = train(configure("whole", **settings)), RunFolder(tmp_path / "run")
    command = [sys.executable, LAUNCHER, save(configure(**settings), tmp_path / "config.yaml")]
    with subprocess.Popen(command) as process:
        while len(killed.rows()) < 10 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert 10 <= len(killed.rows()) < 30
    subprocess.run([sys.executable, LAUNCHER, "--resume", "--output", killed.path], check=True)
    assert course(killed) == course(whole)
    assert course(whole)[0][2] != course(whole)[-1][2]
    torch.testing.assert_close(weights(killed), weights(whole), atol=1e-3, rtol=0)


@pytest.mark.slow
def test_two_processes_under_accelerate_train_one_model(configure, tmp_path):
    import os
    import socket

    # Written replies of any length give the processes different numbers of passes.
    mix = [{"env": "doors"}, {"env": "doors", "params": {"free_text": True}}]
    config = configure(environments=mix, url=None, groups=1, steps=4, batch_tokens=40, **LEARNING)
    meta = {"self_critique": True, "critique_tokens": 3, "journal_interval": 2}
    config = config.with_changes(meta=meta, mix="progress", difficulty_curve="adaptive")
    script = tmp_path / "script.py"
    script.write_text(
        "import json, sys, torch\n"
        "from forgerl_training.config import parse_config\n"
        "from forgerl_training.hooks import Hook\n"
        "from forgerl_training.run import train\n"
        "class Keep(Hook):\n"
        "    def after_update(self, session, step, row):\n"
        "        file = session.folder.path / f'{session.rank}-{step}.pt'\n"
        "        torch.save(session.actor.model.state_dict(), file)\n"
        "train(parse_config(json.loads(sys.argv[1])), [Keep()])\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # `--multi_gpu` only picks torch's launcher; the config's device keeps both on the CPU.
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu"]
    launch += ["--num_processes=2", "--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    subprocess.run(
        [*launch, script, config.model_dump_json()], env=os.environ | loopback, check=True
    )
    run = RunFolder(tmp_path / "run")
    assert [(row["step"], row["episodes"]) for row in run.rows()] == [(n, 16) for n in (1, 2, 3, 4)]
    kept = [record.group for record in files_in(run.path)[0].records() if not record.hook]
    assert sorted(Counter(kept).values()) == [8, 8]
    assert [entry["step"] for entry in run.rows("journal.jsonl")] == [0, 0, 2, 4]
    assert max(row["critique"]["critiques"] for row in run.rows()) == 2 * 4
    early, first, second = (torch.load(run.path / f"{name}.pt") for name in ("0-1", "0-4", "1-4"))
    assert all(torch.equal(first[name], second[name]) for name in first)
    assert not all(torch.equal(first[name], early[name]) for name in first)


def test_a_hook_gets_its_own_state_back_wherever_it_now_stands(configure):
    class Newcomer(Hook):
        def restore(self, state):
            raise AssertionError(f"{state} is another hook's.")

    train(configure(steps=1), [Crash()])
    train(configure(steps=2), [Newcomer(), counter := Crash()], resume=True)
    assert counter.seen == 2


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("{}")
    return [folder / name for name in names]


@pytest.mark.parametrize(
    "name",
    [
        *("server/app.py", "checkpoints/checkpoint-500/model.bin", "adapter/README.md"),
        *("config.json", "metrics.jsonl", "journal.md", "summary.json", "seen.jsonl", ".lock"),
    ],
)
def test_a_folder_with_a_name_that_a_run_writes_is_refused(configure, tmp_path, name):
    [mine] = put(tmp_path / "run", name)
    with pytest.raises(TrainingError, match=f"{name.partition('/')[0]}.*another --output"):
        train(configure(), [Crash()])
    with pytest.raises(TrainingError, match=r"no run to resume|another --output"):
        train(configure(), [Crash()], resume=True)
    assert mine.read_text() == "{}"


def test_a_resume_and_later_checkpoints_remove_only_what_the_run_wrote(configure, tmp_path):
    config, run = configure(save_every=1), RunFolder(tmp_path / "run")
    mine = put(run.path, "notes.txt")
    with pytest.raises(KeyboardInterrupt):
        train(config, [Crash(1)])
    mine += put(run.path, "server/app.py", "checkpoints/checkpoint-500/model.bin")
    train(config, [Crash()], resume=True)
    shutil.copytree(run.last_checkpoint(), run.checkpoints / "checkpoint-best")
    train(config.with_changes(steps=3), [Crash()], resume=True)
    assert [file.read_text() for file in mine] == ["{}"] * 3
    kept = {path.name for path in run.checkpoints.glob("checkpoint-*")}
    assert kept == {"checkpoint-2", "checkpoint-3", "checkpoint-500", "checkpoint-best"}
    assert not list(run.checkpoints.rglob("app.py"))


def test_a_run_that_failed_as_it_started_leaves_its_folder_free(configure, tmp_path):
    with pytest.raises(TrainingError, match="no-model"):
        train(configure(model=str(tmp_path / "no-model")))
    assert len(train(configure(steps=1)).rows()) == 1


@pytest.mark.slow
@pytest.mark.parametrize("source", [{"env": "data/sums"}, {"params": {"mix": {"data/sums": 1}}}])
def test_a_resume_after_the_data_was_edited_is_refused_and_loses_nothing(
    configure, tmp_path, source
):
    rows = "".join(json.dumps({"question": f"{n} + 1?", "answer": n + 1}) + "\n" for n in range(40))
    (data := tmp_path / "sums.jsonl").write_text(rows)
    config = configure(environments=[source], datasets={"sums": str(data)}, url=None, plugins=[])
    with pytest.raises(KeyboardInterrupt):
        train(config, [Crash(2)])
    files = [tmp_path / "run" / name for name in ("versions.json", "metrics.jsonl", "config.json")]
    before = [file.read_bytes() for file in files]
    data.write_text(rows.replace("39 + 1", "1 + 39"))
    with pytest.raises(TrainingError, match="data/sums has changed"):
        train(config, resume=True)
    assert [file.read_bytes() for file in files] == before
    data.write_text(rows)
    assert len(train(config, resume=True).rows()) == 2


@pytest.mark.slow
@pytest.mark.parametrize("env", ["doors", "data/sums"])
def test_a_resume_after_the_users_code_was_edited_is_refused(configure, tmp_path, env):
    plugin = shutil.copy(configure().plugins[0], tmp_path / "doors.py")
    (tmp_path / "pay.py").write_text("def short(reply, row): return 1 / (1 + len(reply))\n")
    rows = "".join(json.dumps({"question": f"{n} + 1?", "answer": n + 1}) + "\n" for n in range(40))
    (tmp_path / "sums.jsonl").write_text(rows)
    (data := tmp_path / "sums.yaml").write_text(
        "{source: sums.jsonl, rewards: [function: pay.py:short]}"
    )
    sources = {"datasets": {"sums": str(data)}, "plugins": [str(plugin)], "url": None}
    config = configure(environments=[{"env": env}], steps=1, **sources)
    train(config)
    used, unused = (plugin, tmp_path / "pay.py")[:: 1 if env == "doors" else -1]
    before = used.read_text()
    used.write_text(f"{before}\nEDITED = True\n")
    with pytest.raises(TrainingError, match=f"The code of {env} has changed"):
        train(config.with_changes(steps=2), resume=True)
    used.write_text(before)
    unused.write_text(f"{unused.read_text()}\nEDITED = True\n")
    assert len(train(config.with_changes(steps=2), resume=True).rows()) == 2
