"""What a run does when its config says nothing of history, context or the length of replies."""

import json
import re
from types import SimpleNamespace

import pytest
from trl.chat_template_utils import qwen2_5_chat_template

from forgerl import Client
from forgerl_cli.main import main
from forgerl_training.errors import TrainingError
from forgerl_training.evaluation import evaluate
from forgerl_training.hooks import Hook
from forgerl_training.local_server import LocalServer
from forgerl_training.model import context
from forgerl_training.model.backend import resolve
from forgerl_training.model.loading import load_actor
from forgerl_training.policies import load_policy
from forgerl_training.run import train
from forgerl_training.sampling import Completion
from repo_support import commits_data_dir
from support import ROOT

DESK = str(ROOT / "examples" / "order_desk.py")


def competent(actor):
    """A sampler that looks the order up, and then answers from what the tools returned."""

    def reply(request):
        shown = actor.tokenizer.decode(request.prompt)
        results = " ".join(re.findall(r"<tool_response>(.*?)</tool_response>", shown, re.S))
        customer, item = re.search(r"did (\w+)'s (\w+)", shown).groups()
        name, arguments = "find_order", {"customer": customer}
        if city := re.search(r"went to (\w+)", results):
            name, arguments = "answer", {"city": city[1]}
        elif order := re.search(rf"{item}: order (\d+)", results):
            name, arguments = "track_order", {"order": int(order[1])}
        call = json.dumps({"name": name, "arguments": arguments})
        text = f"<tool_call>\n{call}\n</tool_call><|im_end|>"
        return Completion(tuple(actor.tokenizer.encode(text)), ())

    actor.sampler = SimpleNamespace(
        sample=lambda requests, _: list(map(reply, requests)), clear_cache=lambda: None
    )


def test_a_model_sees_what_its_tools_returned_in_training_and_in_evaluation(
    configure, tiny_maker, tmp_path
):
    class Script(Hook):
        def start(self, session, step):
            competent(session.actor)

    model = tiny_maker(tmp_path / "model", qwen2_5_chat_template)
    with LocalServer(plugins=[DESK]) as server, Client(server.url) as client:
        settings = {"environments": [{"env": "order_desk"}], "url": server.url, "plugins": [DESK]}
        settings |= {"max_tokens": None, "steps": 1, "groups": 1, "group_size": 2}
        run = train(configure(model=model, **settings), [Script()])
        assert (run.rows()[0]["success"], run.rows()[0]["turns"]) == (1, 3)
        for name in (model, run.path):
            competent((policy := load_policy(f"hf:{name}")).actor)
            assert evaluate(client, policy, {"env": "order_desk"}, 3).success_rate.value == 1


def test_the_context_is_the_models_own_unless_memory_holds_less(configure, monkeypatch):
    from transformers import Qwen2Config

    assert load_actor(resolve(configure())[0]).context == 4096
    shape = {"hidden_size": 2048, "num_hidden_layers": 36, "intermediate_size": 11008}
    three_billion = Qwen2Config(**shape, num_attention_heads=16, max_position_embeddings=32768)
    on_a_gpu = configure(device="cuda", load_in_4bit=True)

    def with_memory(gigabytes, trainable=True):
        monkeypatch.setattr(context, "_memory", lambda device: gigabytes * 10**9)
        return context.default_context(on_a_gpu, three_billion, trainable)

    assert 5461 < with_memory(16) < with_memory(16, trainable=False) < with_memory(80) == 32768


def test_a_reply_gets_more_room_where_it_is_free_text(configure, doors):
    actor = load_actor(resolve(configure(max_tokens=None))[0])
    rooms = [actor.max_tokens(doors.reset(env).observation) for env in ("doors", "rg/chain_sum")]
    assert rooms == [512, 1024]


def test_episodes_that_are_too_long_are_counted_and_never_scored(configure, capsys):
    mix = [{"env": "doors", "params": {"flat": True}}, {"env": "logic_maze", "weight": 2}]
    rows = train(configure(environments=mix, context=64, groups=1, steps=3)).rows()
    assert [(row["episodes"], row["success"], row["dropped_groups"]) for row in rows] == [
        (8, 1, 0)
    ] * 3
    too_long = max(row["too_long"] for row in rows)
    assert too_long and f"{too_long} episodes too long" in capsys.readouterr().err
    with pytest.raises(TrainingError, match="fits `context`, which is 64"):
        train(configure("other", environments=mix[1:], context=64))


def test_an_evaluation_says_how_many_episodes_outgrew_the_context(tiny, doors_url, capsys):
    flags = ["--url", doors_url, "--env=forge", "--level=5", "--set=view=evidence", "--episodes=2"]
    with pytest.raises(SystemExit) as ended:
        main(["eval", *flags, f"--policy=hf:{tiny}", "--json"])
    out, err = capsys.readouterr()
    assert (ended.value.code, json.loads(out)["too_long"]) == (0, 2)
    assert "2 episodes" in err and "outgrew the model's context" in err


def test_the_console_gives_the_share_of_replies_that_were_cut_off(configure, capsys):
    (row,) = train(configure(params={"free_text": True}, steps=1, max_tokens=2)).rows()
    assert row["replies"] == 32 and row["cut_off"] > 16
    assert f"{row['cut_off'] / 32:.0%} of replies cut off" in capsys.readouterr().err


def test_a_resume_keeps_what_the_run_had_where_the_config_leaves_it_open(configure):
    train(configure(steps=1, history="none", context=512))
    resumed = train(configure(steps=2, max_tokens=None), resume=True).config()
    assert (resumed.history, resumed.context, resumed.max_tokens) == ("none", 512, 6)


@pytest.mark.slow
def test_a_small_model_writes_its_replies_on_a_repositorys_commits(configure, capsys):
    source = {"env": "forge", "params": {"project": "repo/tally", "level": 1}}
    settings = {"url": None, "data_dir": str(commits_data_dir()), "environments": [source]}
    settings |= {"steps": 1, "groups": 1, "group_size": 2, "context": 8000}
    run = train(configure(**settings, max_invalid_replies=1))
    assert "decoding by generate" in capsys.readouterr().err
    assert run.config().environments[0].params["view"] == "evidence"
    assert run.rows()[0]["replies"] == 2
    assert len(train(configure(**settings, max_invalid_replies=1), resume=True).rows()) == 1


def test_a_slow_run_saves_by_elapsed_time(configure):
    def saved(name, minutes):
        run = train(configure(name, steps=2, epochs=2, keep_checkpoints=9, save_minutes=minutes))
        return sorted(path.name for path in run.checkpoints.glob("checkpoint-*"))

    assert saved("slow", 1e-9) == ["checkpoint-2", "checkpoint-4"]
    assert saved("quick", 10) == ["checkpoint-4"]
