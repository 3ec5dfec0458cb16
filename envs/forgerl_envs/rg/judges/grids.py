"""Answers that are a grid, or a point on one."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import product

from forgerl_envs.rg.item import Item
from forgerl_envs.rg.judges import reading
from forgerl_envs.rg.judges.values import rounds_to

Point = tuple[int, int]
_SIDES = ((0, 1), (1, 0), (0, -1), (-1, 0))


def same(answer: str, item: Item) -> bool:
    return reading.rows(answer) == reading.rows(item.answer)


def same_cells(answer: str, item: Item) -> bool:
    """Each cell is one character, so the spaces between them may be left out."""
    return reading.cells(answer.replace("\ufe0f", "")) == reading.cells(item.answer)


def pooled(answer: str, item: Item) -> bool:
    given, exact = reading.rows(answer), item.facts["solution"]
    return list(map(len, given)) == list(map(len, exact)) and all(
        rounds_to(reading.number(cell), value, 2)
        for row, values in zip(given, exact, strict=True)
        for cell, value in zip(row, values, strict=True)
    )


def filled_in(answer: str, item: Item) -> float:
    """A board with one solution. Progress is the blanks filled rightly, less the wrong ones."""
    puzzle, solution = item.facts["puzzle"], item.facts["solution"]
    given = reading.cells(re.sub(r"[<>∧∨^v]", " ", answer))
    if list(map(len, given)) != list(map(len, puzzle)):
        return 0.0
    blanks = net = 0
    for r, c in product(range(len(puzzle)), repeat=2):
        right = given[r][c] == str(solution[r][c])
        if puzzle[r][c] and not right:
            return 0.0
        if not puzzle[r][c]:
            blanks += 1
            net += 1 if right else 0 if given[r][c] in "_0." else -1
    return max(0.0, net / blanks) if blanks else 1.0


def queens(answer: str, item: Item) -> bool:
    given, puzzle = reading.cells(answer.upper().replace(".", "_")), item.facts["puzzle"]
    size = len(puzzle)
    if list(map(len, given)) != [size] * size or any(set(row) - {"Q", "_"} for row in given):
        return False
    placed, fixed = find(given, "Q"), find(puzzle, "Q")
    lines = zip(*((r, c, r + c, r - c) for r, c in placed), strict=True)
    return len(placed) == size and fixed <= placed and all(len(set(line)) == size for line in lines)


def kakurasu(answer: str, item: Item) -> bool:
    grid = reading.whole_numbers(reading.cells(answer), item.facts["n_rows"], item.facts["n_cols"])
    sums = [
        [sum(weight * cell for weight, cell in enumerate(line, 1)) for line in lines]
        for lines in (grid, zip(*grid, strict=True))
    ]
    binary = all(cell in (0, 1) for row in grid for cell in row)
    return binary and sums == [item.facts["row_sums"], item.facts["col_sums"]]


def survo(answer: str, item: Item) -> bool:
    puzzle, size = item.facts["puzzle"], item.facts["board_size"]
    grid = reading.whole_numbers(reading.rows(answer), size, size)
    cells = [(puzzle[r][c], grid[r][c]) for r, c in product(range(size), repeat=2)]
    spare = Counter(cell for given, cell in cells if not given)
    spare.subtract(item.facts["candidate_numbers"])
    adds_up = all(sum(line[:-1]) == line[-1] for line in (*grid, *zip(*grid, strict=True)))
    kept = all(given in (0, cell) for given, cell in cells)
    return adds_up and kept and not any(count for value, count in spare.items() if value)


def capture(answer: str, item: Item) -> bool:
    """Any move that captures, or one that captures the most where the question asks for that."""
    captures = _captures(item.facts["board"])
    if not captures:
        return answer.upper() == item.answer
    needed = max(captures.values()) if "as many" in item.question else 1
    return captures.get(answer.upper(), 0) >= needed


def capture_label(item: Item) -> str:
    captures = _captures(item.facts["board"])
    return item.answer if capture(item.answer, item) else max(captures, key=captures.__getitem__)


def can_capture(item: Item) -> bool:
    return bool(_captures(item.facts["board"]))


def _captures(board: list[list[str]]) -> dict[str, int]:
    """For each move that takes white stones, how many."""
    white, empty = find(board, "O"), find(board, ".")
    taken: Counter[str] = Counter()
    while white:
        group, edge = set(), [min(white)]
        while edge:
            if (stone := edge.pop()) in white:
                white.remove(stone)
                group.add(stone)
                edge += _around(stone)
        liberties = {point for stone in group for point in _around(stone)} & empty
        if len(liberties) == 1:
            row, column = liberties.pop()
            taken[f"{chr(ord('A') + column)}{len(board) - row}"] += len(group)
    return taken


def halts(item: Item) -> str:
    """Plays the printed board. The library's patterns can meet across the edges, or be left out."""
    printed = item.question.partition("Initial board:\n")[2]
    if "..." in printed:
        return item.answer
    board = [re.findall("[01]", row) for row in printed.split("]") if re.search("[01]", row)]
    height, width, alive = len(board), len(board[0]), find(board, "1")
    for _ in range(item.facts["simulation_steps"]):
        near = Counter(
            ((r + down) % height, (c + across) % width)
            for r, c in alive
            for down, across in product((-1, 0, 1), repeat=2)
        )
        alive = {
            cell for cell, count in near.items() if count == 3 or (count == 4 and cell in alive)
        }
    return str(not alive)


def find(grid: list[list[str]], mark: str) -> set[Point]:
    return {(r, c) for r, row in enumerate(grid) for c, cell in enumerate(row) if cell == mark}


def _around(point: Point) -> Iterator[Point]:
    return ((point[0] + down, point[1] + across) for down, across in _SIDES)
