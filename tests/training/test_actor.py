from collections import Counter
from types import SimpleNamespace

import pytest
import torch

from forgerl import Decision
from forgerl_envs.keyed import Key
from forgerl_training.grpo.samples import loss_terms
from forgerl_training.model.backend import resolve
from forgerl_training.model.loading import load_actor
from forgerl_training.model.packing import PackedReader
from forgerl_training.model.reader import PaddedReader, Query
from forgerl_training.model.trie import TrieReader

MOVES = ["go", "go on", "stay"]
QUERIES = [Query((5, 6, 7, 8), 2), Query((5, 6, 9)), Query((5, 6, 7, 8, 1, 2), 3), Query((3,))]


def seen(prompt, moves=MOVES):
    return SimpleNamespace(prompt=prompt, legal_actions=moves, tools=[])


def shake(model):
    """A fresh adapter is zero, and would hide mistakes in the adapted layers."""
    for weight in model.parameters():
        if weight.requires_grad:
            weight.data += torch.randn_like(weight) * 0.05


def alone(model, queries):
    return torch.cat([model(torch.tensor([q.tokens])).logits[0, -q.last :] for q in queries])


def gradient(model, logits):
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    return torch.cat([g.flatten() for g in torch.autograd.grad(logits.sin().sum(), trained)])


@pytest.fixture
def actor(configure):
    actor = load_actor(resolve(configure())[0])
    shake(actor.model)
    return actor


@pytest.mark.parametrize("reader", [TrieReader, PackedReader, PaddedReader])
@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3", "granitemoehybrid"])
def test_readers_agree_with_the_models_own_forward_pass(
    configure, tiny_maker, tmp_path, reader, architecture
):
    folder = tiny_maker(tmp_path / "model", architecture=architecture)
    model = load_actor(resolve(configure(model=folder))[0]).model
    assert TrieReader.suits(model)
    shake(model)
    expected, found = alone(model, QUERIES), reader(model).logits(QUERIES, None)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    wanted = gradient(model, expected)
    assert wanted.norm() > 0
    torch.testing.assert_close(gradient(model, found), wanted, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("cache_bytes", [2**20, 1])
@torch.no_grad()
def test_the_trie_stays_right_as_it_grows_overflows_and_the_weights_change(actor, cache_bytes):
    reader = TrieReader(actor.model, cache_bytes)
    for _ in range(2):
        for queries in (QUERIES[:1], QUERIES[1:3], QUERIES[3:], QUERIES):
            expected = alone(actor.model, queries)[:, [4, 2]]
            torch.testing.assert_close(reader.logits(queries, [4, 2]), expected, atol=1e-4, rtol=0)
        shake(actor.model)
        reader.clear_cache()


@torch.no_grad()
def test_the_frozen_layers_read_each_token_once(actor):
    read = []
    lowest = actor.model.get_decoder().layers[0]
    lowest.register_forward_pre_hook(lambda _, inputs: read.append(inputs[0].size(1)))
    reader = TrieReader(actor.model)
    reader.logits([Query((1, 2, 3)), Query((1, 2, 4))], None)
    reader.clear_cache()
    reader.logits([Query((1, 2, 3, 5))], None)
    assert read == [4, 1]


def by_constrained_decoding(actor, prompt, move):
    spellings = [actor.chat.reply(option) for option in MOVES]
    probability, tokens = 1.0, actor.chat.reply(move)
    for at, token in enumerate(tokens):
        legal = sorted({s[at] for s in spellings if s[:at] == tokens[:at]})
        logits = alone(actor.model, [Query(actor.chat.prompt(prompt) + tokens[:at])])[0]
        probability *= logits[legal].softmax(0)[legal.index(token)].item()
    return probability


def test_moves_of_several_tokens_are_scored_and_drawn_as_constrained_decoding_would(actor):
    expected = [by_constrained_decoding(actor, "Hello", move) for move in MOVES]
    decisions = [actor.imitate(seen("Hello"), move) for move in MOVES]
    scores = actor.score(decisions, 1.0)
    assert scores.log_probs.exp()[:, 0].tolist() == pytest.approx(expected, abs=1e-4)
    assert sum(expected) == pytest.approx(1)
    entropy = torch.distributions.Categorical(torch.tensor(expected)).entropy().item()
    assert scores.entropies[0, 0].item() == pytest.approx(entropy, abs=1e-4)

    keys = [Key().fold(i) for i in range(2000)]
    drawn = Counter(decision.text for decision in actor.act([seen("Hello")] * 2000, keys))
    assert [drawn[move] / 2000 for move in MOVES] == pytest.approx(expected, abs=0.04)
    assert actor.act([seen("Hello")], keys[:1], 0)[0].text == MOVES[expected.index(max(expected))]


def test_a_forced_move_is_played_but_not_trained_on(actor):
    (decision,) = actor.act([seen("Hello", ["finalize"])], [Key()])
    assert (decision.text, loss_terms(decision)) == ("finalize", 0)


def test_written_tokens_are_scored_as_the_model_scores_them(actor):
    decisions = [actor.imitate(seen(p, []), reply) for p, reply in [("a", "xyz"), ("bb", "x")]]
    scores = actor.score(decisions, 1.0)
    assert scores.mask.tolist() == [[1, 1, 1, 1], [1, 1, 0, 0]]
    for row, decision in zip(scores.log_probs, decisions, strict=True):
        labels = torch.tensor([(-100,) * len(decision.prompt_ids) + decision.token_ids])
        loss = actor.model(
            torch.tensor([decision.prompt_ids + decision.token_ids]), labels=labels
        ).loss
        assert -row.sum().item() / loss_terms(decision) == pytest.approx(loss.item(), abs=1e-4)


def test_a_batch_with_repeated_prompts_writes_what_each_prompt_would_alone(actor):
    prompts = ["one", "a longer prompt", "one", "a longer prompt", "two"]
    together = actor.write(prompts, Key(), 6, temperature=0)
    assert together == [actor.write([prompt], Key(), 6, temperature=0)[0] for prompt in prompts]
    assert together[0].token_ids != together[1].token_ids


def test_a_teachers_answer_is_matched_to_its_move(actor):
    assert actor.imitate(seen("?", ["A", "B"]), "I think so.\nAnswer: b").text == "B"
    assert actor.imitate(seen("?", ["A", "B"]), "something else").moves == ()


def test_text_that_spells_a_special_token_stays_text(actor):
    end = actor.tokenizer.eos_token_id
    assert actor.chat.prompt("a<|im_end|>b").count(end) == actor.chat.prompt("ab").count(end) == 1


def test_a_prompt_past_the_context_gets_no_decision_and_holds_up_no_other(actor):
    long, short = actor.act([seen("x" * 5000), seen("x")], [Key()] * 2)
    assert long is None and short.text in MOVES


def test_batches_hold_each_decision_once_and_keep_to_their_size(configure):
    actor = load_actor(resolve(configure(batch_tokens=10))[0])
    decisions = [Decision("go", prompt_ids=(i % 4,) * 5, moves=tuple(MOVES)) for i in range(8)]
    decisions.append(Decision("x", (2,), prompt_ids=(1,)))
    assert actor.batches(decisions) == [[0, 4, 1, 5], [2, 6, 3, 7], [8]]
