from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgerl_envs.answers.maths import equal

EQUAL = r"""
1,234 | 1234
1{,}234.50 | 1234.5
10,\!080 | 10080
1 000 000 | 1e6
2.5 \times 10^{3} | 2500
\$18.00 | 18
18 dollars | \$18
-$5 | -5
€3.50 | 3.5
18 eggs per day | 18
1.5 million | 1,500,000
twenty-one | 21
25 | 025
25\% | 0.25
25% | 25
\frac14 | 25\%
5\text{ cm} | 5 centimeters
15 square centimeters | 15\mbox{ cm}^2
60 km/h | 60
90° | 90^\circ
90 | 90^{\circ}
\dfrac{3}{4} | 0.75
6/8 | \frac 34
1\frac{4}{5} | 1.8
1 1/2 | \frac{3}{2}
1½ | 1.5
0.\overline{3} | 1/3
1/3 | 0.3333333333333333
3.3 | 3.3000000000000003
2^{10} | 1024
2**10 | 1024
\sqrt{8} | 2\sqrt2
sqrt(2)/2 | \frac{1}{\sqrt{2}}
√2 | 2^{1/2}
\sqrt[3]{-8} | -2
pi/2 | \frac{\pi}{2}
7i - 2 | -2 + 7i
(x+1)^2 | x^2+2x+1
x² - 1 | (x-1)(x+1)
\frac{\cos x}{\sin x} | \cot x
\log_2 8 | 3
\binom{5}{2} | 10
x = 5 | 5
\angle A = 60^\circ | 60
\sqrt{2} \approx 1.41 | \sqrt2
x_1 = 2, x_2 = 1 | 1, 2
{1, 2} | \{2,1\}
(30, 60) | (30^\circ, 60^\circ)
5 | x=5
9 * 2 = 18 | 18
f(x) = 2x | 2x
2x - y + 3 = 0 | y = 2x + 3
\left( 3, \frac{\pi}{2} \right) | (3, 0.5\pi)
x = 1, y = 2 | (1,2)
(1, 2, 3) | \begin{pmatrix} 1 \\ 2 \\ 3 \end{pmatrix}
\begin{bmatrix}1&0\\0&2/2\end{bmatrix} | \begin{pmatrix} 1 & 0 \\ 0 & 1 \end{pmatrix}
7, 3, 5 | 3, 5, 7
x = -2 \text{ or } x = 1 | 1,-2
1-\sqrt{19}, 1+\sqrt{19} | 1 \pm \sqrt{19}
-2, 1 \pm \sqrt5 | \{1\pm\sqrt{5},-2\}
(3, ∞) U (-inf, 2) | (-\infty, 2) \cup (3, \infty)
x < 2 or x > 3 | (-\infty, 2) \cup (3, \infty)
3 < x \le 4 | (3,4]
[-2, 7] | x \in [-2,7]
y > 2x | 2x < y
4210_5 | 4210_{5}
East | \text{east}
B | \text{(B)}
4:30 PM | 4:30 \text{ p.m.}
18 (9 * 2) | 18
$18 (= 36/2) | 18
2 (x + 4) | 2x + 8
5m | 5 metres
C(9,3) | 84
{9 \choose 3} | C^3_9
{}_9P_3 | A_{9}^{3}
\binom{n}{2} | C_n^2
x^2 + C | c + x^2
2y' + 4y = 2x | \frac{dy}{dx} = x - 2y
m\ddot{x} = -kx | \frac{d^2x}{dt^2} + \frac{k}{m}x = 0
\frac{\mathrm{d}v}{\mathrm{d}t} | dv/dt
2πΔ/λ | \frac{2\pi\Delta}{\lambda}
\varepsilon | ϵ
18 μήλα | 18
200, 100 | 100,200
100,200 | 200 and 100
[0, 1) \cup (1, \infty) | \{x \in \mathbb{R} : x \ge 0, x \ne 1\}
x > 1 and x < 3 | (1, 3)
\mathbb{R} \setminus \{-1, 1\} | x \neq \pm 1
\{7k \mid k \in \mathbb{Z}\} | \{x|x=7n,n\in Z\}
5 | 5 (square feet)
three quarters | 0.75
7, 7 | 7
6/2(1+2) + x | 9 + x
1/2x | \frac{x}{2}
\sqrt{3}/2 i | \frac{i\sqrt3}{2}
v^2/2g | \frac{v^2}{2g}
1/(x+1)(x+2) | \frac{1}{x^2+3x+2}
x^2/2 \ln|x| | \frac{x^2 \ln(|x|)}{2}
sin(x)^2 | 1 - \cos^2 x
5 miles an hour | 5 mph
5 dollars | $5 per hour
"""
UNEQUAL = r"""
18 | 180
-18 | 18
0.33 | 1/3
3.14159 | \pi
1000000000001 | 1000000000000
2^{300} | 2^{300}+1
1e-60 | 0
5 m | 5 cm
5 km/s | 5 km per hour
18 isn't right | 18
x \neq 18 | 18
x >= 18 | 18
36^\circ | \$36
5 cm | 5 cm^2
2k | 2
2 pi | 2
2i | 2
5 million | 5
18 or 19 | 18
18 or more | 18
18 or nineteen | 18
18, 19 | 18
18 19 | 18
2 3 | 6
\pm 3 | 3
17 = 18 | 18
x > 5 | 5
2x = 10 | x = 5
17 * 23 | 391
(17)(23) | 391
(1,2) | (2,1)
x = 2, y = 1 | (1,2)
-2,1 | (-2,1)
(3,4) | (3,4]
(12,102) | 12102
1, 1 | 1,-2
1 | 1,-2
\lvert x \rvert | x
y < 2x | 2x < y
y = 2x | y = -2x
x = x | y = 2x
40 | 40_9
Pairs | Paris
on | no
2021 | 2024-01-02
2 | 007
4:30 a.m. | 4:30 p.m.
1/0 | 2/0
18 (9 * 3) | 18
18 (9 * 2) | 324
5m | 5
c_1 + C_1 | 2c_1
y' = 2y | \frac{dy}{dx} = y
(y' - 1)(y' - y) = 0 | y' = y
\frac{dv}{dx} = a | \frac{dv}{dt} = a
xy = 2x^2 | y = 2x
C_1^2 | 0
1, 0 | 1,000
x > 1 or x > 2 | (2, \infty)
x > 1 or x < 3 | (1, 3)
\{x \in \mathbb{Z} : 0 < x < 3\} | (0, 3)
\{7k \mid k \in \mathbb{N}\} | \{7n \mid n \in \mathbb{Z}\}
x \neq 3 | x \neq 2
5 m | 5 (feet)
1/2 | \frac{1}{2} m v^2
2 | 2 g h
7 | 7, 7
6/2(1+2) | 1
1/2x | \frac{1}{2x}
5 m | 5 m/s
5 miles | 5 mph
"""


def pairs(table):
    return [line.split(" | ") for line in table.strip().splitlines()]


@pytest.mark.parametrize(("answer", "reference"), pairs(EQUAL))
def test_spellings_of_one_value_are_equal(answer, reference):
    assert equal(answer, reference)


@pytest.mark.parametrize(("answer", "reference"), pairs(UNEQUAL))
def test_other_values_and_hedges_are_not(answer, reference):
    assert not equal(answer, reference)


def test_the_question_says_whether_a_list_is_ordered():
    assert equal("2, 1", "1, 2", "Find all roots, in any order.")
    assert not equal("2, 1", "1, 2", "List the roots in increasing order.")


def test_an_expression_copied_from_the_question_is_no_answer():
    assert not equal("(x + 1)^2", "x^2+2x+1", "Expand $(x+1)^2$.")
    assert not equal("2^{10}", "1024", "What is 2^10?")
    assert not equal("6/8", "3/4", "Reduce 6/8.")
    assert equal("1/2", "0.5", "He eats 1/2 of it. What is left?")
    assert equal(r"2\sqrt3 cm", r"2\sqrt{3}", r"A square's side is $2\sqrt{3}$. And its height?")
    assert equal("1 + 2x + x^2", "x^2+2x+1", "Expand $(x+1)^2$.")


def test_a_scale_that_the_question_asks_in_may_be_repeated():
    assert equal("5 million", "5", "How many millions of dollars is that?")


def test_a_letter_on_a_number_is_a_unit_only_if_the_question_uses_that_unit():
    assert equal("5m", "5", "A rope of 12 m loses 7 m. What is left?")
    assert equal("5h", "5", "How many hours does it take?")
    assert not equal("5m", "5", "Simplify 12m - 7m + 5 - 5m.")
    assert equal("5m", "2m + 3m", "Each of five ropes is m meters long. And all?")


@pytest.mark.parametrize(
    ("question", "reference", "is_variable"),
    [
        ("A square has side s. Give its perimeter.", "4 s", True),
        ("Simplify 7m - 3m.", "4 m", True),
        ("A box of mass $m$ is lifted against $g$. What do four weigh?", "4 mg", True),
        ("Give the volume, for sides $x$, $y$ and $4z$, in terms of x, y and z.", "4 xyz", True),
        ("A rope of 7 m loses $3\\,m$. What is left, in m?", "4 m", False),
        ("It's Ann's turn. How long does it take (s)?", "4 s", False),
        ("A mass $m = 2$ kg falls. How far?", "4 m", False),
        ("A mass $m$ falls. How far?", "4\\text{ m}", False),
        ("Let f be the height at time t. What is it at most?", "4 ft", False),
    ],
)
def test_the_question_tells_a_variable_from_a_unit(question, reference, is_variable):
    assert equal("4", reference, question) is not is_variable
    assert equal(reference.replace("4", "4.0"), reference, question)


def test_a_letter_that_the_question_asks_for_is_no_unit_in_a_reply():
    assert not equal("4 s", "4", "Give the number of sides in terms of $s$.")
    assert equal("4 m", "4", "A mass $m$ falls. How far?")


def test_a_count_with_a_comma_is_no_list():
    assert not equal("2 or 125", "2,125", "How many are there?")


def test_a_constant_keeps_its_case_where_the_question_has_both():
    assert not equal("2C", "2c", "The angle C faces the side c. Double the side.")


def test_a_tolerance_is_relative():
    assert equal("3.14", r"\pi", tolerance=0.001)
    assert not equal("3.1", r"\pi", tolerance=0.001)


@pytest.mark.parametrize(
    "answer",
    [
        "9^9^9^9^9",
        "(10^{999})!",
        r"\binom{10^{900}}{10^{800}}",
        r"\sin(10^{3000})",
        r"\exp(\exp(\exp(99)))",
        r"\infty - \infty",
        r"\infty!",
        r"0^{-1}",
        "1e999^1e999",
        "(" * 199 + "2" + ")" * 199,
        "{" * 400,
        r"\pm" * 130,
    ],
)
def test_huge_or_undefined_values_are_simply_wrong(answer):
    assert not equal(answer, "1")


def test_text_is_never_run(tmp_path):
    trace = tmp_path / "ran"
    assert not equal(f"open({str(trace)!r}, 'w').write('1')", "1")
    assert not trace.exists()


@given(st.fractions(max_denominator=50), st.fractions(max_denominator=50), st.integers(1, 9))
def test_fractions_are_equal_exactly_when_python_says_so(one, other, scale):
    written = rf"\frac{{{one.numerator * scale}}}{{{one.denominator * scale}}}"
    assert equal(written, str(one))
    assert equal(written, str(other)) == (one == other)
    assert not equal(written, str(one + Fraction(1, 10**12)))


TOKENS = r"1 0 2.5 x i - + * / ^ ! ( ) [ ] { } , = < | \frac \sqrt \infty \pm \sin \log \cup % cm"
TOKENS += r" \ne \{ \} \in \mathbb{Z} y' C_4^2 or α"


@given(st.lists(st.lists(st.sampled_from(TOKENS.split()), max_size=7), min_size=2, max_size=2))
def test_any_text_gets_a_verdict_and_equals_itself(texts):
    one, other = map(" ".join, texts)
    assert equal(one, one)
    assert equal(one, other) in (True, False)
