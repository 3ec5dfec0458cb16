"""Writing and applying diffs, restyling them, and reading replies that carry a script."""

import json
import random
import subprocess

import pytest

from forgerl_envs.forge.game.moves import Move, Order
from forgerl_envs.forge.game.script_moves import read_order_with_script
from forgerl_envs.forge.project.changes.diffs import apply_diff, carried, write_diff
from forgerl_envs.forge.project.changes.restyling import restyled
from forgerl_envs.keyed import Key

ADDED = """
def tally(values, limit):
    # Count the small ones.
    count = 0
    for value in values:
        if value is None or value == "":
            continue
        if value < limit:
            count += 1
        else:
            count -= 2
    sign = count if limit else None
    return str([sign, f"{count < 3}"])
"""
SCRIPT = "from shop import total\nif total([]):\n    print('accept')\nassert total([]) == 0"
BLOCK = f"```python\n{SCRIPT}\n```"


def test_a_diff_gives_the_new_files_here_and_under_git(tmp_path):
    rng = random.Random(0)
    words = ["a", "b", "", "-- a/x", "++ b/x", "@@ -1,1 +1,1 @@", "    def f():"]
    for _ in range(40):
        before = {name: rng.choices(words, k=rng.randint(6, 40)) for name in ("x.py", "y.py")}
        after = {
            name: [new for line in lines for new in rng.choice([[line]] * 8 + [[], [line, "c"]])]
            for name, lines in before.items()
        }
        old, new = (
            {name: "\n".join([*lines, *"12345", ""]) for name, lines in side.items()}
            for side in (before, after)
        )
        diff = write_diff(old, new)
        assert apply_diff(old, diff) == new
        for name, text in old.items():
            (tmp_path / name).write_text(text)
        subprocess.run(
            ["git", "apply", "--allow-empty"], input=diff.encode(), cwd=tmp_path, check=True
        )
        assert {name: (tmp_path / name).read_text() for name in new} == new


def test_an_edit_is_carried_only_to_lines_that_are_still_there():
    base, edited = "a = 1\nb = 2\nc = 3\nd = 4\n", "a = 0\nb = 2\nc = 0\nd = 4\n"
    later = "z = 9\na = 1\nb = 2\nc = 33\nd = 4\n"
    assert carried(base, edited, later) == "z = 9\na = 0\nb = 2\nc = 33\nd = 4\n"


def test_restyling_varies_the_new_lines_and_keeps_what_they_do():
    before = "def old(a):\n    return abs(a < 1)\n"
    texts = {restyled(before, before + ADDED, Key().fold(n)) for n in range(40)}
    assert len(texts) > 30
    for text in texts:
        assert text.startswith(before)
        exec(text, names := {})
        assert names["tally"]([1, None, 2, "", 3, 9], 5) == "[1, 'True']"
        assert names["tally"]([1], 0) == "[None, 'True']"


@pytest.mark.parametrize(
    ("reply", "order"),
    [
        (f"run\n{BLOCK}", Order(Move.RUN)),
        (f"I should accept or test.\n\n**Move:** `run T2`\n\n{BLOCK}\n", Order(Move.RUN, "T2")),
        (f"{BLOCK}\nMove: run", Order(Move.RUN)),
        (f"Run this script:\r\n{BLOCK}".replace("\n", "\r\n"), Order(Move.RUN)),
        (f"```\nrun\n{SCRIPT}\n```", Order(Move.RUN)),
        (f"run:\n{SCRIPT}", Order(Move.RUN)),
        (f"<think>coder\n```python\nx = 1\n```</think>run\n{BLOCK}", Order(Move.RUN)),
        (f"It has\n```python\nx = 1\n```\nMove: run\n{BLOCK}", Order(Move.RUN)),
        (f"run\n{BLOCK}\nIf it passes, I will accept.", Order(Move.RUN)),
        (json.dumps({"move": "run", "task": "T3", "script": SCRIPT}), Order(Move.RUN, "T3")),
        (json.dumps({"action": f"run\n{BLOCK}"}), Order(Move.RUN)),
        (f"coder T2: it raises\n{BLOCK}", Order(Move.CODER, "T2", "it raises")),
        (f"The list is empty.\nMove: coder\n{BLOCK}", Order(Move.CODER)),
        (f"coder: it raises\n{SCRIPT}", Order(Move.CODER, note="it raises")),
        (json.dumps({"move": "coder", "proof": BLOCK}), Order(Move.CODER)),
    ],
)
def test_a_script_is_read_as_models_write_it(reply, order):
    assert read_order_with_script(reply) == order._replace(script=SCRIPT)


@pytest.mark.parametrize(
    ("reply", "order"),
    [
        ("run the reviewer", Order(Move.REVIEWER)),
        ("run qa", Order(Move.QA)),
        ("```\naccept\n```", Order(Move.ACCEPT)),
        (f"I could:\nrun\n{BLOCK}\nBut it is sound.\nMove: accept", Order(Move.ACCEPT)),
        ("coder: mind the empty list", Order(Move.CODER, note="mind the empty list")),
        ("inspect shop/cart.py:10-25", Order(Move.INSPECT, path="shop/cart.py:10-25")),
        (BLOCK, None),
    ],
)
def test_other_moves_are_read_as_before(reply, order):
    assert read_order_with_script(reply) == order
