"""`sampler: vllm`, against a stand-in. vLLM itself needs a GPU."""

import base64
import gc
import json
import socket
import sys
from pathlib import Path

import pytest

from forgerl_cli.main import main
from forgerl_envs.core.errors import RequestError
from forgerl_training.errors import TrainingError
from forgerl_training.run import train
from forgerl_training.run_folder import RunFolder
from forgerl_training.sampling.vllm import Server
from support import SMALL_MODEL
from training.vllm_stand_in import MODULES, Engine, serving

KEY = "key-of-the-stand-in"
WRITING = {"params": {"free_text": True}, "sampler": "vllm", "groups": 1, "group_size": 4}
WRITING |= {"max_tokens": 3, "temperature": 0.8, "learning_rate": 0.03}


def gaps(run):
    return [row["sampler_gap"] for row in run.rows()]


def test_a_server_samples_each_update_with_the_newest_weights(configure, tiny):
    with serving(engine := Engine(tiny)) as url:
        run = train(configure(vllm={"url": url + "/v1"}, steps=3, **WRITING))
        gc.collect()
    assert max(gaps(run)) < 1e-4
    assert (len(set(engine.served)), engine.loaded) == (3, set())
    assert not list(run.path.glob("sampled-*"))


def test_rollouts_run_ahead_by_the_overlap_and_no_further(configure, tiny):
    with serving(engine := Engine(tiny)) as url:
        run = train(configure(vllm={"url": url, "overlap": 2}, steps=5, **WRITING))
    assert [row["staleness"] for row in run.rows()] == [0, 1, 2, 2, 2]
    assert gaps(run)[0] < 1e-4 < 1e-2 < min(gaps(run)[1:])
    assert len(engine.served) == 5 * 4 * 2
    assert engine.most_loaded <= 3


def test_an_engine_in_this_process_gets_each_version_of_the_weights(configure, monkeypatch):
    import trl.trainer.grpo_trainer  # noqa: F401  TRL must not take the stand-in for vLLM.

    for name, module in MODULES.items():
        monkeypatch.setitem(sys.modules, name, module)
    assert max(gaps(train(configure(lora={"rank": 4}, **WRITING)))) < 1e-4


def test_an_aborted_reply_is_never_scored_and_the_run_resumes_with_another_sampler(configure, tiny):
    with serving(engine := Engine(tiny)) as url:
        engine.finish = "abort"
        config = configure(vllm={"url": url}, **WRITING)
        with pytest.raises(TrainingError, match=r"ended a reply with 'abort'.*--resume"):
            train(config)
    assert RunFolder(Path(config.output)).rows() == []
    assert len(train(configure(**WRITING | {"sampler": "local"}), resume=True).rows()) == 2


def test_a_reset_connection_is_retried_and_changes_nothing(configure, tiny, weights):
    runs, served = [], []
    for resets in ([], ["/v1/load_lora_adapter", "/v1/completions"]):
        with serving(engine := Engine(tiny), resets=resets) as url:
            runs.append(train(configure(str(len(resets)), vllm={"url": url}, steps=1, **WRITING)))
        served.append(len(engine.served))
    assert served[1] == served[0] + 1
    assert weights(runs[0]).equal(weights(runs[1]))


def test_a_key_is_sent_and_is_in_no_file_of_the_run(configure, tiny, monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", f" {KEY}\n")
    with serving(Engine(tiny), key=KEY) as url:
        run = train(configure(vllm={"url": url}, steps=1, **WRITING))
    files = [file for file in run.path.rglob("*") if file.is_file()]
    assert len(run.rows()) == 1 and run.path / "config.json" in files
    assert not [file for file in files if KEY.encode() in file.read_bytes()]


@pytest.mark.parametrize(
    ("given", "message"),
    [("", "wants a key"), ("wrong-key", "refused the key"), ("wrong\nkey", "holds a character")],
)
def test_a_missing_or_wrong_key_is_named_and_no_other_is_sent(tiny, monkeypatch, given, message):
    monkeypatch.setenv("VLLM_API_KEY", given)
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "for-openai")
    with (
        serving(engine := Engine(tiny), key=KEY) as url,
        pytest.raises(TrainingError, match=message) as raised,
    ):
        Server(url).load(Path("adapter"))
    assert "VLLM_API_KEY" in raised.value.message and "wrong" not in raised.value.message
    assert "for-openai" not in "".join(engine.headers)


@pytest.mark.slow
def test_a_server_that_is_not_there_is_named(configure):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(TrainingError, match=f"Cannot reach vLLM at {url}"):
            train(configure(vllm={"url": url}, **WRITING))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"vllm": {"overlap": 1}}, "needs a server"),
        ({"decoding": "choice"}, "needs `decoding: generate`"),
        ({"finetune": "full"}, "needs `finetune: lora`"),
    ],
)
def test_what_vllm_cannot_do_is_refused(configure, changes, message):
    with pytest.raises(RequestError, match=message):
        configure(sampler="vllm", **changes)


@pytest.mark.model
def test_a_conversation_is_sampled_by_a_server_of_the_real_model(configure, small_model):
    settings = WRITING | {"group_size": 2, "learning_rate": 1e-3, "history": "conversation"}
    with serving(Engine(SMALL_MODEL)) as url:
        run = train(configure(model=SMALL_MODEL, vllm={"url": url}, **settings))
    assert max(gaps(run)) < 1e-3
    assert all(row["grad_norm"] > 0 for row in run.rows())


def test_a_password_in_an_address_is_in_no_file_or_message_and_the_run_resumes(
    configure, tiny, doors_url, tmp_path, capsys
):
    def forgerl(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(["train", *map(str, arguments)])
        said = "".join(capsys.readouterr())
        assert "hunter2" not in said
        return ended.value.code, said

    run, file = RunFolder(tmp_path / "run"), tmp_path / "config.yaml"
    with serving(engine := Engine(tiny)) as url:
        vllm, server = (each.replace("//", "//me:hunter2@") for each in (url, doors_url))
        config = configure(vllm={"url": vllm}, url=server, steps=1, **WRITING)
        file.write_text(json.dumps({"training": config.model_dump(mode="json")}))
        assert forgerl(file)[0] == 0
        engine.headers.clear()
        assert forgerl("--resume", "--output", run.path, "--steps=2")[0] == 0
        gc.collect()
    assert len(run.rows()) == 2 and base64.b64encode(b"me:hunter2").decode() in engine.headers[0]
    files = [path for path in run.path.rglob("*") if path.is_file()]
    assert not [path for path in files if b"hunter2" in path.read_bytes()]
    file.unlink()
    status, said = forgerl("--resume", "--output", run.path, "--url", server)
    assert status == 1 and "`vllm.url` is http://***@127.0.0.1" in said
