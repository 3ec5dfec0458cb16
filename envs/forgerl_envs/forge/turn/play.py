"""One step of the game: carry out the move, run the tests, change phase, and pay."""

from sys import intern

from forgerl_envs.core.environment import StopReason, Transition
from forgerl_envs.core.runner import Effects
from forgerl_envs.forge import project
from forgerl_envs.forge.agents import Delivery, Job, Team
from forgerl_envs.forge.game.legality import BEFORE_TASKS, passage, phase_for, refusal, subjects
from forgerl_envs.forge.game.moves import OWN_MOVES, Move, Order
from forgerl_envs.forge.game.phases import TRANSITIONS, Phase
from forgerl_envs.forge.game.roles import AGENTS, CHECKERS, MADE_BY
from forgerl_envs.forge.game.state import Standing, State, call_name
from forgerl_envs.forge.project import Fault
from forgerl_envs.forge.turn.filing import file_delivery, made_something
from forgerl_envs.forge.turn.looking import look, script_too_long
from forgerl_envs.forge.turn.verdict import judge
from forgerl_envs.forge.turn.wording import as_first_worded
from forgerl_envs.forge.views.summary import describe_issues, describe_run

_UNREADABLE = "The reply names no single move. Reply with one word, such as 'coder'."


class Turn:
    """The working copy of one step. Nothing outside it sees a state until the step is whole."""

    def __init__(self, state: State, team: Team, effects: Effects) -> None:
        self.state = state
        self.team = team
        self.effects = effects
        self.units: dict[str, float] = {"step_cost": 1.0}
        self.paid: list[str] = []
        self.news: list[str] = []

    async def play(self, text: str) -> Transition[State]:
        order = self.state.read(text)
        reason = refusal(self.state, order.move, order.task) if order else _UNREADABLE
        if self.state.inspected is not None:
            self.state = self.state._replace(inspected=None)
        latest, current = self.state.latest, self.state.current
        if order and not reason and order.move in OWN_MOVES:
            self.state, said, reason = await look(self.state, order, self.effects)
            self.news += [said] * (not reason)
        elif order and not reason and not (reason := script_too_long(order)):
            await self._carry_out(order)
            latest = "\n".join(self.news)
        if reason:
            self.units["invalid_action"] = 1.0
            self.news.append(f"Invalid: {reason}")
        state = self.state
        paid, passages = (*state.paid, *self.paid), state.passages * (state.current == current)
        state = state._replace(steps=state.steps + 1, paid=paid, latest=latest, passages=passages)
        stop, success = _stop_reason(state), False
        if stop:
            outcome = await judge(state, self.effects)
            state = state._replace(phase=Phase.DONE, current=None, outcome=outcome)
            report = outcome.report
            share = report.passed / report.total if report.total else 0.0
            self.units |= {"test_pass_rate": share, "code_quality": share * outcome.quality}
            if success := stop is StopReason.FINALIZED and report.green:
                self.units["full_success"] = 1.0
            kind = "hidden scenarios" if outcome.hidden else "of the team's own tests"
            self.news.append(f"{_ENDINGS[stop]} {report.passed} of {report.total} {kind} pass.")
        rewards = state.params.reward.price(self.units)
        return Transition(state, rewards, "\n".join(self.news), stop, success)

    async def _carry_out(self, order: Order) -> None:
        before, move = self.state, order.move
        tasks = subjects(before, move, order.task)
        phase = before.phase if move is Move.FINALIZE else phase_for(before, order.task)
        target, focus, changed = TRANSITIONS[phase][move], tasks[0], False
        if move in AGENTS:
            for task in tasks:
                delivery = await self._delegate(order, task)
            changed = made_something(delivery)
            if move in CHECKERS or (MADE_BY[move] and not changed):
                return
            if delivery.refer in self.state.work and delivery.refer not in (None, focus):
                target, focus = Phase.EXECUTION, delivery.refer
        elif focus:
            (self._accept if move is Move.ACCEPT else self._skip)(focus)
            focus = None
        if target is not Phase.DONE and move not in (Move.INTAKE, Move.ARCHITECT):
            await self._take_up(focus, retest=changed and focus is not None)
        self._enter(target)

    async def _delegate(self, order: Order, task: str | None) -> Delivery:
        role, subject = order.move, self.state.project.task(task) if task else None
        job = Job(role, self.state, subject, order.note, order.script)
        delivery = await self.team[role](job, self.effects)
        self.state = file_delivery(job, delivery)
        if (job.note or job.script) and self.state.crew and role in self.state.crew.live:
            self.state = self.state._replace(steered=True)
        self.news += [f"{role}: {delivery.summary}", *describe_issues(self.state, delivery.issues)]
        if MADE_BY[role] and made_something(delivery):
            self._pay_once("valid_delegation", call_name(role, task))
        unasked = role is Move.OVERSIGHT and not job.state.steered
        if unasked and _caught_first_submission(job, delivery):
            self._pay_once("oversight_bonus", task or "spec")
        return delivery

    def _accept(self, task: str) -> None:
        work = self.state.work[task]
        self.state = self.state.with_work(task, standing=Standing.ACCEPTED)
        self.news.append(f"Accepted {task}{'' if work.green else ' with its tests red'}.")
        if work.green:
            self._pay_once("task_completion", task)
            self._pay_once("token_scaling", task, (work.tests_tokens + work.code_tokens) / 1000)

    def _skip(self, task: str) -> None:
        state = self.state
        work = {**state.work, task: state.work[task].scrapped(Standing.SKIPPED)}
        issues = tuple(issue for issue in state.issues if issue.task != task)
        self.state = state._replace(work=work, issues=issues)
        self.news.append(f"Skipped {task}, and discarded the work on it.")

    async def _take_up(self, task: str | None, retest: bool) -> None:
        """Make a task current, or else the first open one. Its code meets today's other code."""
        state = self.state
        task = task or state.first(Standing.OPEN)
        if task and state.work[task].standing is not Standing.OPEN:
            state = state.with_work(task, standing=Standing.OPEN)
        moved = task != state.current
        self.state = state._replace(current=task) if moved else state
        if task and state.work[task].code and (retest or moved):
            await self._test(task)

    async def _test(self, task_id: str) -> None:
        state, work = self.state, self.state.work[task_id]
        assert work.tests is not None
        task = state.project.task(task_id)
        report = await project.run_tests(
            self.effects, state.project, task, state.code(), work.tests, trusted=state.trusted
        )
        if state.crew:
            report = await as_first_worded(report, self.effects)
        red, began_red = not report.green, work.began_red
        first = work.report is None and state.called(Move.CODER, task_id) == 1
        if red and first and not state.steered:
            earlier = (state.work[other] for other in state.order[: state.order.index(task_id)])
            began_red = all(w.standing is Standing.ACCEPTED and w.green for w in earlier)
        self.state = state.with_work(
            task_id, report=report, went_red=work.went_red or red, began_red=began_red
        )
        self.news.append(describe_run(task_id, report))
        if report.green and began_red and work.in_recovery:
            self._pay_once("recovery_success", task_id)

    def _enter(self, target: Phase) -> None:
        for phase in passage(self.state, target, self.state.current):
            if phase is not Phase.TASK_RECOVERY:
                self._pay_once("phase_transition", phase)
        current = None if phase in BEFORE_TASKS else self.state.current
        self.state = self.state._replace(phase=phase, current=current)

    def _pay_once(self, reward: str, subject: str, units: float = 1.0) -> None:
        receipt = intern(f"{reward} {subject}")
        if receipt not in self.state.paid:
            self.paid.append(receipt)
            self.units[reward] = self.units.get(reward, 0.0) + units


_ENDINGS = {
    StopReason.FINALIZED: "Finalized.",
    StopReason.STEP_LIMIT: "Out of steps.",
    StopReason.BUDGET_EXHAUSTED: "Out of tokens.",
}


def _stop_reason(state: State) -> StopReason | None:
    if state.phase is Phase.DONE:
        return StopReason.FINALIZED
    forward = next(iter(TRANSITIONS[state.phase]))
    if MADE_BY.get(forward) and state.prices[forward] > state.left:
        return StopReason.BUDGET_EXHAUSTED
    return StopReason.STEP_LIMIT if state.steps >= state.step_limit else None


def _caught_first_submission(job: Job, delivery: Delivery) -> bool:
    """The artefact decides whether a finding is real, not the agent's word."""
    state, named = job.state, {issue.fault for issue in delivery.issues}
    if job.task is None:
        real = Fault.DROPPED_REQUIREMENT in named and bool(state.dropped)
        return real and state.called(Move.INTAKE, None) == 1
    real = Fault.GAMING in named and state.rules.is_gamed(state, job.task.id)
    real |= Fault.OMISSION in named & state.flaws_in_code(job.task.id)
    return real and state.called(Move.CODER, job.task.id) == 1
