"""A puzzle poses a problem and judges replies. Rewards, shaping and trees are added here, once."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from forgerl_envs.environment import Environment, StopReason, Transition, View
from forgerl_envs.keyed import Key
from forgerl_envs.params import Params
from forgerl_envs.runner import Effects
from forgerl_envs.variations.shaping import DEFAULT_WEIGHTS, Shaping, Signals, running_rewards
from forgerl_envs.variations.tree import FLAWLESS_REWARD, Branch, Node

Q = TypeVar("Q")
NO_SIGNALS = Signals()


class PuzzleParams(Params):
    reward: Shaping = Shaping()


@dataclass(frozen=True, slots=True)
class Draw:
    """An order for one problem. In a tree, `level` and `key` differ from the episode's."""

    params: Any
    """An instance of the puzzle's `params_type`."""
    level: int
    key: Key
    weights: Mapping[str, float]
    """The shaping parts that are on. A judge need not measure the others."""


@dataclass(frozen=True, slots=True)
class Verdict(Generic[Q]):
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


@dataclass(frozen=True, slots=True)
class PuzzleState(Generic[Q]):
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
    shaping: Sequence[str] = ()
    """The parts of `DEFAULT_WEIGHTS` for which `judge` reports `Signals`."""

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
        return await self.pose(draw, effects)

    async def simpler(self, failed: Q, draw: Draw, effects: Effects) -> Q:
        """A sub-problem of a problem, as it was posed. By default, one a level down."""
        return await self.pose(draw, effects)

    def reveal(self, problem: Q) -> Mapping[str, Any]:
        """What joins `info` once the episode is over, such as the answer."""
        return {}

    def announce(self, branch: Branch, language: str) -> str:
        """The sentence that leads into a branch of a tree."""
        return _ANNOUNCEMENTS[branch]

    def reward_keys(self) -> list[str]:
        return ["method", *self.shaping]

    def parse(self, data: Mapping[str, Any], also: tuple[str, ...] = ()) -> Any:
        params = super().parse(data, also)
        for part in DEFAULT_WEIGHTS:
            if getattr(params.reward, part) and part not in self.shaping:
                advice = f"Its `reward` takes: {', '.join(self.reward_keys())}."
                raise self._unsupported(f"'reward.{part}'", advice)
        return params

    async def reset(self, params: PuzzleParams, effects: Effects) -> PuzzleState[Q]:
        draw = Draw(params, params.level, params.key, params.reward.weights(self.shaping))
        problem = await self.pose(draw, effects)
        return PuzzleState(Stage(draw, Node(), problem), problem)

    async def oracle(self, state: PuzzleState[Q], effects: Effects) -> str:
        return await self.solve(state.problem, effects)

    def observe(self, state: PuzzleState[Q]) -> View:
        view, stage = self.show(state.problem), state.stage
        if not state.done and not stage.draw.params.tree_depth:
            return view
        info = {**view.info, **(self.reveal(state.problem) if state.done else {})}
        if stage.draw.params.tree_depth:
            info |= {"depth": stage.node.depth, "branch": stage.node.branch.value}
            info["path"] = list(stage.path)
        return View(stage.preface + view.prompt, view.legal_actions, info)

    async def step(
        self, state: PuzzleState[Q], text: str, effects: Effects
    ) -> Transition[PuzzleState[Q]]:
        stage = state.stage
        verdict = await self.judge(state.problem, text, effects)
        rewards = {"correct": 0.0}
        if weights := stage.draw.weights:
            share = 1 / (stage.draw.params.tree_depth + 1) if stage.node.first_try else 0.0
            rewards |= running_rewards(weights, state.signals, verdict.signals, share)
        if verdict.solved is None:
            moved = PuzzleState(stage, verdict.problem, verdict.signals)
            return Transition(moved, rewards, verdict.feedback)
        return await self._conclude(stage, verdict, rewards, effects)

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
        params, trunk = stage.draw.params, stage.trunk
        level = min(params.level + node.depth, self.levels)
        key = params.key.fold(node.branch.value, node.depth)
        if node.branch is Branch.HARDER:
            draw = replace(stage.draw, level=level, key=key)
            problem = trunk = await self.harder(trunk, draw, effects)
        elif node.branch is Branch.SIMPLER:
            draw = replace(stage.draw, level=max(level - 1, 1), key=key)
            problem = await self.simpler(trunk, draw, effects)
        else:
            problem = trunk
        preface = f"{feedback}\n{self.announce(node.branch, params.language)}".strip() + "\n\n"
        return PuzzleState(replace(stage, node=node, trunk=trunk, preface=preface), problem)


_ANNOUNCEMENTS = {
    Branch.HARDER: "Here is a harder follow-up.",
    Branch.SIMPLER: "Solve this simpler problem first.",
    Branch.RETRY: "Now try the earlier problem again.",
}
