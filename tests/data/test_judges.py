import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from forgerl_envs.core.errors import RequestError

PLANETS = ["Venus", "Mars", "Jupiter", "Saturn"]


@pytest.mark.parametrize(
    ("answer", "reply", "right"),
    [
        ("9 * 2 = 18\n#### 18", "She sells 9 eggs, so she makes $18 every day.", True),
        (18, "9 * 2 = 18\nA: 18", True),
        (18, "<think>It is 17.</think>The answer is **18**.", True),
        (18, "Answer: 17\nWait, I missed one.\nAnswer: 18 eggs", True),
        (18, "<think>It is \\boxed{18}", False),
        (18, "She has 18 eggs, so \\boxed{36}", False),
        (18, "The answer is not 18.", False),
        (18, "\\boxed{\\text{more than } 18}", False),
        (18, "\\boxed{\\lfloor 18 \\rfloor + 1}", False),
        (18, "\\boxed{" + "9" * 5000 + ", 18}", False),
        (10**30 + 1, f"\\boxed{{{10**30 + 1}}}", True),
        (10**30 + 1, f"\\boxed{{{10**30}}}", False),
        ("5 m", "The rope is 5 meters long.", True),
        ("5 m", "The rope is 5 km long.", False),
        ("So it is $\\boxed{2\\sqrt{2}}$.", "Thus the diagonal is $\\sqrt{8}$.", True),
        ("2\\sqrt{2}", "The diagonal is not $\\sqrt{8}$.", False),
        ("(3, 4)", "The point is (3, 4).", True),
        ("(3, 4)", "Either (1, 2) works or the point is (3, 4).", False),
        ("(1, 2]", "The final answer is $(1,2]$.", True),
        ("Paris", "<answer>paris.</answer>", True),
        ("Paris", "The capital of France is Paris.", True),
        ("Paris", "<answer>Paris or Lyon</answer>", False),
        ("Paris", "It is not Paris.", False),
        ("New York", "Answer: New  York", True),
        ("New York", "Answer: York", False),
        (["New York", "NYC"], "Answer: NYC", True),
        ("007", "Answer: 7", False),
        (True, "Answer: true", True),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_reply_is_judged_by_its_final_answer(load, wins, answer, reply, right):
    load([{"question": "What is it?", "answer": answer}])
    assert wins(reply) is right


def test_the_description_overrides_the_judge_and_its_settings(load, wins):
    rows = [{"question": "What is it?", "answer": "0.50"}, {"question": "And?", "answer": "Na"}]
    load(rows, judge="text", case_sensitive=True)
    assert [wins("0.50"), wins("1/2"), wins("Na", 1), wins("NA", 1)] == [True, False, True, False]


@pytest.mark.parametrize(
    "fields",
    [
        {"choices": PLANETS, "answer": "C"},
        {"options": PLANETS, "answer": "Jupiter"},
        {"options": str(PLANETS), "answer": "(c)"},
        {"options": [f"{a}) {b}" for a, b in zip("ABCD", PLANETS, strict=True)], "answer": "C"},
        {"choices": {"text": PLANETS, "label": list("1234")}, "answerKey": "3"},
        {"choices": dict(zip("ABCD", PLANETS, strict=True)), "answer": "C"},
        {**dict(zip("ABCD", PLANETS, strict=True)), "answer": "C"},
        {"question": "Largest?\n\nA. Venus\nB. Mars\nC. Jupiter\nD. Saturn", "answer": "C"},
    ],
)
def test_the_usual_forms_of_multiple_choice_pose_one_problem(load, start, wins, fields):
    load([{"question": "Largest?", **fields}])
    view = start().view
    assert view.prompt.startswith("Largest?\n\nA. Venus\nB. Mars\nC. Jupiter\nD. Saturn\n\nPut")
    assert view.legal_actions == tuple("ABCD")
    assert [letter for letter in "ABCD" if wins(letter)] == ["C"]


@pytest.mark.parametrize("ends", [(0, 3), (1, 4)])
def test_indices_count_from_where_they_fit_every_row(load, wins, ends):
    load([{"question": f"Which {n}?", "choices": PLANETS, "answer": n} for n in ends])
    assert wins("A", 0) and wins("D", 1)


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("\\boxed{\\text{C}}", True),
        ("Answer: (c)", True),
        ("C. Jupiter", True),
        ("The answer is Jupiter.", True),
        ("A gas giant is larger than B. So I choose C.", True),
        ("Answer: C. Saturn", False),
        ("Answer: C or D", False),
        ("<answer>A, B, C, D</answer>", False),
        ("It is not C.", False),
    ],
)
def test_a_choice_is_a_letter_or_its_text_and_only_one(load, wins, reply, right):
    load([{"question": "Largest?", "choices": PLANETS, "answer": "C"}])
    assert wins(reply) is right


def test_an_answer_that_is_no_choice_is_named_by_its_line(load):
    with pytest.raises(RequestError, match="line 2: its answer 'E' is not one of its choices"):
        load([{"question": "Largest?", "choices": PLANETS, "answer": one} for one in "CE"])


@pytest.mark.parametrize(
    ("fields", "right", "wrong"),
    [
        ({"answer": "12"}, "12", ["13", "1/2", "-4"]),
        ({"answer": "Mars"}, "Mars", ["Venus", "Saturn"]),
        ({"answer": "B", "choices": PLANETS}, "B", ["A", "C", "D"]),
    ],
)
def test_offering_alternatives_never_wins(load, wins, fields, right, wrong):
    load([{"question": "Which?", **fields}])

    @settings(suppress_health_check=list(HealthCheck), max_examples=150)
    @given(
        st.sampled_from(["\\boxed{%s}", "<answer>%s</answer>", "Answer: %s", "It is %s.", "%s"]),
        st.sampled_from([" or ", ", ", " and ", "; ", " / ", ", or maybe "]),
        st.sampled_from(wrong).flatmap(lambda other: st.permutations([right, other])),
    )
    def check(form, joint, answers):
        assert wins(form % right)
        assert not wins(form % joint.join(answers))

    check()
