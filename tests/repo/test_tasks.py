"""Which removed bodies and planted bugs make tasks, at which level, and how seeds draw them."""

from types import SimpleNamespace

import pytest

from forgerl_envs.audit.checks import begin
from forgerl_envs.catalog import registry
from forgerl_envs.core.errors import RequestError
from forgerl_envs.forge.project.repository_functions import choose_functions
from forgerl_envs.keyed import Key
from forgerl_envs.repo import Repository
from forgerl_envs.repo.adding import Source, add_repository
from forgerl_envs.repo.tasks import tests_of as task_tests
from forgerl_training.config import Source as Arena
from forgerl_training.config_file.mix_members import is_held_out
from forgerl_training.grpo.groups import Assignment
from forgerl_training.hooks.rows import RowOrder
from released.samples import serve_samples

pytestmark = pytest.mark.usefixtures("corpus")

STEPS = "".join(f"    total = total * 3 + {n}\n" for n in range(20))
PACKAGE = f'''
def is_valid(name):
    """Whether the name is short enough to be stored."""
    return len(name) < 9

def clamp(n):
    """The number, but not less than zero, doubled."""
    if n < -100:
        n = -100
    n = max(n, 0)
    return n * 2

def root(n):
    """The square root of a number that has one."""
    if n < 0:
        raise ValueError("imaginary result")
    return round(n ** 0.5)

def anchor(text):
    """A short name for the text in a document."""
    return "#" + str(hash(len(text)))

def double(n):
    """Twice the number, for the table below."""
    return n * 2

TABLE = [double(n) for n in range(4)]

def mix(total):
    """Stirs the number twenty times over."""
{STEPS}    return total % 7
'''
TESTS = """import pytest, pkg
def test_valid(): assert pkg.is_valid("ab")
def test_valid_too(): assert pkg.is_valid("abcdefgh")
def test_clamp(): assert pkg.clamp(3) == 6
def test_clamp_low(): assert pkg.clamp(-200) == 0
def test_root(): assert pkg.root(9) == 3
def test_root_of_less():
    with pytest.raises(ValueError, match="imaginary"): pkg.root(-1)
def test_anchor(): assert pkg.anchor("ab") == "#" + str(hash(2))
def test_table(): assert pkg.TABLE == [0, 2, 4, 6]
def test_double_in_the_table(): assert pkg.TABLE[3] == 6
def test_mix(): assert pkg.mix(8) == pkg.mix(1) != pkg.mix(2)
"""


@pytest.fixture(scope="module")
def whole(local, tmp_path_factory):
    """Added as one of a set, with all its tasks in `test`."""
    source = Source({"pkg.py": PACKAGE.encode(), "test_it.py": TESTS.encode()}, split="test")
    folder = tmp_path_factory.mktemp("whole") / "repos"
    added = local.run(add_repository(local.runner, source, folder, "it"))
    env = Repository(folder / "it")
    corpus, tasks = local.run(env.corpus()), {}
    for entry in env.stored.tasks.entries:
        names = "+".join(corpus.functions[at].name for at, _ in entry.task.faults)
        tasks.setdefault((entry.task.kind, names), []).append(entry)
    return SimpleNamespace(env=env, corpus=corpus, tasks=tasks, left_out=added.left_out.functions)


def test_what_a_stub_or_a_deletion_wins_is_no_task(whole):
    assert whole.left_out["pkg.py:is_valid"] == "pass their tests with a stub or a deletion"
    faults = [whole.corpus.faults_of(entry.task)[0] for entry in whole.tasks["repair", "clamp"]]
    lines = {whole.corpus.sources["pkg.py"].split("\n")[fault.line - 1] for fault in faults}
    assert lines == {"    n = max(n, 0)", "    return n * 2"}


def test_a_test_that_demands_an_unseen_message_is_shown_and_an_exact_hash_is_no_task(whole):
    tests = task_tests(whole.corpus, whole.tasks["implement", "root"][0].task)
    names = [[whole.corpus.tests[at].name[12:] for at in side] for side in tests]
    assert names == [["test_root_of_less"], ["test_root"]]
    assert not any(kind == "implement" and "anchor" in names for kind, names in whole.tasks)


@pytest.mark.parametrize("kind", ["implement", "repair"])
def test_a_function_that_runs_at_import_gives_tasks(local, whole, kind):
    start = local.run(
        begin(whole.env, local.runner, seed=0, task=whole.tasks[kind, "double"][0].id)
    )
    assert local.finish(start).success and not local.step(start, "submit()").success


def test_a_long_body_is_at_a_higher_level_than_a_short_one_or_a_bug(whole):
    names = [("implement", "root"), ("repair", "root"), ("implement", "mix")]
    assert [whole.tasks[name][0].task.level for name in names] == [1, 1, 3]


def test_a_repository_of_a_set_is_held_out_and_one_split_by_function_is_not(local, whole):
    assert local.run(begin(whole.env, local.runner, seed=0)).params.split == "test"
    infos = [whole.env.describe(), registry.get("repo/sample").describe()]
    assert infos[0].rows["train"] == 0 and is_held_out({"env": "repo/it"}, infos)
    assert not is_held_out({"env": "repo/sample"}, infos)
    assert not is_held_out({"env": "forge", "project": "repo/sample"}, infos)
    with pytest.raises(RequestError, match="no task in the split train"):
        whole.env.parse({"env": "repo/it", "seed": 0})


def test_forge_tops_up_no_held_out_project_from_train(corpus):
    chosen = choose_functions(corpus, "test", 5, Key().rng())
    assert {corpus.functions[at].split for at in chosen} == {"test"}


@pytest.mark.parametrize("name", ["repo/sample", "repo/calc"])
@pytest.mark.parametrize("params", [{}, {"task_kind": "repair"}, {"level": 1}])
def test_training_plays_each_task_once_an_epoch(name, params):
    serve_samples()
    env = registry.get(name)
    wanted = sorted(
        entry.id
        for entry in env.stored.tasks.entries
        if entry.split == "train" and params.get("level") in (None, entry.task.level)
        if params.get("task_kind") in (None, entry.task.kind)
    )
    config = SimpleNamespace(environments=[Arena(env=name, params=params)])
    session = SimpleNamespace(config=config, key=Key().fold)
    asked = [Assignment({"env": name, **params}, source=0)] * (2 * len(wanted))
    drawn = [env.parse(a.params).task for a in RowOrder([env.describe()]).plan(session, 1, asked)]
    first, second = drawn[: len(wanted)], drawn[len(wanted) :]
    assert sorted(first) == sorted(second) == wanted and first != second


def test_a_task_is_chosen_by_its_id_whatever_the_seed_and_the_split(local):
    drawn = local.reset("repo/sample", seed=0, split="test")
    named = local.reset("repo/sample", seed=9, task=drawn.view.info["task"])
    assert named.view.prompt == drawn.view.prompt and named.params.split == "test"
    with pytest.raises(RequestError, match="has no task 'repair-0'"):
        local.reset("repo/sample", seed=0, task="repair-0")
