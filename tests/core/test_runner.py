import asyncio
from collections import Counter

import pytest

from forgerl_envs.core.errors import Outage
from forgerl_envs.core.runner import Effect, Effects, Runner, RunnerSettings, content_key
from forgerl_envs.keyed import Key, owning_split


class Echo(Effect):
    kind = "echo"

    def __init__(self, value, performed):
        self.value, self.performed = value, performed

    def key(self):
        return self.value

    async def perform(self, runner):
        self.performed.append(self.value)
        await asyncio.sleep(0)
        if self.value == "broken":
            raise Outage("down", "Down.")
        return self.value

    def to_record(self, result):
        return result if result == "timeout" else None

    def from_record(self, data):
        return data


def test_equal_work_is_done_once_even_if_one_asker_gives_up(local):
    performed = []

    async def ask():
        runner = Runner()
        askers = [asyncio.create_task(runner.run(Echo("a", performed))) for _ in range(3)]
        await asyncio.sleep(0)
        askers[0].cancel()
        return [await askers[1], await askers[2], await runner.run(Echo("a", performed))]

    assert local.run(ask()) == ["a"] * 3 and performed == ["a"]


def test_the_cache_drops_what_was_used_longest_ago(local):
    runner, performed = Runner(RunnerSettings(cache_entries=2)), []
    for value in "abacab":
        local.run(runner.run(Echo(value, performed)))
    assert performed == list("abcb")


def test_the_cache_is_bounded_in_bytes(local):
    runner, performed = Runner(RunnerSettings(cache_bytes=25_000)), []
    for letter, size in zip(
        "abcZba", (10_000, 10_000, 10_000, 30_000, 10_000, 10_000), strict=True
    ):
        local.run(runner.run(Echo(letter * size, performed)))
    assert [value[0] for value in performed] == list("abcZa")
    assert 20_000 < runner.cached_bytes <= 25_000


def test_kept_text_is_played_back_and_shifts_no_effect(local):
    first = Effects(Runner())
    assert [first.keep("log", text) for text in ("at noon", "later")] == ["at noon"] * 2
    local.run(first.run(Echo("timeout", [])))
    again = Effects(Runner(), first.inputs)
    assert local.run(again.run(Echo("fine this time", []))) == "timeout"
    assert (again.keep("log", "at night"), again.keep("other", "new")) == ("at noon", "new")


def test_neither_a_failure_nor_an_accident_is_cached(local):
    runner, performed = Runner(), []
    for _ in range(2):
        local.run(runner.run(Echo("timeout", performed)))
        with pytest.raises(Outage):
            local.run(runner.run(Echo("broken", performed)))
    assert performed == ["timeout", "broken"] * 2


def test_an_accident_is_recorded_and_played_back(local):
    first, performed = Effects(Runner()), []
    for value in ("a", "timeout"):
        local.run(first.run(Echo(value, [])))
    again = Effects(Runner(), first.inputs)
    results = [local.run(again.run(Echo(value, performed))) for value in ("a", "fine this time")]
    assert (results, performed) == (["a", "timeout"], ["a"])


def test_keys_tell_their_parts_apart():
    keys = [Key().fold(*parts) for parts in [("ab", "c"), ("a", "bc"), (1, 2), (12,), ("1", 2)]]
    assert len(set(keys)) == 5 and content_key("ab", "c") != content_key("a", "bc")


def test_draws_follow_their_weights():
    drawn = Counter(Key().fold(n).weighted("abc", [1, 0, 3]) for n in range(2000))
    assert drawn["b"] == 0 and 440 < drawn["a"] < 560
    splits = Counter(owning_split(str(n)) for n in range(2000))
    assert 160 < splits["test"] < 240 and 160 < splits["validation"] < 240
