"""Transactions, savepoints and snapshots, with threads and tasks."""

import asyncio
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import perdure
import pytest
from rig import elsewhere, printed, start


def test_an_exception_rolls_back_names_and_values(store):
    store["/a"], store["/gone"] = {"n": 0}, [1]
    with pytest.raises(ZeroDivisionError), store.transaction():
        store["/a"]["n"] = 1
        store["/new/b"] = [store["/a"]]
        del store["/gone"]
        assert store["/new/b"] == [{"n": 1}]
        raise ZeroDivisionError
    assert dict(store) == {"/a": {"n": 0}, "/gone": [1]}


def test_a_nested_transaction_is_a_savepoint(store, path):
    store["/log"] = []
    log = store["/log"]
    with store.transaction():
        log.append("outer")
        store["/made"] = {"n": 1}
        with pytest.raises(KeyError), store.transaction():
            log.extend(["x" * 100] * 10_000)
            with store.transaction():
                store["/made"]["n"] = 2
                store["/inner"] = [1]
                store["/log"] = "replaced"
            raise KeyError
        with store.transaction():
            log.append("kept")
    assert printed(path, "/log") == ["outer", "kept"]
    assert dict(store) == {"/log": ["outer", "kept"], "/made": {"n": 1}}


def test_outside_a_transaction_no_lock_is_kept(store, path):
    store["/it"] = {"list": [1, 2, 3]}
    items = iter(store["/it"]["list"])
    assert next(items) == 1
    elsewhere(path, "store['/it']['list'][1] = 'new'")
    assert next(items) == "new"


def test_a_read_only_transaction_refuses_to_write(store):
    store["/it"] = [1]
    with store.transaction(readonly=True), pytest.raises(PermissionError):
        store["/it"].append(2)


def test_a_snapshot_stays_as_it_was_and_blocks_nobody(store, path):
    store["/it"] = {"n": 1, "list": [1]}
    with store.snapshot() as past:
        items = past["/it"]["list"]
        with store.transaction():
            store["/it"]["list"].append(2)
            assert items == [1]
        elsewhere(path, "store['/it'].clear(); del store['/it']; store['/new'] = 1; store.gc()")
        assert dict(past) == {"/it": {"n": 1, "list": [1]}}
        with pytest.raises(PermissionError):
            items.append(3)


def test_a_transaction_belongs_to_its_thread(store):
    store["/mine"], store["/theirs"] = [], []
    with ThreadPoolExecutor(1) as pool:
        with pytest.raises(KeyError), store.transaction():
            store["/mine"].append(1)
            pool.submit(lambda: store["/theirs"].append(2)).result()
            waiting = pool.submit(lambda: len(store["/mine"]))
            # This thread gets the GIL back only if that one's wait releases it.
            time.sleep(0.2)
            assert not waiting.done()
            raise KeyError
        assert waiting.result() == 0
    assert store["/theirs"] == [2]


def test_a_deadlock_raises_conflict_and_retry_gets_past_it(store):
    store["/a"], store["/b"] = [0], [0]

    def cross(run):
        both = threading.Barrier(2, timeout=20)
        tries = []

        def add(first, second):
            tries.append(first)
            store[first][0] += 1
            if tries.count(first) == 1:
                both.wait()
            store[second][0] += 1

        with ThreadPoolExecutor(2) as pool:
            ends = [pool.submit(run, add, *names) for names in [("/a", "/b"), ("/b", "/a")]]
            return ends, tries

    def once(function, *arguments):
        with store.transaction():
            function(*arguments)

    ends, _ = cross(once)
    assert {type(end.exception()) for end in ends} == {type(None), perdure.ConflictError}
    assert store["/a"] == store["/b"] == [1]
    ends, tries = cross(store.retry)
    assert [end.exception() for end in ends] == [None, None] and len(tries) >= 3
    assert store["/a"] == store["/b"] == [3]


def test_threads_lose_no_update(store):
    store["/it"] = {"n": 0, "log": []}
    view = store["/it"]

    def add():
        view["n"] += 1

    def work(number):
        for _ in range(100):
            store.retry(add)
            view["log"].append([number])
            assert type(view["log"].pop()[0]) is int

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert view == {"n": 400, "log": []}


def test_a_transaction_belongs_to_its_task(store):
    store["/it"], store["/other"] = {"n": 0}, []
    view = store["/it"]

    async def add(fails):
        async with store.transaction():
            before = view["n"]
            await asyncio.sleep(0.001)
            async with store.transaction():
                view["n"] = before + 1
            if fails:
                raise KeyError

    async def bystander():
        store["/other"].append(view["n"])
        with pytest.raises(perdure.ConflictError, match="async with"):
            view["n"] = 100

    async def main():
        await asyncio.gather(*[add(n % 2) for n in range(20)], return_exceptions=True)
        with pytest.raises(KeyError):
            async with store.transaction():
                view["n"] = -1
                await asyncio.create_task(bystander())
                raise KeyError
        cancelled = asyncio.create_task(add(False))
        await asyncio.sleep(0)
        cancelled.cancel()
        await add(False)

    asyncio.run(main())
    assert view == {"n": 11} and store["/other"] == [10]
    with pytest.raises(TypeError, match="cannot await"):
        store.retry(add, False)


HOLD = """
with store.transaction():
    store["/it"].append("uncommitted")
    print(flush=True)
    sys.stdin.read()
"""


def test_a_wait_times_out_or_answers_ctrl_c_and_a_killed_writer_leaves_nothing(store, path):
    store["/it"] = []
    view = store["/it"]
    # A shell has its background jobs ignore the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with start(path, HOLD) as holder:
        holder.stdout.readline()
        with pytest.raises(TimeoutError, match=str(holder.pid)):
            perdure.open(path, timeout=0.05)["/it"].append(1)
        for act in (lambda: view.append(1), lambda: len(view)):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            with pytest.raises(KeyboardInterrupt) as raised:
                act()
            # Not after the time-out has run out.
            assert raised.value.__context__ is None
        holder.kill()
    assert view == []


def test_deferred_commits_survive_their_process(store, path):
    store["/it"] = []
    code = """
        store = perdure.open(sys.argv[1], deferred=True)
        for number in range(500):
            store["/it"].append(number)
        print(flush=True)
        sys.stdin.read()
    """
    with start(path, code) as writer:
        writer.stdout.readline()
        writer.kill()
    assert store["/it"] == list(range(500))
    with store.transaction(deferred=True):
        store["/it"].clear()
    store.sync()
    assert printed(path, "/it") == []


def test_tasks_take_turns_inside_their_threads_transaction(store):
    store["/log"] = []

    async def add(word):
        async with store.transaction():
            store["/log"].append(word)
            await asyncio.sleep(0.001)
            assert word == "kept"

    async def main():
        await asyncio.gather(add("kept"), add("undone"), return_exceptions=True)

    with store.transaction():
        asyncio.run(main())
        with store.transaction(readonly=True), pytest.raises(PermissionError):
            store["/log"].clear()
        store["/log"].append("after")
    assert store["/log"] == ["kept", "after"]
