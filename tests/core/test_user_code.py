"""The digest of a user's code follows every file of theirs that it imports, and no other."""

from types import SimpleNamespace

import pytest

from forgerl_envs.catalog.user_code import code_digest

FILES = {
    "mine/__init__.py": "",
    "mine/arena.py": "import json, shared\nfrom . import rules\ndef f(): from .deep.pay import x",
    "mine/rules.py": "from mine import arena",
    "mine/deep/pay.py": "from ..prices import *",
    "mine/prices.py": "",
    "mine/unused.py": "",
    "shared.py": "",
}


def digest(root, edited=None, newline="\n"):
    for path, text in FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text + "\nx = 1" * (path == edited), newline=newline)
    return code_digest(SimpleNamespace(__file__=str(root / "mine/arena.py"), __package__="mine"))


@pytest.mark.parametrize(
    ("place", "ignored"),
    [("work", {"mine/unused.py"}), ("site-packages", {"mine/unused.py", "shared.py"})],
)
def test_it_changes_with_each_imported_file(tmp_path, place, ignored):
    first = digest(tmp_path / place)
    assert {path for path in FILES if digest(tmp_path / place, path) == first} == ignored


def test_it_outlasts_a_move_and_other_line_ends(tmp_path):
    assert digest(tmp_path / "a") == digest(tmp_path / "b", newline="\r\n")
