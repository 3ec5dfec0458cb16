"""A small project with a history, added and exported by the real commands."""

import subprocess

from support import run_forgerl

PROJECT = """[project]
name = "halves"
version = "1.0"
dependencies = {dependencies}
scripts = {{halves = "halves:main"}}
"""
FIRST = '''def half(n):
    """Half of the number, rounded down."""
    return n // 2


def main():
    """Print half of 84."""
    print(half(84))
'''
TESTS = """import subprocess

import halves


def test_even():
    assert halves.half(4) == 2


def test_odd():
    assert halves.half(7) == 3


def test_the_command():
    assert subprocess.check_output(["halves"]) == b"42\\n"
"""
NEGATIVE = """

def test_minus_seven():
    assert halves.half(-7) == -3


def test_minus_nine():
    assert halves.half(-9) == -4
"""


def exported(folder, dependencies=()):
    """The export's folder. The data folder, `data`, lies beside it."""
    second = FIRST.replace("n // 2", "-(-n // 2) if n < 0 else n // 2").replace("down", "to zero")
    imports = "".join(f"import {name}\n" for name in dependencies)
    commits = {
        "Start": (FIRST, TESTS),
        "Round the half of a negative number towards zero": (second, TESTS + NEGATIVE),
    }
    source = folder / "halves"
    for name in ("src/halves", "tests"):
        (source / name).mkdir(parents=True)
    (source / "pyproject.toml").write_text(PROJECT.format(dependencies=list(dependencies)))
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.run([*git, "init", "--quiet"], check=True)
    for message, (code, tests) in commits.items():
        (source / "src/halves/__init__.py").write_text(imports + code)
        (source / "tests/test_halves.py").write_text(tests)
        subprocess.run([*git, "add", "."], check=True)
        subprocess.run([*git, "commit", "--quiet", "--message", message], check=True)
    for command in (["add", source], ["export", "halves", "--output", folder / "tasks"]):
        done = run_forgerl("repo", *command, "--data-dir", folder / "data")
        assert done.returncode == 0, done.stderr
    return folder / "tasks"
