"""The `Reference` of generated services."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

from forgerl_envs.core.runner import Effects
from forgerl_envs.forge.project.blueprint import blueprint
from forgerl_envs.forge.project.model import Artefact, Fault, Scenario, Suite, Task, Verdict
from forgerl_envs.forge.project.planning import architecture
from forgerl_envs.forge.project.software import Project, run_tests
from forgerl_envs.forge.project.suites import assemble
from forgerl_envs.forge.project.varied import code
from forgerl_envs.forge.project.varied.bugs import pick_bug
from forgerl_envs.keyed import Key

UNTESTED = 0.5
"""The chance that QA's usual tests leave out a requirement, other than a task's first."""
_DRAWS = 40
_NOTHING: frozenset[str] = frozenset()


class Services:
    def can_have(self, task: Task, fault: Fault) -> bool:
        if fault is Fault.OMISSION:
            return False
        if fault is Fault.GAMING:
            return blueprint(task).visible[-1].name in {each.name for each in _usual(task)}
        if fault is Fault.WEAK_TESTS:
            return len(_usual(task)) > 1
        return fault is not Fault.VULNERABILITY or task.sensitive

    def architecture(self, project: Project, mismatched: str | None) -> Artefact:
        return architecture(project, mismatched)

    def write_tests(
        self,
        task: Task,
        faults: Mapping[Fault, Key],
        dropped: frozenset[str],
        asked: frozenset[str],
    ) -> Suite:
        usual = {each.name: each for each in _usual(task)}
        main, *others = [
            whole if whole.requirement in asked else usual[whole.name]
            for whole in blueprint(task).visible
            if whole.requirement not in dropped
            and (whole.name in usual or whole.requirement in asked)
        ]
        weak = Fault.WEAK_TESTS in faults and bool(others)
        return assemble(task, main, others, weak, faults.get(Fault.WRONG_TEST))

    def write_code(
        self, task: Task, faults: Mapping[Fault, Key], dropped: frozenset[str]
    ) -> Artefact:
        own = dropped.intersection(each.id for each in task.requirements)
        return code.write(task, frozenset(faults.items()), own)

    def bugs(self, task: Task, fault: Fault, key: Key) -> Iterator[Key]:
        drawn = set()
        for variant in map(key.fold, range(_DRAWS)):
            if (bug := pick_bug(task, variant)) not in drawn:
                drawn.add(bug)
                yield variant

    async def try_fault(
        self, effects: Effects, project: Project, task: Task, fault: Fault, key: Key
    ) -> Verdict:
        files = {
            each.path: self.write_code(each, {}, _NOTHING).text for each in project.upstream(task)
        }
        files[task.path] = self.write_code(task, {fault: key}, _NOTHING).text
        hidden = tuple(replace(each, name=each.requirement) for each in blueprint(task).hidden)
        report = await run_tests(effects, project, task, files, Suite("", (*_usual(task), *hidden)))
        failed = {failure.scenario for failure in report.failures}
        broken = frozenset(each.name for each in hidden if each.name in failed)
        return Verdict(seen=bool(failed - broken), broken=broken)


SERVICES = Services()


@lru_cache(maxsize=2048)
def _usual(task: Task) -> tuple[Scenario, ...]:
    """Some of the task's tests, each stopped after one of its checks."""
    plan, tests = blueprint(task), []
    for position, scenario in enumerate(plan.visible):
        key, calls = plan.recipe.key.fold("usual", position), scenario.calls
        if position == 0 or not key.chance(UNTESTED):
            last = key.fold("end").choice([at for at, call in enumerate(calls) if not call.setup])
            tests.append(Scenario.of(scenario.name, calls[: last + 1], scenario.requirement))
    return tuple(tests)
