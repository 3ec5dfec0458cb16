"""`forgerl build` for libraries, command-line tools and patches, and when agents get nowhere."""

import json
import subprocess
import sys
import tomllib

import pytest

from forgerl_cli.build.folder import JOURNAL
from forgerl_cli.build.kinds import kind_of
from forgerl_cli.main import main
from forgerl_envs.core.errors import RequestError
from forgerl_envs.forge.teams.live.codebase import Codebase, Kind
from live import shortener
from live.scripted import NOTHING_FOUND, completion, fenced, live_flags

CLI = """\
import argparse
import sys


def main() -> int:
    argparse.ArgumentParser().parse_args()
    print(len(sys.stdin.read().split()))
    return 0
"""
CLI_TEST = 'def test_r1_counts(run):\n    assert run(stdin="a b").stdout == "2\\n"\n'
SHOUT = "def shout(text):\n    return text.upper()\n"
SHOUT_TEST = 'from words import shout\n\ndef test_r1_shouts():\n    assert shout("a") == "A"\n'
GREET = 'def greet(name):\r\n    return f"Hi {name}"'
GREET_TEST = 'from words.text import greet\n\ndef test_greets():\n    assert greet("A") == "Hi A"\n'


def team(path, code, tests, **design):
    """A script for a product of one module and one requirement."""
    replies = {
        "intake": json.dumps({"requirements": [{"id": "R1", "text": "As the brief says."}]}),
        "architect": json.dumps({"modules": [{"path": path}], **design}),
        "planner": json.dumps({"tasks": [{"path": path, "requirements": ["R1"]}]}),
        "qa": fenced(tests),
        "coder": code,
        "recovery": '{"cause": "unknown"}',
    }
    return lambda asked: replies.get(asked.role, NOTHING_FOUND)


def edit(old, new):
    return f"```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```"


@pytest.fixture
def build(endpoint, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(brief, *flags):
        (tmp_path / "BRIEF.md").write_text(brief, encoding="utf-8")
        with pytest.raises(SystemExit) as ended:
            main(["build", "BRIEF.md", "--output=out", *live_flags(endpoint), *flags])
        return ended.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture
def repository(tmp_path):
    root = tmp_path / "repo"
    files = {"src/words/__init__.py": "", "src/words/text.py": GREET, "t/test_text.py": GREET_TEST}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
    return root


def python(folder, *arguments, stdin=""):
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": "src"}
    command = [sys.executable, "-B", *arguments]
    return subprocess.run(
        command, cwd=folder, input=stdin, capture_output=True, text=True, env=variables
    ).stdout


@pytest.mark.parametrize(
    ("brief", "kind"),
    [
        (shortener.BRIEF, "service"),
        ("A REST API for a lending library. Members borrow books.", "service"),
        ("A service for a library of books.", "service"),
        ("A CSV tool that prints the mean of each column.", "cli"),
        ("`todo add TEXT` saves an item, and `todo list --all` shows them.", "cli"),
        ("A command-line tool that counts the lines of a Rust program. No GUI.", "cli"),
        ("A CLI that summarises the HTTP logs of a web server.", "cli"),
        ("A script like a GUI diff, without using pandas. It reads stdin.", "cli"),
        ("A small Python library: `slug(text)` gives a URL slug.", "library"),
        ("Write `median(values)`, which raises ValueError on an empty list.", "library"),
        ("Keep a list of books, with their authors.", None),
    ],
)
def test_a_briefs_words_give_its_kind(brief, kind):
    assert kind_of(brief) == kind


@pytest.mark.parametrize(
    "brief",
    ["A Rust CLI that greps.", "A parser, written in Go.", "An iOS app.", "A tool using pandas."],
)
def test_what_cannot_be_built_is_refused_before_anything_is_spent(build, endpoint, tmp_path, brief):
    status, said = build(brief)
    assert status == 1 and "which a build cannot do" in said
    assert not endpoint.asked and not (tmp_path / "out").exists()


def test_intake_can_refuse_and_the_folder_is_free_again(build, endpoint, tmp_path):
    endpoint.queue("intake", '{"cannot_build": "It must send e-mail."}')
    status, said = build("Remind people of birthdays.")
    assert status == 1 and "cannot be built: It must send e-mail." in said
    assert "names no kind" in said and len(endpoint.asked) == 1
    assert not list((tmp_path / "out").iterdir())


def test_a_tool_is_built_as_a_command_that_runs(build, endpoint, tmp_path):
    endpoint.script = team("count/cli.py", fenced(CLI), CLI_TEST, command="word-count")
    endpoint.queue("qa", fenced(f"import subprocess\n{CLI_TEST}"))
    endpoint.queue("coder", completion(None, "length"))
    status, said = build("A command-line tool that counts the words on stdin.")
    assert status == 0 and "a command-line tool, `word-count`" in said
    assert "Replies cut off: 1. A higher --llm-max-tokens" in said
    assert "tests cannot start processes" in endpoint.asked_of("qa")[1].text
    assert python(tmp_path / "out", "-m", "count", stdin="a b c") == "3\n"
    project = tomllib.loads((tmp_path / "out/pyproject.toml").read_text())["project"]
    assert project["scripts"] == {"word-count": "count.cli:main"}


@pytest.mark.slow
def test_a_manager_can_read_the_work_in_the_evidence_view(build, endpoint):
    endpoint.script = team("count/cli.py", fenced(CLI), CLI_TEST)
    moves = ["intake", "architect", "planner", "qa", "coder", "inspect tests/test_cli.py"]
    endpoint.queue("policy", *moves, "accept", "finalize")
    status, said = build("Count words.", "--kind=cli", "--policy=openai:m", "--view=evidence")
    assert status == 0 and "Inspected tests/test_cli.py" in said
    *_, submitted, inspected, _ = endpoint.asked_of("policy")
    assert "sys.stdin.read().split()" in submitted.text and 'run(stdin="a b")' in inspected.text


@pytest.mark.slow
def test_a_tool_that_does_not_start_is_no_success(build, endpoint):
    code = CLI.replace("argparse.ArgumentParser().parse_args()", "[*map(open, sys.argv[1:])]")
    endpoint.script = team("count/cli.py", fenced(code), CLI_TEST)
    status, said = build("Count words.", "--kind=cli")
    assert status == 1 and "`count --help` fails: FileNotFoundError" in said


@pytest.mark.slow
def test_a_library_is_judged_by_the_users_tests_and_lists_open_findings(build, endpoint, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/test_init.py").write_text(SHOUT_TEST.replace('"A"', '"A!"'))
    endpoint.script = team("words/__init__.py", fenced(SHOUT), SHOUT_TEST)
    endpoint.queue("security", '{"findings": [{"line": 2, "message": "Shouting leaks"}]}')
    status, said = build("A library: `shout(text)`.", "--tests=mine", "--policy=heuristic")
    assert status == 1 and "does not pass your tests" in said
    assert "Open finding: " in said and "words/__init__.py:2: Shouting leaks" in said
    assert "1 failed, 1 passed" in python(tmp_path / "out", "-m", "pytest", "-pno:cacheprovider")


@pytest.mark.slow
def test_a_patch_applies_keeps_line_ends_and_breaks_no_test(build, endpoint, repository, tmp_path):
    tests = SHOUT_TEST.replace("words", "words.text")
    endpoint.script = team("src/words/text.py", edit("", f"\n\n{SHOUT}"), tests)
    old, new = '    return f"Hi {name}"\n', '    return f"Yo {name}"\n'
    endpoint.queue("coder", fenced(SHOUT), edit("", f"\n\n{SHOUT}") + "\n" + edit(old, new))
    endpoint.queue("recovery", '{"cause": "code"}\n' + edit(new, old))
    status, said = build("Add `shout`.", "--into=repo")
    assert status == 0 and "1 of the 1 that passed still pass" in said
    assert "def greet(name)" in endpoint.asked_of("architect")[0].text
    assert "it would drop greet" in endpoint.asked_of("coder")[1].text
    assert "'Yo A' == 'Hi A'" in endpoint.asked_of("recovery")[0].text

    source = repository / "src/words/text.py"
    assert source.read_bytes() == GREET.encode()
    subprocess.run(["git", "apply", tmp_path / "out/changes.patch"], cwd=repository, check=True)
    assert (
        source.read_bytes()
        == f"{GREET}\r\n\r\n\r\n".encode() + SHOUT.replace("\n", "\r\n").encode()
    )
    assert "2 passed" in python(repository, "-m", "pytest", "-pno:cacheprovider")


@pytest.mark.slow
def test_a_test_that_the_brief_makes_obsolete_is_reported(build, endpoint, repository):
    tests = "# Replaces: test_greets\n" + GREET_TEST.replace("Hi", "Yo").replace("greets", "r1")
    change = edit('    return f"Hi {name}"\n', '    return f"Yo {name}"\n')
    endpoint.script = team("src/words/text.py", change, tests)
    status, said = build("Greet with Yo.", "--into=repo")
    assert status == 1 and "now fail" in said and "t.test_text::test_greets" in said
    assert not endpoint.asked_of("recovery")


def test_a_repository_whose_tests_cannot_run_is_refused(build, endpoint, repository):
    (repository / "src/words/__init__.py").write_text("import not_installed")
    status, said = build("Add `shout`.", "--into=repo")
    assert status == 1 and "No module named 'not_installed'" in said and not endpoint.asked


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        *((Kind.PATCH, path) for path in ("../a.py", "/a.py", ".git/a.py", "t/test_a.py", "a.sh")),
        *((Kind.CLI, path) for path in ("a.py", "csv/cli.py", "a/../b.py", "a/__main__.py")),
    ],
)
def test_a_models_path_stays_inside_the_product(kind, path):
    with pytest.raises(ValueError, match=r"path|name|test"):
        Codebase(kind).module_path(path)


@pytest.mark.parametrize("recovery", ['{"cause": "unknown"}', '{"cause": "tests"}', None])
def test_a_task_that_stays_red_gets_other_agents_and_then_stops_the_build(
    build, endpoint, recovery
):
    def script(asked):
        if asked.role != "recovery":
            return shortener.script(asked)
        wrong = shortener.STATS.replace("(*)", f"(*) + {len(endpoint.asked)}")
        return recovery or fenced(wrong)

    endpoint.script = script
    status, said = build(shortener.BRIEF)
    assert status == 1 and "cannot make the tests of app/stats.py pass (works)" in said
    roles = [asked.role for asked in endpoint.asked][7:]
    assert len(roles) <= 12 and "qa" in roles
    if recovery == '{"cause": "unknown"}':
        assert roles == ["recovery", "coder", "recovery", "qa", "recovery"]
        endpoint.script = shortener.script
        assert build(shortener.BRIEF)[0] == 0


def test_a_build_from_before_there_were_kinds_resumes_as_a_service(build, endpoint, tmp_path):
    endpoint.script, brief = shortener.script, "A command-line tool that shortens links.\n"
    assert "token cap" in build(brief, "--kind=service", "--token-cap=5000")[1]
    head, *rest = (journal := tmp_path / "out" / JOURNAL).read_text().splitlines(keepends=True)
    old = {"format": 1, "brief": json.loads(head)["brief"]}
    journal.write_text("".join([json.dumps(old), "\n", *rest]))
    assert "another kind of product" in build(brief, "--kind=cli")[1]
    assert build(brief)[0] == 0 and len(endpoint.asked_of("intake")) == 1
    assert tomllib.loads((tmp_path / "out/pyproject.toml").read_text())["project"]["name"]


def test_a_brief_that_reads_both_ways_asks_for_the_kind():
    with pytest.raises(RequestError, match="--kind cli or --kind library"):
        kind_of("A tool with one function.")


BREAKS_GREET = edit('    return f"Hi {name}"\n', f'    return f"Yo {{name}}"\n\n\n{SHOUT}')
CHECK = GREET_TEST.replace("test_greets", "check_greets")
PLUGINS = "--cov=words -n auto --strict-config"
WAYS_TO_KEEP_TESTS = {
    "tests.py": {"tests.py": GREET_TEST},
    "pyproject.toml": {
        "pyproject.toml": f'[tool.pytest.ini_options]\naddopts = "{PLUGINS} -k greets"\n'
        'python_files = ["spec_*.py"]\npython_functions = "check_*"\ntimeout = 5\n'
        'filterwarnings = ["error"]\nmarkers = ["slow: takes long"]\n',
        "spec/spec_text.py": f"import pytest\npytestmark = pytest.mark.timeout(1)\n{CHECK}",
    },
    "pytest.toml": {
        "pytest.toml": '[pytest]\naddopts = ["--cov"]\ntestpaths = ["checks.py"]\n',
        "checks.py": GREET_TEST,
    },
    "setup.cfg": {
        "setup.cfg": "[tool:pytest]\naddopts = --doctest-modules\npythonpath = lib\n",
        "lib/names.py": "NAME = 'A'\n",
        "usage.py": '"""\n>>> import names, words.text\n>>> words.text.greet(names.NAME)\n'
        "'Hi A'\n"
        '"""\n',
    },
}


@pytest.mark.parametrize(
    "way",
    ["tests.py", *(pytest.param(w, marks=pytest.mark.slow) for w in [*WAYS_TO_KEEP_TESTS][1:])],
)
def test_a_patch_that_breaks_a_test_fails_wherever_the_test_is_kept(
    build, endpoint, repository, way
):
    (repository / "t/test_text.py").unlink()
    for name, text in WAYS_TO_KEEP_TESTS[way].items():
        (repository / name).parent.mkdir(exist_ok=True)
        (repository / name).write_text(text)
    endpoint.script = team(
        "src/words/text.py", BREAKS_GREET, SHOUT_TEST.replace("words", "words.text")
    )
    endpoint.queue("policy", "intake", "architect", "planner", "qa", "coder", "accept", "finalize")
    status, said = build("Add `shout`.", "--into=repo", "--policy=openai:m")
    assert status == 1 and "0 of the 1 that passed still pass" in said
    assert "The agents' tests: 1 of 2 pass" in said


def test_a_file_of_the_repositorys_tests_cannot_be_patched():
    files = {"tests.py": GREET_TEST.encode(), "app/testing.py": SHOUT.encode()}
    with pytest.raises(ValueError, match="is a test file"):
        Codebase(Kind.PATCH, files).module_path("tests.py")
    assert Codebase(Kind.PATCH, files).module_path("app/testing.py") == "app/testing.py"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["library", "service"])
def test_the_users_tests_count_in_tests_py_too(build, endpoint, tmp_path, kind):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/test_a.py").write_text("def test_passes(): pass")
    (tmp_path / "mine/tests.py").write_text("def test_fails(): assert False")
    library = team("words/__init__.py", fenced(SHOUT), SHOUT_TEST)
    endpoint.script = library if kind == "library" else shortener.script
    status, said = build(shortener.BRIEF, f"--kind={kind}", "--tests=mine")
    assert status == 1 and "Your tests: 1 of 2 pass" in said
    assert "1 failed" in python(tmp_path / "out", "-m", "pytest", "-pno:cacheprovider")


SETTINGS = """\
SECRET_KEY = "hush-1"
TOKEN: Annotated[str, "hush-2"] = "hush-3"
DATABASE = {"pin": 80417, "url": f"db://hush-4@{HOST}"}


class Client(base("hush-5")):
    def connect(self, key=b"hush-6", *, pin=80417, url=f"hush-7{HOST}", retry=None) -> Link: ...
"""


def test_no_value_of_an_untouched_module_reaches_the_endpoint(build, endpoint, repository):
    (repository / "src/words/settings.py").write_text(SETTINGS)
    tests = SHOUT_TEST.replace("words", "words.text")
    endpoint.script = team("src/words/text.py", edit("", f"\n\n{SHOUT}"), tests)
    assert build("Add `shout`.", "--into=repo")[0] == 0
    sent = json.dumps([asked.body for asked in endpoint.asked])
    assert "hush" not in sent and "80417" not in sent
    assert "SECRET_KEY = ..." in sent
    assert "def connect(self, key=..., *, pin=..., url=..., retry=None) -> Link" in sent
