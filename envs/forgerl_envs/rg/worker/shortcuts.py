"""Patches to the slow generators of 0.1.25, in force while one item is drawn.

A `meter` abandons a draw after a count of calls, which unlike a timer is the same on every machine.
A `gate` finds out early that a problem belongs to another split, before the costly part.
A `swap` puts something quicker in place of work that the item does not need.
"""

import builtins
import contextlib
import importlib
import random
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from forgerl_envs.rg.judges import programs
from forgerl_envs.rg.limits import Abandoned, line_budget
from forgerl_envs.rg.worker import library, terms
from forgerl_envs.rg.worker.splits import owns

_ABANDON = object()
_ABSENT = object()


@dataclass(frozen=True)
class Patch:
    target: str
    """A dotted path from the task's module, or from its `dataset`."""
    wrap: Callable[[Any, str], Any]
    """Takes what is there and the split, and gives what is to stand in for it."""
    settles_split: bool = False


def meter(target: str, calls: int) -> Patch:
    def wrap(original: Any, split: str) -> Any:
        left = calls

        def counted(*arguments: Any, **options: Any) -> Any:
            nonlocal left
            left -= 1
            if left < 0:
                raise Abandoned
            return original(*arguments, **options)

        return counted

    return Patch(target, wrap)


def gate(target: str, identity: Callable[..., object], otherwise: Any = _ABANDON) -> Patch:
    """`identity` takes the call's arguments. Inside a search, `otherwise` says "not this one"."""

    def wrap(original: Any, split: str) -> Any:
        def gated(*arguments: Any, **options: Any) -> Any:
            if owns(split, identity(*arguments)):
                return original(*arguments, **options)
            if otherwise is _ABANDON:
                raise Abandoned
            return otherwise

        return gated

    return Patch(target, wrap, settles_split=True)


def swap(target: str, replacement: Any) -> Patch:
    return Patch(target, lambda original, split: replacement)


def _real_roots(equation: Any, variable: str, **options: Any) -> list[Any]:
    import sympy

    if not equation.free_symbols:
        raise Abandoned
    return list(dict.fromkeys(sympy.Poly(equation.lhs).real_roots(radicals=False)))


def _without_huge_terms(apply: Any, split: str) -> Any:
    """The library drops a sequence that passes 1,000, but only after squaring on and on."""

    def bounded(rule: Any, sequence: list[int], position: int) -> Any:
        if abs(sequence[-1]) > 1000:
            raise OverflowError
        return apply(rule, sequence, position)

    return bounded


def _screened(run: Any, split: str) -> Any:
    def guarded(code: str, generator: str, rng: random.Random) -> Any:
        if programs.reaches_out(f"{code}\n{generator}"):
            raise Abandoned
        if not split:
            return run(code, generator, rng)
        if not programs.is_pure(code):
            raise Abandoned
        with line_budget(programs.MAX_LINES // 10):
            return run(code, generator, rng)

    return guarded


def _own_rules(generators: dict[str, Any], split: str) -> dict[str, Any]:
    return {name: generator for name, generator in generators.items() if owns(split, name)}


def _factors(polynomials: list[Any]) -> object:
    """Their coefficients, since printing a polynomial is slow."""
    sums = (part.primitive()[1].as_coefficients_dict() for part in polynomials if part.is_Add)
    return sorted(sorted(abs(int(value)) for value in terms.values()) for terms in sums)


def _top_left_box(board: list[list[int]]) -> object:
    return [row[:3] for row in board[:3]]


# These leave the item as the library would give it, so they also apply to an `item`.
_ALWAYS: dict[str, Sequence[Patch]] = {
    "codeio": [Patch("dataset._generate_io_pair", _screened)],
    "number_sequence": [Patch("PatternRule.apply", _without_huge_terms)],
}
_FOR_LEVELS: dict[str, Sequence[Patch]] = {
    "advanced_geometry": [
        gate(f"dataset._build_{kind}_task", lambda rng, *corners: corners)
        for kind in ("orthocenter", "incircle_radius", "angle_measure")
    ],
    "arc_1d": [meter("Random._randbelow", 20_000)],
    "binary_matrix": [gate("dataset._get_distances", str)],
    "bf": [gate("dataset.compile_bfit_code_to_bf", str)],
    "countdown": [swap("symbols", terms.symbols)],
    "figlet_font": [Patch("OK_FONTS", lambda fonts, split: sorted(fonts))],  # In disk order.
    "futoshiki": [
        gate("dataset._remove_clues", lambda grid, *_: grid),
        meter("dataset._is_valid", 150_000),
        meter("dataset._solve_logical", 400),
    ],
    "game_of_life": [gate("cpl.evolve2d", lambda board: board.tolist())],
    "intermediate_integration": [gate("sympy.integrate", lambda integrand, x: str(integrand))],
    "jugs": [gate("min_moves_n", lambda sizes, target: (sorted(sizes), target), None)],
    "kakurasu": [
        gate("dataset._count_solutions", lambda rows, columns, *sums: sums, 0),
        meter("dataset._generate_random_grid", 999),  # The last try is taken unchecked.
    ],
    "knight_swap": [
        gate("dataset.game_logic.solve_swap", lambda board, *_: sorted(board)),
        meter("dataset.game_logic.solve_swap", 8),
    ],
    "maze": [
        gate("MazeDataset._generate_random_maze", lambda maze, *_: maze.wall_char + maze.path_char)
    ],
    "polynomial_equations": [
        gate("expand", lambda terms: re.sub("[a-z]", "x", str(terms))),
        swap("solve", _real_roots),
    ],
    "polynomial_multiplication": [gate("sp.prod", _factors)],
    "propositional_logic": [
        Patch("dataset._find_valid_conclusion", lambda *_: lambda rng, premises, _: premises[0])
    ],
    "puzzle24": [swap("symbols", terms.symbols)],
    "quantum_lock": [meter("len", 4000)],  # It is called once for each state searched.
    "rearc": [
        Patch("dataset._generators", _own_rules, settles_split=True),
        meter("dataset.get_pso_difficulty", 60),
    ],
    "rotten_oranges": [gate("dataset._get_answer", str)],
    "rubiks_cube": [swap("BasicSolver.solve", lambda solver: [])],
    "sokoban": [
        gate("game.ReverseGame.load_puzzle", lambda game, grid: (grid == "$").tolist()),
        meter("astar.can_move", 8000),
    ],
    "string_manipulation": [meter("dataset._apply_rule", 2000)],
    "string_splitting": [gate("dataset._get_answer", lambda *machines: machines)],
    "sudoku": [
        gate("dataset._solve", _top_left_box),
        meter("dataset._get_possible_values", 400_000),
    ],
    "zebra_puzzles": [
        gate("generate.generate_found_at", lambda puzzle, houses: sorted(map(str, houses.items())))
    ],
}
_HOMES = {
    "game": "reasoning_gym.games.contrib.sokoban.src.game",
    "astar": "reasoning_gym.games.contrib.sokoban.src.astar",
    "generate": "reasoning_gym.logic.contrib.logic_puzzle.generate",
}


def settles_split(task: str) -> bool:
    return any(patch.settles_split for patch in _FOR_LEVELS.get(task, ()))


@contextlib.contextmanager
def patched(task: str, dataset: Any, split: str = "") -> Iterator[None]:
    """Without a split, only what leaves the library's item as it is."""
    patches = [*_ALWAYS.get(task, ()), *(_FOR_LEVELS.get(task, ()) if split else ())]
    with contextlib.ExitStack() as undo:
        for patch in patches:
            owner, name = _locate(task, dataset, patch.target)
            own = vars(owner).get(name, _ABSENT)
            original = getattr(owner, name) if hasattr(owner, name) else getattr(builtins, name)
            setattr(owner, name, patch.wrap(original, split))
            if own is _ABSENT:
                undo.callback(delattr, owner, name)
            else:
                undo.callback(setattr, owner, name, own)
        yield


def _locate(task: str, dataset: Any, target: str) -> tuple[Any, str]:
    *path, name = target.split(".")
    if path[:1] == ["dataset"]:
        return reduce(getattr, path[1:], dataset), name
    if path and path[0] in _HOMES:
        return reduce(getattr, path[1:], importlib.import_module(_HOMES[path[0]])), name
    return reduce(getattr, path, library.module_of(task)), name
