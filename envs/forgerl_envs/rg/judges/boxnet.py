"""`boxnet`: agents pass boxes along a grid to targets of their colour."""

import json
import re

from forgerl_envs.rg.item import Item
from forgerl_envs.rg.judges import reading

_SQUARE = r"\[(\d{1,3})\.5,(\d{1,3})\.5\]"
_ACTION = re.compile(rf"Agent{_SQUARE}move\(box_(\w+),(?:target_(\w+)|square{_SQUARE})\)")


def _squares(item: Item) -> dict[tuple[int, ...], list[str]]:
    return {
        tuple(int(float(part)) for part in name.split("_")): [
            thing.replace(" ", "") for thing in held
        ]
        for name, held in item.facts["initial_state"].items()
    }


def plan(answer: str, item: Item) -> float:
    """Progress is the boxes delivered. An action that cannot be done makes the plan wrong."""
    squares, delivered = _squares(item), 0
    boxes = sum(map(len, squares.values())) // 2
    for step in reading.list_of(dict, reading.data(answer)):
        for agent, action in step.items():
            match = _ACTION.fullmatch(f"{agent}{action}".replace(" ", ""))
            if not match:
                return 0.0
            row, column, colour, target = int(match[1]), int(match[2]), match[3], match[4]
            here = squares.get((row, column), [])
            if f"box_{colour}" not in here:
                return 0.0
            here.remove(f"box_{colour}")
            if target:
                if target != colour or f"target_{colour}" not in here:
                    return 0.0
                here.remove(f"target_{colour}")
                delivered += 1
                continue
            goal = int(match[5]), int(match[6])
            if goal not in squares or abs(goal[0] - row) + abs(goal[1] - column) != 1:
                return 0.0
            squares[goal].append(f"box_{colour}")
    return delivered / boxes


def label(item: Item) -> str:
    """Takes one box at a time to the nearest free target."""
    things = [(thing, square) for square, held in _squares(item).items() for thing in held]
    steps = []
    for box, (row, column) in [pair for pair in things if pair[0].startswith("box_")]:
        target = box.replace("box_", "target_", 1)
        free = [square for thing, square in things if thing == target]
        goal = min(free, key=lambda square: abs(square[0] - row) + abs(square[1] - column))
        things.remove((target, goal))
        while (row, column) != goal:
            agent = f"Agent[{row}.5, {column}.5]"
            if row != goal[0]:
                row += 1 if goal[0] > row else -1
            else:
                column += 1 if goal[1] > column else -1
            steps.append({agent: f"move({box}, square[{row}.5, {column}.5])"})
        steps.append({f"Agent[{row}.5, {column}.5]": f"move({box}, {target})"})
    return json.dumps(steps)
