"""Chooses the tests that validate a change: its own, and the nearest others within a budget.

Grading goes on to the rest: see `whole_suite`.
"""

import re
from collections.abc import Sequence

from forgerl_envs.repo.commits.reading import Reading, TestFunction
from forgerl_envs.repo.layout import is_own_test
from forgerl_envs.repo.survey import SKIPPED, Survey

OTHER_TESTS_MS = 300
_UNKNOWN_TEST_MS, _CASE_MS, _FILE_MS = 3.0, 0.8, 8.0
"""Estimates: of a test that has not run yet, and of what pytest spends on a case and on a file."""
_TEST_MODULE = re.compile(r"(?!.*/(?:\w*data|fixtures)/)(?:.*/)?(?!conftest)\w*test\w*\.py")


def is_test_module(path: str) -> bool:
    return is_own_test(path) and bool(_TEST_MODULE.fullmatch(path))


class Selector:
    """It learns which tests are slow or fail here, and leaves them out of later changes."""

    def __init__(self) -> None:
        self._ms: dict[tuple[str, str], float] = {}
        self._avoided: set[str] = set()

    def select(self, reading: Reading) -> list[TestFunction]:
        """Its own tests first, and then the others by how near they are to the change."""
        names = {found.node.name for each in reading.changed for found in each.functions}
        names |= {name for each in reading.changed for f in each.functions for name in f.classes}
        names = {name for name in names if not name.startswith("__")}
        stems = {each.path.rpartition("/")[2][:-3].strip("_") for each in reading.changed}
        homes = {test.path for test in reading.own}

        def distance(test: TestFunction) -> tuple[bool, ...]:
            names_it = any(name in test.source for name in names)
            by_file = any(stem in test.path.rpartition("/")[2] for stem in stems)
            return test not in reading.own, not (test.path in homes or by_file), not names_it

        runnable = (t for t in reading.tests if is_test_module(t.path) or t in reading.own)
        selected, files, spent = [], set(homes), 0.0
        for test in sorted(runnable, key=distance):
            cost = self._ms.get(test[:2], _UNKNOWN_TEST_MS) + _FILE_MS * (test.path not in files)
            fits = spent + cost <= OTHER_TESTS_MS and test.source not in self._avoided
            if test in reading.own or (fits and cost <= OTHER_TESTS_MS / 4):
                selected.append(test)
                files.add(test.path)
                spent += cost * (test not in reading.own)
        return selected

    def learn(self, survey: Survey, selected: Sequence[TestFunction]) -> None:
        passed = {(t.path, t.first): t.ms + _CASE_MS * len(t.cases) for t in survey.corpus.tests}
        dropped = {function_of(case) for case, why in survey.left_out.items() if why != SKIPPED}
        for test in selected:
            if (ms := passed.get((test.path, test.first))) is not None:
                self._ms[test[:2]] = ms
            # Where most fail, the snapshot is at fault and not the test.
            if 2 * len(passed) > len(selected) and (test.path, test.name) in dropped:
                self._avoided.add(test.source)


def function_of(case: str) -> tuple[str, str]:
    """The path and the name of a case's test function."""
    path, _, name = case.partition("[")[0].partition("::")
    return path, name.replace("::", ".")
