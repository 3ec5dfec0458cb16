import pytest

from forgerl_envs.core.runner import RunnerSettings
from forgerl_envs.rg.catalog import TASKS
from support import Local

SPLITS = ("train", "validation", "test")


def prompts(local, task, seeds, **params):
    return [local.reset(f"rg/{task}", seed=seed, **params).view.prompt for seed in seeds]


@pytest.mark.parametrize("task", ["coin_flip", "tower_of_hanoi", "puzzle24", "n_queens", "jugs"])
def test_splits_share_no_question_even_where_there_are_few(local, task):
    train, validation, test = (
        {*prompts(local, task, range(25), split=split, level=1)}
        | {*prompts(local, task, range(5), split=split, level=2)}
        for split in SPLITS
    )
    assert not (train & validation or train & test or validation & test)


def test_neighbouring_seeds_and_levels_are_unrelated(local):
    drawn = [prompts(local, "gcd", range(30), level=level) for level in (3, 4)]
    first_numbers = [prompt.split(": ")[1].split(",")[0] for level in drawn for prompt in level]
    assert len(set(first_numbers)) == 60


def _agree(local, tasks, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "123")
    other = Local(RunnerSettings(workers=1))
    try:
        theirs = {task: prompts(other, task, (5, 6, 7)) for task in reversed(tasks)}
    finally:
        other.close()
    return [task for task in tasks if prompts(local, task, (5, 6, 7)) != theirs[task]]


def test_a_seed_gives_the_same_item_in_another_process_after_other_work(local, monkeypatch):
    tasks = ["isomorphic_strings", "ransom_note", "list_functions", "codeio", "zebra_puzzles"]
    assert _agree(local, tasks, monkeypatch) == []


@pytest.mark.slow
def test_so_does_every_task(local, monkeypatch):
    assert _agree(local, list(TASKS), monkeypatch) == []
