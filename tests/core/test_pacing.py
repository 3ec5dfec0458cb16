import asyncio
import itertools

from forgerl_envs.core import pacing


def served(monkeypatch, cancelled=()):
    """The callers that ran in each turn of the loop, on a clock where each takes a millisecond."""
    now, turns = [1.0], []
    monkeypatch.setattr(pacing, "perf_counter", lambda: now[0])
    pacer = pacing.Pacer()

    async def caller(number):
        await pacer.give_way()
        now[0] += 0.00101
        turns[-1].append(number)

    async def main():
        tasks = [asyncio.create_task(caller(number)) for number in range(100)]
        for turn in itertools.count():
            turns.append([])
            await asyncio.sleep(0)
            for number in cancelled if turn == 0 else ():
                tasks[number].cancel()
            if all(task.done() for task in tasks):
                return

    asyncio.run(main())
    return turns


def test_callers_run_in_order_and_a_slice_at_a_time(monkeypatch):
    turns = served(monkeypatch)
    assert [*itertools.chain(*turns)] == [*range(100)]
    assert {len(turn) for turn in turns} == {0, 5}


def test_a_cancelled_caller_holds_up_nobody(monkeypatch):
    turns = served(monkeypatch, cancelled=range(0, 100, 2))
    assert [*itertools.chain(*turns)] == [*range(1, 100, 2)]
