"""`forgerl build`."""

import json
import signal
import subprocess
import sys
import threading
from dataclasses import dataclass

import httpx
import pytest

from forgerl_cli.build import BuildFolder, read_brief, read_tests
from forgerl_cli.build.folder import JOURNAL
from forgerl_cli.main import main
from forgerl_envs.core.errors import RequestError
from forgerl_envs.forge.project import export, generate, hidden_scenarios
from forgerl_envs.keyed import Key
from forgerl_envs.llm.endpoint import guess_tokens
from live import shortener
from live.scripted import CALL, KEY, Raw, completion, fenced, live_flags
from support import FORGERL, wait_until

USER_TEST = """\
def test_counts_two(service):
    for url in ("one", "two"):
        service.expect("POST", "/links", 201, body={"url": url})
    assert service.request("GET", "/stats") == (200, {"count": COUNT})
"""
STEPS = ["intake", "architect", "planner", "qa", "coder", "qa", "coder", "recovery"]


@dataclass
class Ran:
    status: int
    out: str
    err: str


@pytest.fixture
def brief(tmp_path):
    path = tmp_path / "BRIEF.md"
    path.write_text(shortener.BRIEF, encoding="utf-8")
    return path


@pytest.fixture
def output(tmp_path):
    return tmp_path / "new" / "project"


@pytest.fixture
def arguments(endpoint, brief, output, monkeypatch):
    endpoint.script = shortener.script
    monkeypatch.setenv("FORGERL_LLM_KEY", KEY)
    return ["build", str(brief), f"--output={output}", *live_flags(endpoint), "--llm-retries=0"]


@pytest.fixture
def build(arguments, capsys):
    def run(*flags):
        with pytest.raises(SystemExit) as ended:
            main([*arguments, *map(str, flags)])
        return Ran(ended.value.code, *capsys.readouterr())

    return run


def makers(endpoint):
    return [asked.role for asked in endpoint.asked if asked.role in STEPS]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", "-pno:cacheprovider", *arguments]
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, env=variables).stdout


def test_a_brief_becomes_a_service_that_runs(build, endpoint, output):
    ran = build()
    assert ran.status == 0 and "rests only on tests that the agents wrote" in ran.out
    assert makers(endpoint) == STEPS
    assert f"Tokens: {CALL * len(endpoint.asked):,} of 500,000" in ran.out
    assert "911 tokens  intake" in ran.err and "FAILED works" in ran.err
    assert (output / "app/stats.py").read_text() == shortener.STATS
    readme = (output / "README.md").read_text(encoding="utf-8")
    assert readme.startswith(shortener.BRIEF) and "rests only on tests that the agents" in readme
    kept = contents(output)
    assert not [data for data in kept.values() if KEY.encode() in data or b"/v1" in data]

    calls = len(endpoint.asked)
    again = build()
    assert again.status == 1 and "holds a finished build" in again.err
    assert contents(output) == kept and len(endpoint.asked) == calls

    assert "2 passed in" in run_pytest(output)
    command = [sys.executable, "-m", "app", "--port=0"]
    with subprocess.Popen(command, cwd=output, stdout=subprocess.PIPE, text=True) as service:
        try:
            with httpx.Client(
                base_url=service.stdout.readline().split()[-1], trust_env=False
            ) as to:
                to.post("/links", json={"url": "long"})
                assert to.get("/stats").json() == {"count": 1}
        finally:
            service.terminate()


@pytest.mark.parametrize(("count", "status"), [pytest.param(2, 0, marks=pytest.mark.slow), (3, 1)])
def test_the_users_tests_decide_and_no_agent_sees_them(
    build, endpoint, output, tmp_path, count, status
):
    (tests := tmp_path / "mine").mkdir()
    (tests / "test_stats.py").write_text(USER_TEST.replace("COUNT", str(count)), "utf-16")
    scenario = {"name": "starts empty", "calls": [shortener.COUNT | {"reply": {"count": 0}}]}
    (tests / "scenarios.jsonl").write_text(json.dumps(scenario))
    ran = build("--tests", tests, "--json")
    summary = json.loads(ran.out)
    assert (ran.status, summary["success"]) == (status, not status)
    assert (summary["rests_on"], summary["user_tests"]["passed"]) == ("user_tests", 2 - status)
    assert summary["agent_tests"] == {"passed": 2, "failed": []}
    assert not [a for a in endpoint.asked if "counts_two" in a.text or "starts_empty" in a.text]
    readme = (output / "README.md").read_text(encoding="utf-8")
    if status:
        assert "does not pass your tests" in ran.err and "test_counts_two" in readme
    else:
        assert "Success rests on your tests" in readme and "4 passed in" in run_pytest(output)


def test_an_exported_acceptance_folder_serves_as_the_users_tests(tmp_path):
    project = generate(Key(), tier=3, split="train")
    for name, text in export(project, {}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    tests = read_tests(tmp_path / "acceptance")
    assert [s.calls for s in tests.scenarios] == [s.calls for s in hidden_scenarios(project)]
    assert not tests.files


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_resumes_and_pays_for_no_reply_twice(
    arguments, build, endpoint, output, how
):
    gate = threading.Event()
    endpoint.queue("coder", Raw(gate=gate))
    with subprocess.Popen(
        [*FORGERL, *arguments],
        stderr=subprocess.PIPE,
        text=True,
        # A shell's background job, as a CI run may be, hands down an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as first:
        wait_until(lambda: endpoint.asked_of("coder"))
        assert "in use by another build" in build().err
        first.send_signal(how)
        said = first.communicate()[1]
    gate.set()
    assert how == signal.SIGKILL or (first.returncode == 130 and "same command again" in said)
    with (output / JOURNAL).open("a") as journal:
        journal.write('{"ask": "cod')
    ran = build()
    assert ran.status == 0 and "Resuming" in ran.err
    assert makers(endpoint) == [*STEPS[:5], *STEPS[4:]]


def test_an_outage_stops_the_build_and_loses_nothing(build, endpoint, brief):
    endpoint.queue("qa", "Let me think.", Raw(503))
    stopped = build()
    assert stopped.status == 1 and "failed (503). Nothing is lost" in stopped.err
    brief.write_text("Something else.")
    assert "the build of another brief" in build().err
    brief.write_bytes(shortener.BRIEF.replace("\n", "\r\n").encode("utf-8-sig"))
    summary = json.loads(build("--json").out)
    assert summary["success"] and summary["tokens"] == CALL * (len(endpoint.asked) - 1)
    assert makers(endpoint) == [*STEPS[:4], "qa", *STEPS[3:]]


def test_the_cap_holds_and_a_higher_one_goes_on_without_touching_the_users_files(
    build, endpoint, output
):
    def dearest(asked):
        """Takes every token that the request allows."""
        total = guess_tokens(asked.body["messages"]) + asked.body["max_tokens"]
        return completion(shortener.script(asked), usage={"total_tokens": total})

    endpoint.script = dearest
    ran = build("--token-cap=33000", "--json")
    summary = json.loads(ran.out)
    assert (ran.status, summary["ending"], summary["tasks_accepted"]) == (1, "token_cap", 1)
    assert 25_000 < summary["tokens"] <= 33_000 and "higher --token-cap" in ran.err

    (output / "app/links.py").write_text("# Mine now.")
    (output / "notes.txt").write_text("Mine too.")
    kept, calls = contents(output), len(endpoint.asked)
    assert "links.py is not as this build left it" in build().err
    assert contents(output) == kept and len(endpoint.asked) == calls

    (output / "app/links.py").unlink()
    assert build().status == 0 and makers(endpoint) == STEPS
    assert (output / "notes.txt").read_text() == "Mine too."


def test_an_agent_that_keeps_failing_stops_the_build_until_another_model_is_given(
    build, endpoint, output, tmp_path
):
    escape = json.dumps({"modules": [{"path": "../../escaped.py"}]})
    endpoint.queue("architect", *[escape] * 6)
    ran = build()
    assert ran.status == 1 and "3 calls in a row failed (architect: " in ran.out
    assert not list(tmp_path.rglob("escaped*"))
    roles = ["--llm-role=architect=big", "--llm-role=oversight=simulated"]
    summary = json.loads(build(*roles, "--json").out)
    assert summary["success"] and summary["tokens"] == CALL * len(endpoint.asked)
    assert endpoint.asked_of("architect")[-1].body["model"] == "big"


def test_a_model_manages_at_its_own_cost_and_work_outlives_a_new_plan(build, endpoint):
    moves = ["intake", "Hello!", "architect", "planner", "qa", "coder: be brief", "accept"]
    moves += ["planner", "qa", "coder", "accept", "finalize"]
    endpoint.queue("policy", *moves)
    forgetful = json.dumps({"tasks": shortener.TASKS[:1]})
    retitled = json.dumps({"tasks": [task | {"title": "New"} for task in shortener.TASKS]})
    endpoint.queue("planner", forgetful, json.dumps({"tasks": shortener.TASKS}), retitled)
    endpoint.queue("coder", fenced(shortener.LINKS))
    ran = build("--policy=openai:manager-model", "--json")
    summary = json.loads(ran.out)
    assert "no task has R2" in endpoint.asked_of("planner")[1].text
    assert "be brief" in endpoint.asked_of("coder")[0].text
    assert summary["tokens"] == CALL * len(endpoint.asked) and summary["tasks_accepted"] == 2
    assert (ran.status, summary["agent_tests"]) == (1, {"passed": 1, "failed": ["works"]})
    assert "does not pass the tests that the agents wrote" in ran.err


def test_a_folder_with_anything_in_it_is_left_alone(build, endpoint, output):
    output.mkdir(parents=True)
    (output / "README.md").write_text("Mine.")
    assert "is not empty" in build().err
    assert contents(output) == {output / "README.md": b"Mine."} and not endpoint.asked


def test_a_link_in_the_folder_is_not_followed(output, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with BuildFolder(output, "A brief") as folder:
        (output / "app").symlink_to(elsewhere)
        with pytest.raises(RequestError, match="is not as this build left it"):
            folder.write({"app/a.py": b""}, finished=True)
    assert not list(elsewhere.iterdir())


@pytest.mark.parametrize(
    "data",
    [
        shortener.BRIEF.encode("utf-16"),
        shortener.BRIEF.replace("short ones", "\x1b[32mshort ones\x1b[0m").encode(),
        shortener.BRIEF.replace("\n", " \r\n").encode("utf-8-sig"),
        f"\n\n{shortener.BRIEF}\x1a".replace("é", "e\u0301")
        .replace("long l", "long\xa0l")
        .encode(),
    ],
    ids=range(4),
)
def test_a_brief_reads_the_same_however_it_was_saved(brief, data):
    brief.write_bytes(data)
    project = read_brief(brief)
    assert (project.name, project.brief) == ("Link shortener", shortener.BRIEF)


@pytest.mark.parametrize(
    ("files", "flags", "cause"),
    [
        ({"BRIEF.md": b" \n"}, [], "is empty"),
        ({"BRIEF.md": b"word " * 7000}, [], "longer than 30,000"),
        ({"BRIEF.md": shortener.BRIEF.encode("cp1252")}, [], "line 3: this is not UTF-8"),
        ({"BRIEF.md": b"PK\x03\x04docx"}, [], "word processor"),
        ({}, ["--llm-url="], "No model endpoint is set"),
        ({}, ["--llm-role=coder=simulated"], "needs a model for coder"),
        ({}, ["--llm-role=coders=big"], "nearest valid one is 'coder'"),
        ({}, ["--policy=oracle"], "no manager 'oracle'"),
        ({}, ["--tests=nowhere"], "is not a folder"),
        ({"t/notes.txt": b"Hi"}, ["--tests=t"], "holds no test"),
        ({"t/test_a.py": b"def test(:"}, ["--tests=t"], "line 1: this is not valid Python"),
        ({"t/test_a.py": b"\nfrom urllib import request"}, ["--tests=t"], "line 2: tests run in"),
        ({"t/scenarios.jsonl": b'{"calls": []}'}, ["--tests=t"], "line 1: calls: it is empty"),
        (
            {
                "t/scenarios.json": json.dumps(
                    {"calls": [shortener.CREATE | {"replay": 1}]}
                ).encode()
            },
            ["--tests=t"],
            "a call has no 'replay'",
        ),
    ],
    ids=range(14),
)
def test_bad_input_gets_one_line_before_anything_is_spent_or_written(
    build, endpoint, output, tmp_path, monkeypatch, files, flags, cause
):
    monkeypatch.chdir(tmp_path)
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(data)
    ran = build(*flags)
    assert ran.status == 1 and cause in ran.err and len(ran.err.splitlines()) == 1
    assert not endpoint.asked and not output.exists()
