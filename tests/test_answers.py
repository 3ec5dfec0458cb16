import sys
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgerl_envs.answers import (
    final_answer,
    final_number,
    normalise,
    read_number,
    without_thinking,
)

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
        "[THINK]\\boxed{5}",
        "analysisPerhaps \\boxed{5}",
        "<|channel|>analysis<|message|>\\boxed{5}<|end|>",
        "\\boxed{5} or 6",
        "5 or \\boxed{6}",
        "So $x = 5$, or $x = \\boxed{6}$.",
        "So $x = -5$, or $x = \\boxed{6}$.",
        "$\\boxed{5}$ (or maybe 6)",
        "<answer>5</answer> or <answer>6</answer>",
        "<answer>\\boxed{5} or 6</answer>",
        "\\boxed{5} is too few, so \\boxed{6",
        "<answer>5</answer> No: <answer>6",
        "\\boxed{5}\nFinal answer:",
    ],
)
def test_a_missing_unfinished_or_hedged_answer_is_none(reply):
    assert final_answer(reply) is None


@pytest.mark.parametrize(
    "reply",
    [
        "<answer>5</answer><answer>6</answer>",
        "\\boxed{5}\n<answer>6</answer>",
        "Answer: 5\nAnswer: 6",
        "<answer>5</answer>\nAnswer: 6",
        "The answer is 5. No, the answer is 6.",
        "```\n5\n```\n```\n6\n```",
        "```\n2 + 3\n```\n6",
        "\\boxed{5}\n#### 6",
        "\\boxed{6}\n#### Step 3: check\nIt holds.",
        "\\boxed{6}. The answer is based on 5 samples.",
        "\\boxed{5}. That is wrong.\n6",
        "The answer is 6. Hope that helps with all 5.",
        "So $2x + 1 = 13$, or $x = \\boxed{6}$.",
        "\\boxed{5\\frac{2}{2}}, or \\boxed{6}",
        "\\boxed{6}.\nWe may check our answer: $6 \\cdot 2 = 12$.",
        "\\boxed{6}\n\nAlternatively, one could add them in another order.",
        "<answer>5</answer> Wait, no.\n6",
        "<answer>6<answer>",
        "Answer: 6\nConfidence: 95%",
        "2 + 4 = 6\n\n6",
        "So there are **6** legs in total.",
        "Answer: 6</answer>",
        "◁think▷\\boxed{5}◁/think▷6",
        "<|begin_of_thought|>\\boxed{5}<|end_of_thought|><|begin_of_solution|>6<|end_of_solution|>",
    ],
)
def test_the_last_answer_counts(reply):
    assert final_answer(reply) == "6"


def test_a_second_guess_or_member_stays_in_the_answer():
    assert final_answer("Answer: 5\nOr perhaps it is 6.") == "5\nOr perhaps it is 6"
    assert final_answer("$\\boxed{5}$ and $\\boxed{6}$") == "5, 6"


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("She sells 9 eggs.\nShe makes $1,018 every day.", 1018),
        ("The lcm of 70 and 19 is 1330.\n\nLet me know if you need 2 more!", 1330),
        ("After 5 days there are **12** left on 2 shelves.", 12),
        ("\\[\n48 + 52 = 100\n\\]", 100),
        ("The answer is 18 eggs a day, since 9 + 9 = 18.", 18),
        ("Answer: -3 (5 less 8)", -3),
        ("```python\nprint(3 + 4)\n```\nThis prints the total of 7.", 7),
        ("The chance is $\\frac{3}{4}$.", Fraction(3, 4)),
        ("1. Deer: 48\n2. Others: 52\n3. Total: 100", 100),
        ("**Answer:** They have 100 legs.\n\n- Deer: 48\n- Others: 52", 100),
        *((text, None) for text in ["18 isn't right", "\\boxed{\\text{more than } 18}"]),
        ("84 eggs are in 7 boxes.", None),
        ("It rose by 25%.", Fraction(1, 4)),
        *((f"It is {text}.", None) for text in ["5 or 6", "not 5", "5 million", "at least 5"]),
        *((text, None) for text in ["5\n6", "5, 6", "2 + 3", "2^5", "sqrt(5)", "5x", "Is it 5?"]),
        ("There are 5 of them. I am not sure about that.", None),
    ],
)
def test_a_number_is_read_out_of_a_sentence_that_states_one(reply, value):
    assert final_number(reply) == value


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


def test_a_long_formula_after_a_label_is_read_in_one_pass():
    formula = "\\a " * 150 + "x"
    assert final_answer(f"The answer is {formula}") == formula
    assert final_answer(f"The answer is {formula}. That took 2 steps.") == formula
