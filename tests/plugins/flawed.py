"""A sound puzzle, and one for each flaw that the audit must find."""

from forgerl_envs import Puzzle, Verdict, View
from forgerl_envs.answers import final_answer
from forgerl_envs.core.shaping import Signals


class Sum(Puzzle):
    name = "sum"
    levels = 2

    async def pose(self, draw, effects):
        return (100 + draw.key.fold("a").below(900), 100 + draw.key.fold("b").below(900))

    def show(self, problem):
        return View(f"Add {problem[0]} and {problem[1]}.")

    async def judge(self, problem, text, effects):
        return Verdict(problem, final_answer(text) == str(sum(problem)))

    async def solve(self, problem, effects):
        return str(sum(problem))


class Leaky(Sum):
    name = "leaky"

    def show(self, problem):
        return View(super().show(problem).prompt, info={"solution": sum(problem)})


class Lenient(Sum):
    name = "lenient"

    async def judge(self, problem, text, effects):
        return Verdict(problem, (final_answer(text) or "") in str(sum(problem)))


class Unsolved(Sum):
    name = "unsolved"

    async def solve(self, problem, effects):
        return str(problem[0])


class Hashed(Sum):
    name = "hashed"

    async def pose(self, draw, effects):
        return (100 + hash(str(draw.params.seed)) % 10**9, 100 + draw.key.below(900))


class Mutable(Sum):
    name = "mutable"

    async def pose(self, draw, effects):
        return list(await super().pose(draw, effects))

    async def judge(self, problem, text, effects):
        verdict = await super().judge(problem, text, effects)
        problem[0] += 1
        return verdict


class Wordy(Sum):
    name = "wordy"
    shaping = ("explanation_bonus",)

    async def judge(self, problem, text, effects):
        solved = (await super().judge(problem, text, effects)).solved
        return Verdict(problem, solved, signals=Signals(explained=min(len(text) / 1000, 1)))


class Parity(Sum):
    """Sound: a constant reply wins half, as chance does."""

    name = "parity"

    def show(self, problem):
        return View(f"Is {problem[0]} + {problem[1]} even or odd?")

    async def judge(self, problem, text, effects):
        return Verdict(problem, final_answer(text) == await self.solve(problem, effects))

    async def solve(self, problem, effects):
        return "odd" if sum(problem) % 2 else "even"


class Skewed(Parity):
    name = "skewed"

    async def solve(self, problem, effects):
        return "odd" if problem[0] % 2 and problem[1] % 2 else "even"


class Ordered(Sum):
    name = "ordered"

    def show(self, problem):
        options = [sum(problem), sum(problem) + 1, sum(problem) + 2]
        return View(super().show(problem).prompt, [str(option) for option in options])


class Copied(Sum):
    name = "copied"

    async def pose(self, draw, effects):
        first, second = await super().pose(draw, effects)
        return first, second * (second % 2)


class Overlapping(Sum):
    name = "overlapping"
    separates_splits = False

    async def pose(self, draw, effects):
        return (100 + draw.key.fold("a").below(10), 100 + draw.key.fold("b").below(10))
