"""A puzzle poses a problem and judges replies. Rewards, shaping, trees and traps are added here."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import Field

from forgerl.wire import EnvInfo
from forgerl_envs.answers import final_answer
from forgerl_envs.core.environment import Change, Environment, StopReason, Transition, View
from forgerl_envs.core.errors import Outage, RequestError
from forgerl_envs.core.params import Params
from forgerl_envs.core.runner import Effects
from forgerl_envs.core.shaping import DEFAULT_WEIGHTS, Shaping, Signals, running_rewards
from forgerl_envs.core.updates import after_feedback, changed_lines
from forgerl_envs.keyed import Key
from forgerl_envs.variations import traps
from forgerl_envs.variations.language import N_, locale
from forgerl_envs.variations.splits import owned_key
from forgerl_envs.variations.traps import Trap
from forgerl_envs.variations.tree import FLAWLESS_REWARD, Branch, Node

Q = TypeVar("Q")
NO_SIGNALS = Signals()
TRAP_DRAWS = 40
"""How often a problem is drawn again before the solver's refusal to confirm it is an outage."""

# Translators: feedback on a right answer.
RIGHT = N_("That is right.")
WRONG = N_("That is wrong.")
_ANNOUNCEMENTS = {
    Branch.HARDER: N_("Here is a harder follow-up."),
    Branch.SIMPLER: N_("Solve this simpler problem first."),
    Branch.RETRY: N_("Now try the earlier problem again."),
}


class PuzzleParams(Params):
    reward: Shaping = Shaping()
    separate_splits: bool | None = Field(
        None, description="Redraw until the problem belongs to its split. Default: true."
    )


@dataclass(frozen=True, slots=True)
class Draw:
    """An order for one problem. In a tree, `level` and `key` differ from the episode's."""

    params: Any
    """An instance of the puzzle's `params_type`."""
    level: int
    key: Key
    weights: Mapping[str, float]
    """The shaping parts that are on. A judge need not measure the others."""
    trap: Trap | None = None
    """What to plant. While `params.traps` is above 0, a clean problem must look like the rest."""


class Verdict(NamedTuple, Generic[Q]):
    """A judge's word on one reply. `solved` is None while the attempt goes on.

    `feedback` never gives the answer away, since another try may follow.
    """

    problem: Q
    solved: bool | None
    feedback: str = ""
    signals: Signals = NO_SIGNALS


@dataclass(frozen=True, slots=True)
class Stage(Generic[Q]):
    """The part of a puzzle's state that holds for a whole attempt."""

    draw: Draw
    node: Node
    trunk: Q
    """The current problem of the tree's trunk as it was posed, for a retry to start from."""
    path: tuple[Mapping[str, Any], ...] = ()
    preface: str = ""
    trunk_trap: Trap | None = None
    trap: Trap | None = None
    alarms: tuple[Mapping[str, str | None], ...] = ()
    """For each visit in `path`, the trap planted and the one named. Hidden until the end."""


class PuzzleState(NamedTuple, Generic[Q]):
    stage: Stage[Q]
    problem: Q
    signals: Signals = NO_SIGNALS
    done: bool = False


class Puzzle(Environment[Any, PuzzleState[Q]], Generic[Q]):
    """Define `pose`, `show`, `judge` and `solve` over an immutable problem type of your own.

    A problem of many turns carries its own position, and `judge` returns the next one.
    """

    params_type: type[PuzzleParams] = PuzzleParams
    trees = True
    trap_definitions: Mapping[Trap, str] = traps.DEFINITIONS
    """With `traps = True`: a message for each of the five kinds, which `find_traps` decides."""

    separates_splits: bool = True
    """Whether to call `pose` again until `identify` gives a problem that the split owns. Turn it
    off where `pose` keeps the splits apart by itself."""
    record_defaults = MappingProxyType({"separate_splits": None})

    @abstractmethod
    async def pose(self, draw: Draw, effects: Effects) -> Q: ...

    @abstractmethod
    def show(self, problem: Q) -> View: ...

    @abstractmethod
    async def judge(self, problem: Q, text: str, effects: Effects) -> Verdict[Q]: ...

    @abstractmethod
    async def solve(self, problem: Q, effects: Effects) -> str:
        """The best next reply."""

    async def harder(self, solved: Q, draw: Draw, effects: Effects) -> Q:
        """A follow-up that builds on a problem, as it was posed. By default, one a level up."""
        return await self._pose_in_split(draw, effects)

    async def simpler(self, failed: Q, draw: Draw, effects: Effects) -> Q:
        """A sub-problem of a problem, as it was posed. By default, one a level down."""
        return await self._pose_in_split(draw, effects)

    def identify(self, problem: Q) -> str:
        """What makes two problems the same, and so of one split. By default, the first prompt."""
        return self.show(problem).prompt

    def hidden_content(self, problem: Q) -> object:
        """What else tells apart two problems that `identify` alike. By default, all of it."""
        return problem

    def problem_content(self, params: PuzzleParams, state: PuzzleState[Q]) -> object:
        if params.tree_depth:  # The seed draws the follow-ups.
            return None
        return self.identify(state.problem), self.hidden_content(state.problem)

    async def find_traps(self, problem: Q, effects: Effects) -> Collection[Trap]:
        """With `traps = True`: every kind that the solver finds in a problem as it was posed.

        Work from what the player is given, never from a record of what was planted. A problem is
        drawn again until this finds the trap ordered and no other.
        """
        return ()

    async def confirm_trap(self, state: PuzzleState[Q], effects: Effects) -> bool:
        """Whether the solver finds just what was planted, in a problem that has had no reply."""
        return set(await self.find_traps(state.problem, effects)) == {state.stage.trap} - {None}

    def read(self, problem: Q, text: str) -> str | None:
        """The move or answer that `judge` finds in a reply, to show to people. None: unreadable."""
        return final_answer(text)

    def read_reply(self, state: PuzzleState[Q], text: str) -> str | None:
        """As `read`, or the traps that the reply names."""
        params = state.stage.draw.params
        if params.traps:
            words = locale(params.language)
            if kinds := traps.read_alarms(words, text):
                return ", ".join(traps.alarm(words, kind) for kind in kinds)
            text = traps.without_denial(words, text)
        return self.read(state.problem, text)

    @property
    def explains_replies(self) -> bool:
        """A judge may read a reply in a way of its own, so only an overridden `read` tells."""
        return type(self).read is not Puzzle.read

    def show_news(self, before: Q, after: Q) -> str | None:
        """What a reply changed in `show`, for `update`. None: the lines that changed."""
        return None

    def reveal(self, problem: Q) -> Mapping[str, Any]:
        """What joins `info` once the episode is over, such as the answer."""
        return {}

    def announce(self, branch: Branch, language: str) -> str:
        """The sentence that leads into a branch of a tree."""
        return locale(language).gettext(_ANNOUNCEMENTS[branch])

    def reward_keys(self) -> list[str]:
        return ["method", *self.shaping]

    def parse(self, data: Mapping[str, Any], also: tuple[str, ...] = ()) -> Any:
        if not self._offers_separation():
            if data.get("separate_splits") is not None:
                raise self._unsupported("'separate_splits'", "It keeps its splits apart itself.")
            data = {key: value for key, value in data.items() if key != "separate_splits"}
        elif "separate_splits" not in data:
            data = {**data, "separate_splits": True}
        params = super().parse(data, also)
        for part in DEFAULT_WEIGHTS:
            if getattr(params.reward, part) and part not in self.shaping:
                advice = f"Its `reward` takes: {', '.join(self.reward_keys())}."
                raise self._unsupported(f"'reward.{part}'", advice)
        if params.traps and (undefined := set(Trap) - set(self.trap_definitions)):
            message = f"{self.name} must add {min(undefined)} to its `trap_definitions`."
            raise RequestError("bad_plugin", message)
        return params

    def describe(self) -> EnvInfo:
        info = super().describe()
        params = [
            name for name in info.params if name != "separate_splits" or self.separates_splits
        ]
        return info.model_copy(update={"params": params})

    async def reset(self, params: PuzzleParams, effects: Effects) -> PuzzleState[Q]:
        draw = Draw(params, params.level, params.key, params.reward.weights(self.shaping))
        if not params.traps:
            problem = await self._pose_in_split(draw, effects)
            return PuzzleState(Stage(draw, Node(), problem), problem)
        problem, trap = await self._plant(self._pose_in_split, draw, effects)
        return PuzzleState(Stage(draw, Node(), problem, trunk_trap=trap, trap=trap), problem)

    async def oracle(self, state: PuzzleState[Q], effects: Effects) -> str:
        if state.stage.trap:
            return traps.alarm(locale(state.stage.draw.params.language), state.stage.trap)
        return await self.solve(state.problem, effects)

    def observe(self, state: PuzzleState[Q]) -> View:
        view, stage = self.show(state.problem), state.stage
        params = stage.draw.params
        if params.traps:
            view = self._warn(view, params.language)
        if not state.done and not params.tree_depth:
            return view
        info = {**view.info, **(self.reveal(state.problem) if state.done else {})}
        if params.tree_depth:
            info |= {"depth": stage.node.depth, "branch": stage.node.branch.value}
            info["path"] = list(stage.path)
        if state.done and params.traps:
            info["trap"] = stage.alarms[0]
            if params.tree_depth:
                visits = zip(stage.path, stage.alarms, strict=True)
                info["path"] = [{**visit, "trap": alarm} for visit, alarm in visits]
        return View(stage.preface + view.prompt, view.legal_actions, info)

    def describe_update(self, change: Change[PuzzleState[Q]]) -> str:
        """A tree's next problem is shown whole, since its rules may differ from the last one's."""
        before, after = change.before, change.after
        if after.stage.node != before.stage.node:
            return change.prompt
        news = self.show_news(before.problem, after.problem)
        if news is None:
            news = changed_lines(change.old_prompt, change.prompt)
        return after_feedback(change.feedback, news)

    async def step(
        self, state: PuzzleState[Q], text: str, effects: Effects
    ) -> Transition[PuzzleState[Q]]:
        stage = state.stage
        if stage.draw.params.traps:
            stage, verdict = await self._judge_with_traps(state, text, effects)
        else:
            verdict = await self.judge(state.problem, text, effects)
        rewards, signals = {"correct": 0.0}, verdict.signals
        if weights := stage.draw.weights:
            share = 1 / (stage.draw.params.tree_depth + 1) if stage.node.first_try else 0.0
            rewards |= running_rewards(weights, state.signals, signals, share)
            signals = signals.at_least(state.signals)
        if verdict.solved is None:
            moved = PuzzleState(stage, verdict.problem, signals)
            return Transition(moved, rewards, verdict.feedback)
        return await self._conclude(stage, verdict, rewards, effects)

    def _offers_separation(self) -> bool:
        return self.separates_splits and issubclass(self.params_type, PuzzleParams)

    async def _pose_in_split(self, draw: Draw, effects: Effects) -> Q:
        """A problem's split is settled in the default wording, so that wording never changes it."""
        if not getattr(draw.params, "separate_splits", None):
            return await self.pose(draw, effects)
        wording = {"language": self.languages[0], "domain": None, "view": self.views[0]}
        params = draw.params.model_copy(update=wording)
        plain, posed = replace(draw, params=params, weights={}), {}

        async def identify(key: Key) -> str:
            posed[key] = await self.pose(replace(plain, key=key), effects)
            return self.identify(posed[key])

        key = await owned_key(draw.key, params.split, identify)
        return posed[key] if draw == plain else await self.pose(replace(draw, key=key), effects)

    def _warn(self, view: View, language: str) -> View:
        words = locale(language)
        prompt = f"{view.prompt.rstrip()}\n\n{traps.instruction(words, self.trap_definitions)}"
        legal = (*view.legal_actions, *traps.alarms(words)) if view.legal_actions else ()
        return View(prompt, legal, view.info)

    async def _judge_with_traps(
        self, state: PuzzleState[Q], text: str, effects: Effects
    ) -> tuple[Stage[Q], Verdict[Q]]:
        stage, words = state.stage, locale(state.stage.draw.params.language)
        planted, kinds = stage.trap, traps.read_alarms(words, text)
        # A reply that names several kinds is wrong, so it is reported under one that is not there.
        named = min(kinds, key=lambda kind: kind is planted, default=None)
        if named:
            verdict = Verdict(state.problem, named is planted, "", state.signals)
        else:
            verdict = await self.judge(state.problem, traps.without_denial(words, text), effects)
        if verdict.solved is None:
            return stage, verdict
        if named or (planted and not planted.solvable):
            solved = named is planted
            # The judge's own word on a failure stays, or a retry could tell the trap by it.
            own = not named and not verdict.solved
            feedback = verdict.feedback if own else words.gettext(RIGHT if solved else WRONG)
            signals = replace(verdict.signals, progress=0.0)
            verdict = Verdict(verdict.problem, solved, feedback, signals)
        alarm = {"planted": planted and planted.value, "named": named and named.value}
        return replace(stage, alarms=(*stage.alarms, alarm)), verdict

    async def _plant(
        self, make: Callable[[Draw, Effects], Awaitable[Q]], draw: Draw, effects: Effects
    ) -> tuple[Q, Trap | None]:
        """Draw a trap or none, and a problem in which the solver finds exactly that."""
        if not draw.params.traps:
            return await make(draw, effects), None
        trap = traps.draw_trap(draw.params.traps, draw.key)
        for attempt in range(TRAP_DRAWS):
            key = draw.key.fold("redraw", attempt) if attempt else draw.key
            # Not every problem can be built on so as to hold a given trap.
            maker = make if attempt < TRAP_DRAWS // 4 else self._pose_in_split
            problem = await maker(replace(draw, key=key, trap=trap), effects)
            if set(await self.find_traps(problem, effects)) == {trap} - {None}:
                return problem, trap
        message = f"{self.name} made no problem with the trap drawn. Reset with another seed."
        raise Outage("no_problem", message, 500)

    async def _conclude(
        self, stage: Stage[Q], verdict: Verdict[Q], rewards: dict[str, float], effects: Effects
    ) -> Transition[PuzzleState[Q]]:
        """Pay for a finished attempt, and end the episode or move along the tree."""
        node, tree_depth, solved = stage.node, stage.draw.params.tree_depth, bool(verdict.solved)
        following = node.after(solved, tree_depth)
        rewards["correct"] = node.worth(tree_depth) if solved else 0.0
        if weight := stage.draw.weights.get("partial_credit"):
            progress = min(verdict.signals.progress, 1.0) if not (solved or following) else 0.0
            rewards["partial_credit"] = weight * progress * node.worth(tree_depth)
        visit = {"depth": node.depth, "branch": node.branch.value, "solved": solved}
        stage = replace(stage, path=(*stage.path, visit))
        trace = visit if tree_depth else None
        if following:
            moved = await self._enter(stage, following, verdict.feedback, effects)
            return Transition(moved, rewards, moved.stage.preface.strip(), trace=trace)
        success = all(visit["solved"] for visit in stage.path)
        if success and tree_depth:
            rewards["flawless"] = FLAWLESS_REWARD
        moved = PuzzleState(stage, verdict.problem, verdict.signals, done=True)
        stop_reason = StopReason.SOLVED if success else StopReason.FAILED
        return Transition(moved, rewards, verdict.feedback, stop_reason, success, trace)

    async def _enter(
        self, stage: Stage[Q], node: Node, feedback: str, effects: Effects
    ) -> PuzzleState[Q]:
        params, trunk, trunk_trap = stage.draw.params, stage.trunk, stage.trunk_trap
        level = min(params.level + node.depth, self.levels)
        key = params.key.fold(node.branch.value, node.depth)
        if node.branch is Branch.HARDER:
            draw = replace(stage.draw, level=level, key=key)
            problem, trap = await self._plant(partial(self.harder, trunk), draw, effects)
            trunk, trunk_trap = problem, trap
        elif node.branch is Branch.SIMPLER:
            draw = replace(stage.draw, level=max(level - 1, 1), key=key)
            problem, trap = await self._plant(partial(self.simpler, trunk), draw, effects)
        else:
            problem, trap = trunk, trunk_trap
        preface = f"{feedback}\n{self.announce(node.branch, params.language)}".strip() + "\n\n"
        stage = replace(stage, node=node, trunk=trunk, trunk_trap=trunk_trap)
        return PuzzleState(replace(stage, trap=trap, preface=preface), problem)
