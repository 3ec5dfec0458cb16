"""Answers that are a sequence of moves. Each is played out, and one illegal move makes it wrong."""

import json
import re
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import groupby, pairwise, permutations
from typing import TypeVar

from forgerl_envs.rg.item import Item, Unreadable
from forgerl_envs.rg.judges import reading
from forgerl_envs.rg.judges.grids import Point, find

MAX_MOVES = 40_000
MAX_CUBE_MOVES = 1000

State = TypeVar("State", bound=Hashable)
Moves = Callable[[State], Iterable[tuple[str, State]]]

_HEADINGS = {"r": (0, 1), "d": (1, 0), "l": (0, -1), "u": (-1, 0)}
_PRESS = {"add": int.__add__, "subtract": int.__sub__, "multiply": int.__mul__}


def shortest(start: State, moves: Moves[State], won: Callable[[State], bool]) -> list[str] | None:
    came_by: dict[State, tuple[str, State] | None] = {start: None}
    queue = deque([start])
    while queue:
        state = queue.popleft()
        if won(state):
            path = []
            while step := came_by[state]:
                path.append(step[0])
                state = step[1]
            return path[::-1]
        for move, following in moves(state):
            if following not in came_by:
                came_by[following] = move, state
                queue.append(following)
    return None


def _play(start: State, moves: Moves[State], chosen: list[str]) -> State:
    state = start
    for choice in chosen:
        following = next((after for move, after in moves(state) if move == choice), None)
        if following is None:
            raise Unreadable
        state = following
    return state


def _read(answer: str, pattern: str, limit: int = MAX_MOVES) -> list[str]:
    """The moves, if the answer holds nothing else but separators and line numbers."""
    text = f"{' '.join(reading.steps(answer.lower()))} ".replace(". ", " ")
    found = re.findall(pattern, text)
    if len(found) > limit or re.sub(pattern, "", text).strip():
        raise Unreadable
    return found


def _moved(point: Point, heading: str) -> Point:
    return point[0] + _HEADINGS[heading][0], point[1] + _HEADINGS[heading][1]


def _jug_moves(item: Item) -> tuple[tuple[int, ...], Moves[tuple[int, ...]]]:
    sizes = item.facts["puzzle"]["jug_capacities"]
    names = [chr(ord("a") + index) for index in range(len(sizes))]

    def moves(held: tuple[int, ...]) -> Iterator[tuple[str, tuple[int, ...]]]:
        for one, name in enumerate(names):
            yield f"fill {name}", (*held[:one], sizes[one], *held[one + 1 :])
            yield f"empty {name}", (*held[:one], 0, *held[one + 1 :])
        for one, other in permutations(range(len(sizes)), 2):
            after, poured = list(held), min(held[one], sizes[other] - held[other])
            after[one], after[other] = held[one] - poured, held[other] + poured
            yield f"pour {names[one]} {names[other]}", tuple(after)

    return (0,) * len(sizes), moves


def jugs(answer: str, item: Item) -> bool:
    chosen = _read(answer, r"\b(?:fill \w|empty \w|pour \w \w)\b", limit=5000)
    return item.facts["puzzle"]["target"] in _play(*_jug_moves(item), chosen)


def jugs_label(item: Item) -> str:
    """The library's solver sees only the first three jugs."""
    if "No solution" not in item.answer:
        return item.answer
    path = shortest(*_jug_moves(item), lambda held: item.facts["puzzle"]["target"] in held)
    spelt = (move.split() for move in path or ())
    return json.dumps([f"{verb} {'->'.join(names).upper()}" for verb, *names in spelt])


_Knights = tuple[str, frozenset[str], frozenset[str]]
"""The side to move, its squares and the other side's."""


def _knight_game(item: Item) -> tuple[_Knights, Moves[_Knights], Callable[[_Knights], bool]]:
    """On the board as printed. The library may cut a move out of its graph without saying so."""
    pieces, turn = item.facts["pieces"], item.facts["start_turn"]
    first = frozenset(square for square in pieces if pieces[square] == turn)
    second = frozenset(square for square in pieces if pieces[square]) - first
    is_leap = item.dataset.game_logic.is_knight_move
    leaps = {one: [other for other in sorted(pieces) if is_leap(one, other)] for one in pieces}

    def moves(state: _Knights) -> Iterator[tuple[str, _Knights]]:
        side, mine, theirs = state
        for origin in sorted(mine):
            for goal in leaps[origin]:
                if goal not in mine and goal not in theirs:
                    after = "B" if side == "w" else "w", theirs, mine - {origin} | {goal}
                    yield f"{side} {origin} {goal}".lower(), after

    def swapped(state: _Knights) -> bool:
        return state[1:] == ((second, first) if state[0] == turn else (first, second))

    return (turn, first, second), moves, swapped


def knight_swap(answer: str, item: Item) -> bool:
    if item.answer == "No":
        return answer.lower() == "no"
    start, moves, swapped = _knight_game(item)
    return swapped(_play(start, moves, _read(answer, r"\b[wb] [a-z]\d [a-z]\d\b")))


def knight_label(item: Item) -> str:
    if item.answer != "No" or (path := shortest(*_knight_game(item))) is None:
        return item.answer
    return json.dumps([move.upper().replace("W", "w").replace(" ", ",") for move in path])


def hanoi(answer: str, item: Item) -> float:
    """Progress is the disks that are home, from the largest up."""
    tower = list(range(item.facts["num_disks"], 0, -1))
    pegs: dict[int, list[int]] = {peg + 1: [] for peg in range(item.facts["num_pegs"])}
    pegs[item.facts["start_peg"]] = tower.copy()
    spaced = re.sub(r"(?<=[kgKG])(?=\d)", " ", answer)
    for move in _read(spaced, r"move disk \d{1,3} from peg \d{1,3} to peg \d{1,3}\b"):
        disk, origin, goal = map(int, move.split()[2::3])
        if origin == goal or goal not in pegs or pegs.get(origin, [])[-1:] != [disk]:
            return 0.0
        if pegs[goal] and pegs[goal][-1] < disk:
            return 0.0
        pegs[goal].append(pegs[origin].pop())
    return sum(map(int.__eq__, tower, pegs[item.facts["target_peg"]])) / len(tower)


def word_ladder(answer: str, item: Item) -> bool:
    words = reading.steps(answer.upper())
    return (
        words[:1] + words[-1:] == [item.facts["start_word"], item.facts["end_word"]]
        and item.dataset.word_sets[item.facts["word_length"]].issuperset(words)
        and all(sum(map(str.__ne__, one, other)) == 1 for one, other in pairwise(words))
    )


def quantum_lock(answer: str, item: Item) -> bool:
    presses = _read(answer, "[abc]", limit=len(item.facts["solution_path"]))
    buttons = {button["name"].lower(): button for button in item.facts["buttons"]}
    value, light = item.facts["initial_value"], item.facts["initial_state"]
    for button in map(buttons.__getitem__, presses):
        if button["active_state"] not in ("any", light):
            return False
        value = _PRESS[button["type"]](value, button["value"])
        light = "green" if light == "red" else "red"
    return bool(value == item.facts["target_value"])


def path(answer: str, item: Item) -> float:
    """Progress is the distance closed, over the longer of this path and the shortest."""
    if item.answer == "infeasible":
        return answer.lower() == item.answer
    grid = item.facts["matrix"]
    (start,), (goal,) = find(grid, "*"), find(grid, "#")
    floor = find(grid, "O") | {start, goal}

    def moves(point: Point) -> Iterator[tuple[str, Point]]:
        return ((way, near) for way in _HEADINGS if (near := _moved(point, way)) in floor)

    walked = [word[0] for word in _read(answer, r"\b(?:right|down|left|up|[rdlu])\b")]
    left = shortest(_play(start, moves, walked), moves, goal.__eq__) or []
    best = len(item.facts["solution"])
    return max(0, best - len(left)) / max(best, len(walked))


def sokoban(answer: str, item: Item) -> float:
    """Progress is the boxes put on goals."""
    grid = [line.split() for line in item.facts["gamestr"].strip().split("\n")]
    (player,) = find(grid, "*") | find(grid, "%")
    boxes, goals = (
        find(grid, "@") | find(grid, "$"),
        find(grid, "X") | find(grid, "$") | find(grid, "%"),
    )
    floor, astray = find(grid, "-") | boxes | goals | {player}, len(boxes - goals)
    for heading in _read(answer, "[rdlu]"):
        player = _moved(player, heading)
        if player in boxes:
            if (beyond := _moved(player, heading)) in boxes or beyond not in floor:
                return 0.0
            boxes ^= {player, beyond}
        elif player not in floor:
            return 0.0
    return max(0.0, 1 - len(boxes - goals) / max(astray, 1))


def cube(answer: str, item: Item) -> bool:
    from magiccube import Cube  # type: ignore[import-untyped]
    from magiccube.cube_base import CubeException  # type: ignore[import-untyped]

    turns = answer.replace("’", "'").replace("′", "'").replace(",", " ").split()
    if len(turns) > MAX_CUBE_MOVES:
        return False
    played = Cube(item.facts["cube_size"], hist=False)
    played.rotate(item.facts["scramble_moves"])
    for turn in turns:
        match = re.fullmatch(r"([1-9]?[LRDUBF]w?|[XYZMESxyz])(?:(2)'?|('?)(2?))", turn)
        if not match:
            return False
        try:
            name = match[1].upper() if match[1] in "xyz" else match[1]
            played.rotate(name + "".join(filter(None, match.groups()[1:])))
        except CubeException:  # This cube has no such layer.
            return False
    return bool(played.is_done())


def cube_label(item: Item) -> str:
    turns = reversed(item.facts["scramble_moves"].split())
    return " ".join(turn[:-1] if turn.endswith("'") else f"{turn}'" for turn in turns)


_Cars = tuple[int, ...]
"""Each car's squares, as the bits of a number. The red car is first."""


def _traffic(item: Item) -> tuple[_Cars, Moves[_Cars], Callable[[_Cars], bool]]:
    board = "".join(item.question.partition("Board:")[2].split())
    names = sorted(set(board) - set(".x"))
    bits = {mark: sum(1 << at for at in range(36) if board[at] == mark) for mark in [*names, "x"]}
    column = sum(1 << 6 * row for row in range(6))
    # For each way that a car can go: the shift of its bits, and the edge that stops it.
    ways = [
        (("+1", 1, column << 5), ("-1", -1, column))
        if bits[name] & bits[name] >> 1
        else (("+1", 6, 63 << 30), ("-1", -6, 63))
        for name in names
    ]

    def moves(cars: _Cars) -> Iterator[tuple[str, _Cars]]:
        taken = sum(cars, bits["x"])
        for index, car in enumerate(cars):
            for way, shift, edge in ways[index]:
                moved = car << shift if shift > 0 else car >> -shift
                if not car & edge and not moved & (taken ^ car):
                    yield names[index] + way, (*cars[:index], moved, *cars[index + 1 :])

    return tuple(bits[name] for name in names), moves, lambda cars: bool(cars[0] >> 17 & 1)


def rush_hour(answer: str, item: Item) -> bool:
    start, moves, is_out = _traffic(item)
    slides = _read(answer.replace("−", "-"), r"[a-z][-+][1-5]\b", limit=5000)
    squares = [f"{slide[:2].upper()}1" for slide in slides for _ in range(int(slide[2]))]
    return is_out(_play(start, moves, squares))


def rush_hour_solver(item: Item) -> str:
    slides = groupby(shortest(*_traffic(item)) or ())
    return " ".join(f"{move[:2]}{len(list(repeats))}" for move, repeats in slides)
