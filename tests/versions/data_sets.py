"""A small data set for each judge. Every row comes with replies, right and wrong, to try on it."""

import json
import tempfile
from functools import cache
from pathlib import Path

from forgerl_envs.data import load_dataset


def boxed(answer, *others):
    return {"answer": answer}, [rf"So it is $\boxed{{{other}}}$." for other in others]


def plain(answer, *replies, **columns):
    return {"answer": answer, **columns}, replies


ADD = "def add(a, b):\n    return a + b"
ECHO = "print(2 * int(input()))"
PLANETS = ["Mars", "Venus", "Jupiter", "Saturn"]
ROWS = {
    "math": [
        plain(1018, "$1,018", "1018.0", "She sells 9.\nShe makes $1,018 a day.", "1,019", "1.018"),
        plain(-7, "−7", "#### -7", "7", "It is -7 or 7.", "**Answer:** -7 degrees"),
        plain(0.25, "1/4", "25%", ".25", r"\frac{1}{4}", "0.3", "2.5e-1"),
        plain(12, "twelve", "12 apples", "3 * 4 = 12", "<think>12</think>13", "120"),
        boxed(r"\frac{1}{2}", "0.5", "1/2", r"\dfrac12", r"\frac{2}{4}", "2^{-1}", "0.51", "2"),
        boxed(r"2\sqrt{2}", r"\sqrt{8}", "2^{3/2}", "2.83", "sqrt(8)", r"\sqrt{2}"),
        boxed("x^2+2x+1", "(x+1)^2", "1 + 2x + x**2", "x^2+1", "(y+1)^2"),
        boxed("(1, 2)", "(1,2)", "(2, 1)", r"\left(1, \frac{4}{2}\right)", "[1, 2]"),
        boxed(r"\{1, 2, 3\}", r"\{3, 2, 1\}", "1, 2, 3", r"\{1, 2\}"),
        boxed(r"[0, \infty)", r"[0,\infty)", r"(0, \infty)", r"x \ge 0"),
        boxed(r"\frac{\pi}{4}", r"\pi/4", "π/4", r"45^\circ", "0.785"),
        boxed(r"5\text{ cm}", "5", "5 cm", r"5\text{ m}", "50"),
        boxed("y = 2x + 3", "2x + 3", "y - 3 = 2x", "y = 3x + 2"),
        boxed("3 + 4i", "4i + 3", "3 - 4i", "5"),
        boxed("120", "5!", r"\binom{10}{3}", r"1.2 \times 10^2", r"\log_2 8"),
        boxed(r"1\frac{1}{2}", "3/2", "1.5", "1/2"),
        boxed(r"\begin{pmatrix} 1 \\ 2 \end{pmatrix}", r"\begin{bmatrix}1\\2\end{bmatrix}", "3"),
        boxed("1", "6/2(1+2)", r"\sin^2 x + \cos^2 x", "1/0", "9^9^9^9"),
    ],
    "choice": [
        plain("C", "c", "(C)", "C. Jupiter", "Jupiter", "B", "A or C", choices=PLANETS),
        plain("A", "Mars", "It is Mars.", "Not Venus, but Mars.", "Saturn", choices=PLANETS),
    ],
    "text": [
        plain("Paris", "paris", "Paris.", "**Paris**", "It is Paris.", "Lyon", "Paris or Lyon"),
        plain("New York", "new  york", '"New York"', "York", "Answer: New York"),
    ],
    "code": [
        (
            {"tests": "assert add(1, 2) == 3\nassert add(0, 0) == 0", "solution": ADD},
            [ADD, f"~~~py\n{ADD}\n~~~\n```\nadd(1, 2)\n```", f"```python\n{ADD[:-1]}a\n```"],
        ),
        (
            {"tests": {"inputs": ["1\n", "4\n"], "outputs": ["2\n", "8\n"]}, "solution": ECHO},
            [ECHO, f"```python\n{ECHO}", "```python\nprint(2)\n```"],
        ),
    ],
}


@cache
def serve(judge):
    """Serve `data/pinned-<judge>` in this process."""
    rows = [{"question": f"Question {n}?", **row} for n, (row, _) in enumerate(ROWS[judge])]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        description = Path(folder, "rows.yaml")
        description.write_text(f"source: rows.jsonl\njudge: {judge}\nsplit: train\n")
        load_dataset(f"pinned-{judge}={description}")
