"""Adapters that act on replies alone, against PEFT's own forward pass, and shortened prompts."""

import pytest
import torch

from forgerl.rollouts import Decision
from forgerl_envs.core.errors import RequestError
from forgerl_envs.keyed import Key
from forgerl_training.errors import TrainingError
from forgerl_training.model.backend import resolve
from forgerl_training.model.loading import load_actor
from forgerl_training.model.sections import without_sections
from forgerl_training.policies import load_policy
from forgerl_training.run import train
from forgerl_training.trained.merge import merge

REPLY_ONLY = {"lora": {"tokens": "reply", "layers": 2}}
PROMPTS = ["Which door is open?", "Say a number, and then say it again.", "Which door is shut?"]


def shaken(config):
    actor = load_actor(resolve(config)[0])
    with torch.no_grad():
        for weight in trained_weights(actor):
            weight.normal_(std=0.05)
    return actor


def trained_weights(actor):
    return [weight for weight in actor.model.parameters() if weight.requires_grad]


def by_peft(actor, decision):
    """PEFT finds for itself where the adapter begins to act."""
    logits = actor.model(torch.tensor([[*decision.prompt_ids, *decision.token_ids[:-1]]])).logits
    table = logits[0, len(decision.prompt_ids) - 1 :].log_softmax(1)
    return table[range(len(table)), list(decision.token_ids)]


def decisions_of(actor):
    pairs = [(1, "Two"), (0, "Left"), (2, "No"), (0, "Leave it"), (1, "Two"), (0, "L")]
    return [
        Decision(text, actor.chat.reply(text), prompt_ids=actor.chat.prompt(PROMPTS[number]))
        for number, text in pairs
    ]


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3", "granitemoehybrid"])
def test_scores_and_gradients_equal_those_of_peft(configure, tiny_maker, tmp_path, architecture):
    model = tiny_maker(tmp_path / "model", architecture=architecture)
    actor = shaken(configure(model=model, **REPLY_ONLY))
    decisions, weights = decisions_of(actor), trained_weights(actor)
    scores = actor.score(decisions, temperature=1.0)
    found = scores.log_probs[scores.mask.bool()]
    expected = torch.cat([by_peft(actor, each) for each in decisions])
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    ours, theirs = (torch.autograd.grad(each.sum(), weights) for each in (found, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("cache_gib", [0, 1])
def test_replies_are_drawn_with_pefts_probabilities(configure, cache_gib):
    actor = shaken(configure(cache_gib=cache_gib, **REPLY_ONLY))
    for temperature in (1.0, 0.1):  # The colder replies begin alike, and then part.
        written = actor.write(PROMPTS * 3, Key(), 6, temperature)
        assert len({each.token_ids for each in written}) > len(PROMPTS)
        for each in written:
            ids = torch.tensor([[*each.prompt_ids, *each.token_ids[:-1]]])
            logits = actor.model(ids).logits[0, len(each.prompt_ids) - 1 :] / temperature
            expected = logits.log_softmax(1)[range(len(logits)), list(each.token_ids)]
            assert each.logprobs == pytest.approx(expected.tolist(), abs=1e-3)


def test_a_prompt_is_read_once_although_the_weights_change(configure):
    actor, read = shaken(configure(**REPLY_ONLY)), []
    hook = torch.nn.modules.module.register_module_forward_pre_hook(
        lambda layer, inputs: read.append(inputs[0].numel()) if is_embedding(layer) else None
    )
    with hook:
        (decision,) = actor.write(PROMPTS[:1], Key(), 1)
        actor.clear_cache()
        actor.score([decision], temperature=1.0)
    invocation = len("\n" + "assistant\n") + 2
    assert read == [len(decision.prompt_ids) - invocation, invocation, invocation]


def is_embedding(layer):
    return isinstance(layer, torch.nn.Embedding)


def test_prompts_in_8bit_change_the_scores_only_slightly(configure):
    actor = shaken(configure(prompts_in_8bit=True, **REPLY_ONLY))
    decisions = decisions_of(actor)
    scores = actor.score(decisions, temperature=1.0)
    expected = torch.cat([by_peft(actor, each) for each in decisions])
    assert 1e-5 < (scores.log_probs[scores.mask.bool()] - expected).abs().max() < 0.05


@pytest.mark.slow
def test_a_run_learns_and_is_played_as_it_was_trained_and_cannot_be_merged(configure, tmp_path):
    warmup = {"rounds": 1, "steps": 12, "episodes": 8, "batch_size": 4, "learning_rate": 0.01}
    settings = {"prompts_in_8bit": True, "omit_sections": ["Board"], "warmup": warmup}
    run = train(configure(steps=1, **settings, **REPLY_ONLY))
    losses = [row["loss"] for row in run.rows("warmup.jsonl")]
    assert losses[-1] < losses[0] - 0.5 and run.rows()[0]["sampler_gap"] < 1e-3
    played = load_policy(f"hf:{run.path}").actor.config
    assert played.prompts_in_8bit and played.omit_sections == ["Board"]
    with pytest.raises(TrainingError, match="replies alone"):
        merge(run.path, tmp_path / "merged")
    with pytest.raises(TrainingError, match=r"lora\.tokens: reply"):
        train(configure("next", model=str(run.path)))
    (run.path / "config.json").unlink()
    assert load_policy(f"hf:{run.path}/adapter").actor.config.lora.tokens == "reply"


@pytest.mark.parametrize(
    "other",
    [{"decoding": "choice"}, {"sampler": "vllm"}, {"finetune": "full"}, {"backend": "unsloth"}],
)
def test_what_it_cannot_work_with_is_refused(configure, other):
    with pytest.raises(RequestError, match=f"needs `{next(iter(other))}:"):
        configure(**REPLY_ONLY, **other)


def test_omitted_sections_are_not_read_and_quoted_headings_are_text(configure, doors):
    prompt = "Rules\n\n## Brief\n> a\n\n> ## Board\n> b\n\n## Board\n- T1\n\n## Status\nok"
    kept = "## Brief\n> a\n\n> ## Board\n> b\n\n## Status\nok"
    assert without_sections(prompt, ["preamble", "board"]) == kept
    assert without_sections("No heading", ["preamble"]) == "No heading"
    actor = load_actor(resolve(configure(omit_sections=["preamble", "Board"]))[0])
    seen = doors.reset("doors").observation.model_copy(update={"prompt": prompt})
    assert actor.prompt(seen) == actor.chat.prompt(kept)
