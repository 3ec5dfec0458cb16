"""The environment: it joins the generator, the rules of movement and the wording."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from forgerl_envs.arenas.claims import Claims
from forgerl_envs.arenas.logic_maze import messages, parts, planting, wording
from forgerl_envs.arenas.logic_maze.generator import first_half, generate
from forgerl_envs.arenas.logic_maze.levels import LEVELS
from forgerl_envs.arenas.logic_maze.maze import Maze
from forgerl_envs.arenas.logic_maze.reasoning import explanation, hear, signals
from forgerl_envs.arenas.logic_maze.replies import read_move
from forgerl_envs.arenas.logic_maze.walk import Position, advance, best_move, outcome
from forgerl_envs.core.environment import Part, View
from forgerl_envs.core.puzzle import RIGHT, Draw, Puzzle, PuzzleState, Verdict
from forgerl_envs.core.runner import Effects
from forgerl_envs.core.shaping import DEFAULT_WEIGHTS
from forgerl_envs.variations.language import LANGUAGES
from forgerl_envs.variations.traps import Trap


class Telling(NamedTuple):
    """A maze in words. Every step and fork of an attempt shares one."""

    maze: Maze
    voice: wording.Voice
    shaped: bool
    rules: str
    scenes: dict[int, str]
    """A cache of each room's text, filled on entering."""


class Attempt(NamedTuple):
    telling: Telling
    position: Position
    claims: Claims = Claims()


class LogicMaze(Puzzle[Attempt]):
    name = "logic_maze"
    description = "Cross rooms of locked gates in few moves, on the word of guides who may lie."
    version = "1.2"
    levels = len(LEVELS)
    views = ("full", "compact")
    languages = LANGUAGES
    domains = tuple(messages.DOMAINS)
    traps = True
    trap_definitions = messages.TRAPS
    shaping = tuple(DEFAULT_WEIGHTS)
    instant = True
    separates_splits = False

    async def pose(self, draw: Draw, effects: Effects) -> Attempt:
        return _begin(generate(draw), draw)

    async def harder(self, solved: Attempt, draw: Draw, effects: Effects) -> Attempt:
        return _begin(generate(draw, after=solved.telling.maze.rooms[-1]), draw)

    async def simpler(self, failed: Attempt, draw: Draw, effects: Effects) -> Attempt:
        return _begin(first_half(failed.telling.maze, draw), draw)

    async def find_traps(self, problem: Attempt, effects: Effects) -> Collection[Trap]:
        return planting.find(problem.telling.maze.rooms[0])

    def hidden_content(self, problem: Attempt) -> object:
        return problem.telling.maze

    def show(self, problem: Attempt) -> View:
        maze, voice, _, rules, scenes = problem.telling
        left, passed, setting, tried, in_dead_end, _ = problem.position
        ahead = len(maze.rooms) - passed
        info = {"rooms_passed": passed, "rooms": len(maze.rooms), "moves_left": left}
        if not ahead:
            return View(rules + voice.words.gettext(RIGHT), (), info)
        room = maze.rooms[passed]
        if in_dead_end:
            body = f"{voice.dead_end}\n"
        else:
            if passed not in scenes:
                scenes[passed] = wording.scene(voice, room)
            key = room.number if setting >> room.switches else 0
            body = scenes[passed] + wording.status(voice, room.switches, key, setting, tried)
        legal = tuple(wording.moves(len(room.locks), room.switches, in_dead_end))
        return View(f"{rules}{body}{wording.closing(voice, ahead, left)}", legal, info)

    def show_news(self, before: Attempt, after: Attempt) -> str:
        """A room is described whole on entering, even where it reads like the last one."""
        (_, _, _, rules, scenes), now, then = after.telling, after.position, before.position
        news = self.show(after).prompt.removeprefix(rules)
        same_room = (now.passed, now.in_dead_end) == (then.passed, then.in_dead_end)
        return news.removeprefix(scenes.get(now.passed, "")) if same_room else news

    def label_prompt(self, state: PuzzleState[Attempt]) -> Mapping[str, Part]:
        (maze, voice, _, rules, _), position, _ = state.problem
        body = self.show(state.problem).prompt.removeprefix(rules)
        labels = dict.fromkeys(body.splitlines(), Part.PREMISES)
        if position.passed < len(maze.rooms):
            labels |= parts.label(voice, maze.rooms[position.passed])
        return labels | {rules.splitlines()[0]: Part.QUESTION, voice.cue: Part.QUESTION}

    def read(self, problem: Attempt, text: str) -> str | None:
        position = problem.position
        return read_move(problem.telling.voice, text, position.in_dead_end, position.setting)

    async def judge(self, problem: Attempt, text: str, effects: Effects) -> Verdict[Attempt]:
        telling, before, claims = problem
        maze, voice = telling.maze, telling.voice
        room = maze.rooms[before.passed]
        legal = wording.moves(len(room.locks), room.switches, before.in_dead_end)
        if (move := legal.get(text)) is None:
            move = legal.get(self.read(problem, text) or "")
            if telling.shaped:
                claims = hear(claims, voice.words, room, text)
        after, event = advance(maze, before, move)
        solved = outcome(maze, after)
        feedback = wording.feedback(voice, room, move, event, after)
        if solved is False:
            feedback = f"{feedback}\n{voice.words.gettext(messages.OUT_OF_MOVES)}"
        moved = Attempt(telling, after, claims)
        if telling.shaped:
            return Verdict(moved, solved, feedback, signals(maze, after, claims))
        return Verdict(moved, solved, feedback)

    async def solve(self, problem: Attempt, effects: Effects) -> str:
        (maze, voice, *_), position, claims = problem
        room = maze.rooms[position.passed]
        legal = wording.moves(len(room.locks), room.switches, position.in_dead_end)
        best = best_move(maze, position)
        reply = next(reply for reply, move in legal.items() if move == best)
        steps = explanation(claims, voice.words, room) if voice.explain else []
        return "\n".join([*steps, f"{voice.cue} {reply}"]) if steps else reply

    def reveal(self, problem: Attempt) -> Mapping[str, Any]:
        maze = problem.telling.maze
        ways = [wording.LETTERS[room.secret.way] for room in maze.rooms]
        return {"ways": ways, "par": maze.par, "move_limit": maze.limit}


def _begin(maze: Maze, draw: Draw) -> Attempt:
    params, first = draw.params, maze.rooms[0]
    explain = "explanation_bonus" in draw.weights
    voice = wording.voice_for(params.language, params.domain, params.view, explain)
    rules = wording.rules(voice, first.switches > 0, any(room.has_key for room in maze.rooms))
    return Attempt(Telling(maze, voice, bool(draw.weights), rules, {}), Position(maze.limit))
