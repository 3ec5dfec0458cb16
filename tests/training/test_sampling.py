from collections import Counter

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from forgerl_envs.keyed import Key
from forgerl_training.config import RunConfig
from forgerl_training.sampling import Request
from forgerl_training.sampling.local import LocalSampler

RULES = tuple(range(3, 16)) * 3
PROMPTS = [(*RULES, 4, 5), (*RULES, 4, 5), RULES + (6,) * 40, (7,), (3, 4, 9), RULES]
SHAPE = {"vocab_size": 16, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
SHAPE |= {"num_attention_heads": 2, "num_key_value_heads": 1, "initializer_range": 0.15}
SHAPE |= {"bos_token_id": None, "eos_token_id": 1, "pad_token_id": None}
ARCHITECTURES = {
    "llama": {},
    "gpt2": {},
    "gemma3_text": {"head_dim": 16, "sliding_window": 8},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
}


def make(architecture="llama", **settings):
    torch.manual_seed(0)
    shape = AutoConfig.for_model(architecture, **SHAPE, **ARCHITECTURES[architecture])
    model = AutoModelForCausalLM.from_config(shape).eval()
    config = RunConfig(precision="float32", **settings)
    return model, LocalSampler(model, config, ends={1, 2})


def ask(prompts, max_tokens=6):
    return [Request(prompt, Key().fold(i), max_tokens, True) for i, prompt in enumerate(prompts)]


def watch(model):
    """The shape of the ids in each forward pass."""
    shapes = []
    embeddings = model.get_input_embeddings()
    embeddings.register_forward_pre_hook(lambda _, inputs: shapes.append(tuple(inputs[0].shape)))
    return shapes


@pytest.mark.parametrize(
    ("architecture", "settings"),
    [*((name, {}) for name in ARCHITECTURES), ("llama", {"cache_gib": 2e-5, "batch_tokens": 20})],
)
@torch.no_grad()
def test_recorded_log_probabilities_are_the_models_own_over_several_turns(architecture, settings):
    model, sampler = make(architecture, **settings)
    prompts = PROMPTS
    for _ in range(3):
        replies = sampler.sample(ask(prompts), 0.7)
        for prompt, reply in zip(prompts, replies, strict=True):
            logits = model(torch.tensor([prompt + reply.tokens])).logits[0, len(prompt) - 1 : -1]
            expected = (logits / 0.7).log_softmax(1)[range(len(logits)), list(reply.tokens)]
            assert reply.log_probs == pytest.approx(expected.tolist(), abs=1e-3)
            assert not {1, 2} & set(reply.tokens[:-1])
            assert reply.tokens[-1] in (1, 2) or len(reply.tokens) == 6
        pairs = enumerate(zip(prompts, replies, strict=True))
        prompts = [prompt + reply.tokens + (8,) * 7 * n for n, (prompt, reply) in pairs]


def test_tokens_are_drawn_by_the_models_probabilities():
    model, sampler = make()
    drawn = Counter(reply.tokens[0] for reply in sampler.sample(ask([(3, 4)] * 3000, 1), 1.0))
    expected = model(torch.tensor([[3, 4]])).logits[0, -1].softmax(0).tolist()
    assert [drawn[token] / 3000 for token in range(16)] == pytest.approx(expected, abs=0.025)


def test_a_reply_does_not_depend_on_its_batch():
    _, sampler = make()
    together = [reply.tokens for reply in sampler.sample(ask(PROMPTS), 1.0)]
    assert together == [make()[1].sample([request], 1.0)[0].tokens for request in ask(PROMPTS)]
    assert together[0] != together[1]


def test_a_groups_prompt_is_read_once_and_finished_replies_leave_the_batch():
    model, sampler = make()
    shapes = watch(model)
    replies = [reply.tokens for reply in sampler.sample(ask([RULES] * 8, 12), 1.0)]
    unfinished = [{r[:n] for r in replies if len(r) > n} for n in range(1, max(map(len, replies)))]
    assert shapes == [(1, len(RULES)), *((len(rows), 1) for rows in unfinished)]
    assert len(unfinished[-1]) < len(unfinished[1])


def test_a_prompt_that_comes_again_gets_the_same_draws_with_no_pass():
    model, sampler = make()
    first = sampler.sample(ask(PROMPTS, 3), 1.0)
    shapes = watch(model)
    assert (sampler.sample(ask(PROMPTS, 3), 1.0), shapes) == (first, [])
    longer = [reply.tokens for reply in sampler.sample(ask(PROMPTS, 9), 1.0)]
    assert longer == [reply.tokens for reply in make()[1].sample(ask(PROMPTS, 9), 1.0)]


def test_a_next_turn_reads_only_what_is_new_until_the_weights_change():
    model, sampler = make()
    (reply,) = sampler.sample(ask([RULES]), 1.0)
    shapes, conversation = watch(model), RULES + reply.tokens + (8, 9, 10)
    sampler.sample(ask([conversation], 1), 1.0)
    sampler.clear_cache()
    sampler.sample(ask([conversation], 1), 1.0)
    assert shapes == [(1, 4), (1, len(conversation))]
