import sqlite3
from contextlib import closing

import pytest

from monitor.errors import StateError, UserError
from monitor.pipeline.sqlite import SqliteStore
from monitor.pipeline.state import KeyState
from tests.pipeline.parts import events, make_fleet

A, B = KeyState("pumps", "a", b"1"), KeyState("pumps", "b", b"2")


@pytest.fixture
def path(tmp_path):
    with closing(SqliteStore(tmp_path / "state.db")) as store:
        store.save([A, B], b"first", {})
    return tmp_path / "state.db"


def test_keeps_keys_position_and_undelivered_alerts(path):
    fleet = make_fleet()
    fleet.update(events("a", 300))
    backlog = {"webhook": fleet.update(events("a", 30, 300, shift=20))[1].alerts}
    assert backlog["webhook"]
    with closing(SqliteStore(path)) as store:
        store.save([A._replace(blob=None)], b"second", backlog)
    with closing(SqliteStore(path)) as store:
        assert list(store.load()) == [B]
        assert store.progress() == (b"second", backlog)


def test_a_full_disk_leaves_the_last_checkpoint(path):
    with closing(SqliteStore(path)) as store:
        store._db.execute("PRAGMA max_page_count = 20")
        with pytest.raises(UserError, match="disk is full"):
            store.save([A._replace(blob=b"new"), B._replace(blob=bytes(1 << 20))], b"second", {})
    with closing(SqliteStore(path)) as store:
        assert (list(store.load()), store.progress()[0]) == ([A, B], b"first")


def test_a_second_daemon_is_shut_out(path):
    with closing(SqliteStore(path)), pytest.raises(UserError, match="Stop the other ratiowatch"):
        SqliteStore(path)


@pytest.mark.parametrize(
    ("pragma", "message"), [("user_version = 99", "later version"), ("application_id = 0", "another program")]
)
def test_refuses_what_it_did_not_write(path, pragma, message):
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA {pragma}")
    with pytest.raises(StateError, match=message):
        SqliteStore(path)
