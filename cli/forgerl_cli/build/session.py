"""Plays a build's episode, paying for no reply twice and for none past the cap."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeVar, cast

from forgerl_cli.build import outcome
from forgerl_cli.build.folder import BuildFolder
from forgerl_cli.build.outcome import Ending, Summary
from forgerl_cli.build.repository import check_tests_run
from forgerl_cli.build.stalls import Stalls
from forgerl_cli.build.user_tests import UserTests
from forgerl_envs.core.environment import StopReason
from forgerl_envs.core.episode import Episode
from forgerl_envs.core.errors import RequestError
from forgerl_envs.core.runner import Effect, Effects, Runner, RunnerSettings
from forgerl_envs.forge.agents import Agent, Delivery, Job, Team
from forgerl_envs.forge.environment import Forge, opening
from forgerl_envs.forge.game.legality import refusal
from forgerl_envs.forge.game.moves import Move
from forgerl_envs.forge.game.reliability import ForgeParams
from forgerl_envs.forge.game.roles import AGENTS, CHECKERS
from forgerl_envs.forge.game.state import State
from forgerl_envs.forge.project import Project
from forgerl_envs.forge.teams.live import ResolveLiveAgents, models
from forgerl_envs.forge.teams.live.asking import Ask, TooDear
from forgerl_envs.forge.teams.live.codebase import Codebase
from forgerl_envs.forge.teams.live.makers import CannotBuild
from forgerl_envs.forge.views.status import Stage, status_of
from forgerl_envs.llm.endpoint import Completion, guess_tokens
from forgerl_envs.llm.settings import LlmSettings
from forgerl_envs.sandbox import require_isolation

T = TypeVar("T")

STEP_LIMIT = 400
FAILURES_IN_A_ROW = 3
INVALID_IN_A_ROW = 8
_UNBOUNDED = 10**9
_NEEDED: Mapping[Stage, Move] = {
    Stage.BRIEF: Move.INTAKE,
    Stage.SPEC: Move.ARCHITECT,
    Stage.DESIGN: Move.PLANNER,
    Stage.TASK: Move.QA,
    Stage.TESTS: Move.CODER,
    Stage.RED: Move.RECOVERY,
}
"""A build that cannot afford this stops. Going on would ship red code, for good."""


@dataclass(frozen=True)
class Decision:
    text: str
    tokens: int = 0


@dataclass(frozen=True)
class Manager:
    """`reply_tokens` is the most that a decision may take besides its prompt, if it is paid for."""

    decide: Callable[[Episode], Awaitable[Decision]]
    view: Literal["full", "compact", "evidence"] = "full"
    reply_tokens: int = 0


@dataclass(frozen=True)
class Order:
    project: Project
    tests: UserTests | None
    manager: Manager
    token_cap: int


@dataclass(frozen=True)
class Progress:
    """The episode after a step. A `replayed` one was paid for by an earlier run."""

    episode: Episode
    spent: int
    replayed: bool


class _Stop(Exception):
    def __init__(self, ending: Ending, cause: str) -> None:
        self.ending, self.cause = ending, cause


def _cap_reached() -> _Stop:
    cause = "The token cap does not cover the next call. Run again with a higher --token-cap."
    return _Stop(Ending.TOKEN_CAP, cause)


def _stuck(state: State, task: str) -> _Stop:
    report = state.work[task].report
    failing = ", ".join(each.scenario for each in report.failures[:3]) if report else ""
    cause = (
        f"The agents cannot make the tests of {state.project.task(task).path} pass ({failing}). "
        "Run again with another --llm-model, or start afresh with a clearer brief."
    )
    return _Stop(Ending.STUCK, cause)


class _Journalled(Runner):
    """Takes a reply from the journal if it is there, and else puts it there."""

    def __init__(self, settings: RunnerSettings, folder: BuildFolder, cap: int) -> None:
        super().__init__(settings)
        self._folder, self._cap = folder, cap

    async def run(self, effect: Effect[T]) -> T:
        if isinstance(effect, Ask):
            return cast(T, self._folder.replies.get(effect.label) or await self._ask(effect))
        return await super().run(effect)

    async def _ask(self, ask: Ask) -> Completion:
        answer = await replace(ask, allowance=self._cap - self._folder.spent).perform(self)
        if isinstance(answer, TooDear):
            raise _cap_reached()
        self._folder.add_reply(ask.label, answer)
        return answer


class _OwnBrief(Forge):
    """Forge on the user's project. It notes whether the last agent called has failed."""

    def __init__(self, project: Project) -> None:
        super().__init__()
        self.project = project
        self.failure = ""

    async def reset(self, params: ForgeParams, effects: Effects) -> State:
        crew = await effects.run(ResolveLiveAgents())
        state = opening(params, self.project, crew=crew)
        return state._replace(budget=_UNBOUNDED, step_limit=STEP_LIMIT)

    def team(self, state: State, effects: Effects) -> Team:
        return {role: self._watched(agent) for role, agent in super().team(state, effects).items()}

    def _watched(self, agent: Agent) -> Agent:
        async def call(job: Job, effects: Effects) -> Delivery:
            assert job.state.crew is not None
            delivery = await agent(job, effects)
            if delivery.failed:
                self.failure = f"{job.role}: {delivery.summary}"
            return delivery if job.role in job.state.crew.live else replace(delivery, tokens=0)

        return call


async def check_machine(settings: RunnerSettings, codebase: Codebase | None = None) -> None:
    """Refuse now what would fail only after tokens were spent."""
    live = models(LlmSettings.of(settings))
    if missing := [role for role in AGENTS if role not in live and role not in CHECKERS]:
        message = (
            f"A build needs a model for {missing[0]}: only security, oversight and reviewer "
            "can stay simulated on your own brief. Give --llm-model."
        )
        raise RequestError("llm_not_configured", message)
    async with Runner(settings) as runner:
        await require_isolation(runner)
        if codebase:
            await check_tests_run(codebase, Effects(runner))


async def build(
    order: Order, folder: BuildFolder, settings: RunnerSettings, report: Callable[[Progress], None]
) -> Summary:
    """Build, judge, and write the folder. After an `Outage`, call it again to go on."""
    async with _Journalled(settings, folder, order.token_cap) as runner:
        session = _Session(order, folder, runner, report)
        try:
            await session.play()
            ending, cause = Ending.FINALIZED, ""
        except _Stop as stop:
            ending, cause = stop.ending, stop.cause
        except CannotBuild as refused:
            folder.abandon()
            said = (
                f"Intake, after {folder.spent:,} tokens, says that this cannot be built: {refused}"
            )
            raise CannotBuild(f"{said} Change the brief, or give another --kind.") from None
        replies = folder.replies.values()
        state, effects, tests = session.episode.state, Effects(runner), order.tests
        files = outcome.project_files(state, tests)
        verdict = await outcome.score_user_tests(state, tests, files, effects) if tests else None
        summary = Summary(
            ending=ending,
            cause=cause,
            tasks=len(state.order),
            tasks_accepted=outcome.accepted(state),
            agent_tests=await outcome.score_agent_tests(state, effects),
            user_tests=verdict,
            findings=outcome.open_findings(state),
            tokens=folder.spent,
            token_cap=order.token_cap,
            product=outcome.product_of(state),
            existing_tests=await outcome.score_existing_tests(state, effects),
            defects=await outcome.defects(state, files, effects) if not cause else (),
            cut_off_replies=sum(reply.cut_off for reply in replies),
            empty_replies=sum(not (reply.cut_off or reply.text.strip()) for reply in replies),
        )
    files["README.md"] = outcome.readme(state, files, summary)
    folder.write(files, finished=not ending.resumable)
    return summary


class _Session:
    episode: Episode

    def __init__(
        self, order: Order, folder: BuildFolder, runner: Runner, report: Callable[[Progress], None]
    ) -> None:
        self._order, self._folder, self._runner, self._report = order, folder, runner, report
        self._stalls = Stalls()
        scenarios = order.tests.scenarios if order.tests else ()
        self._env = _OwnBrief(replace(order.project, given_scenarios=scenarios))

    async def play(self) -> None:
        # A simulated checker is here a plain scan, which neither misses nor imagines a fault.
        flawless = {role.value: 0.0 for role in AGENTS}
        given = {"env": "forge", "seed": 0, "agents": "live", "reliability": flawless}
        params = self._env.parse({**given, "view": self._order.manager.view})
        self.episode = await Episode.start(self._env, params, self._runner)
        # With no budget yet, so that the earlier moves are legal whatever the cap is now.
        for text in [text for text, _ in self._folder.moves if text]:
            if not self.episode.done:
                await self._step(text, replayed=True)
        failures = invalid = 0
        while not self.episode.done:
            self._settle_accounts()
            text, legal = await self._decide()
            before = self.episode.state
            await self._step(text, replayed=False)
            move = before.read(text)
            if legal and move and move.move in AGENTS and not self._env.failure:
                self._stalls.note(move, before, self.episode.state)
            invalid = 0 if legal else invalid + 1
            failures = failures + 1 if self._env.failure else 0 if legal else failures
            if failures == FAILURES_IN_A_ROW:
                advice = "Run again with another --llm-model, or a higher --llm-max-tokens."
                cause = f"{failures} calls in a row failed ({self._env.failure}) {advice}"
                raise _Stop(Ending.AGENT_FAILING, cause)
            if invalid == INVALID_IN_A_ROW:
                cause = f"The manager made no legal move in {invalid} tries. Try another --policy."
                raise _Stop(Ending.MANAGER_FAILING, cause)
        if self.episode.stop_reason is StopReason.BUDGET_EXHAUSTED:
            raise _cap_reached()
        if self.episode.stop_reason is StopReason.STEP_LIMIT:
            raise _Stop(Ending.STEP_LIMIT, f"The manager did not finish in {STEP_LIMIT} moves.")

    def _settle_accounts(self) -> None:
        """The manager sees the cap as its budget, and all that was paid as spent."""
        state = self.episode.state._replace(budget=self._order.token_cap, spent=self._folder.spent)
        self.episode = self.episode._replace(state=state, view=self._env.observe(state))
        needed = _NEEDED.get(status_of(state).stage)
        manager, prompt = self._order.manager, [{"content": self.episode.view.prompt}]
        deciding = manager.reply_tokens and manager.reply_tokens + guess_tokens(prompt)
        if (cost := deciding + (state.prices[needed] if needed else 0)) and cost > state.left:
            raise _cap_reached()

    async def _decide(self) -> tuple[str, bool]:
        """The move is journalled before it is made, so that a resumed build completes it."""
        decision = await self._order.manager.decide(self.episode)
        state = self.episode.state
        move = state.read(decision.text)
        if move is None or refusal(state, move.move, move.task):
            self._folder.add_move("", decision.tokens)
            return decision.text, False
        if task := self._stalls.stuck(move, state):
            self._folder.add_move("", decision.tokens)
            raise _stuck(state, task)
        text = self._stalls.instead_of(move, state) or decision.text
        self._folder.add_move(text, decision.tokens)
        return text, True

    async def _step(self, text: str, replayed: bool) -> None:
        self._env.failure = ""
        self.episode = await self.episode.step(text, self._runner)
        self._report(Progress(self.episode, self._folder.spent, replayed))
