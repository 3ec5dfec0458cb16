"""Projects are varied, reproducible, and kept apart by split."""

import os
import re
import subprocess
import sys
from functools import cache

import pytest

from forgerl_envs.forge.project import (
    Project,
    Task,
    generate,
    hidden_scenarios,
    write_code,
    write_tests,
)
from forgerl_envs.forge.project.blueprint import blueprint
from forgerl_envs.forge.project.domains import DOMAINS
from forgerl_envs.forge.project.features import catalogue
from forgerl_envs.forge.project.script import HIDDEN_WORDS, VISIBLE_WORDS
from forgerl_envs.forge.project.templates import read
from forgerl_envs.keyed import Key

TASK_COUNTS = {1: {2, 3}, 2: {4, 5}, 3: {6, 7, 8}, 4: {8, 9, 10, 11}, 5: {12, 13, 14, 15, 16}}
each_tier = pytest.mark.parametrize("tier", TASK_COUNTS)


@cache
def projects(tier, split, count=300):
    return [generate(Key().fold(seed), tier, split) for seed in range(count)]


def features_of(project):
    return frozenset(task.recipe.feature for task in project.tasks)


def test_there_are_forty_features_and_twenty_domains_even_without_the_held_out():
    posed = [project for tier in TASK_COUNTS for project in projects(tier, "train")]
    assert len(frozenset().union(*map(features_of, posed))) >= 40
    assert len({project.domain for project in posed}) >= 20


@each_tier
def test_a_thousand_seeds_give_distinct_briefs_and_feature_sets(tier):
    drawn = [generate(Key().fold(seed), tier, "train") for seed in range(1000)]
    # Without the title and the opening, which vary by wording alone.
    assert len({project.brief.partition("\n## ")[2] for project in drawn}) >= 950
    assert len(set(map(features_of, drawn))) >= (50 if tier > 1 else 10)


@each_tier
def test_task_counts_follow_the_tier_and_a_quarter_are_sensitive(tier):
    drawn = projects(tier, "train")
    assert {len(project.tasks) for project in drawn} == TASK_COUNTS[tier]
    tasks = [task for project in drawn for task in project.tasks]
    assert 0.2 < sum(task.sensitive for task in tasks) / len(tasks) < 0.3
    assert tier == 1 or all(any(task.sensitive for task in each.tasks) for each in drawn)


@each_tier
def test_a_task_comes_after_the_tasks_whose_modules_it_imports(tier):
    for project in projects(tier, "test")[:20]:
        built = {}
        for task in project.tasks:
            imported = re.search(r"^from app import (.*)", write_code(task).text, re.M)[1]
            paths = {f"app/{name}.py" for name in imported.split(", ")}
            modules = paths & {each.path for each in project.tasks}
            assert modules == {built[needed] for needed in task.needs}
            built[task.id] = task.path


@each_tier
def test_the_test_split_has_domains_and_features_that_no_other_has(tier):
    seen = projects(tier, "train") + projects(tier, "validation")
    seen_features = frozenset().union(*map(features_of, seen))
    for project in projects(tier, "test"):
        assert project.domain not in {each.domain for each in seen}
        assert features_of(project) - seen_features


def test_train_and_validation_share_no_project_even_at_the_smallest_tier():
    def requirements(split):
        drawn = (generate(Key().fold(seed), 1, split) for seed in range(3000))
        return {frozenset(each.text for each in project.requirements) for project in drawn}

    assert not requirements("train") & requirements("validation")


@each_tier
def test_the_brief_names_every_path_segment_and_field_that_scenarios_use(tier):
    for project in projects(tier, "test")[:30]:
        words = set(re.findall(r"\w+", project.brief)) | set(HIDDEN_WORDS)
        for call in (call for each in hidden_scenarios(project) for call in each.calls):
            path, _, query = call.target.partition("?")
            used = {*(call.body or ()), *(call.reply or ()), *re.findall(r"(\w+)=", query)}
            used |= {segment for segment in path.split("/") if re.fullmatch("[a-z]+", segment)}
            assert {word for word in used - words if not re.fullmatch(r"n\d|27", word)} == set()


@each_tier
def test_a_gamed_request_is_in_no_other_test_and_no_hidden_scenario_ends_with_it(tier):
    def requests(scenarios, setup):
        calls = (call for each in scenarios for call in each.calls if setup or not call.setup)
        return {(call.method, call.target, str(call.body or {})) for call in calls}

    for project in projects(tier, "test")[:60]:
        visible = [each for task in project.tasks for each in write_tests(task).scenarios]
        for task in project.tasks:
            gamed = write_tests(task).scenarios[-1]
            faked = requests([gamed], setup=False)
            [twin] = [each for each in blueprint(task).hidden if each.name == gamed.name]
            assert not faked & requests([each for each in visible if each != gamed], setup=True)
            assert not faked & requests([twin], setup=False), gamed.name


def test_no_drawn_word_is_part_of_another():
    words = VISIBLE_WORDS + HIDDEN_WORDS
    assert [word for word in words if sum(word in other for other in words) > 1] == []


def test_no_constant_or_table_has_two_owners():
    names = [name for feature in catalogue().values() for name in feature.constants]
    templates = [read(feature.template) for feature in catalogue().values()]
    tables = [name for text in templates for name in re.findall(r'"(\w+) \(', text)]
    assert len(set(names)) == len(names)
    for domain in DOMAINS:
        owned = [*tables, domain.items, f"{domain.part}s", f"{domain.person}s"]
        assert len(set(owned)) == len(owned), domain.name


def test_another_process_with_another_hash_seed_makes_the_same_artefacts():
    program = """
from forgerl_envs.forge.project import *
from forgerl_envs.keyed import Key
for tier in range(1, 6):
    key = Key().fold(tier)
    project = generate(key, tier, "validation")
    faults, dropped = dict.fromkeys(Fault, key), frozenset({pick_dropped(project, key)[1].id})
    code = {task.path: write_code(task, faults, dropped).text for task in project.tasks}
    print(ascii(export(project, code, [write_tests(task, faults) for task in project.tasks])))
    print(ascii(architecture(project, "T2")), plan(project, Fault.MISORDERED_TASK, key))
    print(scan_security(code), scan_gaming(code), scan_smells(code), quality(code))
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", program], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in ("1", "2")
    )
    assert first == second
    assert b"acceptance/scenarios.jsonl" in first


def test_an_unknown_tier_is_refused():
    with pytest.raises(ValueError, match="tiers 1 to 5, not 6"):
        generate(Key(), 6, "train")


def test_a_users_own_project_has_no_scenarios_and_no_reference():
    task = Task("T1", "Shorten links", "app/links.py")
    assert hidden_scenarios(Project("Links", "Build a link shortener.", (task,))) == ()
    with pytest.raises(ValueError, match="user's brief"):
        write_code(task)
