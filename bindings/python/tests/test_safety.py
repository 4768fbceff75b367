"""No use of a view crashes the interpreter or shows another value's bytes."""

import copy
import pickle
import random
from collections.abc import Mapping, MutableSequence
from datetime import date
from decimal import Decimal

import numpy
import perdure
import pytest
from rig import SOAK, command, elsewhere, start

USES = [len, list, perdure.to_python, copy.deepcopy, lambda it: it.clear(), lambda it: it == it]


def assert_stale(view):
    for use in USES:
        with pytest.raises(perdure.StaleError):
            use(view)


def test_a_view_of_a_reclaimed_value_raises(store, path):
    store["/it"] = {"map": {"secret": 0}, "list": [0], "set": {0}}
    views = list(store["/it"].values())
    items = iter(views[1])
    elsewhere(
        path,
        """
        store["/it"].clear()
        for number in range(50):
            store["/it"][number] = [{"secret": number}, [number], {number}]
        """,
    )
    for view in views:
        assert_stale(view)
        with pytest.raises(perdure.StaleError):
            store["/it"]["link"] = view
    with pytest.raises(perdure.StaleError):
        next(items)


def test_a_view_from_an_aborted_transaction_raises(store):
    store["/it"] = {}
    with pytest.raises(KeyError), store.transaction():
        store["/it"]["a"], store["/new"] = [1], [1]
        views = [store["/it"]["a"], store["/new"]]
        raise KeyError
    store["/it"]["a"], store["/new"] = [2], [2]
    for view in views:
        assert_stale(view)


def test_a_view_from_an_undone_savepoint_raises(store):
    store["/it"] = {}
    with store.transaction():
        with pytest.raises(KeyError), store.transaction():
            store["/it"]["a"], store["/new"] = [1], [1]
            views = [store["/it"]["a"], store["/new"]]
            raise KeyError
        store["/it"]["a"], store["/new"] = [2], [2]
        for view in views:
            assert_stale(view)
    assert dict(store) == {"/it": {"a": [2]}, "/new": [2]}


def test_a_view_of_a_closed_store_or_snapshot_raises(store):
    store["/it"] = [1]
    with store.snapshot() as past:
        ended = past["/it"]
    assert_stale(ended)
    views = [store["/it"], store.snapshot()["/it"]]
    store.close()
    store.close()
    for view in views:
        assert_stale(view)
    for act in (store.snapshot, store.gc, store.sync, store.names, lambda: pickle.dumps(store)):
        with pytest.raises(ValueError, match="closed"):
            act()


def test_closing_inside_a_transaction_commits_nothing(store, path):
    store["/it"] = []
    with pytest.raises(perdure.StaleError), store.transaction():
        store["/it"].append(1)
        store.close()
    assert perdure.open(path)["/it"] == []


def test_code_that_a_call_runs_cannot_pull_its_data_away(store):
    store["/it"] = {"list": [3, 1, 2]}
    items = store["/it"]["list"]

    class Meddler:
        def __index__(self):
            items.clear()
            return 2

    with pytest.raises(ValueError, match="modified during sort"):
        items.sort(key=lambda item: items.append(item) or item)
    assert items == [3, 1, 2]
    assert items[: Meddler()] == []
    with pytest.raises(perdure.StaleError):
        store.load_list("/new", (store.close() for _ in range(3)))


def test_damaged_bytes_raise_and_never_crash(memory_path):
    with perdure.open(memory_path) as store:
        plain = {n: [n / 3, "x" * n, (date.min, {n, b"b"})] for n in range(12)}
        plain[(1, frozenset("ab"), Decimal("0.1"))] = [2**80, numpy.arange(4), list(range(200))]
        store["/it"] = plain
        store["/it"]["self"] = store["/it"]
    target = max((memory_path / "objects").iterdir(), key=lambda it: it.read_bytes().count(b"xxx"))
    whole, chance, refused = target.read_bytes(), random.Random(1), 0
    places = [at for at in range(768, len(whole)) if any(whole[at - at % 8 :][:8])]
    for _ in range(500 * SOAK):
        damaged = bytearray(whole)
        for at in chance.sample(places, 4):
            damaged[at] = chance.choice([0, 255, damaged[at] ^ 1 << chance.randrange(8)])
        target.write_bytes(damaged)
        with perdure.open(memory_path) as store:
            try:
                view = store["/it"]
                repr(view), perdure.to_python(view)
                # Damage may have made it a sound value of another type.
                if isinstance(view, Mapping):
                    [view[key] for key in view], list(view.items())
                    if isinstance(view[3], MutableSequence):
                        view[3].reverse()
                    view.popitem(), view.clear()
            except (perdure.Error, KeyError):
                refused += 1
    assert refused > 50


def test_gc_spares_what_was_popped_while_it_has_a_view(store, path):
    ring = {"kids": []}
    ring["kids"].append({"parent": ring})
    store["/it"] = {"plain": [1], "ring": ring, "linked": [2], "dropped": {"ring": ring.copy()}}
    view = store["/it"]
    store["/other"] = [view["linked"]]
    del store["/other"], view["dropped"]
    popped = {key: view.pop(key) for key in list(view)}
    command(path, "gc")
    view.update(popped)
    assert view["ring"]["kids"][0]["parent"] == view["ring"] and view["linked"] == [2]
    view.clear()
    del popped
    assert store.gc().values > 0


def test_gc_beside_a_queue_frees_nothing_that_lives(memory_path):
    store = perdure.open(memory_path)
    store["/queue"] = [{"n": -1}]

    def step(number):
        store["/queue"].append({"n": number})
        return store["/queue"].pop(0)["n"]

    code = """
        import select
        while not select.select([0], [], [], 0)[0]:
            store.gc()
            print(flush=True)
    """
    with start(memory_path, code) as collector:
        collector.stdout.readline()
        for number in range(15_000 * SOAK):
            assert store.retry(step, number) == number - 1
        collector.communicate()
    assert collector.returncode == 0
    command(memory_path, "check")
