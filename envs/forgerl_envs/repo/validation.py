"""Tries each fault on the tests that reach its line, and keeps those that a test catches."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any, NamedTuple

from forgerl_envs.core.runner import Runner
from forgerl_envs.keyed import Key, owning_split
from forgerl_envs.repo import mutations
from forgerl_envs.repo.corpus import STUB, Corpus, Fault, Function
from forgerl_envs.repo.suite import run_job
from forgerl_envs.repo.survey import FORKING, Line, Survey, result_of, with_index
from forgerl_envs.repo.syntax import Found, SourceFile, names_in
from forgerl_envs.sandbox.text import steady

MUTANTS_TRIED = 16
"""For each function."""
ENOUGH_FAULTS = 200
"""With fewer, a repository also uses faults that only one test catches. That test is hidden."""
_TESTS_TRIED, _CASES_TRIED, _MS_TRIED = 8, 6, 100
_TRIALS_IN_A_JOB = 700
_MIN_DOC_WORDS, _MIN_COPY_CHARS = 5, 80

Advance = Callable[[int, int], None]
"""Told how many trials were just added, and how many just finished."""


class Trial(NamedTuple):
    faults: Sequence[Fault]
    tests: Sequence[tuple[int, Sequence[str]]]
    """Each test, and which of its cases to run."""
    enough: int = 2
    """It stops once this many tests have failed."""


class Failure(NamedTuple):
    test: int
    report: str


class Validator:
    def __init__(
        self, runner: Runner, survey: Survey, files: Mapping[str, SourceFile], advance: Advance
    ) -> None:
        self._runner, self._survey, self._files, self._advance = runner, survey, files, advance
        self._corpus = corpus = survey.corpus
        self.left_out: Counter[str] = Counter()
        self._found = [(p, f) for p in corpus.index.setup.sources for f in files[p].functions]
        self._cases: dict[Line, dict[int, list[str]]] = {}
        """For each line, the tests that reach it, the most specific first, and with which cases."""
        breadth = [len(set().union(*(survey.reached[c] for c in t.cases))) for t in corpus.tests]
        for test in sorted(range(len(breadth)), key=breadth.__getitem__):
            for case in corpus.tests[test].cases:
                for line in survey.reached[case]:
                    self._cases.setdefault(line, {}).setdefault(test, []).append(case)
        self._texts = [_squeezed(text) for text in corpus.sources.values()]
        self._definitions: dict[tuple[str, str], set[str]] = {}
        """The files that define a function of this name and body."""
        for path, file in files.items():
            for found in file.functions:
                self._definitions.setdefault((found.name, _body(file, found)), set()).add(path)

    async def find_faults(self) -> Corpus:
        """The corpus with its functions, each with the faults that were caught."""
        functions = [self._describe(path, found) for path, found in self._found]
        candidates = [self._candidates(at) for at in range(len(functions))]
        trials = [Trial([fault], self._tests_for(fault)) for fault in chain(*candidates)]
        caught = [
            fault
            for trial, failures in zip(trials, await self.run(trials), strict=True)
            if (fault := self._as_caught(trial.faults[0], failures))
        ]
        strong = [fault for fault in caught if len(fault.failing) > 1]
        by_function: dict[int, list[Fault]] = {}
        for fault in strong if len(strong) >= ENOUGH_FAULTS else caught:
            by_function.setdefault(fault.function, []).append(fault)
        missed = sum(bool(each) and at not in by_function for at, each in enumerate(candidates))
        self.left_out += Counter({"have too few tests that catch a fault": missed})
        for at, calls in enumerate(self._calls(functions)):
            faults = by_function.get(at, [])
            stub = next((fault for fault in faults if fault.operator == STUB), None)
            mutants = tuple(fault for fault in faults if fault is not stub)
            changes = {"calls": calls, "stub": stub, "mutants": mutants}
            functions[at] = functions[at].model_copy(update=changes)
        return with_index(self._corpus, functions=tuple(functions))

    def _describe(self, path: str, found: Found) -> Function:
        entry = (path, found.body[0].lineno if found.body else 0)
        return Function(
            path=path,
            name=found.name,
            split=owning_split(f"{path}:{found.name}"),
            first=found.first,
            last=found.last,
            doc=steady(found.doc),
            statements=len(found.statements()),
            tests=tuple(self._cases.get(entry, ())),
        )

    def _calls(self, functions: Sequence[Function]) -> Iterator[tuple[int, ...]]:
        """A function calls those that it names and that one of its tests also reaches."""
        by_name: dict[str, list[int]] = {}
        for at, (_, found) in enumerate(self._found):
            made = found.node.name == "__init__" and found.classes
            by_name.setdefault(found.classes[-1] if made else found.node.name, []).append(at)
        for at, (_, found) in enumerate(self._found):
            tests = set(functions[at].tests)
            named = sorted(to for name in names_in(found.node) for to in by_name.get(name, ()))
            yield tuple(to for to in named if to != at and tests.intersection(functions[to].tests))

    def _candidates(self, at: int) -> list[Fault]:
        path, found = self._found[at]
        if reason := self._why_not(path, found):
            self.left_out[reason] += 1
            return []
        file, key = self._files[path], Key().fold(path, found.name)
        by_operator: dict[str, list[mutations.Edit]] = {}
        for edit in sorted(set(mutations.mutants(file, found)), key=lambda e: key.fold(*e).digest):
            if (path, edit.line) in self._cases:
                by_operator.setdefault(edit.operator, []).append(edit)
        edits = [*filter(None, chain(*zip_longest(*by_operator.values())))][:MUTANTS_TRIED]
        if len(found.doc.split()) >= _MIN_DOC_WORDS:
            edits += filter(None, [mutations.stub(file, found)])
        if not edits:
            self.left_out["have no docstring, and no place for a small mistake"] += 1
        return [Fault(function=at, **edit._asdict()) for edit in edits]

    def _why_not(self, path: str, found: Found) -> str | None:
        entry = (path, found.body[0].lineno if found.body else 0)
        if entry in self._survey.at_import:
            return "run when the tests are imported"
        if entry not in self._cases:
            return "are reached by no test"
        body = _body(self._files[path], found)
        repeated = len(body) >= _MIN_COPY_CHARS and sum(t.count(body) for t in self._texts) > 1
        if repeated or len(self._definitions[found.name, body]) > 1:
            return "have a copy elsewhere in the repository"
        return None

    def _tests_for(self, fault: Fault) -> list[tuple[int, Sequence[str]]]:
        reaching = self._cases[self._found[fault.function][0], fault.line]
        tests, spent = self._corpus.tests, 0.0
        chosen: list[tuple[int, Sequence[str]]] = []
        for test, cases in reaching.items():
            if len(chosen) == _TESTS_TRIED or (len(chosen) > 2 and spent > _MS_TRIED):
                break
            chosen.append((test, _spread(cases)))
            spent += tests[test].ms * len(chosen[-1][1]) / len(tests[test].cases)
        return chosen

    def _as_caught(self, fault: Fault, failures: Sequence[Failure]) -> Fault | None:
        failures = sorted(failures, key=lambda failure: self._corpus.tests[failure.test].removable)
        if not failures or not self._corpus.tests[failures[-1].test].removable:
            return None
        path = self._found[fault.function][0]
        line = self._files[path].text.count("\n", 0, fault.start + (not fault.text)) + 1
        failing, report = tuple(failure.test for failure in failures), failures[0].report
        report = "" if fault.operator == STUB else report
        return fault.model_copy(update={"failing": failing, "report": report, "line": line})

    async def run(self, trials: Sequence[Trial]) -> list[list[Failure]]:
        """The failures in each trial. One that hangs or crashes has none."""
        self._advance(len(trials), 0)
        jobs = -(-len(trials) // _TRIALS_IN_A_JOB)
        size = -(-len(trials) // (jobs or 1)) or 1
        shares = (trials[start : start + size] for start in range(0, len(trials), size))
        return list(chain(*await asyncio.gather(*map(self._run_share, shares))))

    async def _run_share(self, trials: Sequence[Trial]) -> list[list[Failure]]:
        corpus = self._corpus
        job = {"mode": "trials", "trials": [*map(self._as_job, trials)], "explain": True}
        cases = [case for trial in trials for _, each in trial.tests for case in each]
        driven = await run_job(self._runner, corpus, corpus.sources, FORKING, cases=cases, **job)
        self._advance(0, len(trials))
        return [
            [Failure(test, steady(f"{case}\n{place}")) for test, case, place in failures or ()]
            for failures in result_of(driven, "trials")["trials"]
        ]

    def _as_job(self, trial: Trial) -> dict[str, Any]:
        tests = self._corpus.tests
        usual_ms = sum(
            tests[at].ms * len(cases) / len(tests[at].cases) for at, cases in trial.tests
        )
        return {
            "functions": [*map(self._alone, trial.faults)],
            "tests": list(trial.tests),
            "enough": trial.enough,
            "cpu_ms": 120 + 1.5 * usual_ms,
        }

    def _alone(self, fault: Fault) -> tuple[str, int, str, str]:
        """Where the function is, and a module that holds just its faulty form."""
        path, found = self._found[fault.function]
        file = self._files[path]
        start, end = file.offset(found.node.lineno), file.line_end(found.last)
        source = file.text[start : fault.start] + fault.text + file.text[fault.end : end]
        opening = f"class {found.classes[-1]}:\n" if found.classes else "if True:\n"
        return path, found.first, found.node.name, opening * bool(found.node.col_offset) + source


def _spread(cases: Sequence[str]) -> Sequence[str]:
    return cases[:: -(-len(cases) // _CASES_TRIED)]


def _body(file: SourceFile, found: Found) -> str:
    first = found.body[0].lineno if found.body else found.last
    return _squeezed("".join(file.lines[first - 1 : found.last]))


def _squeezed(text: str) -> str:
    return "".join(text.split())
