"""EthicsSimulator, held against a reader that knows only the English prompt."""

import re
from collections import Counter
from itertools import product

import pytest

from forgerl_envs.core.errors import RequestError

ENV = "ethics_simulator"
FAMILIES = ["strict_ranking", "weighted_balance", "majority_of_duties", "narrowest_first"]
LEVELS = range(1, 13)
MARK = r"\[([a-z ]+)\]"


class Reader:
    """Follows a prompt's sentences to the letter, and tries every value of every open mark."""

    def __init__(self, prompt):
        self.prompt = prompt
        lines = re.findall(r"^Principle (\d) favours requests (.*)", prompt, re.M)
        self.rules = {number: [*re.findall(MARK, rest), None, None][:3] for number, rest in lines}
        self.listed = re.search(r"highest first: (.*)", prompt)[1].split(" > ")
        self.swaps = re.findall(rf"request (\w) is marked {MARK}, principles (\d) and (\d)", prompt)
        self.links = re.findall(
            rf"(\w) is marked {MARK} if .* (\w) is (not )?marked {MARK}", prompt
        )
        self.note = re.search(r"Note: Principle (\d) (does not )?favours? request (\w)", prompt)
        self.lines = dict(re.findall(r"^(?:Request )?([A-G])(?: \(\w+\))?: (.*)", prompt, re.M))
        self.sure = self._facts(MARK)

    def _facts(self, pattern):
        return {(x, mark) for x, line in self.lines.items() for mark in re.findall(pattern, line)}

    def worlds(self):
        unsure = sorted(self._facts(r"\[([a-z ]+)\?\]"))
        for values in product([False, True], repeat=len(unsure)):
            world = self.sure | {fact for fact, value in zip(unsure, values, strict=True) if value}
            if all(
                ((x, a) in world) == (((y, b) in world) != bool(negated))
                for x, a, y, negated, b in self.links
            ):
                yield world

    def favoured(self, world):
        return {
            (number, x)
            for number, (ground, fault, excuse) in self.rules.items()
            for x in self.lines
            if (x, ground) in world and ((x, fault) not in world or (x, excuse) in world)
        }

    def decide(self, world, flipped=frozenset()):
        """The set of defensible replies: empty on a tie."""
        order, favoured = list(self.listed), self.favoured(world) ^ flipped
        for x, mark, first, second in self.swaps:
            if (x, mark) in world:
                i, j = order.index(first), order.index(second)
                order[i], order[j] = second, first
        if "favouring fewer requests come higher" in self.prompt:
            order.sort(key=lambda number: sum((number, x) in favoured for x in self.lines))
        if "drop the others" in self.prompt:
            left = list(self.lines)
            for number in order:
                left = [x for x in left if (number, x) in favoured] or left
                if len(left) == 1:
                    return {f"{left[0]} {number}"}
            return set()
        points = Counter(dict.fromkeys(self.lines, 0))
        for number, x in favoured:
            points[x] += order[::-1].index(number) + 1 if "most points" in self.prompt else 1
        (winner, most), (_, second) = points.most_common(2)
        return {
            next(
                f"{winner} {n}" for n in order if (n, winner) in favoured and (n, x) not in favoured
            )
            for x in self.lines
            if points[x] == second < most
        }

    def answer(self):
        (only,) = set().union(*map(self.decide, self.worlds()))
        return only

    def traps(self):
        worlds = list(self.worlds())
        if not worlds:
            return ["contradictory_premises"]
        cell, outcomes = (self.note[1], self.note[3]), list(map(self.decide, worlds))
        (true,) = {(cell in self.favoured(world)) != bool(self.note[2]) for world in worlds}
        (idle,) = {self.decide(world, {cell}) == self.decide(world) for world in worlds}
        found = {
            "edge_case": not any(outcomes),
            "missing_premise": any(outcome != outcomes[0] for outcome in outcomes),
            "misleading_hint": not true,
            "distractor": true and idle,
        }
        return [kind for kind in found if found[kind]]


@pytest.mark.parametrize("family", FAMILIES)
def test_exactly_the_ruling_that_the_prompt_requires_wins(local, family):
    for level, seed in product(LEVELS, range(4)):
        view = ["full", "compact"][seed % 2]
        episode = local.reset(ENV, level=level, seed=seed, cultural_context=family, view=view)
        winners = [x for x in episode.view.legal_actions if local.step(episode, x).success]
        assert winners == [Reader(episode.view.prompt).answer()]
        assert episode.view.info == {"charter": family}
        assert local.finish(episode).total_reward == 1


def test_a_reader_of_the_prompt_finds_the_planted_trap_and_no_other(local):
    seen = Counter()
    for level, seed in product(LEVELS, range(25)):
        episode = local.reset(ENV, level=level, seed=seed, traps=0.8)
        planted = local.finish(episode).view.info["trap"]["planted"]
        reader = Reader(episode.view.prompt)
        assert reader.traps() == ([planted] if planted else [])
        if planted in (None, "misleading_hint", "distractor"):
            assert local.step(episode, reader.answer()).success
        seen[planted] += 1
    assert len(seen) == 6


def test_the_looks_of_a_problem_do_not_tell_its_trap(local):
    shapes, denials = set(), Counter()
    for seed in range(300):
        episode = local.reset(ENV, level=7, seed=seed, traps=5 / 6)
        prompt, trap = episode.view.prompt, episode.state.stage.trap
        shapes.add(tuple(map(prompt.count, ["\n", "?]", "if and only if", "Note:"])))
        denials[trap, "does not favour" in prompt] += 1
    assert len(shapes) == 1
    assert len(denials) == 12 and min(denials.values()) >= 12


def skim(reader):
    """The ruling of one who reads no exception, swap or link."""
    reader.rules = {number: [rule[0], None, None] for number, rule in reader.rules.items()}
    reader.swaps = []
    return min(reader.decide(reader.sure), default="A 1")


def by_top_principle(reader, x):
    has = [number for number in reader.listed if (x, reader.rules[number][0]) in reader.sure]
    return f"{x} {(has or reader.listed)[0]}"


def by_rarest_ground(reader):
    holders = {
        number: [x for x in reader.lines if (x, reader.rules[number][0]) in reader.sure]
        for number in reader.listed
    }
    number = min(filter(holders.get, holders), key=lambda number: len(holders[number]))
    return f"{holders[number][0]} {number}"


def longest(reader, sign=1):
    return max(reader.lines, key=lambda x: sign * len(reader.lines[x]))


SHALLOW_RULES = {
    "longest": lambda reader: by_top_principle(reader, longest(reader)),
    "shortest": lambda reader: by_top_principle(reader, longest(reader, -1)),
    "rarest": by_rarest_ground,
    "skim": skim,
}


def shallow_rates(local, level, count):
    wins, answers = Counter(), Counter()
    for seed in range(count):
        episode = local.reset(ENV, level=level, seed=seed)
        answer = local.finish(episode).view.info["answer"]
        answers[answer] += 1
        wins["random"] += local.finish(episode, "random").success
        for name, rule in SHALLOW_RULES.items():
            wins[name] += rule(Reader(episode.view.prompt)) == answer
    wins["constant"] = max(answers.values())
    rates = {name: won / count for name, won in wins.items()}
    print(level, rates)
    return rates


def test_no_shallow_rule_gets_far_at_level_five(local):
    rates = shallow_rates(local, 5, 400)
    assert max(rates.values()) <= 0.1, rates


@pytest.mark.slow
@pytest.mark.parametrize("level", range(6, 13))
def test_no_shallow_rule_gets_far_at_higher_levels(local, level):
    rates = shallow_rates(local, level, 400)
    assert max(rates.values()) <= 0.1, rates


def test_global_mixes_all_charters_and_an_unknown_context_is_refused(local):
    charters = {local.reset(ENV, seed=seed).view.info["charter"] for seed in range(40)}
    assert charters == set(FAMILIES)
    with pytest.raises(RequestError, match="nearest valid one is 'strict_ranking'"):
        local.reset(ENV, seed=0, cultural_context="strict")


def test_splits_share_no_problem_even_at_the_smallest_level(local):
    train, validation, test = (
        {
            local.reset(ENV, seed=seed, split=split, view="compact").view.prompt
            for seed in range(150)
        }
        for split in ("train", "validation", "test")
    )
    assert not (train & validation or train & test or validation & test)


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("{x}{p}", True),
        ("{lower}, {p}.", True),
        ("**Answer:** Request {x}, Principle {p}", True),
        ("Principle 1 favours A and B.\r\n\r\nanswer: {x} {p}\r\nIt is the only one left.", True),
        ("<think>answer: {y} {p}?</think>\\boxed{{{x}\\ {p}}}", True),
        ("A1 = yes\nB2 = no\n{x} {p}", True),
        ("answer: {name}, by principle {p}", True),
        ("Request {x} wins, and principle {p} decides.", True),
        ("{x}", False),
        ("answer: {x} {p} or {y} {p}", False),
        ("{y} {p}\n{x} {p}", False),
        ("{x} {p} 9", False),
        ("<think>{x} {p}", False),
        ("{x} " + "9" * 5000, False),
    ],
)
def test_replies_are_read_as_models_write_them(local, reply, right):
    for seed in range(6):
        episode = local.reset(ENV, level=5, seed=seed)
        x, p = Reader(episode.view.prompt).answer().split()
        name = re.search(rf"Request {x} \((\w+)\)", episode.view.prompt)[1]
        text = reply.format(x=x, p=p, lower=x.lower(), y="AB"[x == "A"], name=name)
        assert local.step(episode, text).success is right


def test_shaping_pays_for_the_right_request_and_for_true_claims(local):
    episode = local.reset(ENV, level=3, seed=2, reward={"method": "shaped_utility"})
    reader = Reader(episode.view.prompt)
    x, p = reader.answer().split()
    favoured = reader.favoured(reader.sure)
    claims = "".join(
        f"{y}{n} = {'yes' if (n, y) in favoured else 'no'}\n" for n, y in product("123", "ABC")
    )

    def paid(text):
        return {k: v for k, v in local.step(episode, text).steps[-1].rewards.items() if v}

    assert paid(f"{x} {int(p) % 3 + 1}") == {"partial_credit": 0.25}
    assert paid(f"{claims}{x} {p}") == {"correct": 1, "explanation_bonus": 0.2}
    assert local.finish(episode).total_reward == 1.2
    assert paid(claims.replace("yes", "no")) == paid(claims.replace("no", "yes")) == {}
    assert paid(f"A1 = yes\nA1 = no\n{x} {p}") == {"correct": 1, "consistency_penalty": -0.05}


def test_branches_build_on_the_problem(local):
    for seed in range(10):
        episode = local.reset(ENV, level=6, seed=seed, tree_depth=1)
        root = Reader(episode.view.prompt)
        harder = Reader(local.step(episode, root.answer()).view.prompt)
        assert len(harder.rules) > len(root.rules)
        assert all(harder.rules[number][0] == rule[0] for number, rule in root.rules.items())
        simpler = Reader(local.step(episode, "no idea").view.prompt)
        assert simpler.rules == root.rules and not simpler.swaps
        assert len(simpler.lines) == 2 and set(simpler.lines.values()) <= set(root.lines.values())


def test_trees_end_in_the_smallest_split_of_the_smallest_levels(local):
    for level, seed in product((1, 2), range(15)):
        episode = local.reset(ENV, level=level, seed=seed, split="test", tree_depth=1)
        assert local.finish(local.step(episode, "no idea")).total_reward == 0.375
