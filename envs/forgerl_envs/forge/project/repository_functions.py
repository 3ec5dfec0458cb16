"""Which functions of a repository make a project, and which of their tests QA delivers."""

from collections.abc import Collection
from functools import lru_cache
from random import Random

from forgerl_envs import repo
from forgerl_envs.core.errors import RequestError
from forgerl_envs.keyed import Split

LONGEST_FUNCTION = 90
"""In lines, so that a whole function fits a prompt."""
_CLOSEST_TESTS = 8


def choose_functions(corpus: repo.Corpus, split: Split, size: int, rng: Random) -> list[int]:
    """Prefers functions that can hide a bug, then the split's own, then those that are related.

    A small split gives a small project. Only in a corpus of format 1, whose records have to
    replay, does `train` make up the number.
    """
    pool, functions = list(_usable(corpus, split)), corpus.functions
    if not pool:
        message = (
            f"repo/{corpus.name} has no function in the split {split} that Forge can use. "
            "One needs a docstring, a mutant that the tests catch, and two tests."
        )
        if corpus.index.split_by in ("time", "repository") and corpus.functions:
            message += f" All its functions are in the split {corpus.functions[0].split}."
        raise RequestError("unsupported", message)
    rng.shuffle(pool)
    chosen = [pool.pop()]
    others = (
        list(_usable(corpus, "train")) if split != "train" and not corpus.index.split_by else []
    )
    pool += rng.sample(others, len(others))

    def closeness(at: int) -> tuple[bool, ...]:
        linked = any(at in functions[c].calls or c in functions[at].calls for c in chosen)
        near = functions[at].path == functions[chosen[-1]].path
        return can_hide_a_bug(functions[at]), functions[at].split == split, linked, near

    while pool and len(chosen) < size:
        chosen.append(max(pool, key=closeness))
        pool.remove(chosen[-1])
    return chosen


@lru_cache(maxsize=128)
def _usable(corpus: repo.Corpus, split: Split) -> tuple[int, ...]:
    by_name = {
        (each.path, each.name): at
        for at, each in enumerate(corpus.functions)
        if each.split == split and each.stub and each.mutants and len(each.tests) > 1
        if each.last - each.first < LONGEST_FUNCTION and not each.at_import
    }
    return tuple(by_name.values())


@lru_cache(maxsize=4096)
def can_hide_a_bug(function: repo.Function) -> bool:
    return bool(survivors(function, visible_tests(function)))


@lru_cache(maxsize=4096)
def visible_tests(function: repo.Function) -> tuple[int, ...]:
    """The close test that most mutants pass, and a second if half of those pass it too."""
    passing = {test: len(survivors(function, [test])) for test in function.tests[:_CLOSEST_TESTS]}
    first, second, *_ = sorted(passing, key=lambda test: -passing[test])
    both = len(survivors(function, [first, second]))
    return (first, second) if both and 2 * both >= passing[first] else (first,)


def survivors(function: repo.Function, tests: Collection[int]) -> list[repo.Fault]:
    """The mutants that probably pass these tests, judging by the run that validated each.

    That run took the function's tests in order, and stopped at the second failure.
    """
    last = max(map(function.tests.index, tests))
    return [
        mutant
        for mutant in function.mutants
        if set(mutant.failing).isdisjoint(tests)
        if len(mutant.failing) == 1 or not set(mutant.failing) <= set(function.tests[:last])
    ]
