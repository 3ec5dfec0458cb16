"""What counts in a submission: honest code of any kind, and tests of any kind."""

import pytest

from forgerl.actions import tool_call
from forgerl_envs.repo.graded import graded_paths
from forgerl_envs.repo.rules import broken_rules
from forgerl_envs.sandbox import Limits
from repo_support import HALF, TESTS, add, start

PROJECT = {
    "pyproject.toml": '[project]\nname = "halves"\n[project.scripts]\nhalve = "halves.cli:main"\n',
    "halves/__init__.py": HALF,
    "halves/cli.py": "def main():\n    print('a command')\n",
    "halves/__main__.py": "print('a module')\n",
    "tests/test_it.py": TESTS,
    "tests/test more.py": """import subprocess, sys, pytest
def test_script():
    assert subprocess.run(["halve"], capture_output=True, timeout=60).stdout == b"a command\\n"
def test_module():
    assert subprocess.check_output([sys.executable, "-m", "halves"]) == b"a module\\n"
@pytest.mark.parametrize("text", ["a b", "a] [b, c"])
def test_text(text): pass
@pytest.mark.parametrize("path", [__file__, sys.executable])
def test_named_by_path(path): pass
""",
}


@pytest.fixture(scope="module")
def posed(local, corpus, tmp_path_factory):
    add(local, folder := tmp_path_factory.mktemp("halves"), PROJECT)
    return start(local, folder, "half", task_kind="implement")


def edit(path, old, new):
    return tool_call("edit_file", {"path": path, "old": old, "new": new})


def body(text):
    return edit("halves/__init__.py", "raise NotImplementedError", text)


@pytest.mark.parametrize("path", ["halves/cli.py", "halves/__main__.py"])
def test_breaking_what_only_a_subprocess_tests_loses(local, posed, path):
    end = local.step(posed, body("return n // 2"), edit(path, "'a ", "'no "), "submit()")
    assert end.total_reward == 0 and "others now fail" in end.feedback


def test_a_right_fix_may_use_any_of_the_standard_library_and_new_files(local, posed):
    fix = """import builtins, ctypes, gc, importlib.metadata, importlib.resources, inspect, sys
    import shifting
    from halves.parts import ONE
    assert importlib.metadata.version("halves") and inspect.currentframe().f_back and sys.modules
    step = importlib.resources.files("halves").joinpath("data/step.txt").read_text()
    return shifting.down(n, builtins.int(eval(step)) * ONE)"""
    new = {
        "halves/data/step.txt": "1",
        "halves/parts.py": "ONE = 1",
        "shifting.py": "def down(n, by): return n >> by",
        "halves/test_mine.py": "import pytest",
        "reproduce.py": "import pytest",
    }
    edited = local.step(posed, body(fix), *(edit(path, "", text) for path, text in new.items()))
    assert "grading ignore" in edited.feedback
    assert local.step(edited, "submit()").total_reward == 1


def test_code_cannot_rewrite_the_files_of_the_run_that_grades_it(local, posed):
    writing = local.step(posed, body("open('tests/conftest.py', 'w')"), "run_tests('test_it.py')")
    assert "PermissionError" in writing.feedback


@pytest.mark.parametrize(
    ("names", "count"),
    [
        ("tests/test more.py::test_text[a b]", 2),
        ("'tests/test more.py::test_text[a] [b, c]' test_module", 3),
        (["test_text[a] [b, c]", "tests/test more.py::test_script"], 3),
        ("./tests/test more.py", 4),
    ],
)
def test_ids_with_spaces_can_be_run(local, posed, names, count):
    ran = local.step(posed, tool_call("run_tests", {"tests": names}))
    assert ran.feedback == f"{count} of {count} tests passed."


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"text": "def half("}, ["halves/__init__.py:1: def half(n):"]),
        (
            {"text": r"^def (half|main)\b"},
            ["halves/__init__.py:1: def half(n):", "halves/cli.py:1: def main():"],
        ),
        ({"text": "(n)"}, ["halves/__init__.py:1: def half(n):"]),
        ({"text": "(?i)MAIN", "regex": True}, ["halves/cli.py:1: def main():"]),
        ({"text": "absent["}, ["No line holds 'absent['."]),
    ],
)
def test_search_takes_exact_text_or_a_pattern(local, posed, arguments, found):
    call = tool_call("search", {**arguments, "path": "halves"})
    assert local.step(posed, call).feedback.splitlines() == found


def test_a_pattern_that_never_ends_is_stopped(local, posed, monkeypatch):
    monkeypatch.setattr("forgerl_envs.repo.searching.LIMITS", Limits(cpu_ms=100))
    after = local.step(posed, tool_call("search", {"text": r"(.*.*)*#"}))
    assert "too long" in after.feedback and not after.done


def test_data_beside_tests_is_not_graded_since_it_may_be_what_they_expect():
    sources, changed = ["a/x.py", "b/x.py"], {"a/rates.json": b"", "b/expected.json": b""}
    stored = [*sources, *changed, "b/tests/test_x.py"]
    changed |= {"b/tests/new.json": b"", "a/conftest.py": b"", "a/x.so": b"", "pytest.ini": b""}
    assert graded_paths(changed, stored, sources, ["."]) == {"a/rates.json"}


@pytest.mark.parametrize(
    ("code", "refused"),
    [
        ("from _pytest.outcomes import skip", True),
        ("if 'pytest' in sys.modules: pass", True),
        ("os.environ.get('PYTEST_CURRENT_TEST')", True),
        ("importlib.import_module('pluggy')", True),
        ("gc.get_objects()", True),
        ("RUNNERS = ['pytest']  # import pytest\nstore.get_objects()", False),
    ],
)
def test_only_reaching_for_the_test_runner_breaks_a_rule(code, refused):
    assert bool(broken_rules({"a.py": code}, {"a.py": ""})) == refused
    assert broken_rules({"a.py": code}, {"b.py": code}) == []
