"""Views in other processes."""

import multiprocessing
import os
import pickle
import shutil
from concurrent.futures import ProcessPoolExecutor

import perdure
import pytest
from rig import PATIENCE

STARTS = ["fork", "spawn"]


def total(record):
    record["seen"] = os.getpid()
    return sum(record["numbers"]), record["numbers"]


def count(store):
    counter = store["/counter"]

    def add():
        counter["n"] += 1

    for _ in range(1000):
        store.retry(add)


@pytest.mark.parametrize("how", STARTS)
def test_views_pass_to_workers_and_back_as_references(store, how):
    store["/it"] = [{"numbers": list(range(n * 1000))} for n in range(6)]
    records = store["/it"]
    assert len(pickle.dumps(records)) < 400
    with ProcessPoolExecutor(2, multiprocessing.get_context(how)) as pool:
        results = list(pool.map(total, records, timeout=PATIENCE))
        with pytest.raises(TypeError, match="indices must be integers"):
            pool.submit(total, records).result()
    assert [result[0] for result in results] == [sum(range(n * 1000)) for n in range(6)]
    assert all(record["seen"] != os.getpid() for record in records)
    with pytest.raises(KeyError), store.transaction():
        results[0][1].append("part of this transaction")
        assert records[0]["numbers"] == ["part of this transaction"]
        raise KeyError
    assert records[0]["numbers"] == []


@pytest.mark.parametrize("how", STARTS)
def test_eight_processes_count_to_eight_thousand(path, how):
    with perdure.open(path, deferred=how == "spawn") as store:
        store["/counter"] = {"n": 0}
        context = multiprocessing.get_context(how)
        workers = [context.Process(target=count, args=(store,)) for _ in range(8)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join(PATIENCE)
        assert [worker.exitcode for worker in workers] == [0] * 8
        assert store["/counter"]["n"] == 8000


def test_a_forked_child_is_no_part_of_its_parents_transaction(store):
    store["/mine"], store["/theirs"] = [], []
    theirs = store["/theirs"]
    with store.transaction():
        store["/mine"].append(1)
        child = multiprocessing.get_context("fork").Process(target=theirs.append, args=(2,))
        child.start()
        child.join(PATIENCE)
        store["/mine"].append(3)
    assert child.exitcode == 0 and dict(store) == {"/mine": [1, 3], "/theirs": [2]}


def test_a_reference_never_leads_into_another_store_or_time(memory_path):
    with perdure.open(memory_path) as store:
        store["/it"] = [1]
        pickled = pickle.dumps(store["/it"])
        with store.snapshot() as past, pytest.raises(TypeError, match="snapshot"):
            pickle.dumps(past["/it"])
    with perdure.open(memory_path, readonly=True) as store, pytest.raises(PermissionError):
        pickle.loads(pickle.dumps(store["/it"])).append(2)
    shutil.rmtree(memory_path)
    with pytest.raises(FileNotFoundError):
        pickle.loads(pickled)
    perdure.open(memory_path)["/it"] = [2]
    with pytest.raises(perdure.StaleError, match="replaced"):
        pickle.loads(pickled)


def test_what_was_popped_survives_its_journey_and_a_fork(store):
    store["/queue"] = [{"n": n} for n in range(4)]
    queue = store["/queue"]
    pickled = pickle.dumps(queue.pop())
    held = [queue.pop()]
    child = multiprocessing.get_context("fork").Process(target=lambda: (held.clear(), queue.pop()))
    child.start()
    child.join(PATIENCE)
    assert (pickle.loads(pickled), held, queue) == ({"n": 3}, [{"n": 2}], [{"n": 0}])
