import asyncio
import os
import shutil
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from itertools import count

import pytest

from forgerl.wire import Rung, Ticket
from forgerl_envs.catalog.curricula import FILE_NAME, Rules
from forgerl_envs.keyed import Key
from forgerl_server.curriculum.curricula import Curricula
from support import ROOT, require, wait_until

RULES = Rules(window=20, easier_share=0)
tickets = count()
LOCK = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.executescript(f"PRAGMA locking_mode = {sys.argv[2]}; BEGIN EXCLUSIVE")
print("locked", flush=True)
sys.stdin.read()
"""
OPEN = """
import asyncio, os, pathlib, sys
from forgerl_server.curriculum.curricula import Curricula, Rung, Ticket
curricula = Curricula(pathlib.Path(sys.argv[1]))
"""
COUNT_AND_DIE = f"""{OPEN}
for n in range(40):
    rungs = [Rung(curriculum="c", track="t", level=1)]
    asyncio.run(curricula.count(Ticket(id=str(n), rungs=rungs), True, n))
os.kill(os.getpid(), 9)
"""
SHOW = f"""{OPEN}
track = asyncio.run(curricula.statistics())["c"]["t"]
print(track["episodes"], track["durable"])
"""


def stored_results(folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as db:
        return db.execute("SELECT sum(episodes) FROM levels").fetchone()[0]


def rung(level):
    return Rung(curriculum="c", track="t", level=level)


async def level_after(curricula, level, results, top=3):
    await curricula.pick(rung(level), top, Key())
    for result in results:
        number = next(tickets)
        await curricula.count(Ticket(id=str(number), rungs=[rung(level)]), result == "1", number)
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


@pytest.mark.parametrize(
    ("groups", "level"),
    [
        (["1" * 8] * 19, 2),
        (["1" * 8] * 20, 3),
        (["11110000"] * 40, 2),
        (["1" * 50] + ["0"] * 19, 1),  # A problem weighs the same however often it is played.
    ],
)
def test_the_window_counts_problems_and_not_episodes(local, groups, level):
    curricula = Curricula(None, RULES)
    local.run(curricula.pick(rung(2), 3, Key()))
    for problem, results in enumerate(groups):
        for result in results:
            ticket = Ticket(id=str(next(tickets)), rungs=[rung(2)])
            local.run(curricula.count(ticket, result == "1", problem))
    assert local.run(curricula.pick(rung(2), 3, Key())) == level


@pytest.mark.parametrize("writable", [True, False])
def test_an_earlier_releases_window_goes_on_filling(local, tmp_path, writable):
    path = shutil.copy(ROOT / "tests" / "released" / "fb0faa4" / FILE_NAME, tmp_path)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("INSERT INTO tracks VALUES ('c', 't', 1, 3, ?)", ["0" * 6 + "1" * 12])
    if not writable:
        with (tmp_path / FILE_NAME).open("r+b") as file:
            file.seek(18)
            file.write(b"\x03")
    curricula = Curricula(tmp_path, RULES)
    assert [local.run(level_after(curricula, 1, "1")) for _ in range(2)] == [1, 2]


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
        await asyncio.gather(*(store.count(ticket, True, int(ticket.id)) for store, ticket in both))
        for store in stores:
            await store.aclose()
        return await Curricula(tmp_path).statistics()

    track = local.run(race())["c"]["t"]
    assert (track["episodes"], track["level"], track["durable"]) == (50, 2, True)


def test_a_full_disk_loses_no_result(local, tmp_path):
    curricula = Curricula(tmp_path, RULES)
    local.run(level_after(curricula, 1, "1" * 20))
    # SQLite then fails as on a full disk: "database or disk is full".
    database = curricula._database
    local.run(database.transact(lambda db: db.execute("PRAGMA max_page_count = 1").fetchall()))
    local.run(level_after(curricula, 2, "01" * 500))
    track = local.run(curricula.statistics())["c"]["t"]
    assert (track["episodes"], track["level"], track["durable"]) == (1020, 2, False)
    database._thread.submit(lambda: database._file.execute("PRAGMA max_page_count = 100000"))
    wait_until(lambda: stored_results(tmp_path) == 1020)


@pytest.mark.parametrize("locking_mode", ["NORMAL", "EXCLUSIVE"])
def test_play_goes_on_under_a_lock_and_all_is_written_once_it_goes(local, tmp_path, locking_mode):
    curricula = Curricula(tmp_path, RULES)
    local.run(level_after(curricula, 1, "1" * 20))
    if locking_mode == "EXCLUSIVE":  # It shuts out readers too, so no other may have the file open.
        local.run(curricula.aclose())
        curricula = Curricula(tmp_path, RULES)
    command = [sys.executable, "-c", LOCK, tmp_path / FILE_NAME, locking_mode]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as locker:
        assert locker.stdout.readline() == b"locked\n"
        assert local.run(level_after(curricula, 2, "1" * 20)) == 3
        during = local.run(curricula.statistics())["c"]["t"]
    assert (during["episodes"], during["durable"]) == (40, False)
    wait_until(lambda: stored_results(tmp_path) == 40)
    local.run(level_after(curricula, 3, "0"))
    after = local.run(Curricula(tmp_path).statistics())["c"]["t"]
    assert (after["episodes"], after["level"], after["levels"][:2]) == (41, 3, during["levels"])


@pytest.mark.parametrize("shared_memory_file", [True, False])
def test_a_read_only_folder_shows_what_a_killed_server_wrote(tmp_path, shared_memory_file):
    unshare = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    usable = shutil.which("unshare") and subprocess.run([*unshare, "true"]).returncode == 0
    require(usable, "needs a mount namespace")
    assert subprocess.run([sys.executable, "-c", COUNT_AND_DIE, tmp_path]).returncode == -9
    if not shared_memory_file:
        (tmp_path / f"{FILE_NAME}-shm").unlink()
    read_only = 'mount --bind -o ro "$0" "$0" && exec "$@"'
    command = [*unshare, "sh", "-c", read_only, tmp_path, sys.executable, "-c", SHOW, tmp_path]
    assert subprocess.check_output(command, text=True).split() == ["40", "False"]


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
