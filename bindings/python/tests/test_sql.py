"""The extension in Python's `sqlite3`, and tables with no SQL."""

import contextlib
import dataclasses
import datetime
import pickle
import sqlite3

import perdure
import pytest


@contextlib.contextmanager
def connected(store):
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        store.attach_to(connection)
        yield connection


def define(connection, sql):
    with connection:
        connection.execute("INSERT INTO perdure_schema (sql) VALUES (?)", [sql])


def test_a_table_is_a_sequence_of_rows(tmp_path):
    store = perdure.open(tmp_path)
    rows = [{"name": f"n{i}", "x": [None, i, i / 2, b"\0", "é"][i % 5]} for i in range(700)]
    with connected(store) as connection:
        define(connection, "CREATE TABLE t (name TEXT PRIMARY KEY, x)")
        with connection:
            connection.executemany("INSERT INTO t VALUES (:name, :x)", rows)
        with pytest.raises(sqlite3.IntegrityError, match=r"t\.name"), connection:
            connection.execute("DELETE FROM t WHERE x IS NULL")
            connection.execute("INSERT INTO t VALUES ('n1', 0)")
        table = store["/t"]
        assert isinstance(table, perdure.Table) and table.columns == ("name", "x")
        assert list(table) == perdure.to_python(table) == rows
        assert list(reversed(table)) == rows[::-1]
        for index in (0, 400, -1, slice(3, 9), slice(-2, None), slice(600, 5, -7), slice(0, 0, -1)):
            assert table[index] == rows[index]
        assert (table.find("n8"), table.find(8)) == (rows[8], None)
        assert pickle.loads(pickle.dumps(table))[5] == rows[5] and "n0" in repr(table)
        for wrong, error in [(lambda: table[700], IndexError), (lambda: table.find([]), TypeError)]:
            with pytest.raises(error):
                wrong()
        with store.snapshot() as past, connection:
            connection.execute("DELETE FROM t")
            connection.commit()
            assert (len(table), list(past["/t"])) == (0, rows)


@perdure.register
@dataclasses.dataclass
class Town:
    name: str
    founded: datetime.date
    is_capital: bool


def test_what_python_stored_is_joined_and_updated(tmp_path):
    store = perdure.open(tmp_path)
    store["/towns"] = {1: Town("Oslo", datetime.date(1048, 1, 1), False)}
    store["/visits"] = [{"town": 1, "who": {"ada"}}, {"town": 2, "who": ()}]
    store["/days"] = {datetime.date(2020, 1, 2): 1, (1, 2): float("nan")}
    store["/fixed"] = ({"a": 1},)
    with connected(store) as connection:
        query = "SELECT name, founded, who FROM visits JOIN towns ON town = key"
        assert connection.execute(query).fetchall() == [("Oslo", "1048-01-01", '["ada"]')]
        with connection:
            connection.execute("UPDATE towns SET is_capital = 1, founded = founded WHERE key = 1")
            connection.execute("UPDATE days SET value = 5 WHERE key = '2020-01-02'")
            connection.execute("DELETE FROM days WHERE value IS NULL")
        with pytest.raises(sqlite3.OperationalError, match="it is a tuple"), connection:
            connection.execute("DELETE FROM fixed")
    assert store["/towns"][1] == Town("Oslo", datetime.date(1048, 1, 1), True)
    assert store["/days"] == {datetime.date(2020, 1, 2): 5}


def test_a_cached_statement_follows_a_replaced_table(tmp_path):
    store = perdure.open(tmp_path)
    store["/t"] = [{"a": 1}]
    with connected(perdure.open(tmp_path, readonly=True)) as connection:
        assert connection.execute("SELECT * FROM t").fetchall() == [(1,)]
        store["/t"] = [{"a": 2}]
        assert connection.execute("SELECT * FROM t").fetchall() == [(2,)]
        store["/t"] = [{"b": 3, "c": 4}]
        with pytest.raises(sqlite3.OperationalError, match="run the statement again"):
            connection.execute("SELECT * FROM t")
        assert connection.execute("SELECT * FROM t").fetchall() == [(3, 4)]
        with pytest.raises(sqlite3.OperationalError, match="read-only"):
            connection.execute("DELETE FROM t")
