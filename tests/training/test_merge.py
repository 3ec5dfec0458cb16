"""What a run leaves for other programs."""

import json
import shutil

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, BitsAndBytesConfig

from forgerl_cli.main import main
from forgerl_training.hooks import Hook
from forgerl_training.policies import load_policy
from forgerl_training.run import train

IDS = torch.tensor([[1, 2, 3]])


def merge(*arguments):
    with pytest.raises(SystemExit) as exit_:
        main(["merge", *map(str, arguments)])
    return exit_.value.code


def logits(folder):
    return AutoModelForCausalLM.from_pretrained(folder)(IDS).logits


@pytest.mark.parametrize("finetune", ["lora", "full"])
def test_a_merged_run_is_a_plain_model_that_acts_as_the_run(configure, tiny, tmp_path, finetune):
    class Probe(Hook):
        def after_update(self, session, step, row):
            self.logits = session.actor.model(IDS).logits

    config = configure(finetune=finetune, learning_rate=0.02 if finetune == "lora" else 3e-3)
    run, output = train(config, [probe := Probe()]), tmp_path / "new" / "merged"
    assert merge(run.path, "--output", output) == 0
    assert not list(output.glob("adapter*"))
    trained, played = probe.logits, load_policy(f"hf:{run.path}").actor.model(IDS).logits
    torch.testing.assert_close(played.float(), trained, atol=0.1, rtol=0)
    torch.testing.assert_close(logits(output), trained, atol=1e-4, rtol=0)
    assert not torch.allclose(trained, logits(tiny), atol=0.1)
    for folder in (output, run.adapter if finetune == "lora" else run.model):
        assert "<|im_start|>" in AutoTokenizer.from_pretrained(folder).chat_template


@pytest.mark.parametrize(
    ("asked", "kept", "original"),
    [
        ("acme/Meta-Tiny", "run", "acme/Meta-Tiny"),
        ("acme/Meta-Tiny", "run/adapter", "acme/Meta-Tiny"),
        ("acme/Meta-Tiny", "alone", "unsloth/tiny"),
        ("runs/deleted", "run", "unsloth/tiny"),
    ],
)
def test_an_adapter_that_names_unsloths_4_bit_copy_is_merged_into_the_original(
    configure, tiny, tmp_path, monkeypatch, asked, kept, original
):
    """As the first release stored them. Relative folders stand in for names on the Hub."""
    monkeypatch.chdir(tmp_path)
    run, copy = train(configure(steps=1, learning_rate=0.02)), "unsloth/tiny-unsloth-bnb-4bit"
    assert merge(run.path, "--output", "expected") == 0
    shutil.copytree(tiny, original)
    (tmp_path / original / "chat_template.jinja").write_text("not the one trained with")
    four_bits = BitsAndBytesConfig(load_in_4bit=True)
    AutoModelForCausalLM.from_pretrained(tiny, quantization_config=four_bits).save_pretrained(copy)
    run.write("config.json", run.config().model_dump(mode="json") | {"model": asked})
    for file in run.path.rglob("adapter_config.json"):
        file.write_text(
            json.dumps(json.loads(file.read_text()) | {"base_model_name_or_path": copy})
        )
    shutil.copytree(run.adapter, "alone")
    assert merge(kept, "--output", "merged") == 0
    assert logits("merged").equal(logits("expected"))
    assert "<|im_start|>" in AutoTokenizer.from_pretrained("merged").chat_template


def test_merge_overwrites_nothing_and_names_a_wrong_folder(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert merge(tmp_path, "--output", tmp_path) == merge(tmp_path, "--output", tmp_path / "a") == 1
    said = capsys.readouterr().err
    assert "is not an empty folder" in said and "no run or adapter in" in said
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


def test_full_fine_tuning_changes_every_weight_and_resumes(configure, tiny):
    whole = train(configure("whole", finetune="full", kl=0.1))
    train(configure(finetune="full", kl=0.1, steps=1))
    resumed = train(configure(finetune="full", kl=0.1), resume=True)
    torch.testing.assert_close(logits(resumed.model), logits(whole.model), atol=1e-2, rtol=0)
    before, after = (AutoModelForCausalLM.from_pretrained(f) for f in (tiny, whole.model))
    assert not any(map(torch.equal, before.parameters(), after.parameters()))


@pytest.mark.parametrize(("size", "kept_in"), [(1e-4, torch.float32), (0.1, torch.bfloat16)])
def test_a_merge_does_not_round_the_training_away(tiny, tmp_path, size, kept_in):
    from peft import LoraConfig, get_peft_model

    AutoModelForCausalLM.from_pretrained(tiny, dtype="bfloat16").save_pretrained(tmp_path / "base")
    AutoTokenizer.from_pretrained(tiny).save_pretrained(tmp_path / "base")
    base = AutoModelForCausalLM.from_pretrained(tmp_path / "base")
    before = base.model.layers[0].self_attn.q_proj.weight.float()
    adapted = get_peft_model(base, LoraConfig(r=8, lora_alpha=8, target_modules=["q_proj"]))
    for name, weight in adapted.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=size)
    adapted.save_pretrained(tmp_path / "adapter")
    layer = base.model.layers[0].self_attn.q_proj
    learned = layer.lora_B["default"].weight @ layer.lora_A["default"].weight
    assert merge(tmp_path / "adapter", "--output", tmp_path / "merged") == 0
    merged = AutoModelForCausalLM.from_pretrained(tmp_path / "merged")
    change = merged.model.layers[0].self_attn.q_proj.weight.float() - before
    assert merged.dtype == kept_in and (change - learned).norm() < 0.1 * learned.norm()
