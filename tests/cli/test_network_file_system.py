"""A tank on NFS, which strace plays by changing what statfs answers."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from support import Tank, program
from support.dashboard import pack, record, result, serve

NFS = (0x6969).to_bytes(8, "little").hex()


@pytest.fixture
def client(tank):
    """The same tank, as a machine that has mounted it sees it."""
    inject = [f"--inject=statfs:poke_exit=@arg2={NFS}", "--trace=statfs", "--output=/dev/null"]
    return Tank(tank.home, prefix=[program("strace"), *inject])


def add_night(tank, night, **options):
    folder = tank.home.parent / f"night{night}"
    folder.mkdir(exist_ok=True)
    (folder / "0.json.gz").write_bytes(pack(record(night, [result()])))
    return tank("report", "--import", folder, **options)


def journal_mode(tank):
    with closing(sqlite3.connect(tank.home / "results.db")) as database:
        return database.execute("PRAGMA journal_mode").fetchone()[0]


def test_machines_share_no_memory_and_lose_no_run(tank, client):
    add_night(tank, -9)
    assert journal_mode(tank) == "wal"
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda night: add_night(client, night), range(-6, 0)))
    add_night(tank, 0)  # On the file server itself.
    assert journal_mode(tank) == "delete" and not list(tank.home.glob("results.db-*"))
    with serve(tank) as server:
        assert len(server.api("runs")["runs"]) == 8


def test_a_database_that_another_process_holds_unsafely_is_refused(tank, client):
    with serve(tank):
        assert "set TANK_HOME to a folder on a local disk" in add_night(client, 0, status=3).stderr
    add_night(client, 0)
