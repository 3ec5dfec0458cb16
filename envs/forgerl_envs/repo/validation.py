"""Tries each fault on the tests that reach its line, and keeps those that make a fair task.

A test must catch the fault, and neither a stub nor a deletion may pass in the fault's place.
"""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain, islice, zip_longest

from forgerl_envs.core.runner import Runner
from forgerl_envs.keyed import Key, Split, owning_split
from forgerl_envs.repo import mutations
from forgerl_envs.repo.corpus import STUB, Corpus, Fault, Function
from forgerl_envs.repo.demands import Solution, terms_of
from forgerl_envs.repo.mutations import Edit
from forgerl_envs.repo.survey import Line, Survey, with_index
from forgerl_envs.repo.syntax import Found, SourceFile, names_in
from forgerl_envs.repo.trying import Changed, Outcome, Trial, try_imported, try_live
from forgerl_envs.sandbox.text import steady

MUTANTS_TRIED = 16
"""For each function."""
IMPORTED_MUTANTS = 2
"""For a function that runs at import, since each of its trials needs a process."""
ENOUGH_FAULTS = 200
"""With fewer, a repository also uses faults that only one test catches. That test is hidden."""
_FEW, _MANY = (8, 100), (400, 300)
"""How many tests a trial runs at most, and for how many ms."""
_CASES_TRIED, _TRIALS_IN_A_JOB = 6, 700
_MIN_DOC_WORDS, _MIN_COPY_CHARS = 5, 80

Advance = Callable[[int, int], None]
"""Told how many trials were just added, and how many just finished."""
Running = Callable[[Sequence[Trial]], Awaitable[list[Outcome]]]
Candidate = tuple[int, Edit]
"""A function's place in the corpus, and an edit of it."""


class Validator:
    """With a `split`, every function is in it. Otherwise a hash of its name decides."""

    def __init__(
        self,
        runner: Runner,
        survey: Survey,
        files: Mapping[str, SourceFile],
        split: Split | None,
        advance: Advance,
    ) -> None:
        self._runner, self._survey, self._files, self._advance = runner, survey, files, advance
        self._corpus = corpus = survey.corpus
        self.left_out: dict[str, str] = {}
        """Why, by function."""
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
        self._functions = [self._describe(path, found, split) for path, found in self._found]

    async def find_faults(self) -> Corpus:
        """The corpus with its functions, each with the faults that make a task."""
        candidates = [(at, edit) for at in range(len(self._found)) for edit in self._edits(at)]
        caught = await self._caught(candidates)
        strong = {each: fault for each, fault in caught.items() if len(fault.failing) > 1}
        caught = strong if len(strong) >= ENOUGH_FAULTS else caught
        self._note(candidates, caught, "have too few tests that catch a fault and can be hidden")
        fair = await self._beating_shortcuts(list(caught))
        self._note(caught, fair, "pass their tests with a stub or a deletion")
        by_function: dict[int, list[Fault]] = {}
        for candidate in fair:
            by_function.setdefault(candidate[0], []).append(caught[candidate])
        functions = []
        for at, calls in enumerate(self._calls()):
            faults = by_function.get(at, [])
            stub = next((fault for fault in faults if fault.operator == STUB), None)
            mutants = tuple(fault for fault in faults if fault is not stub)
            changes = {"calls": calls, "stub": stub, "mutants": mutants}
            functions.append(self._functions[at].model_copy(update=changes))
        return with_index(self._corpus, functions=tuple(functions))

    def changed(self, at: int, edit: Edit) -> Changed:
        path, found = self._found[at]
        return Changed(path, self._files[path], found, edit)

    async def run(self, trials: Sequence[Trial]) -> list[Outcome]:
        async def run_share(share: Sequence[Trial]) -> list[Outcome]:
            outcomes = await try_live(self._runner, self._corpus, share)
            self._advance(0, len(share))
            return outcomes

        self._advance(len(trials), 0)
        jobs = -(-len(trials) // _TRIALS_IN_A_JOB)
        size = -(-len(trials) // (jobs or 1)) or 1
        shares = (trials[start : start + size] for start in range(0, len(trials), size))
        return list(chain(*await asyncio.gather(*map(run_share, shares))))

    async def _run_imported(self, trials: Sequence[Trial]) -> list[Outcome]:
        turns = asyncio.Semaphore(self._runner.settings.workers)

        async def run_one(trial: Trial) -> Outcome:
            async with turns:
                outcome = await try_imported(self._runner, self._corpus, trial)
            self._advance(0, 1)
            return outcome

        self._advance(len(trials), 0)
        return await asyncio.gather(*map(run_one, trials))

    async def _caught(self, candidates: Sequence[Candidate]) -> dict[Candidate, Fault]:
        """For a function that runs at import, a live trial only picks the faults to try in full."""
        live = [each for each in candidates if self._line(*each) in self._cases]
        found = self._as_faults(live, await self.run([self._trial(*c, _FEW) for c in live]))
        hopeful: dict[tuple[int, bool], list[Candidate]] = {}
        for at, edit in candidates:
            if not self._functions[at].at_import:
                continue
            if found.pop((at, edit), None) or self._line(at, edit) not in self._cases:
                hopeful.setdefault((at, edit.operator == STUB), []).append((at, edit))
        chosen = [each for some in hopeful.values() for each in some[:IMPORTED_MUTANTS]]
        outcomes = await self._run_imported([self._trial(*each, _FEW) for each in chosen])
        return found | self._as_faults(chosen, outcomes)

    async def _beating_shortcuts(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        """Those whose function fails a test as any stub, and without the faulty statement."""
        shortcuts: dict[Candidate, list[Candidate]] = {}
        for at, edit in candidates:
            _, file, found, _ = self.changed(at, edit)
            deletion = [] if edit.operator == STUB else [mutations.deletion(file, found, edit.line)]
            shortcuts[at, edit] = [(at, e) for e in (*mutations.fakes(file, found), *deletion)]
        hopeful = dict.fromkeys(chain(*shortcuts.values()))
        await self._drop_losers(hopeful, list(hopeful), _FEW)
        # A shortcut that wins is costly to confirm, and one is enough. So the first goes alone.
        won: set[Candidate] = set()
        for most in (1, None):
            undecided = (some for some in shortcuts.values() if won.isdisjoint(some))
            firsts = (islice(filter(hopeful.__contains__, some), most) for some in undecided)
            tried = list(dict.fromkeys(chain(*firsts)))
            await self._drop_losers(hopeful, tried, _MANY)
            won.update(filter(hopeful.__contains__, tried))
        return [each for each in candidates if won.isdisjoint(shortcuts[each])]

    async def _drop_losers(
        self, hopeful: dict[Candidate, None], tried: Sequence[Candidate], amount: tuple[int, int]
    ) -> None:
        """Remove those that fail a test. Only with `_MANY` is what runs at import tried in full."""

        async def run_on(some: Sequence[Candidate], run: Running, amount: tuple[int, int]) -> None:
            outcomes = await run([self._trial(*each, amount)._replace(enough=1) for each in some])
            for each, outcome in zip(some, outcomes, strict=True):
                if outcome != []:
                    del hopeful[each]

        await run_on([each for each in tried if self._line(*each) in self._cases], self.run, amount)
        if amount == _MANY:
            imported = [
                each for each in tried if each in hopeful and self._functions[each[0]].at_import
            ]
            await run_on(imported, self._run_imported, _FEW)

    def _note(self, before: Iterable[Candidate], after: Iterable[Candidate], reason: str) -> None:
        for at in sorted({at for at, _ in before} - {at for at, _ in after}):
            self._leave_out(at, reason)

    def _leave_out(self, at: int, reason: str) -> None:
        self.left_out[f"{self._functions[at].path}:{self._functions[at].name}"] = reason

    def _describe(self, path: str, found: Found, split: Split | None) -> Function:
        entry = (path, found.body[0].lineno if found.body else 0)
        at_import = entry in self._survey.at_import
        tests = tuple(self._cases.get(entry) or (self._near(path, found) if at_import else ()))
        shown: tuple[int, ...] = ()
        if _is_documented(found):
            body = "\n".join(self._files[path].lines[entry[1] - 1 : found.last])
            solution = Solution(terms_of(found.body), self._package_text, body)
            sources = {at: self._test_sources[at] for at in tests}
            shown = tuple(at for at, source in sources.items() if solution.demanded_by(source))
        return Function(
            path=path,
            name=found.name,
            split=split or owning_split(f"{path}:{found.name}"),
            first=found.first,
            last=found.last,
            doc=steady(found.doc),
            statements=len(found.statements()),
            tests=tests,
            at_import=at_import,
            shown=shown,
        )

    @cached_property
    def _package_text(self) -> str:
        return "\n".join(map(self._corpus.source, self._corpus.index.setup.sources))

    @cached_property
    def _test_sources(self) -> list[str]:
        return [self._corpus.test_source(test) for test in self._corpus.tests]

    def _near(self, path: str, found: Found) -> list[int]:
        """For code that runs only at import: tests that name it, and then those of its file."""
        naming = (at for at, source in enumerate(self._test_sources) if found.node.name in source)
        of_file = (at for line, tests in self._cases.items() if line[0] == path for at in tests)
        return list(dict.fromkeys(islice(chain(naming, of_file), 100)))[: _FEW[0]]

    def _calls(self) -> Iterator[tuple[int, ...]]:
        """A function calls those that it names and that one of its tests also reaches."""
        functions = self._functions
        by_name: dict[str, list[int]] = {}
        for at, (_, found) in enumerate(self._found):
            made = found.node.name == "__init__" and found.classes
            by_name.setdefault(found.classes[-1] if made else found.node.name, []).append(at)
        for at, (_, found) in enumerate(self._found):
            tests = set(functions[at].tests)
            named = sorted(to for name in names_in(found.node) for to in by_name.get(name, ()))
            yield tuple(to for to in named if to != at and tests.intersection(functions[to].tests))

    def _edits(self, at: int) -> list[Edit]:
        path, found = self._found[at]
        if reason := self._why_not(at):
            self._leave_out(at, reason)
            return []
        file, key = self._files[path], Key().fold(path, found.name)
        by_operator: dict[str, list[Edit]] = {}
        for edit in sorted(set(mutations.mutants(file, found)), key=lambda e: key.fold(*e).digest):
            if (path, edit.line) in self._cases or (path, edit.line) in self._survey.at_import:
                by_operator.setdefault(edit.operator, []).append(edit)
        edits = [*filter(None, chain(*zip_longest(*by_operator.values())))][:MUTANTS_TRIED]
        if _is_documented(found):
            edits += filter(None, [mutations.stub(file, found)])
        if not edits:
            self._leave_out(at, "have no docstring, and no place for a small mistake")
        return edits

    def _why_not(self, at: int) -> str | None:
        path, found = self._found[at]
        if not self._functions[at].tests:
            return "are reached by no test"
        body = _body(self._files[path], found)
        repeated = len(body) >= _MIN_COPY_CHARS and sum(t.count(body) for t in self._texts) > 1
        if repeated or len(self._definitions[found.name, body]) > 1:
            return "have a copy elsewhere in the repository"
        return None

    def _line(self, at: int, edit: Edit) -> Line:
        return self._found[at][0], edit.line

    def _trial(self, at: int, edit: Edit, amount: tuple[int, int]) -> Trial:
        tests, function, spent = self._corpus.tests, self._functions[at], 0.0
        reaching: Mapping[int, Sequence[str]] = self._cases.get(self._line(at, edit)) or {
            test: tests[test].cases for test in function.tests
        }
        order: Iterable[int] = reaching
        if edit.operator == STUB:  # One of the first two to fail must be fit to hide.
            order = sorted(reaching, key=set(function.shown).__contains__)
        chosen: list[tuple[int, Sequence[str]]] = []
        for test in order:
            if len(chosen) == amount[0] or (len(chosen) > 2 and spent > amount[1]):
                break
            cases = reaching[test]
            chosen.append((test, _spread(cases) if amount == _FEW else cases))
            spent += tests[test].ms * len(chosen[-1][1]) / len(tests[test].cases)
        return Trial([self.changed(at, edit)], chosen)

    def _as_faults(
        self, candidates: Sequence[Candidate], outcomes: Sequence[Outcome]
    ) -> dict[Candidate, Fault]:
        pairs = zip(candidates, outcomes, strict=True)
        return {each: fault for each, outcome in pairs if (fault := self._as_fault(*each, outcome))}

    def _as_fault(self, at: int, edit: Edit, outcome: Outcome) -> Fault | None:
        shown = self._functions[at].shown if edit.operator == STUB else ()

        def can_hide(test: int) -> bool:
            return self._corpus.tests[test].removable and test not in shown

        failures = sorted(outcome or (), key=lambda failure: can_hide(failure.test))
        if not failures or not can_hide(failures[-1].test):
            return None
        text = self._files[self._found[at][0]].text
        edit = edit._replace(line=text.count("\n", 0, edit.start + (not edit.text)) + 1)
        failing = tuple(failure.test for failure in failures)
        report = "" if edit.operator == STUB else failures[0].report
        return Fault(function=at, failing=failing, report=report, **edit._asdict())


def _is_documented(found: Found) -> bool:
    return bool(found.body) and len(found.doc.split()) >= _MIN_DOC_WORDS


def _spread(cases: Sequence[str]) -> Sequence[str]:
    return cases[:: -(-len(cases) // _CASES_TRIED)]


def _body(file: SourceFile, found: Found) -> str:
    first = found.body[0].lineno if found.body else found.last
    return _squeezed("".join(file.lines[first - 1 : found.last]))


def _squeezed(text: str) -> str:
    return "".join(text.split())
