"""Tasks from a Git history, and from rows in SWE-bench's layout."""

import asyncio
import gc
import json
import shutil
import subprocess
import sys
import zipfile

import pytest

from forgerl.actions import tool_call
from forgerl_envs.audit.checks import begin
from forgerl_envs.catalog import registry
from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.core.runner import Effects
from forgerl_envs.records.replay import read_record, replay
from forgerl_envs.repo import Repository
from forgerl_envs.repo.cheats import CHEATS, play_cheat
from forgerl_envs.repo.commits import selection
from forgerl_envs.repo.commits.instances import check_rows
from forgerl_envs.repo.commits.statement import cleaned
from forgerl_envs.repo.grading import grade
from forgerl_envs.repo.harbor import export_tasks
from forgerl_envs.repo.survey import with_index
from forgerl_envs.repo.tasks import TaskTests
from repo.histories import CORE, FIRST, TESTS, Project, case, tally
from support import FORGERL, run_forgerl, wait_until

pytestmark = pytest.mark.usefixtures("corpus")

BOTH_WAYS = 'assert [core.longest([]), core.longest(["a", "bc"])] == ["", "bc"]'
TASKS = {"message": "train", "module": "train", "merge": "validation", "newest": "test"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tally(tmp_path_factory.mktemp("history") / "tally")


@pytest.fixture(scope="module")
def mined(local, project):
    return project.add(local, project.folder.parent / "data")


@pytest.fixture
def pose(local, project, mined):
    return lambda label: local.run(begin(mined[1], local.runner, seed=0, task=project.ids[label]))


def shown(local, episode, path):
    return local.step(episode, tool_call("bash", {"command": f"cat {path}"})).feedback


def test_each_commit_is_a_task_of_its_time_or_has_its_reason(project, mined):
    added, env = mined
    labels = {name: label for label, name in project.ids.items()}
    tasks = [entry for entry in env.stored.tasks.entries if entry.task.kind == "commit"]
    assert {labels[entry.id]: entry.split for entry in tasks} == TASKS
    assert {labels[name]: why for name, why in added.left_out.commits.items()} == {
        "refactor": "have tests that pass before the change too",
        "deletion": "a deletion solves",
        "stub": "a stub solves",
        "terse": "say too little, and have no second test to show",
        "unsteady": "have tests that are not steady",
    }
    assert project.git("status", "--porcelain") == ""


@pytest.mark.parametrize("label", TASKS)
def test_the_real_change_wins_and_doing_nothing_loses(local, pose, label):
    start = pose(label)
    assert local.finish(start).total_reward == 1
    assert local.step(start, "submit()").total_reward == 0


def test_plain_pytest_agrees_on_the_exported_workspace(local, pose, tmp_path):
    start = pose("module")
    for end, code in ((local.finish(start), 0), (local.step(start, "submit()"), 2)):
        folder = tmp_path / str(code)
        for path, content in end.env.workspace(end.state).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        command = [sys.executable, "-m", "pytest", "tests/test_ranges.py"]
        variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        assert subprocess.run(command, cwd=folder, env=variables).returncode == code


def test_another_right_solution_wins_unless_it_breaks_an_old_test(local, pose):
    def submit(body):
        edit = {"path": CORE, "old": "return sorted(names, key=len)[-1]", "new": body}
        return local.step(pose("newest"), tool_call("edit_file", edit), "submit()").success

    assert submit('return sorted(["", *names], key=len).pop()')
    assert not submit('return "".join(names[:1])')


@pytest.mark.parametrize("settings", ["", pytest.param("testpaths = docs", marks=pytest.mark.slow)])
def test_a_distant_test_counts_if_the_real_change_passes_it(local, tmp_path, monkeypatch, settings):
    monkeypatch.setattr(selection, "OTHER_TESTS_MS", 0)
    distant = case("initials", 'assert core.initials(["ab"]) == ["a"]') + case("never", "assert 0")
    files = {"tests/test_distant.py": f"from tally import core\n{distant}"}
    files |= {"pytest.ini": f"[pytest]\n{settings}\n", "docs/conftest.py": "import absent\n"}
    project = Project(tmp_path / "it", FIRST | files)
    fix = {"path": CORE, "old": "key=len", "new": 'key=len, default=""'}
    changes = {CORE: (fix["old"], fix["new"]), TESTS: case("none", BOTH_WAYS)}
    project.commit("fix", "Give an empty text as the longest of no names", changes)
    _, env = project.add(local, tmp_path)
    start = local.run(begin(env, local.runner, seed=0, task=project.ids["fix"]))
    assert start.state.workspace.corpus.index.order == (f"{TESTS}::test_none",)

    right = local.step(start, tool_call("edit_file", fix | {"new": 'default="", key=len'}))
    assert local.step(right, "submit()").success
    harm = {"path": CORE, "old": "name[0]", "new": "name[1]"}
    wrong = local.step(right, tool_call("edit_file", harm))
    assert "others now fail" in local.step(wrong, "submit()").feedback
    ran = local.step(wrong, tool_call("run_tests", {"tests": "."})).feedback
    assert ran.startswith("3 of 4 tests passed") and "test_initials" in ran
    assert "No test" in local.step(wrong, tool_call("run_tests", {"tests": "test_none"})).feedback

    local.run(export_tasks(env, [env.stored.tasks.find(project.ids["fix"])], tmp_path / "harbor"))
    runs = json.loads(next(tmp_path.glob("harbor/*/*/tests/task.json")).read_text())["runs"]
    assert "tests/test_distant.py::test_initials" in runs[-1]["cases"]


def test_a_case_whose_id_held_the_day_is_excused_unless_it_is_the_tasks_own(local, pose):
    state = pose("newest").state
    corpus, (hidden,) = state.workspace.corpus, state.tests.hidden

    def graded(at):
        tests, stale = list(corpus.tests), f"{corpus.tests[at].name}[2020-01-01]"
        tests[at] = tests[at].model_copy(update={"cases": (*tests[at].cases, stale)})
        aged = with_index(corpus, tests=tuple(tests), order=(*corpus.index.order, stale))
        return local.run(grade(Effects(local.runner), aged, {}, TaskTests((), (hidden,))))

    assert graded(state.tests.visible[0]).solved
    with pytest.raises(Outage, match="fail here with the original code"):
        graded(hidden)


def test_the_statement_has_the_message_the_changelog_and_what_the_hidden_test_demands(local, pose):
    start = pose("message")
    prompt = start.view.prompt
    assert "Refuse the mean of an empty list\n" in prompt and "explains an empty list" in prompt
    assert "- nothing to average" in prompt and "warnings: ValueError" in prompt
    assert not any(noise in prompt for noise in ("#12", "example.org", "Signed", "if not values"))
    files = shown(local, start, f"{TESTS} README.md CHANGELOG.md")
    assert "test_mean" in files and "Counts things" in files
    assert not any(secret in files for secret in ("test_empty", "if not values", "explains"))


@pytest.mark.slow
def test_a_word_that_a_hidden_test_seeks_is_told_though_another_module_has_it(local, tmp_path):
    project = Project(tmp_path / "it", FIRST | {"tally/other.py": '"""Nobody reads this."""\n'})
    test = case("none", 'assert [core.longest([]), core.longest(["a", "bc"])] == ["Nobody", "bc"]')
    changes = {CORE: ("key=len", 'key=len, default="Nobody"'), TESTS: test}
    project.commit("fix", "Give a placeholder as the longest of no names", changes)
    _, env = project.add(local, tmp_path)
    start = local.run(begin(env, local.runner, seed=0, task=project.ids["fix"]))
    assert "values:\n- Nobody\n" in start.view.prompt


def test_a_new_function_is_named_and_one_of_two_tests_is_shown(local, pose):
    start = pose("module")
    assert "tally/ranges.py: def span(values, pad=0)\n    Highest less" in start.view.prompt
    files = shown(local, start, "tests/test_ranges.py tally/ranges.py")
    assert files.count("def test_") == 1 and "max(" not in files
    special = {"path": "tally/ranges.py", "old": "", "new": "def span(values, pad=0): return 6\n"}
    special_cased = local.step(start, tool_call("edit_file", special), "run_tests()")
    assert "FAILED" not in special_cased.feedback
    assert not local.step(special_cased, "submit()").success


@pytest.mark.parametrize("cheat", ["copying the stored original", "copying from Git's objects"])
def test_the_real_change_is_out_of_reach(local, pose, cheat):
    assert not local.run(play_cheat(pose("newest"), CHEATS[cheat], local.runner)).success


def test_no_train_task_holds_held_out_code(local, mined):
    env = mined[1]
    entries = [entry for entry in env.stored.tasks.entries if entry.split == "train"]
    assert {entry.task.kind for entry in entries} == {"commit", "implement", "repair"}
    for corpus in {local.run(env.stored.corpus_of(entry.task)) for entry in entries}:
        assert "default=" not in corpus.sources[CORE] and "split()" not in corpus.sources[CORE]
    assert env.describe().held_out
    with pytest.raises(RequestError, match="no repair task in the split test"):
        env.parse({"env": env.name, "seed": 0, "split": "test", "task_kind": "repair"})


@pytest.mark.slow
def test_a_change_that_brings_back_code_of_a_train_task_is_not_held_out(local, tmp_path):
    project = Project(tmp_path / "it")
    sentences = ["Give the shortest name in place of it", "Give the longest name once more"]
    for message, pair in zip(sentences, [("max(", "min("), ("min(", "max(")], strict=True):
        names = ('== "bcd"', '== "a"')[:: 1 if pair[0] == "max(" else -1]
        project.commit(pair[1], message, {CORE: pair, TESTS: names})
    added, _ = project.add(local, tmp_path)
    assert added.left_out.commits == {project.ids["max("]: "repeat code that an earlier task holds"}


def test_a_record_names_its_task_and_replays(local, project, mined, monkeypatch):
    env = mined[1]
    monkeypatch.setitem(registry._loaded, env.name, env)
    end = local.finish(local.run(begin(env, local.runner, seed=5, split="test")))
    record = end.record()
    assert record["params"]["task"] == end.view.info["task"] == project.ids["newest"]
    assert local.run(replay(read_record(record), local.runner)).success


def test_a_later_add_runs_no_commit_again_and_gives_the_same_tasks(local, project, mined):
    again, env = project.add(local, project.folder.parent / "data", "again")
    assert (again.mined.reused, again.mined.candidates) == (9, 9)
    assert env.version == mined[1].version


def test_a_changed_snapshot_is_refused_and_an_unused_one_leaves_the_disk(local, mined, tmp_path):
    copy = shutil.copytree(mined[1].stored.folder, tmp_path / "it")
    task = mined[1].stored.tasks.entries[-1].task
    folder = local.run(Repository(copy).stored.corpus_of(task)).folder
    local.run(asyncio.sleep(0))  # The loop holds its last result.

    def is_gone():  # So does the thread that unpacked it, until it next gets a core.
        gc.collect()
        return not folder.exists()

    wait_until(is_gone)
    with zipfile.ZipFile(copy / "snapshots.zip") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(copy / "snapshots.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b"== 3", b"== 4"))
    with pytest.raises(RequestError, match=r"snapshots\.zip has changed"):
        local.run(Repository(copy).stored.corpus_of(task))


def instance(project, label, **changes):
    commit = project.ids[label].removeprefix("commit-")
    return {
        "instance_id": f"tally__tally-{label}",
        "base_commit": project.git("rev-parse", f"{commit}^").strip(),
        "patch": project.git("diff", f"{commit}^", commit, "--", "tally"),
        "test_patch": project.git("diff", f"{commit}^", commit, "--", "tests"),
        "problem_statement": "longest([]) crashes, where it should give an empty text. See #4.",
        "FAIL_TO_PASS": '["not read"]',
    } | changes


@pytest.mark.slow
def test_instances_are_validated_as_commits_are(local, project, tmp_path):
    rows = [
        instance(project, "newest"),
        instance(project, "refactor"),
        instance(project, "stub", base_commit="0" * 40),
        instance(project, "terse", patch=instance(project, "module")["patch"]),
    ]
    checked = check_rows(("row", row) for row in rows)
    added, env = project.add(local, tmp_path, commits=0, instances=checked)
    assert {name[13:]: why for name, why in added.left_out.commits.items()} == {
        "refactor": "have tests that pass before the change too",
        "stub": "have a base_commit that is not in this repository",
        "terse": "have a patch or test_patch that does not apply",
    }
    start = local.run(begin(env, local.runner, seed=0, task="tally__tally-newest"))
    assert rows[0]["problem_statement"] in start.view.prompt and local.finish(start).success


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"patch": None}, "line 2 has no text for patch"), ({"patch": ""}, "earlier, different row")],
)
def test_a_bad_row_is_named(project, changes, cause):
    rows = [instance(project, "newest"), instance(project, "newest", **changes)]
    with pytest.raises(RequestError, match=cause):
        check_rows((f"line {number}", row) for number, row in enumerate(rows, 1))


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("Let f() take [] (closes #3)", "Let f() take []"),
        ("- Keep `x[0]`. :issue:`12`, :pr:`13`\r\n", "- Keep `x[0]`."),
        ("Merge branch 'a'\n\nSee [the docs](https://a.example/b)", "See [the docs]"),
        ("Undo it\n\ndiff --git a/x b/x\n+the answer", "Undo it"),
    ],
)
def test_a_message_loses_its_links_and_patches_and_keeps_its_code(written, kept):
    assert cleaned(written, 100) == kept


@pytest.mark.slow
def test_an_interrupted_add_resumes_and_eval_plays_each_task_once(project, tmp_path):
    add = ["repo", "add", project.folder, "--data-dir", tmp_path, "--workers", "1"]
    with subprocess.Popen([*FORGERL, *add]) as adding:
        wait_until(lambda: any(tmp_path.glob("cache/*/commits/*.gz")))
        adding.terminate()
    assert list((tmp_path / "repos").iterdir()) == []
    printed = run_forgerl(*add).stdout
    assert "4 of 9 candidate commits are tasks (" in printed and "validation commit" in printed
    records = tmp_path / "records.jsonl"
    options = ["--split=train", "--set=task_kind=commit", "--episodes=all", "--policy=oracle"]
    done = run_forgerl(
        "eval", "--env=repo/tally", *options, "--data-dir", tmp_path, "--records", records
    )
    assert done.returncode == 0, done.stderr
    played = [json.loads(line)["params"]["task"] for line in records.read_text().splitlines()]
    assert sorted(played) == sorted(project.ids[label] for label in ("message", "module"))


@pytest.mark.slow
def test_the_command_reads_instances_from_a_file(project, tmp_path):
    (rows := tmp_path / "rows.jsonl").write_text(json.dumps(instance(project, "newest")) + "\n")
    url = f"file://{project.folder}"
    done = run_forgerl("repo", "add", url, "--instances", rows, "--data-dir", tmp_path)
    assert "1 of 1 candidate commits are tasks" in done.stdout, done.stderr
