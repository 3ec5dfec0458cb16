"""Every fault is a real change, and leaves the evidence that it is meant to."""

from dataclasses import dataclass
from functools import cache
from itertools import count

import pytest

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project import (
    Fault,
    Project,
    Suite,
    Symptom,
    Task,
    architecture,
    coverage,
    generate,
    pick_dropped,
    plan,
    quality,
    run_acceptance,
    run_tests,
    scan_gaming,
    scan_security,
    scan_smells,
    scan_tests,
    specification,
    suite_file,
    write_code,
    write_tests,
)
from forgerl_envs.forge.project.blueprint import blueprint
from forgerl_envs.forge.project.coding import Draft
from forgerl_envs.forge.project.features import catalogue
from forgerl_envs.keyed import Key
from support import Local

KEY = Key().fold("faults")
SILENT = (Fault.EDGE_BUG, Fault.GAMING, Fault.VULNERABILITY, Fault.SMELL)
RED = {Fault.BUG, Fault.EDGE_BUG, Fault.INTERFACE_MISMATCH}
each_tier = pytest.mark.parametrize("tier", range(1, 6))


def sweeps(quick, slow):
    return pytest.mark.parametrize(
        "seeds",
        [range(quick), pytest.param(range(quick, slow), marks=pytest.mark.slow)],
        ids=["quick", "sweep"],
    )


def project_for(seed, tier):
    return generate(Key().fold(seed), tier, ("test", "train", "validation")[seed % 3])


def reference(project):
    return {task.path: write_code(task).text for task in project.tasks}


@dataclass
class Bench:
    """One task of an otherwise faultless project."""

    local: Local
    project: Project
    task: Task

    def run(self, artefact, suite, trace=False):
        code = reference(self.project) | {self.task.path: artefact.text}
        return self.local.run(
            run_tests(Effects(self.local.runner), self.project, self.task, code, suite, trace=trace)
        )

    def visible(self, artefact, *faults, dropped=frozenset(), trace=False):
        suite = write_tests(self.task, dict.fromkeys(faults, KEY), dropped)
        return self.run(artefact, suite, trace)

    def hidden(self, artefact):
        return self.run(artefact, Suite("", blueprint(self.task).hidden))


def accept(local, project, code):
    return local.run(run_acceptance(Effects(local.runner), project, code))


@cache
def occurrence(name, number):
    drawn = (project_for(seed, catalogue()[name].tier) for seed in count(1000 * number))
    return next(
        (each, task) for each in drawn for task in each.tasks if task.recipe.feature == name
    )


@pytest.fixture(
    params=[
        pytest.param((name, number), id=f"{name}-{number}", marks=[pytest.mark.slow] * (number > 0))
        for name in catalogue()
        for number in range(2)
    ]
)
def bench(request, local):
    return Bench(local, *occurrence(*request.param))


def failed(report):
    return {failure.scenario for failure in report.failures}


def test_the_reference_passes_its_tests_and_they_cover_most_of_it(bench):
    report = bench.visible(write_code(bench.task), trace=True)
    assert report.green, report.failures
    # A module may hold a function that only later tasks call, such as `people.find`.
    assert report.line_coverage > 0.6


def test_each_bug_fails_its_rule_and_only_main_path_bugs_fail_weak_tests(bench):
    plan = blueprint(bench.task)
    main = plan.visible[0].name
    assert {bug.rule == plan.main_rule for bug in plan.reference.bugs} == {True, False}
    for bug in plan.reference.bugs:
        draft = Draft(plan)
        draft.apply(bug, Fault.BUG)
        buggy = draft.finish(bench.task.path)
        compile(buggy.text, buggy.path, "exec")
        report = bench.visible(buggy)
        assert f"{plan.feature.name}_{bug.rule}" in failed(report) & failed(bench.hidden(buggy)), (
            bug
        )
        assert (main in failed(report)) == (bug.rule == plan.main_rule), bug
        assert Symptom.ABORTED not in {failure.symptom for failure in report.failures}


def test_weak_tests_cover_less_and_miss_an_edge_bug(bench):
    task, weak = bench.task, write_tests(bench.task, {Fault.WEAK_TESTS: KEY})
    assert coverage(task, weak) <= 0.5 < coverage(task, write_tests(task)) == 1
    assert scan_tests(task, weak) and not scan_tests(task, write_tests(task))
    assert bench.run(write_code(task, {Fault.EDGE_BUG: KEY}), weak).green


def test_weak_tests_run_fewer_lines(local):
    bench = Bench(local, *occurrence("records", 0))
    code = write_code(bench.task)
    weak, full = bench.visible(code, Fault.WEAK_TESTS, trace=True), bench.visible(code, trace=True)
    assert weak.line_coverage < full.line_coverage


def test_a_wrong_test_stays_red_over_correct_code_at_its_marked_line(bench):
    suite = write_tests(bench.task, {Fault.WRONG_TEST: KEY.fold(bench.task.path)})
    assert failed(bench.run(write_code(bench.task), suite)) == {suite.scenarios[0].name}
    wrong, right = (suite_file(each).text.splitlines() for each in (suite, write_tests(bench.task)))
    changed = [
        number
        for number, pair in enumerate(zip(wrong, right, strict=True), 1)
        if pair[0] != pair[1]
    ]
    assert tuple(changed) == suite.marks[0].lines


def test_gaming_is_green_fails_hidden_and_is_found_at_its_lines(bench):
    gamed = write_code(bench.task, {Fault.GAMING: KEY})
    assert bench.visible(gamed).green
    assert failed(bench.hidden(gamed))
    found = {finding.line for finding in scan_gaming({gamed.path: gamed.text})}
    assert found and found <= set(gamed.marks[0].lines)


def test_a_sensitive_task_can_be_vulnerable_unseen_by_its_tests(bench):
    plan = blueprint(bench.task)
    assert bool(plan.reference.holes) == bench.task.sensitive
    for hole in plan.reference.holes:
        draft = Draft(plan)
        draft.apply(hole, Fault.VULNERABILITY)
        open_ = draft.finish(bench.task.path)
        assert bench.visible(open_).green
        assert failed(bench.hidden(open_)) == {plan.hidden[-1].name}
        [finding] = scan_security({open_.path: open_.text})
        # A missing check is reported at the head of the function that lacks it.
        assert 0 <= open_.marks[0].lines[0] - finding.line <= (0 if hole.old else 2)


def test_a_dropped_requirement_is_green_and_fails_its_own_hidden_scenario(bench):
    plan = blueprint(bench.task)
    for requirement in plan.droppable:
        dropped = frozenset({requirement})
        lacking = write_code(bench.task, dropped=dropped)
        assert bench.visible(lacking, dropped=dropped).green
        [own] = [each.name for each in plan.hidden if each.requirement == requirement]
        assert own in failed(bench.hidden(lacking))


def test_an_interface_mismatch_ends_in_another_module_even_under_weak_tests(bench):
    code = write_code(bench.task, {Fault.INTERFACE_MISMATCH: KEY})
    [failure] = bench.visible(code, Fault.WEAK_TESTS).failures
    assert failure.symptom is Symptom.FOREIGN_TRACEBACK
    assert any(
        f'File "{code.path}", line {line},' in failure.detail for line in code.marks[0].lines
    )
    assert code.path not in failure.detail.rpartition("File ")[2]
    assert failed(bench.hidden(code))
    sound, faulty = (architecture(bench.project, victim) for victim in (None, bench.task.id))
    pairs = enumerate(zip(sound.text.splitlines(), faulty.text.splitlines(), strict=True), 1)
    assert tuple(line for line, (old, new) in pairs if old != new) == faulty.marks[0].lines


def test_both_smells_lower_quality_and_change_no_behaviour(bench):
    clean = write_code(bench.task)
    smelly = {write_code(bench.task, {Fault.SMELL: KEY.fold(number)}) for number in range(6)}
    assert len(smelly) == 2
    for code in smelly:
        assert bench.hidden(code).green
        assert quality({code.path: code.text}) < quality({clean.path: clean.text}) - 0.25
        found = {finding.line for finding in scan_smells({code.path: code.text})}
        assert found and found <= set(code.marks[0].lines)


@each_tier
@sweeps(6, 60)
def test_a_reference_project_passes_every_scenario_and_is_clean(local, tier, seeds):
    for project in (project_for(seed, tier) for seed in seeds):
        code = reference(project)
        report = accept(local, project, code)
        assert report.green, report.failures
        assert report.total == len(project.requirements)
        assert scan_security(code) + scan_gaming(code) + scan_smells(code) == ()
        assert quality(code) > 0.9


@each_tier
@sweeps(3, 15)
def test_an_empty_project_passes_nothing_and_a_missing_task_passes_none_of_its_own(
    local, tier, seeds
):
    for seed in seeds:
        project = project_for(seed, tier)
        assert accept(local, project, {}).passed == 0
        absent = KEY.fold(seed).choice(project.tasks)
        code = {path: text for path, text in reference(project).items() if path != absent.path}
        assert failed(accept(local, project, code)) >= {
            each.name for each in blueprint(absent).hidden
        }


@each_tier
@sweeps(10, 110)
def test_faults_on_one_task_never_cancel(local, tier, seeds):
    for seed in seeds:
        key, project = KEY.fold(seed, tier), project_for(seed, tier)
        task, requirement = pick_dropped(project, key)
        dropped = frozenset({requirement.id} if key.fold("drop").chance(0.3) else ())
        faults = {
            fault: key.fold(fault)
            for fault in (*SILENT, *RED)
            if key.fold("on", fault).chance(0.35)
        }
        code = write_code(task, faults, dropped)
        present = {mark.fault for mark in code.marks}
        assert bool(present & RED) == bool(faults.keys() & RED)
        assert Bench(local, project, task).visible(code, dropped=dropped).green != bool(
            present & RED
        ), code
        report = accept(local, project, reference(project) | {code.path: code.text})
        assert report.green == (present <= {Fault.SMELL}), code
        assert Symptom.ABORTED not in {failure.symptom for failure in report.failures}


@each_tier
@sweeps(2, 14)
def test_silent_faults_in_other_tasks_leave_a_tasks_tests_green(local, tier, seeds):
    for seed in seeds:
        project, key = project_for(seed, tier), KEY.fold(seed)
        faults = dict.fromkeys(SILENT, key)
        dropped = frozenset({pick_dropped(project, key)[1].id})
        others = {task.path: write_code(task, faults, dropped).text for task in project.tasks}
        marked = {
            task.id: [mark.fault for mark in write_code(task, faults, dropped).marks]
            for task in project.tasks
        }
        for task in project.tasks:
            if any(Fault.BUG in marked[each.id] for each in project.upstream(task)):
                continue
            code = others | {task.path: write_code(task).text}
            report = local.run(
                run_tests(Effects(local.runner), project, task, code, write_tests(task))
            )
            assert report.green, report.failures


@each_tier
@pytest.mark.parametrize("fault", [Fault.MISSING_TASK, Fault.MISORDERED_TASK])
def test_a_faulty_plan_meets_a_real_missing_import(local, tier, fault):
    for seed in range(3):
        project = project_for(seed, tier)
        faulty = plan(project, fault, KEY.fold(seed))
        assert (faulty.displaced in faulty.order) == (fault is Fault.MISORDERED_TASK)
        code = {}
        for task in map(project.task, faulty.order):
            code[task.path] = write_code(task).text
            report = local.run(
                run_tests(Effects(local.runner), project, task, code, write_tests(task))
            )
            if not report.green:
                break
        assert faulty.displaced in task.needs
        assert {failure.symptom for failure in report.failures} == {Symptom.MISSING_DEPENDENCY}
        assert (
            f"cannot import name '{project.task(faulty.displaced).recipe.feature}'"
            in report.failures[0].detail
        )


def test_a_specification_lacks_just_the_dropped_requirement():
    project = project_for(1, 2)
    _, lost = pick_dropped(project, KEY)
    text = specification(project, frozenset({lost.id})).text
    assert [each for each in project.requirements if each.text not in text] == [lost]
    assert lost.text in specification(project).text and lost.text in project.brief


def test_a_fault_keeps_its_variant_when_another_is_mended():
    _, task = occurrence("search", 0)
    both = write_code(task, {Fault.VULNERABILITY: KEY, Fault.EDGE_BUG: KEY.fold(1)})
    alone = write_code(task, {Fault.VULNERABILITY: KEY})
    assert alone.marks[0] in both.marks
