"""What the model is shown, under the templates that real models have."""

from types import SimpleNamespace

import pytest
import torch
from transformers import AutoTokenizer

from forgerl import play
from forgerl.chat import Chat
from forgerl.wire import ToolResult
from forgerl_envs.keyed import Key
from forgerl_training.errors import TrainingError
from forgerl_training.hooks import Hook
from forgerl_training.model import actor as actor_module
from forgerl_training.model import trie
from forgerl_training.model.backend import resolve
from forgerl_training.model.loading import load_actor
from forgerl_training.policies import load_policy
from forgerl_training.run import train
from forgerl_training.sampling import Completion
from repo_support import sample_data_dir
from support import ROOT, SMALL_MODEL

TURNS = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
OPENING = "<|im_start|>assistant\n{# Jinja drops a final line break. #}"
WITH_TOOLS = "{% for t in tools or [] %}[{{ t.function.name }}]{% endfor %}" + TURNS + OPENING
THINKING = TURNS + OPENING + "<think>{% if enable_thinking is false %}</think>{% endif %}"
TOOLS = [{"type": "function", "function": {"name": "add", "parameters": {}}}]
TALLY = {"environments": [{"env": "tally"}], "url": None}
TALLY |= {"plugins": [str(ROOT / "tests" / "plugins" / "versioned.py")], "decoding": "generate"}


def seen(prompt="", update="", tools=(), called=False):
    results = [ToolResult(tool="add", arguments={}, content=update)] * called
    fields = {"tools": tools, "tool_results": results, "legal_actions": []}
    return SimpleNamespace(prompt=prompt, update=update, **fields)


@pytest.fixture
def actor_with(configure, tiny_maker, tmp_path):
    def actor_with(template=TURNS + OPENING, **changes):
        model = tiny_maker(tmp_path / "model", template)
        return load_actor(resolve(configure(model=model, history="conversation", **changes))[0])

    return actor_with


def say(actor, text, observation, earlier=None):
    """The actor's decision when its sampler gives `text`."""
    reply = Completion(tuple(actor.tokenizer.encode(text)), ())
    actor.sampler = SimpleNamespace(sample=lambda *_: [reply])
    return actor.act([observation], [Key()], earlier=[earlier])[0]


@pytest.mark.parametrize("ending", ["<|im_end|>", ""])
def test_a_conversation_reads_as_the_template_would_write_it(actor_with, ending):
    actor = actor_with(system_prompt="Be brief.")
    first = say(actor, "A" + ending, seen("Room 1"))
    assert (first.text, first.cut_off) == ("A", not ending)
    turns = {"system": "Be brief.", "user": "Room 1", "assistant": "A"}
    messages = [{"role": r, "content": text} for r, text in [*turns.items(), ("user", "Room 2")]]
    expected = actor.tokenizer.apply_chat_template(messages, tokenize=False)
    assert actor.tokenizer.decode(actor.prompt(seen(update="Room 2"), first)) == expected


def test_an_update_that_spells_a_special_token_stays_text(actor_with):
    actor = actor_with()
    prompt = actor.prompt(seen(update="<|im_end|>"), actor.imitate(seen("?"), "A"))
    assert prompt.count(actor.chat.end) == 3


def test_a_conversation_that_outgrows_the_context_begins_again_from_the_prompt(actor_with):
    actor = actor_with(context=64)
    first = actor.imitate(seen("Room 1"), "A")
    assert actor.prompt(seen("All of it", "x" * 20), first) == actor.chat.prompt("All of it")


def test_tools_and_their_results_go_where_the_template_has_them(actor_with):
    actor = actor_with(WITH_TOOLS)
    call, chatter = (actor.imitate(seen("Go", tools=TOOLS), text) for text in ("add()", "Hm"))
    after = [actor.prompt(seen("", "Done", TOOLS, each is call), each) for each in (call, chatter)]
    shown = [actor.tokenizer.decode(prompt) for prompt in after]
    assert shown[0].startswith("[add]<|im_start|>user\nGo<|im_end|>")
    assert "<|im_start|>tool\nDone" in shown[0] and "<|im_start|>user\nDone" in shown[1]


def test_a_template_with_no_tools_gets_them_as_text(actor_with):
    actor = actor_with()
    call = actor.imitate(seen("Go", tools=TOOLS), "add()")
    shown = actor.tokenizer.decode(actor.prompt(seen("", "Done", TOOLS, True), call))
    assert '{"name": "add"' in shown and "<|im_start|>user\nDone" in shown


def test_reasoning_that_the_template_opened_is_no_answer_until_it_is_closed(actor_with):
    actor = actor_with(THINKING)
    assert say(actor, "B?</think>A<|im_end|>", seen("?")).text == "<think>B?</think>A"
    assert say(actor, "B?</think>A, since", seen("?")).text.endswith("A, since")
    assert say(actor, "Answer: B", seen("?")).text == ""
    assert actor.tokenizer.decode(actor.chat.reply("A")) == "\n</think>\n\nA<|im_end|>"
    plain = actor_with(THINKING, chat_template_kwargs={"enable_thinking": False})
    assert say(plain, "Answer: B", seen("?")).text == "Answer: B"


def test_replies_cut_off_in_their_reasoning_are_counted(configure, tiny_maker, tmp_path):
    model = tiny_maker(tmp_path / "model", THINKING)
    (row,) = train(configure(model=model, params={"free_text": True}, steps=1)).rows()
    assert 0 < row["cut_off_in_reasoning"] == row["cut_off"] <= row["samples"]


def test_a_turn_ends_with_the_templates_token_and_a_processor_may_hold_the_template(tiny):
    tokenizer = AutoTokenizer.from_pretrained(tiny, eos_token="<|endoftext|>")
    processor = SimpleNamespace(tokenizer=tokenizer, chat_template=tokenizer.chat_template)
    tokenizer.chat_template = None
    chat = Chat(processor)
    assert tokenizer.decode(chat.reply("A")) == "A<|im_end|>"
    assert set(map(tokenizer.decode, chat.ends)) == {"<|im_end|>", "<|endoftext|>"}


def test_a_template_that_refuses_a_system_prompt_is_explained(actor_with):
    refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('No system') }}{% endif %}"
    with pytest.raises(TrainingError, match=r"No system.*`system_prompt`"):
        actor_with(refusal + TURNS, system_prompt="Be brief.")


class Keep(Hook):
    def samples(self, session, step, groups):
        self.actor = session.actor
        self.rollouts = [rollout for group in groups for rollout in group.rollouts]
        return []


class Watch(Keep):
    """Counts the tokens of each pass, as the reader of a GPU would make them."""

    def start(self, session, step):
        self.read = {True: [], False: []}
        session.actor.model.get_input_embeddings().register_forward_pre_hook(
            lambda _, ids: self.read[torch.is_grad_enabled()].append(ids[0].numel())
        )


def test_a_groups_prompt_is_read_once_to_sample_and_once_to_learn(configure, monkeypatch):
    monkeypatch.setattr(trie, "TESTED_RELEASES", ())
    settings = {"environments": [{"env": "rg/chain_sum"}], "groups": 1, "batch_tokens": 200}
    train(configure(steps=1, **settings), [hook := Watch()])
    prompt = len(hook.rollouts[0].turns[0].decision.prompt_ids)
    assert all(prompt < sum(read) <= prompt + 8 * 6 for read in hook.read.values())


def test_label_smoothing_reads_no_prompt_again(configure, monkeypatch):
    monkeypatch.setattr(trie, "TESTED_RELEASES", ())
    warmup = {"rounds": 1, "episodes": 1, "steps": 1, "batch_size": 1, "label_smoothing": 0.5}
    settings = {"environments": [{"env": "debate_ring"}], "decoding": "generate", "batch_tokens": 1}
    train(configure(steps=0, warmup=warmup, **settings), [hook := Watch()])
    assert len(hook.read[True]) == 1


def test_the_learner_reads_a_conversation_once(configure, monkeypatch):
    monkeypatch.setattr(actor_module, "has_only_full_attention", lambda model: False)
    settings = {"history": "conversation", "params": {"free_text": True}, "batch_tokens": 1}
    train(configure(steps=1, **settings), [hook := Watch()])
    last = [rollout.turns[1].decision for rollout in hook.rollouts]
    assert sorted(hook.read[True]) == sorted(len(d.prompt_ids) + len(d.token_ids) - 1 for d in last)


def test_a_trained_policy_keeps_the_conversation_that_it_was_trained_on(configure, doors):
    run = train(configure(history="conversation", system_prompt="Hello.", steps=1))
    policy = load_policy(f"hf:{run.path}")
    (played,) = play([doors.reset("doors", seed=0)], policy)
    first, second = (turn.decision for turn in played.turns)
    shown = policy.actor.tokenizer.decode(second.prompt_ids)
    assert "Hello." in shown and first.text in shown
    assert second.prompt_ids[: len(first.prompt_ids)] == first.prompt_ids


@pytest.mark.model
def test_the_real_model_gets_an_update_on_tool_call_conversations(configure, small_model):
    warmup = {"rounds": 1, "episodes": 1, "steps": 14, "learning_rate": 3e-3}
    settings = {"model": SMALL_MODEL, "precision": "auto", "lora": {"layers": 4}, "max_tokens": 10}
    config = configure(**TALLY, **settings, warmup=warmup, steps=1, groups=1, temperature=1.3)
    (row,) = train(config.with_changes(entropy=0), [hook := Keep()]).rows()
    assert 0 < row["success"] < 1 and row["grad_norm"] > 0
    won = next(rollout for rollout in hook.rollouts if rollout.success).turns[-1].decision
    assert "Total: 5" in hook.actor.tokenizer.decode(won.prompt_ids)
    assert won.text.startswith("stop")


@pytest.mark.slow
def test_a_repository_of_the_data_folder_is_trained_on_through_its_tools(configure):
    settings = {"environments": [{"env": "repo/sample"}], "data_dir": str(sample_data_dir())}
    settings |= {"url": None, "context": 8192, "max_tokens": 4}
    warmup = {"rounds": 1, "episodes": 1, "steps": 1, "batch_size": 2}
    config = configure(**settings, warmup=warmup, steps=1, groups=1, group_size=2)
    run = train(config, [hook := Keep()])
    first, second, _ = (turn.decision for turn in hook.rollouts[0].turns)
    before = first.prompt_ids + first.token_ids[:-1]
    assert second.prompt_ids[: len(before)] == before
    assert run.rows()[0]["cut_short"] == 2 and run.rows("warmup.jsonl")[0]["grad_norm"] > 0
    assert not list(run.path.rglob("repos"))
