"""A tool conversation under each chat template that TRL ships, against `apply_chat_template`."""

import re
from importlib.resources import files
from types import SimpleNamespace

import pytest
from transformers import AddedToken, AutoTokenizer

from forgerl import Decision, batched, play
from forgerl.chat import Chat
from forgerl.messages import calling, calls_read, exchange
from forgerl.wire import ToolResult

SOURCES = {
    path.name.removesuffix(".jinja"): path.read_text(encoding="utf-8")
    for path in sorted(files("trl").joinpath("chat_templates").iterdir(), key=str)
    if path.name.endswith(".jinja") and "_training" not in path.name
}
MARKERS = re.compile(
    r"<\|[\w\"]+\|?>|<\w+\|>|<｜[^｜]+｜>|<(?:start|end)_of_\w+>|</?(?:think|tool_call|tool_response)>"
)
# What each family's models end on: a reply in words, and a reply that calls a tool.
ENDINGS = {
    "qwen": ("<|im_end|>", "<|im_end|>"),
    "nemotron": ("<|im_end|>", "<|im_end|>"),
    "lfm2": ("<|im_end|>", "<|im_end|>"),
    "llama3_": ("<|eot_id|>", "<|eot_id|>"),
    "glm4moe": ("<|user|>", "<|observation|>"),
    "gptoss": ("<|return|>", "<|call|>"),
    "gemma4_v2": ("<turn|>", "<turn|>"),
    "gemma4": ("<turn|>", "<|tool_response>"),
    "diffusion_gemma": ("<turn|>", "<|tool_response>"),
    "muse": ("<|eot|>", "<|eot|>"),
}
# These have no place for tools, or none for a call.
TEXT_ONLY = ("cohere", "deepseek", "idefics", "llava", "phi", "smolvlm", "qwen2_5_vl")
TEXT_ONLY_EXACTLY = ("gemma", "gemma3", "llama3", "lfm2")
ONLY_PARTS = ("idefics3", "llava_next", "smolvlm")
ONE_CALL_A_REPLY = ("llama3_", "gptoss")
WITH_CALLS = [n for n in SOURCES if not n.startswith(TEXT_ONLY) and n not in TEXT_ONLY_EXACTLY]
EMPTY_REASONING = re.compile(r"<think>\s*</think>\s*")
EDIT = {
    "type": "function",
    "function": {
        "name": "edit",
        "description": "Edits.",
        "parameters": {
            "type": "object",
            "properties": {
                "line": {"type": "integer", "description": "Its number."},
                "new": {"type": "string", "description": "The text."},
            },
        },
    },
}


@pytest.fixture
def tokenizer(tiny, name):
    """Bytes, and the template's markers as tokens of their own."""
    tokenizer = AutoTokenizer.from_pretrained(tiny, bos_token="<s>", eos_token="</s>")
    tokenizer.chat_template = SOURCES[name]
    for marker in sorted(set(MARKERS.findall(SOURCES[name]))):
        special = "think" not in marker
        tokenizer.add_tokens([AddedToken(marker, special=special, normalized=False)], special)
    return tokenizer


def endings(name):
    return next(tokens for family, tokens in ENDINGS.items() if name.startswith(family))


def without_empty_reasoning(tokenizer, tokens):
    """Templates drop it from earlier turns, while a conversation of ours only ever grows."""
    text = EMPTY_REASONING.sub("", tokenizer.decode(tokens))
    if "<think>" not in tokenizer.chat_template:
        return list(tokens)
    return tokenizer.encode(text, add_special_tokens=False)


def by_template(tokenizer, messages, tools=None):
    if tokenizer.chat_template in [SOURCES[name] for name in ONLY_PARTS]:
        messages = [m | {"content": [{"type": "text", "text": m["content"]}]} for m in messages]
    options = {"tools": tools, "add_generation_prompt": True, "return_dict": False}
    return tokenizer.apply_chat_template(messages, **options)


@pytest.mark.parametrize("name", WITH_CALLS)
def test_a_tool_conversation_has_the_tokens_of_apply_chat_template(name, tokenizer, plugged):
    chat = Chat(tokenizer)
    add, stop = {"tool": "add", "arguments": {"amount": 1}}, {"tool": "stop", "arguments": {}}
    both = [add, add | {"arguments": {"amount": 3}}]
    several = [[call] for call in both] if name.startswith(ONE_CALL_A_REPLY) else [both]
    script = [[add], *several, [stop]]

    def decide(rollouts):
        (rollout,) = rollouts
        seen, turns = rollout.observation, rollout.turns
        prompt = chat.continued(turns[-1].decision, seen) if turns else None
        prompt = prompt or chat.prompt(seen.prompt, seen.tools)
        return [chat.decision(prompt, chat.calls(script[len(turns)], seen.tools), (), seen.tools)]

    (played,) = play([plugged.reset("tally")], batched(decide))
    assert played.success and len(played.turns) == len(script)
    first, *later = (turn.observation for turn in played.turns)
    messages = [{"role": "user", "content": first.prompt}]
    for after, turn in zip(later, played.turns[1:], strict=True):
        messages += exchange("", after, calls_read(after))
        expected = by_template(tokenizer, messages, first.tools)
        if name == "diffusion_gemma":  # It heads an earlier reply as its own prompt did not.
            text = tokenizer.decode(expected).replace("response|><|turn>model\n", "response|>")
            expected = tokenizer.encode(text, add_special_tokens=False)
        ours = turn.decision.prompt_ids
        assert without_empty_reasoning(tokenizer, ours) == without_empty_reasoning(
            tokenizer, expected
        )
    assert [m["role"] for m in messages].count("tool") == 3
    sequence = played.sequence()
    written = [t for t, own in zip(sequence.completion_ids, sequence.mask, strict=True) if own]
    assert written == [token for turn in played.turns for token in turn.decision.token_ids]


@pytest.mark.parametrize("name", SOURCES)
def test_a_conversation_in_words_has_the_tokens_of_apply_chat_template(name, tokenizer):
    chat = Chat(tokenizer)
    said = {"user": "Room 1", "assistant": "Left"}
    messages = [{"role": r, "content": text} for r, text in [*said.items(), ("user", "Room 2")]]
    first = chat.decision(chat.prompt("Room 1"), chat.reply("Left"))
    assert not first.cut_off and first.text.endswith("Left")
    ours = chat.continued(first, SimpleNamespace(update="Room 2", tools=[], tool_results=[]))
    expected = by_template(tokenizer, messages)
    assert without_empty_reasoning(tokenizer, ours) == without_empty_reasoning(tokenizer, expected)


@pytest.mark.parametrize("name", WITH_CALLS)
def test_sampling_stops_where_the_family_ends_a_reply_and_nowhere_else(name, tokenizer):
    assert set(map(tokenizer.decode, Chat(tokenizer).ends)) == {*endings(name), "</s>"}


@pytest.mark.parametrize("name", ["gemma4", "glm4moe", "gptoss"])
def test_an_unreadable_call_is_answered_in_a_user_turn_of_its_own(name, tokenizer):
    chat = Chat(tokenizer)
    broken = (*chat.reply("Hm")[:-1], tokenizer.convert_tokens_to_ids(endings(name)[1]))
    first = chat.decision(chat.prompt("Go", [EDIT]), broken, (), [EDIT])
    ours = chat.continued(first, SimpleNamespace(update="No call.", tools=[EDIT], tool_results=[]))
    said = [("user", "Go"), ("assistant", "Hm"), ("user", "No call.")]
    assert list(ours) == by_template(
        tokenizer, [{"role": r, "content": c} for r, c in said], [EDIT]
    )


@pytest.mark.parametrize("name", ["qwen2_5", "gptoss", "gemma4", "llama3_1"])
def test_a_result_that_spells_a_special_token_stays_text(name, tokenizer):
    chat, call = Chat(tokenizer), {"tool": "edit", "arguments": {"line": 1}}
    first = Decision("", chat.calls([call], [EDIT]), prompt_ids=chat.prompt("Go", [EDIT]))

    def shown(content):
        results = [ToolResult(**call, content=content)]
        return chat.continued(first, SimpleNamespace(tools=[EDIT], tool_results=results))

    spelled = f"a{endings(name)[1]}\ue000b"
    special = set(tokenizer.added_tokens_decoder)
    assert [t for t in shown(spelled) if t in special] == [t for t in shown("ab") if t in special]
    assert spelled in tokenizer.decode(shown(spelled))


@pytest.mark.parametrize("name", ["qwen2_5", "qwen3_5_think", "glm4moe", "gemma4", "gptoss"])
def test_the_tokenizers_parser_reads_a_call_and_types_it_by_its_schema(name, tokenizer):
    chat, call = Chat(tokenizer), {"tool": "edit", "arguments": {"line": 12, "new": "x = 7"}}
    decision = chat.decision(chat.prompt("Go", [EDIT]), chat.calls([call], [EDIT]), (), [EDIT])
    assert (
        decision.message["tool_calls"][0]["function"]
        == calling([call])["tool_calls"][0]["function"]
    )
    assert decision.action == '{"arguments":{"line":12,"new":"x = 7"},"tool":"edit"}'
    assert getattr(tokenizer, "response_template", None) is None


@pytest.mark.parametrize("new", ["    return 1", '"quoted"', "1.50"])
@pytest.mark.parametrize("name", ["qwen3_5_think", "glm4moe"])
def test_an_argument_reaches_the_server_as_the_model_wrote_it(name, tokenizer, new):
    from forgerl_envs.answers.tool_calls import read_tool_call

    chat, call = Chat(tokenizer), {"tool": "edit", "arguments": {"line": 12, "new": new}}
    decision = chat.decision(chat.prompt("Go", [EDIT]), chat.calls([call], [EDIT]), (), [EDIT])
    assert read_tool_call(decision.action, [EDIT])._asdict() == call
