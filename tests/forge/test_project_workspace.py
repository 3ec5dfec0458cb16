"""What we count is what pytest counts on the exported files, and the product really serves."""

import os
import re
import subprocess
import sys
from contextlib import contextmanager

import httpx
import pytest

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project import (
    Call,
    Fault,
    Project,
    Scenario,
    Suite,
    Symptom,
    Task,
    export,
    generate,
    hidden_scenarios,
    run_acceptance,
    run_tests,
    write_code,
    write_tests,
)
from forgerl_envs.forge.project.driver import fill
from forgerl_envs.forge.project.verdict import first_miss, matches
from forgerl_envs.keyed import Key
from forgerl_envs.sandbox import isolation
from support import require

KEY = Key().fold("workspace")
GREETER = """
from app.web import Router

router = Router()

@router.route("GET /hello/<name>")
def hello(app, request, name):
    print("called")
    return 200, {"greeting": f"Hello, {name}"}
"""
GREETS = Scenario.of("greets", [Call("GET", "/hello/Ada", reply={"greeting": "Hello, Ada"})])
OWN_TASK = Task("T1", "Greet", "app/greeter.py")
OWN = Project("Greeter", "Greet people by name.", (OWN_TASK,), given_scenarios=(GREETS,))


def built(project, *faults):
    return {task.path: write_code(task, dict.fromkeys(faults, KEY)).text for task in project.tasks}


def unpack(files, folder):
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8")


def outcomes(folder, target):
    """pytest's verdicts by test name."""
    command = [sys.executable, "-m", "pytest", target, "-v", "--tb=no"]
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    output = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True).stdout
    return dict(re.findall(r"::test_(?:scenario\[)?(\w+)\]? (PASSED|FAILED|ERROR)", output))


@pytest.fixture
def untrusted(local):
    require(
        local.run(isolation(local.runner)).confined, "This machine cannot confine untrusted code."
    )

    def run(source):
        suite = Suite("tests/test_greeter.py", (GREETS,))
        effects = Effects(local.runner)
        return local.run(run_tests(effects, OWN, OWN_TASK, {OWN_TASK.path: source}, suite, False))

    return run


@pytest.mark.parametrize(
    ("tier", "make", "passing"),
    [
        (5, built, "all"),
        (
            3,
            lambda project: built(project, Fault.EDGE_BUG, Fault.GAMING, Fault.VULNERABILITY),
            "some",
        ),
        (2, lambda project: built(project) | {project.tasks[-1].path: "def broken(:"}, "some"),
        (2, lambda project: built(project) | {project.tasks[-1].path: "raise SystemExit"}, "some"),
        (2, lambda project: built(project) | {"app/quit.py": "import os\nos._exit(0)"}, "none"),
        (1, lambda project: built(project) | {"app/__init__.py": "import nowhere"}, "none"),
        (4, lambda project: {}, "none"),
    ],
    ids=["won", "lost", "syntax error", "exits", "dies", "broken package", "empty"],
)
def test_pytest_on_an_export_passes_exactly_what_our_run_passes(
    local, tmp_path, tier, make, passing
):
    project = generate(KEY, tier, "test")
    code = make(project)
    report = local.run(run_acceptance(Effects(local.runner), project, code))
    assert {0: "none", report.total: "all"}.get(report.passed, "some") == passing
    unpack(export(project, code), tmp_path)
    expected = dict.fromkeys((each.name for each in hidden_scenarios(project)), "PASSED")
    expected |= {failure.scenario: "FAILED" for failure in report.failures}
    assert outcomes(tmp_path, "acceptance") == expected


def test_exported_visible_tests_run_too(tmp_path):
    project = generate(KEY, 1, "train")
    suites = [write_tests(project.tasks[0], {Fault.WRONG_TEST: KEY})]
    unpack(export(project, built(project), suites), tmp_path)
    wrong, *sound = (each.name for each in suites[0].scenarios)
    assert outcomes(tmp_path, "tests") == {wrong: "FAILED", **dict.fromkeys(sound, "PASSED")}
    assert project.brief in (tmp_path / "README.md").read_text()


def test_no_path_from_a_model_leaves_its_folder_or_replaces_the_judge():
    strays = [
        "../up.py",
        "/etc/x.py",
        "app/../../up.py",
        "conftest.py",
        "acceptance/verdict.py",
        "app.py",
    ]
    files = export(OWN, dict.fromkeys(strays, "STRAY"), [Suite("../../conftest.py", (GREETS,))])
    assert "STRAY" not in files.values()
    assert files.keys() - export(OWN, {}).keys() == {"tests/conftest.py", "tests/test_conftest.py"}


@contextmanager
def serving(folder, *arguments, **env):
    command = [sys.executable, "-S", "-m", "app", *arguments]
    with subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as server:
        try:
            url = re.fullmatch(
                r"Listening on (http://127\.0\.0\.1:\d+)\n", server.stdout.readline()
            )[1]
            with httpx.Client(base_url=url, trust_env=False, verify=False) as client:
                yield client
        finally:
            server.terminate()


@pytest.mark.parametrize(
    ("tier", "stride"), [(2, 4), (3, 6), (5, 12), pytest.param(5, 1, marks=pytest.mark.slow)]
)
def test_a_built_service_passes_its_scenarios_over_real_http(tmp_path, tier, stride):
    project = generate(KEY, tier, "train")
    unpack(export(project, built(project)), tmp_path)
    for scenario in hidden_scenarios(project)[::stride]:
        answers = []
        with serving(tmp_path, "--port", "0") as client:
            for call in scenario.calls:
                target, body, headers = fill([call.target, call.body, call.headers], answers)
                response = client.request(call.method, target, json=body, headers=headers)
                answers.append(
                    [response.status_code, response.json() if response.content else None]
                )
        assert first_miss(scenario.calls, answers) is None


def test_the_service_honours_port_survives_bad_input_and_skips_a_broken_module(tmp_path):
    unpack(export(OWN, {"app/greeter.py": GREETER, "app/broken.py": "def f(:"}), tmp_path)
    with serving(tmp_path, PORT="0") as client:
        assert client.base_url.port != 8000
        for body in ("{not json", "[1]", "[" * 100_000):
            assert client.post("/hello/Ada", content=body).json()["error"] == "invalid"
        assert client.get("/nowhere").status_code == 404
        assert client.get("/hello/Zo%C3%AB").json() == {"greeting": "Hello, Zoë"}
        command = [sys.executable, "-m", "app", "--port", str(client.base_url.port)]
        clash = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert clash.returncode == 1 and "Choose another with --port" in clash.stderr


def test_a_models_code_runs_confined_against_a_users_scenarios(untrusted):
    assert untrusted(GREETER).green
    [failure] = untrusted(GREETER.replace("Hello", "Hi")).failures
    assert failure.symptom is Symptom.WRONG_ANSWER
    assert failure.detail == (
        'GET /hello/Ada\n  expected 200 {"greeting": "Hello, Ada"}\n'
        '  got      200 {"greeting": "Hi, Ada"}'
    )


@pytest.mark.parametrize(
    ("source", "symptom", "evidence"),
    [
        (
            GREETER.replace('print("called")', "1 / 0"),
            Symptom.OWN_TRACEBACK,
            "line 8, in hello\n    1 / 0",
        ),
        (GREETER.replace("):", ")"), Symptom.OWN_TRACEBACK, "greeter.py, line 7"),
        ("import app.names", Symptom.MISSING_DEPENDENCY, "No module named 'app.names'"),
        ("import flask", Symptom.OWN_TRACEBACK, "No module named 'flask'"),
        (GREETER.replace("return 200, ", "return "), Symptom.WRONG_ANSWER, "expected 200"),
        ("import os\nos._exit(3)", Symptom.ABORTED, "crashed"),
    ],
    ids=["exception", "syntax", "own import", "foreign import", "no status", "exit"],
)
def test_a_broken_module_fails_with_its_cause(untrusted, source, symptom, evidence):
    [failure] = untrusted(source).failures
    assert failure.symptom is symptom
    assert evidence in failure.detail


def test_code_under_test_is_given_no_expected_answer(untrusted):
    shows_payload = """
import sys
frame = sys._getframe()
while "payload" not in frame.f_locals:
    frame = frame.f_back
raise RuntimeError(frame.f_locals["payload"])
"""
    [failure] = untrusted(shows_payload).failures
    assert "/hello/Ada" in failure.detail and "Hello" not in failure.detail


@pytest.mark.parametrize("forged", ["True", "[]", "[[200]]", "[{'traceback': 1}]", "[[200, None]]"])
def test_code_that_rewrites_the_drivers_result_cannot_forge_a_pass(untrusted, forged):
    report = untrusted(f"import driver\ndriver.play = lambda *arguments: {forged}")
    assert (report.total, report.passed) == (1, 0)


def test_a_project_with_no_scenarios_is_never_green(local):
    report = local.run(run_acceptance(Effects(local.runner), Project("Own", "A brief."), {}))
    assert (report.total, report.green) == (0, False)


@pytest.mark.parametrize(
    ("expected", "actual", "verdict"),
    [
        ({"a": 1}, {"a": 1.0, "b": 2}, True),
        ({"a": None}, {}, False),
        ({"a": 1}, {"a": True}, False),
        ([{"id": 1}], [{"id": 1, "name": "x"}], True),
        ([1], [1, 2], False),
        ([1, 2], [2, 1], False),
    ],
)
def test_objects_may_have_more_keys_but_lists_are_exact(expected, actual, verdict):
    assert matches(expected, actual) is verdict
