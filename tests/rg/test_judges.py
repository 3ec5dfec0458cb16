"""Small problems, worked out on paper, put straight to the judges."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgerl_envs.rg.item import Item, Unreadable
from forgerl_envs.rg.judges import reading
from forgerl_envs.rg.rules import RULES


def item(task, answer="", question="", dataset=None, **facts):
    entry = {"question": question, "answer": answer, "metadata": facts}
    return Item(task, entry, answer, dataset or SimpleNamespace(config=None))


def score(problem, text):
    try:
        return float(RULES[problem.task].judge(text, problem))
    except Unreadable:
        return 0.0


def label(problem):
    return RULES[problem.task].label(problem)


FOUR_OPERATORS = SimpleNamespace(config=SimpleNamespace(operators="+-*/"))
WORDS = SimpleNamespace(word_sets={3: {"CAT", "COT", "COG", "DOG", "DOT"}})
BOXES = {"0.5_0.5": ["box_red"], "0.5_1.5": ["target_red"]}
PASS = '{"Agent[0.5, 0.5]": "move(box_red, square[0.5, 1.5])"}'
DROP = '{"Agent[0.5, 1.5]": "move(box_red, target_red)"}'
TRAFFIC = "Board:\n......\n...B..\nAA.B..\n......\n......\n...x..\n"
PROGRAM = (
    "Can you predict a feasible input ... not copy spans of code directly.\n\n"
    "def main_solution(a, b):\n    while a < 0:\n        pass\n    return a + b\n"
)
GRAPH = {"vertices": [0, 1], "edges": [(0, 1)], "color_options": [1, 2]}
HANOI = "Move disk {} from Peg {} to Peg {}\n"

# The problem, right answers, wrong answers.
CASES = [
    (
        item("leg_counting", "2744"),
        ["2,744", "2744.0", "2744 legs", "x = 2744", "2.744e3"],
        ["-2744", "27440", "2744 2745", "5488/2", "2743 + 1", "not 2744", "2744abc"],
    ),
    (item("dice", "1/6"), ["1 / 6"], ["2/12", "0.1667"]),
    (
        item("coin_flip", rational={"numerator": 35, "denominator": 128}),
        ["35/128", "70/256", "0.273", "0.2734", "27.34%"],
        ["0.27", "0.2735", "0.274", "0"],
    ),
    (item("power_function", base=-1.5, exponent=5), ["-7.59e+0", "-7.59375"], ["7.59", "-7.6"]),
    (item("base_conversion", "1e3", target_base=16), ["0x1E3", "1e3_16"], ["1000", "1e30"]),
    (
        item("prime_factorization", number=12, factors=[2, 2, 3]),
        ["3 x 2 x 2", "2^2 * 3", "2² × 3"],
        ["4 × 3", "12", "2 × 2 × 3 × 1", "2^2^2"],
    ),
    (item("complex_arithmetic", "-7.0 + 1.0i"), ["-7+i", "(-7 + 1j)"], ["-7", "7+i", "nan"]),
    (item("time_intervals", "1 days, 02:03"), ["1 day, 2:03", "26:03"], ["1 days, 02:04", "1"]),
    (
        item("puzzle24", dataset=FOUR_OPERATORS, numbers=[3, 3, 8, 8]),
        ["8 / (3 - 8/3)", "8 ÷ (3 − 8 ÷ 3) = 24"],
        ["3 * 8", "3*8*1*1", "8/(3-3)+8", "3*8*8^(3-3)", "24"],
    ),
    (
        item("polynomial_multiplication", "x**2 + 3*x + 2"),
        ["2 + 3x + x^2", "x² + x*3 + 2"],
        ["(x + 1)*(x + 2)", "x**2 + x + 2*x + 2", "x**2 - 3*x + 2"],
    ),
    (
        item("polynomial_equations", polynomial_expr="3*x**3 - 2*x**2", variable="x"),
        ["0.6667, 0", "x = 0, x = 0.6666", "0.0, 0.66667"],
        ["0", "0.6667", "0, 0.6667, 1", "0, 0.667", "0, -0.6667"],
    ),
    (
        item("intermediate_integration", integrand="2*sin(x)*cos(x)", variable="x"),
        ["sin(x)**2 + C", "-cos(x)^2", "-(1/2)\\cos 2x + 5", "\\sin^2(x) + C", "-1/2cos(2x)",
         "sinxsinx", "E**log(Abs(sin(x))**2)"],
        ["sin(x)**2 + C*x", "cos(x)**2", "sin(x)**2 + x/10**20", "9**9**9**9", "exp(exp(exp(9)))"],
    ),
    (
        item("n_queens", puzzle=[list("____")] * 4),
        ["_ Q _ _\n_ _ _ Q\nQ _ _ _\n_ _ Q _", "..Q.\nQ...\n...Q\n.Q.."],
        ["Q _ _ _\n_ Q _ _\n_ _ Q _\n_ _ _ Q", "____\n____\n____\n____"],
    ),
    (
        item("survo", puzzle=[[0, 0, 3], [0, 0, 3], [3, 3, 6]], board_size=3,
             candidate_numbers=[1, 2, 2, 1]),
        ["1 2 3\n2 1 3\n3 3 6", "[[2, 1, 3], [1, 2, 3], [3, 3, 6]]"],
        ["3 0 3\n0 3 3\n3 3 6", "1 1 2\n2 2 4\n3 3 6"],
    ),
    (
        item("cryptarithm", words_letters=["A", "A"], result_letters="B", allow_leading_zero=False),
        ["A=1,B=2", "b = 8, a = 4"],
        ["A=0,B=0", "A=1,B=3", "A=1,A=2,B=4", "A=5,B=10"],
    ),
    (
        item("graph_color", puzzle=GRAPH),
        ['{"0": 2, "1": 1}', "{0: 1, 1: 2}"],
        ['{"0": 1, "1": 1}', f"{{0: 1, 1: 0x{'f' * 5000}}}",
         '{"0": 1, "1": 3}', '{"0": 1}', '{"0": 1, "0": 2, "1": 1}'],
    ),
    (
        item("knights_knaves", "Ava is a sage, and Liam is a fool."),
        ["Liam is a fool and Ava is a sage", "- Ava: sage\n- Liam: fool"],
        ["Ava is a sage", "Ava is a sage, Liam is a fool, Liam is a sage", "Ava is a sage/fool"],
    ),
    (
        item("needle_haystack", "Al", "Al likes tea. Bo hates tea. Cy likes tea. \nWho likes tea?"),
        ["al", "Cy"],
        ["Bo", "l", "Al, Cy"],
    ),
    (
        item("word_ladder", dataset=WORDS, start_word="CAT", end_word="DOG", word_length=3),
        ["CAT,COT,COG,DOG", "cat -> cot -> dot -> dog"],
        ["CAT,DAT,DOT,DOG", "CAT,COG,DOG", "CAT,COT"],
    ),
    (
        item("jugs", puzzle={"jug_capacities": [3, 5, 9], "target": 2}),
        ['["fill B", "pour B->A"]', "1. fill C\n2. empty C\n3. fill B\n4. pour B → A"],
        ['["fill B"]', '["fill B", "pour B->D"]', '["fill B", "pour B->A", "empty B"]'],
    ),
    (
        item("shortest_path", "right down", matrix=[["*", "O"], ["O", "#"]], solution=[0, 0]),
        ["down right", "Right, Down"],
        ["up down down right", "right left right down", "infeasible"],
    ),
    (
        item("sokoban", gamestr="+ + + + + +\n+ * - @ X +\n+ + + + + +\n"),
        ["RR", "r l r r"],
        ["R", "RRR", "URR", "RR is right"],
    ),
    (
        item("rush_hour", question=TRAFFIC),
        ["B-1 A+4", "B+2 A+1 A+3"],
        ["A+4", "B+3 A+4", "B-1 A+3", "B-1 A+9999999999"],
    ),
    (
        item("rubiks_cube", cube_size=3, scramble_moves="R U U"),
        ["U2 R'", "U' U' R R R", "U2 R' y"],
        ["R' U2", "U2", "U2 R' 5R", "U2 R' banana"],
    ),
    (
        item("tower_of_hanoi", num_disks=1, num_pegs=3, start_peg=1, target_peg=3),
        [HANOI.format(1, 1, 3), HANOI.format(1, 1, 2) + HANOI.format(1, 2, 3)],
        [HANOI.format(1, 1, 2), HANOI.format(1, 2, 3), HANOI.format(1, 1, 4)],
    ),
    (
        item("boxnet", initial_state=BOXES),
        [f"[{PASS}, {DROP}]"],
        [f"[{PASS}]", f"[{DROP}, {PASS}, {DROP}]", "[1]", "0"],
    ),
    (
        item("propositional_logic", "Q", variables=["P", "Q", "R"], premises=["P", "(P → Q)"]),
        ["Q", "P ∧ Q", "~~Q"],
        ["Q | R", "~R -> Q", "P", "¬¬P", "¬P ∨ Q", "P ∨ R", "P ∧ (P → Q)", "R ∨ ¬R", "R", "Q ∨ S"],
    ),
    (
        item("propositional_logic", "R", variables=["P", "Q", "R"], premises=["P ∧ Q", "Q → R"]),
        ["R", "Q ∧ R"],
        ["P", "P ∨ Q", "P ∨ R", "P ∧ (¬Q ∨ R)"],
    ),
    (
        item("codeio", '{"a": 1, "b": 2}', PROGRAM, output_data=3),
        ['{"a": 3, "b": 0}', "{'b': 1, 'a': 2}"],
        ['{"a": 1, "b": 1}', '{"a": -1, "b": 4}', '{"a": 1000003, "b": -1000000}', '{"a": 3}'],
    ),
]  # fmt: skip


@pytest.mark.parametrize(("problem", "right", "wrong"), CASES, ids=[case[0].task for case in CASES])
def test_any_solution_is_right_and_nothing_else(problem, right, wrong):
    assert [text for text in right if score(problem, text) != 1] == []
    assert [text for text in wrong if score(problem, text) == 1] == []


def test_a_program_that_evaluates_its_input_is_never_given_a_reply():
    question = PROGRAM.replace("a + b", "eval(b)")
    problem = item("codeio", '{"a": 1, "b": "3"}', question, output_data=3)
    assert score(problem, '{"a": 1, "b": "1 + 2"}') == 0
    assert score(problem, '{"b": "3", "a": 1}') == 1


@pytest.mark.parametrize(
    ("statements", "follows"),
    [
        (("All a are b", "All b are c", "Some a are c"), "Yes"),
        (("All a are b", "Some b are c", "Some a are c"), "No"),
        (("Some a are b", "No b are c", "Some a are not c"), "Yes"),
        (("No a are b", "All b are c", "No a are c"), "No"),
    ],
)
def test_syllogisms_are_labelled_as_in_the_textbook(statements, follows):
    facts = dict(zip(("premise1", "premise2", "conclusion"), statements, strict=True))
    assert label(item("syllogism", **facts)) == follows


def test_a_blinker_never_halts_and_a_diagonal_does():
    def halts(*rows):
        board = "[" + "\n".join(f"[{' '.join(row)}]" for row in ["00000", *rows, "00000"]) + "]"
        return label(
            item("game_of_life_halting", "", f"Initial board:\n{board}", simulation_steps=9)
        )

    assert (halts("00000", "01110", "00000"), halts("01000", "00100", "00010")) == ("False", "True")


@pytest.mark.parametrize(
    ("task", "index", "stored", "right"),
    [
        ("basic_arithmetic", 111, "-1", "-1/27"),
        ("family_relationships", 5, "father-in-law", "daughter-in-law"),
        ("time_intervals", 3, "01:29:27.345", "01:29:27.346"),
        ("time_intervals", 32, "23 days, 00:00", "23 days, 15:53"),
        ("tsumego", 25, "D5", "A7"),
        (
            "sentence_reordering",
            2,
            "For ages the the energy developed by falls went unutilized.",
            "For ages the energy developed by the falls went unutilized.",
        ),
    ],
)
def test_wrong_labels_are_corrected(local, task, index, stored, right):
    start = local.reset(f"rg/{task}", seed=0, item={"seed": 42, "index": index})
    wrong = local.step(start, stored)
    assert (wrong.success, wrong.view.info["library_score"]) == (False, 1.0)
    assert local.step(start, right).success


def test_a_word_problem_is_not_rounded_down(local):
    for index in range(500):
        start = local.reset("rg/gsm_symbolic", seed=0, item={"seed": 42, "index": index})
        if "John has 11 tubes of red paint and 13 tubes" in start.view.prompt:
            break
    assert [local.step(start, text).success for text in ("44", "44.5")] == [False, True]


def test_a_mahjong_run_counts_beside_a_pair():
    rounds = [{"cards": "ABBXYC", "add": "C", "remove": "Q"}]
    assert label(item("mahjong_puzzle", "Pass", rounds=rounds)) == "Chi"


@pytest.mark.parametrize("text", ["9" * 5000, "2 3", "1+" * 20_000 + "1", "1/0"], ids=range(4))
def test_arithmetic_past_the_limits_is_unreadable(text):
    with pytest.raises(Unreadable):
        reading.exact_value(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [("6/2(1+2)", 9), ("(" * 2000 + "1" + ")" * 2000, 1), ("1+" * 2000 + "1", 2001)],
    ids=range(3),
)
def test_tasks_read_arithmetic_as_data_sets_do(text, value):
    assert reading.exact_value(text) == value


SCRAPS = [*"0129()[]{}-+*/^.,:'\" \nxQ¬∧²", "sin", "log", "e", "fill A", "box_red", "٣", "\x00"]


@given(st.lists(st.sampled_from(SCRAPS), min_size=1, max_size=12).map("".join))
def test_no_judge_raises_or_leaves_the_unit_range(text):
    assert all(0 <= score(problem, text) <= 1 for problem, _, _ in CASES)
