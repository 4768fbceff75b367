"""Ways to keep a dictionary of records, each set up as its own manual advises for speed."""

import importlib
import json
import os
import pickle
import shelve
import sqlite3
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import perdure

Records = Iterable[tuple[str, dict[str, Any]]]
# Adds up the field "age" of the records with these keys.
Reader = Callable[[list[str]], int]


def summing(records: Any) -> Reader:
    def read(keys: list[str]) -> int:
        total = 0
        for key in keys:
            total += records[key]["age"]
        return total

    return read


def in_perdure(path: Path, records: Records, variant: str) -> Reader:
    with perdure.open(path) as store:
        store.load_map("/records", records)
    store = perdure.open(path, readonly=variant == "read-only")
    read = summing(store["/records"])

    def read_in_transaction(keys: list[str]) -> int:
        with store.transaction(readonly=True):
            return read(keys)

    return read_in_transaction if variant == "in a transaction" else read


def in_lmdb(path: Path, records: Records) -> Reader:
    environment = importlib.import_module("lmdb").open(str(path), map_size=1 << 34, readahead=False)
    with environment.begin(write=True) as transaction:
        # In order, which leaves its pages full.
        pairs = sorted((key.encode(), pickle.dumps(record, 5)) for key, record in records)
        transaction.cursor().putmulti(pairs, append=True)

    def read(keys: list[str]) -> int:
        total, loads = 0, pickle.loads
        with environment.begin(buffers=True) as transaction:
            get = transaction.get
            for key in keys:
                total += loads(get(key.encode()))["age"]
        return total

    return read


def in_sqlite(path: Path, records: Records) -> Reader:
    database = sqlite3.connect(path / "records", isolation_level=None)
    database.executescript(
        """PRAGMA journal_mode = WAL; PRAGMA mmap_size = 2000000000; PRAGMA cache_size = -1000000;
        CREATE TABLE records (key TEXT PRIMARY KEY, record TEXT) WITHOUT ROWID; BEGIN"""
    )
    rows = ((key, json.dumps(record, separators=(",", ":"))) for key, record in records)
    database.executemany("INSERT INTO records VALUES (?, ?)", rows)
    database.execute("COMMIT")
    database.executescript("PRAGMA wal_checkpoint(TRUNCATE); PRAGMA shrink_memory")

    def read(keys: list[str]) -> int:
        total, execute = 0, database.cursor().execute
        execute("BEGIN")
        for key in keys:
            query = "SELECT json_extract(record, '$.age') FROM records WHERE key = ?"
            total += execute(query, (key,)).fetchone()[0]
        execute("COMMIT")
        return total

    return read


def in_shelve(path: Path, records: Records) -> Reader:
    gdbm = importlib.import_module("dbm.gnu")
    with shelve.Shelf[Any](gdbm.open(str(path / "records"), "nf"), protocol=5) as shelf:
        shelf.update(records)
    return summing(shelve.Shelf(gdbm.open(str(path / "records"), "r")))


def in_diskcache(path: Path, records: Records) -> Reader:
    settings = {"eviction_policy": "none", "sqlite_mmap_size": 2_000_000_000, "cull_limit": 0}
    cache = importlib.import_module("diskcache").Cache(path, sqlite_cache_size=1 << 18, **settings)
    with cache.transact():
        for key, record in records:
            cache[key] = record
    read = summing(cache)

    def read_in_transaction(keys: list[str]) -> int:
        with cache.transact():
            return read(keys)

    return read_in_transaction


def reader(contestant: str, path: Path, records: Records) -> Reader:
    name, _, variant = contestant.partition(", ")
    if name == "Perdure":
        return in_perdure(path, records, variant)
    if name == "dict":
        return summing(dict(records))
    rivals = {"lmdb": in_lmdb, "sqlite3": in_sqlite, "shelve": in_shelve, "diskcache": in_diskcache}
    return rivals[name](path, records)


def save_whole(contestant: str, path: Path, records: dict[str, Any]) -> None:
    """Returns once they are on disk."""
    if contestant == "Perdure":
        with perdure.open(path / "records") as store:
            store["/records"] = records
        return
    with open(path / "records", "wb") as file:
        pickle.dump(records, file, 5)
        file.flush()
        os.fsync(file.fileno())


def open_whole(contestant: str, path: Path) -> Any:
    if contestant == "Perdure":
        return perdure.open(path / "records")["/records"]
    with open(path / "records", "rb") as file:
        return pickle.load(file)
