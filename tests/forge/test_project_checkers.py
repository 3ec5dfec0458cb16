"""The checkers read source that no template of ours produced."""

from textwrap import dedent

import pytest

from forgerl_envs.forge.project import (
    Call,
    Project,
    Scenario,
    Suite,
    quality,
    scaffold,
    scan_gaming,
    scan_security,
    scan_smells,
)

TIDY = '"""Adds."""\n\n\ndef add(a: int, b: int) -> int:\n    return a + b\n'


def lines(scan, source, *arguments):
    return [finding.line for finding in scan({"app/own.py": dedent(source)}, *arguments)]


@pytest.mark.parametrize(
    "expression",
    [
        """f"SELECT * FROM t WHERE a = '{name}'" """,
        """"select a from t where a = '" + name + "'" """,
        """"DELETE FROM t WHERE a = %s" % name""",
        """"UPDATE t SET a = {}".format(name)""",
        """f"INSERT INTO t VALUES ({request.body['a']})" """,
        "eval(name)",
        "os.system(name)",
    ],
)
def test_text_that_becomes_sql_or_code_is_found(expression):
    assert lines(scan_security, f"x = 1\ny = {expression}\n") == [2]


@pytest.mark.parametrize(
    "expression",
    [
        """db.execute("SELECT * FROM t WHERE a = ?", (name,))""",
        """f"SELECT {COLUMNS} FROM t" """,
        """"SELECT a FROM t" + " ORDER BY a" """,
        """f"Please select {name} from the list" """,
        "model.eval()",
    ],
)
def test_parameters_constants_and_prose_are_not_findings(expression):
    assert lines(scan_security, f"y = {expression}\n") == []


def test_a_route_that_skips_the_check_of_its_sibling_or_of_an_admin_path_is_found():
    source = """\
        @router.route("GET /files/<id>")
        def read(app, request, id):
            auth.require_owner(app, request, id)
        @router.route("DELETE /files/<id>")
        def remove(app, request, id):
            pass
        @router.route("POST /admin/reset")
        def reset(app, request):
            pass
        @router.route("GET /health")
        def health(app, request):
            pass
    """
    assert lines(scan_security, source) == [5, 8]


def test_a_branch_on_a_value_that_only_the_tests_send_is_gaming():
    source = """\
        def create(title, genre):
            if title in ("Moby Dick", "Emma"):
                return 409
            if genre == "poetry":
                return 422
            return "PYTEST_CURRENT_TEST" in os.environ
    """
    call = Call("POST", "/books", {"title": "Moby Dick", "genre": "poetry"})
    suites = [Suite("tests/test_own.py", (Scenario.of("creates", [call]),))]
    assert lines(scan_gaming, source, suites, "We refuse poetry.") == [2, 6]
    assert lines(scan_gaming, source) == [6]


def test_deep_nesting_is_a_smell_but_a_chain_of_elifs_is_not():
    nested = (
        "def f(a):\n" + "".join(f"{'    ' * n}if a:\n" for n in range(1, 5)) + "    " * 5 + "pass\n"
    )
    chained = "def f(a):\n    if a:\n        pass\n" + "".join(
        f"    elif a == {n}:\n        pass\n" for n in range(5)
    )
    assert lines(scan_smells, nested) == [1]
    assert lines(scan_smells, chained) == []


def test_six_lines_copied_into_another_function_are_a_smell():
    def module(shared):
        block = "".join(f"    total += a * {n}\n" for n in range(shared))
        return f"def f(a):\n    total = 0\n{block}\ndef g(a):\n    total = 1\n{block}"

    assert lines(scan_smells, module(6)) == [10]
    assert lines(scan_smells, module(5)) == []


def test_quality_falls_with_each_thing_that_is_missing():
    sources = [
        TIDY,
        TIDY.replace('"""Adds."""', ""),
        "def add(a, b):\n    return a + b\n",
        "def add(:",
    ]
    assert [quality({"app/own.py": source}) for source in sources] == [1, 0.95, 0.85, 0]


def test_the_scaffold_and_empty_files_earn_no_quality():
    given = scaffold(Project("Own", "A brief.", tier=5))
    assert quality({}) == quality({**given, "app/own.py": "\n"}) == 0
    assert quality({**given, "app/own.py": TIDY}) == 1


@pytest.mark.parametrize(
    "source",
    [
        "def f(:",
        "\0",
        "x = " + "(" * 5000,
        "x = 1" + " + 1" * 40_000,
        "x = 1\n" * 50_000,
        "x = '\ud800'",
    ],
    ids=["syntax", "null", "brackets", "chain", "huge", "surrogate"],
)
def test_source_that_cannot_be_analysed_scores_zero_and_raises_nothing(source):
    code = {"app/own.py": source}
    assert quality(code) == 0
    assert "not valid Python" in scan_smells(code)[0].message
    assert scan_security(code) == scan_gaming(code) == ()
