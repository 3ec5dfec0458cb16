"""Tool calls are read in each family's form, with the types that their schema declares."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest
from jinja2 import TemplateError

from forgerl.actions import ACT_TOOL, tool_call
from forgerl_envs.answers.tool_calls import read_tool_calls, unwrap_act
from forgerl_envs.answers.tool_calls.reader import MAX_READ
from forgerl_envs.repo.tools import SCHEMAS
from plugins.versioned import function
from support import require

CASES = json.loads(Path(__file__).with_name("tool_calls.json").read_text("utf-8"))["cases"]
TOOLS = [
    function(
        "write",
        "Write a note.",
        body={"type": "string"},
        code={"type": "string"},
        page={"anyOf": [{"type": "integer"}, {"type": "null"}]},
        urgent={"type": "boolean"},
        sizes={"type": "array", "items": {"type": "number"}},
        extra={"type": "object"},
    ),
    function("stop", "Stop."),
]
BODY = '  if tag == "</think>" or tag == \'<think>\':\n\treturn {"name": "stop"}, [1]  # é\n'
ARGUMENTS = {
    "body": BODY,
    "code": "12",
    "page": -3,
    "urgent": True,
    "sizes": [1, 2.5],
    "extra": {"key": None},
}
STOP = ("stop", {})
STOP_JSON = '{"name": "stop", "arguments": {}}'
TAGGED_STOP = f"<tool_call>{STOP_JSON}</tool_call>"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["kind"])
def test_a_collected_reply_is_read(case):
    assert [call._asdict() for call in read_tool_calls(case["text"], SCHEMAS)] == case["means"]


def render(template, calls, tools):
    """The assistant's turn as the template writes it. None if it cannot write these calls."""
    from transformers.utils.chat_template_utils import render_jinja_template

    for encode in (dict, json.dumps):  # DeepSeek's takes the arguments as JSON text.
        made = [
            {"type": "function", "function": {"name": name, "arguments": encode(arguments)}}
            for name, arguments in calls
        ]
        turn = {"role": "assistant", "content": "", "tool_calls": made}
        chat = [{"role": "user", "content": "QUESTION"}, turn]
        try:
            (text,), _ = render_jinja_template(
                [chat], tools=tools, chat_template=template, bos_token="", eos_token=""
            )
        except (TemplateError, TypeError):
            continue
        reply = text.partition("QUESTION")[2]
        keys = [key for _, arguments in calls for key in arguments]
        return reply if reply.count("urgent") == keys.count("urgent") else None
    return None


def test_the_calls_that_each_of_trls_templates_writes_are_read():
    require(find_spec("trl"), "This needs TRL.")
    folder = Path(find_spec("trl").origin).with_name("chat_templates")
    families, write = set(), ("write", ARGUMENTS)
    for path in sorted(folder.glob("*.jinja")):
        template = path.read_text("utf-8")
        for calls in ([write], [write, STOP, write]):
            if reply := render(template, calls, TOOLS):
                read = [tool_call(*call) for call in read_tool_calls(reply, TOOLS)]
                assert read == [tool_call(*call) for call in calls], path.name
                families.add(path.stem)
        if path.stem in families:
            reply = render(template, [("act", {"reply": "007"})], [ACT_TOOL])
            assert unwrap_act(reply) == "007", path.name
    assert families >= {"deepseekv3", "gemma4", "glm4moe", "gptoss", "llama3_1", "qwen3_5_think"}


@pytest.mark.parametrize(
    "reply",
    [
        '{"name": "write", "arguments": {"code": 7, "page": "3", "urgent": "True", "sizes":"[1]"}}',
        '{"name": "write", "arguments": {"code": 7, "page": 3.0, "urgent": true, "sizes": ["1"]}}',
        "write(code=7, page='3', urgent=true, sizes=(1,))",
        "call:write{code:7,page:3,urgent:true,sizes:[1]}",
        "<function=write>\r\n<parameter=code>\r\n7\r\n</parameter>\r\n<parameter=page>\r\n3\r\n"
        "<parameter=urgent>True</parameter><parameter=sizes>\r\n[1]\r\n</function>",
        'analysisHm.assistant to=functions.writecommentary json{"code": "7", "page": 3, '
        '"urgent": true, "sizes": [1]}',
    ],
    ids=lambda reply: reply[:45],
)
def test_arguments_take_the_types_of_their_schema(reply):
    (call,) = read_tool_calls(reply, TOOLS)
    meant = {"code": "7", "page": 3, "urgent": True, "sizes": [1]}
    assert tool_call(*call) == tool_call("write", meant)


def test_a_value_that_fits_no_type_stays_as_it_was_written():
    reply = "<function=write><parameter=page>top</parameter><parameter=size>3</function>"
    assert read_tool_calls(reply, TOOLS) == [("write", {"page": "top", "size": "3"})]


@pytest.mark.parametrize(
    ("reply", "count"),
    [
        (f"<think>{TAGGED_STOP}</think>{TAGGED_STOP}", 1),
        (f"{TAGGED_STOP}, I think.</think>I will wait.", 0),
        (f"<think>{TAGGED_STOP}", 0),
        (f"<|channel|>analysis<|message|>Maybe {STOP_JSON}", 0),
        (f" to=self<|message|>Maybe {STOP_JSON}<|eom|>", 0),
        ("Say <function=write><parameter=body>a</think><function=stop></function>", 1),
        ("<think>" + '{"draft": ' * 500 + f"</think>{TAGGED_STOP}", 1),
        (f'Not {{"name": "write", "arguments": {{}}}}, but:\n{TAGGED_STOP}', 1),
        (f'The file holds {{"name": "Ada"}}. So {STOP_JSON}', 1),
        (f"I will send {STOP_JSON}. Here:\n```json\n{STOP_JSON}\n```", 1),
        ('<tool_call>{"name": "write", "arguments": {"name": "stop"}', 0),
        ("I may call stop() later.", 0),
        ("```python\nstop()\nx = 1\n```", 0),
        ("<think>Done.</think>stop()<|im_end|>", 1),
        ("Twice:\n```python\nstop()\nstop()\n```\nThat is all.", 2),
        (f"{STOP_JSON}\n{STOP_JSON}", 2),
        (f"<tool_call>{STOP_JSON}\n{STOP_JSON}</tool_call>", 2),
        (f"[TOOL_CALLS][{STOP_JSON}, {STOP_JSON}]", 2),
        (TAGGED_STOP * 3000, MAX_READ),
    ],
    ids=lambda value: str(value)[:40],
)
def test_only_the_calls_that_a_reply_makes_count(reply, count):
    assert read_tool_calls(reply, TOOLS) == [STOP] * count


def test_an_unreadable_call_among_others_keeps_its_place():
    broken = '<tool_call>{"name": "write", "arguments": {"body": "a "b""}}</tool_call>'
    first, second = read_tool_calls(broken + TAGGED_STOP, TOOLS)
    assert (first.tool, second) == ("write", STOP) and first.arguments.startswith("unreadable")


@pytest.mark.parametrize(
    "reply",
    [
        '[TOOL_CALLS]act[CALL_ID]a1[ARGS]{"reply": "B"}',
        '<|tool_call_begin|>functions.act:0<|tool_call_argument_begin|>{"reply": "B"}',
        '<|channel|>commentary to=functions.act <|constrain|>json<|message|>{"reply": "B"}',
        '<invoke name="act"><parameter name="reply">B</parameter></invoke>',
        'act(reply="B")',
    ],
)
def test_act_is_unwrapped_in_any_form(reply):
    assert unwrap_act(reply) == "B"


def test_a_reply_that_only_speaks_of_acting_is_unchanged():
    reply = 'I act (in fact) on {"name": "B"}.\n```python\ndef act(x):\n    return x\nact(1)\n```'
    assert unwrap_act(reply) == reply
