import sys
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgerl_envs.answers import final_answer, normalise, read_number, without_thinking

WRAPPINGS = [
    "@",
    "  @\n",
    "@.",
    "**@**",
    "**@**.",
    "`@`",
    "```\n@\n```",
    "```text\r\n@\r\n```\r\n",
    "Here it is:\n```\n@\n```\nHope that helps!",
    "<answer>@</answer>",
    "<ANSWER>\n@\n</ANSWER>\n",
    "I will use <answer></answer> tags.\n<answer>@</answer> Done.",
    "It goes in the <answer> tag: <answer>@</answer>",
    "It goes between <answer> and </answer>. <answer>@</answer>",
    "Working...\n<answer>@",
    "<answer>\\boxed{@}</answer>",
    "<answer>Answer: @</answer>",
    "<answer>@</answer><|im_end|>",
    "So we get $\\boxed{@}$.",
    "\\[\n\\boxed{\\text{@}}\n\\]",
    "\\boxed{@}\n<answer>@</answer>",
    "Answer: @",
    "answer:@",
    "Answer:\n@",
    "**Answer:** @",
    "**Answer:** **@**",
    "**Answer**: @.",
    "**Answer: @**",
    "### Final Answer\n@",
    "**Final Answer:**\n\\[\n\\boxed{@}\n\\]",
    "To find the answer: add them up.\n\nFinal answer: @",
    "They add up. Answer: @",
    "Answer: we add up all of the legs.\nThat gives \\boxed{@}",
    "Answer: @\n\nExplanation: they add up.",
    "Answer: @\nLet me check that.\nAnswer: @",
    "Answer: @\nLet me check that.\n\\boxed{@}",
    "So the answer is @.",
    "The final answer is: **@**",
    "```\nAnswer: @\n```",
    "<think>Answer: 7? <answer>8</answer></think>\n@",
    "the template opened it \\boxed{9}</think>Answer: @",
    "\ufeff@",
]


@pytest.mark.parametrize("answer", ["42", "-3.5", "yes", "x**2 + y**2", "_ Q\nQ _", '{"a": [1]}'])
def test_an_answer_is_found_in_every_ordinary_wrapping(answer):
    found = {shape: final_answer(shape.replace("@", answer)) for shape in WRAPPINGS}
    assert {shape: got for shape, got in found.items() if got != answer} == {}


@pytest.mark.parametrize(
    "reply",
    [
        "",
        " \n",
        "<think>the answer is <answer>5</answer>",
        "<think>5</think>",
        "<answer>5</answer><answer>6</answer>",
        "\\boxed{5} and \\boxed{6}",
        "\\boxed{5} or 6",
        "\\boxed{5}\n<answer>6</answer>",
        "Answer: 5\nAnswer: 6",
        "Answer: 5\n<answer>6</answer>",
        "<answer>6</answer>\nAnswer: 5",
        "The answer is 5. No, the answer is 6.",
        "```\n5\n```\n```\n6\n```",
    ],
)
def test_no_answer_and_several_different_ones_give_none(reply):
    assert final_answer(reply) is None


def test_a_label_runs_to_the_end_so_a_second_guess_stays_in_the_answer():
    assert final_answer("Answer: 5\nor perhaps 6") == "5\nor perhaps 6"
    assert final_answer("<answer>\\boxed{5} or 6</answer>") == "5 or 6"


def test_two_spellings_of_one_answer_are_one_candidate():
    assert final_answer("\\boxed{\\frac{1}{2}}\n<answer>0.5</answer>") == "0.5"


@pytest.mark.parametrize(
    ("latex", "plain"),
    [
        (r"2{,}744", "2,744"),
        (r"-\dfrac{3}{4}", "-3/4"),
        (r"\frac{x^{2}}{3} + C", "((x^(2))/3) + C"),
        (r"2 \times 3", "2 × 3"),
        (r"45^\circ", "45°"),
        (r"\begin{pmatrix}1&2\\3&4\end{pmatrix}", "1 2\n3 4"),
    ],
)
def test_latex_becomes_plain_text(latex, plain):
    assert final_answer(f"\\boxed{{{latex}}}") == plain


def test_labels_in_other_languages_are_read():
    assert final_answer("Also.\n**Antwort:** B", ("antwort", "answer")) == "B"
    assert final_answer("考えました。答え：B。", ("答え",)) == "B"
    assert final_answer("Réponse : B", ("réponse",)) == "B"


def test_thinking_is_dropped_and_the_rest_kept():
    assert without_thinking("a<think>b</think>c<THINK>d</THINK>") == "a\nc"
    assert without_thinking("a<think>b") == ""


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2,744", 2744),
        ("+2 744.00", 2744),
        ("2.744e3", 2744),
        ("2.744 × 10^3", 2744),
        ("−.5", Fraction(-1, 2)),
        ("6 / 8", Fraction(3, 4)),
        ("٤٢", 42),
        ("Twenty-one", 21),
        ("minus two thousand three hundred and five", -2305),
        *((junk, None) for junk in ["", "nan", "inf", "1e999999999", "1/0", "1,23", "0,123"]),
        *((junk, None) for junk in ["1 2", "2+2", "one two", "minus", "9" * 5000, "."]),
    ],
)
def test_numbers_are_read_exactly_and_never_evaluated(text, value):
    assert read_number(text) == value


def test_normalise_forgives_case_spacing_and_the_form_of_a_number():
    assert normalise("**Not  Valid.**") == "not valid"
    assert normalise("5.0") == normalise("five") == "5"
    assert normalise("-5") != normalise("5")


PIECES = [
    *["<answer>", "</answer>", "<think>", "</think>", "\\boxed{", "{", "}", "\\frac{", "\\"],
    *["Answer:", "answer is", "**", "*", "```", "`", "$", "\n", " ", "5", ".", "\u0301\u0316", "_"],
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map("".join))
def test_any_reply_gives_none_or_trimmed_text(reply):
    answer = final_answer(reply)
    assert answer is None or (answer and answer == answer.strip())


@pytest.mark.parametrize("piece", [*PIECES, "\\boxed{5}", "Answer: 5\n", "\\text{", "**a "])
def test_a_huge_repetitive_reply_needs_no_recursion_and_keeps_its_answer(piece):
    flood = piece * (200_000 // len(piece))
    assert len(flood) > sys.getrecursionlimit()
    assert final_answer(flood) != "17"
    assert final_answer(f"{flood}</think>\n<answer>17</answer>") == "17"
