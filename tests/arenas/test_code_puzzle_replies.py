import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgerl_envs.answers.code_blocks import extract
from forgerl_envs.arenas.code_puzzle.languages import JAVASCRIPT, PYTHON, RUST

CODE = {
    PYTHON: "import math\n\ndef solve(x):\n    if x:\n        return [1]\n\n    return []",
    JAVASCRIPT: "const one = 1;\n\nfunction solve(x) {\n  return x ? [one] : [];\n}",
    RUST: "use std::cmp::max;\n\nfn solve(x: i64) -> i64 {\n    max(x, 1)\n}",
}
DRAFT = {PYTHON: "def solve(x): ...", JAVASCRIPT: "function solve() {}", RUST: "fn solve() {}"}
REPLIES = {
    "bare": "{code}",
    "bare, in prose": "Here is my solution.\n\n{code}\n\nIt runs in linear time:\n  - one pass",
    "bare, with predictions": "solve(1) = [1]\n{code}\nsolve(0) = []",
    "fenced": "Sure!\n```{tag}\n{code}\n```\nHope that helps.",
    "no tag": "```\n{code}\n```",
    "short tag in capitals": "``` {short}\n{code}\n```",
    "wrong tag": "```text\n{code}\n```",
    "tag with a title": '```{tag} title="solution"\n{code}\n```',
    "tildes": "~~~{tag}\n{code}\n~~~",
    "four backticks": "````{tag}\n{code}\n````",
    "fence after words": "Like so: ```{tag}\n{code}\n```",
    "fence after code": "```{tag}\n{code}```",
    "never closed": "```{tag}\n{code}\n",
    "in a list": "1. The code:\n\n   ```{tag}\n{indented}\n   ```",
    "after a draft": "```{tag}\n{draft}\n```\nNo, rather:\n```{tag}\n{code}\n```",
    "before its use": "```{tag}\n{code}\n```\nUse:\n```{tag}\nsolve(3)\n```\n```\n[1]\n```",
    "after thinking": "<think>\n```{tag}\n{draft}\n```\n</think>\n{code}",
    "in answer tags": "<answer>\n```{tag}\n{code}\n```\n</answer>",
    "bare, in answer tags": "<answer>{code}</answer>",
}


@pytest.mark.parametrize("language", CODE, ids=lambda language: language.title)
@pytest.mark.parametrize("form", REPLIES)
def test_code_is_found_however_a_reply_wraps_it(language, form):
    code = CODE[language]
    reply = REPLIES[form].format(
        code=code,
        tag=language.tags[0],
        short=language.suffix.upper(),
        draft=DRAFT[language],
        indented="\n".join(f"   {line}" for line in code.split("\n")),
    )
    assert extract(language.syntax, reply) == code
    assert extract(language.syntax, "\ufeff" + reply.replace("\n", "\r\n")) == code


def test_imports_and_helpers_in_blocks_of_their_own_come_along():
    blocks = ["import math", "def unused(): ...", "def root(n): return math.isqrt(n)"]
    blocks += ["def solve(x): return root(x)", "print(solve(9))"]
    reply = "\nThen:\n".join(f"```python\n{block}\n```" for block in blocks)
    assert extract(PYTHON.syntax, reply) == "\n\n".join([blocks[0], blocks[2], blocks[3]])


@pytest.mark.parametrize(
    "reply", ["", "I would solve it with a loop.", "def answer(x): ...", "<think>def solve(x): ..."]
)
def test_a_reply_without_the_function_holds_no_code(reply):
    assert extract(PYTHON.syntax, reply) is None


PIECES = ["```", "~~~", "\n", " ", "def solve(", "fn solve", "}", "\ud800", "\0", "<answer>", "py"]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from(list(CODE)))
def test_whatever_is_found_is_valid_text_that_names_the_function(reply, language):
    code = extract(language.syntax, reply)
    assert code is None or b"solve" in code.encode()
