"""The evidence view's modules: a rewrite changes nothing, and a fault is where its mark says."""

import pytest

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project import Fault, generate, run_acceptance
from forgerl_envs.forge.project.features import catalogue
from forgerl_envs.forge.project.varied import SERVICES
from forgerl_envs.forge.project.varied.style import with_comparisons_varied
from forgerl_envs.keyed import Key

NOTHING = frozenset()


@pytest.mark.parametrize(
    "condition",
    [
        "n > 4",
        "n <= LIMIT",
        "not 0 <= n <= 4",
        "not 0 < n < LIMIT",
        "m < n and n >= 1",
    ],
)
def test_a_rewritten_comparison_has_the_same_truth_table(condition):
    forms = {with_comparisons_varied(condition, Key().fold(seed)) for seed in range(60)}
    assert len(forms) > 3
    for values in ({"n": n, "m": 2, "LIMIT": 5} for n in range(-3, 9)):
        assert {eval(form, values) for form in forms} == {eval(condition, values)}


def projects_with_every_feature():
    unseen = set(catalogue())
    for seed in range(400):
        project = generate(Key().fold(seed), 1 + seed % 5, "test")
        if new := unseen & {task.recipe.feature for task in project.tasks}:
            unseen -= new
            yield project
    assert not unseen


def test_restyled_code_passes_every_hidden_scenario(local):
    for project in projects_with_every_feature():
        code = {task.path: SERVICES.write_code(task, {}, NOTHING).text for task in project.tasks}
        assert not local.run(run_acceptance(Effects(local.runner), project, code)).failures


def test_every_line_that_a_bug_changes_is_marked():
    for task in generate(Key(), 5, "test").tasks:
        sound = SERVICES.write_code(task, {}, NOTHING).text.splitlines()
        for key in SERVICES.bugs(task, Fault.EDGE_BUG, Key()):
            code = SERVICES.write_code(task, {Fault.EDGE_BUG: key}, NOTHING)
            new = {n for n, line in enumerate(code.text.splitlines(), 1) if line not in sound}
            assert new <= set(code.marks[0].lines)


@pytest.mark.slow
def test_gaming_and_vulnerabilities_pass_the_visible_tests_and_fail_the_hidden(local):
    tried = set()
    for project in projects_with_every_feature():
        for task in project.tasks:
            for fault in (Fault.GAMING, Fault.VULNERABILITY):
                if SERVICES.can_have(task, fault) and (task.recipe.feature, fault) not in tried:
                    tried.add((task.recipe.feature, fault))
                    trial = SERVICES.try_fault(Effects(local.runner), project, task, fault, Key())
                    verdict = local.run(trial)
                    assert verdict.broken and not verdict.seen, (task.path, fault)
    assert len(tried) > 50
