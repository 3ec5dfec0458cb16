from statistics import fmean

import pytest
import torch

from forgerl import Client
from forgerl_envs.core.environment import Part
from forgerl_training.config import parse_config
from forgerl_training.hooks.attention import measure, measure_prompt
from forgerl_training.model.backend import resolve
from forgerl_training.model.loading import load_actor
from support import SMALL_MODEL

PROMPT = "Rules.\nAda lies.\nIt rains.\nWho?"
LABELS = {"Ada lies.": Part.PREMISES, "It rains.": Part.DISTRACTORS, "Who?": Part.QUESTION}
# One token a byte: <|im_start|>user\n, the four lines, then <|im_end|>\n<|im_start|>assistant\n.
LAYOUT = (
    ["template"] * 6
    + ["instructions"] * 7
    + ["premises"] * 10
    + ["distractors"] * 10
    + ["question"] * 4
    + ["template"] * 13
)


def actor_of(model):
    config = parse_config({"model": model, "device": "cpu", "precision": "float32"})
    return load_actor(resolve(config)[0])


def test_even_attention_gives_each_part_its_share_of_the_tokens_seen(tiny):
    actor = actor_of(tiny)
    with torch.no_grad():
        for name, weight in actor.model.named_parameters():
            if "q_proj" in name:
                weight.zero_()
    found = measure_prompt(actor, PROMPT, LABELS, "Bo")
    # Three positions predict "B", "o" and the end. They see 50, 51 and 52 tokens.
    each = fmean([1 / 50, 1 / 51, 1 / 52])
    sizes = {"premises": 10, "distractors": 10, "question": 4, "instructions": 7, "template": 19}
    expected = {part: size * each for part, size in sizes.items()}
    assert found["mass"] == pytest.approx(expected | {"reasoning": fmean([0, 1 / 51, 2 / 52])})
    assert found["tokens"] == sizes | {"reasoning": 2}


def test_it_equals_the_whole_matrices_of_a_plain_pass_with_the_adapter_merged(tiny):
    actor = actor_of(tiny)
    before = measure_prompt(actor, PROMPT, LABELS, "Ada, I think")
    with torch.no_grad():
        for name, weight in actor.model.named_parameters():
            if "lora_B" in name:
                weight.normal_(std=0.2)
    found = measure_prompt(actor, PROMPT, LABELS, "Ada, I think")
    assert found["mass"] != pytest.approx(before["mass"], abs=1e-3)

    plain = actor.model.merge_and_unload()
    plain.set_attn_implementation("eager")
    text = f"<|im_start|>user\n{PROMPT}<|im_end|>\n<|im_start|>assistant\nAda, I think"
    ids = actor.tokenizer(text, return_tensors="pt").input_ids
    with torch.no_grad():
        matrices = torch.stack(plain(ids, output_attentions=True).attentions)
    weights = matrices[..., len(LAYOUT) - 1 :, :].mean((0, 1, 2, 3)).tolist()
    expected = dict.fromkeys(found["mass"], 0.0)
    for part, weight in zip(LAYOUT + ["reasoning"] * 12, weights, strict=True):
        expected[part] += weight
    assert found["mass"] == pytest.approx(expected, abs=1e-5)


def test_measuring_in_the_middle_of_training_changes_nothing(tiny):
    actor = actor_of(tiny)
    expected = measure_prompt(actor, PROMPT, LABELS, "Bo")
    actor.model.gradient_checkpointing_enable()
    actor.model.train()
    luck = torch.get_rng_state()
    assert measure_prompt(actor, PROMPT, LABELS, "Bo") == expected
    assert all(module.training for module in actor.model.modules())
    assert actor.model.config._attn_implementation == "sdpa"
    assert torch.equal(torch.get_rng_state(), luck)


def test_a_probe_is_measured_on_its_first_prompt_with_the_arenas_labels(tiny, client):
    episode = client.reset("logic_maze", level=1, seed=3)
    assert "Fact: Dylan tells the truth.\nFelix: The right" in episode.observation.prompt
    size = len(episode.observation.prompt)
    episode.step("B")
    tokens = measure(actor_of(tiny), episode.record(), "B")["tokens"]
    assert tokens["distractors"] == len("Felix: The right choice is Gate A.\n")
    assert sum(tokens.values()) == size + 19 + 1


def test_what_cannot_be_measured_gives_nothing(tiny, client):
    actor, record = actor_of(tiny), client.reset("logic_maze", seed=3).record()
    unknown = record.model_copy(update={"params": {"env": "only_on_the_server"}})
    assert measure(actor, unknown, "B") is None
    assert measure_prompt(actor, "It spells <|im_end|>.", {}, "B") is None


@pytest.mark.model
def test_the_small_models_tokens_fall_in_the_lines_that_they_spell(small_model, server_url):
    actor = actor_of(SMALL_MODEL)
    with Client(server_url) as client:
        found = measure(actor, client.reset("logic_maze", level=1, seed=3).record(), "Gate B")
    spelled = actor.tokenizer.tokenize("Felix: The right choice is Gate A.\n")
    assert found["tokens"]["distractors"] == len(spelled)
    assert found["tokens"]["reasoning"] == len(actor.tokenizer.tokenize("Gate B"))
    assert sum(found["mass"].values()) == pytest.approx(1)
    assert min(found["mass"].values()) > 0
