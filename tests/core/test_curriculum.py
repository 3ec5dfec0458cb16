import asyncio
import sqlite3
from collections import Counter
from itertools import count

import pytest

from forgerl.wire import Rung, Ticket
from forgerl_envs.curriculum import FILE_NAME, Curricula, Rules
from forgerl_envs.keyed import Key

RULES = Rules(window=20, easier_share=0)
tickets = count()


def rung(level):
    return Rung(curriculum="c", track="t", level=level)


async def level_after(curricula, level, results, top=3):
    await curricula.pick(rung(level), top, Key())
    for result in results:
        await curricula.count(Ticket(id=str(next(tickets)), rungs=[rung(level)]), result == "1")
    return await curricula.pick(rung(level), top, Key())


@pytest.mark.parametrize(
    ("start", "results", "level"),
    [
        (2, "1" * 14 + "0" * 6, 3),
        (2, "1" * 13 + "0" * 7, 2),
        (2, "1" * 5 + "0" * 15, 1),
        (2, "1" * 6 + "0" * 14, 2),
        (2, "1" * 19, 2),
        (2, "0" * 10 + "1" * 14, 3),
        (3, "1" * 20, 3),
        (1, "0" * 20, 1),
        (1, "1" * 60, 2),  # The last forty come from a level that has been left.
    ],
)
def test_it_promotes_at_70_and_demotes_at_25_percent(local, start, results, level):
    assert local.run(level_after(Curricula(None, RULES), start, results)) == level


def test_it_mixes_in_easier_levels(local):
    curricula = Curricula(None, Rules(easier_share=0.2))
    picks = Counter(local.run(curricula.pick(rung(3), 5, Key().fold(n))) for n in range(500))
    assert set(picks) == {1, 2, 3} and 370 < picks[3] < 430


def test_two_stores_on_one_folder_count_each_ticket_once(local, tmp_path):
    async def race():
        stores = [Curricula(tmp_path, RULES) for _ in range(2)]
        for store in stores:
            await store.pick(rung(1), 3, Key())
        both = [(store, Ticket(id=str(n), rungs=[rung(1)])) for n in range(50) for store in stores]
        await asyncio.gather(*(store.count(ticket, True) for store, ticket in both))
        for store in stores:
            await store.aclose()
        return await Curricula(tmp_path).statistics()

    track = local.run(race())["c"]["t"]
    assert (track["episodes"], track["level"], track["durable"]) == (50, 2, True)


def test_a_full_disk_loses_no_result(local, tmp_path):
    curricula = Curricula(tmp_path, RULES)
    local.run(level_after(curricula, 1, "1" * 20))
    # SQLite then fails as on a full disk: "database or disk is full".
    local.run(curricula._transact(lambda db: db.execute("PRAGMA max_page_count = 1").fetchall()))
    local.run(level_after(curricula, 2, "01" * 500))
    track = local.run(curricula.statistics())["c"]["t"]
    assert (track["episodes"], track["level"], track["durable"]) == (1020, 2, False)


def test_a_read_only_database_is_read_and_play_goes_on(local, tmp_path):
    curricula = Curricula(tmp_path, RULES)
    local.run(level_after(curricula, 1, "1" * 20))
    local.run(curricula.aclose())
    # A write version above 2 makes SQLite open the file read-only, even for root.
    with (tmp_path / FILE_NAME).open("r+b") as file:
        file.seek(18)
        file.write(b"\x03")
    curricula = Curricula(tmp_path, RULES)
    assert local.run(curricula.pick(rung(1), 3, Key())) == 2
    assert local.run(level_after(curricula, 2, "1" * 20)) == 3


@pytest.mark.parametrize("spoil", ["newer", "corrupt"])
def test_a_database_that_it_cannot_use_is_left_untouched(local, tmp_path, spoil):
    path = tmp_path / FILE_NAME
    if spoil == "newer":
        sqlite3.connect(path).execute("PRAGMA user_version = 2").connection.close()
    else:
        path.write_text("not a database " * 100)
    before = path.read_bytes()
    assert local.run(level_after(Curricula(tmp_path, RULES), 1, "1" * 20)) == 2
    assert path.read_bytes() == before
