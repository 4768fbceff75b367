"""A store through its daemon's socket. The owner plays a restricted client by naming a context."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy
import perdure
import pytest
from rig import PATIENCE, bytes_in_use


def test_transactions_savepoints_and_snapshots(owner, guest):
    notes = guest["/shared/notes"]
    notes["list"] = [1]
    with guest.snapshot() as past:
        with guest.transaction():
            notes["list"].append(guest["/public/cities"]["Oslo"]["twins"][0])
            with pytest.raises(KeyError), guest.transaction():
                notes["list"].extend(range(5000))
                raise KeyError
            with pytest.raises(PermissionError):
                guest["/public/cities"]["Bergen"] = {}
            guest["/shared/more"] = {"made": True}
        with pytest.raises(KeyError), guest.transaction():
            notes.clear()
            raise KeyError
        assert past["/shared/notes"] == {"list": [1]} and "/shared/more" not in past
    assert owner["/shared/notes"] == {"list": [1, "Vilnius"]}
    assert owner["/shared/more"] == {"made": True}


def count(store, notes):
    def add():
        notes["n"] += len(store["/public/cities"])

    for _ in range(100):
        store.retry(add)


@pytest.mark.parametrize("how", ["fork", "spawn"])
def test_workers_count_together_and_stay_in_the_context(owner, guest, how):
    notes = guest["/shared/notes"]
    notes["n"] = 0
    with ProcessPoolExecutor(3, multiprocessing.get_context(how)) as pool:
        list(pool.map(count, [guest] * 3, [notes] * 3, timeout=PATIENCE))
        with pytest.raises(PermissionError):
            pool.submit(perdure.Map.clear, guest["/public/cities"]).result(PATIENCE)
        pool.submit(perdure.Map.clear, owner["/public/cities"]).result(PATIENCE)
    assert notes["n"] == 300 and guest["/public/cities"] == {}


def test_large_arrays_and_gc(daemon, owner, guest):
    numbers = numpy.arange(1 << 20)
    owner["/public/cities"]["sizes"] = numbers
    guest["/shared/notes"]["mine"] = numbers * 2
    guest["/shared/whole"] = {"mine": numbers * 3}
    assert (guest["/public/cities"]["sizes"] == numbers).all()
    assert (owner["/shared/notes"]["mine"] == numbers * 2).all()
    before = bytes_in_use(daemon.path)
    del guest["/shared/whole"], owner["/public/cities"]["sizes"]
    assert owner.gc().objects == 3
    assert before - bytes_in_use(daemon.path) >= 2 * numbers.nbytes
    assert (guest["/shared/notes"]["mine"] == numbers * 2).all()


def test_what_is_not_granted_is_a_permission_error(owner, guest):
    owner["/public/index"] = {"open": owner["/public/cities"], "shut": owner["/private/pay"]}
    index = guest["/public/index"]
    assert "Oslo" in index["open"]
    refused = [
        lambda: guest["/private/pay"],
        lambda: index["shut"],
        lambda: index.clear(),
        lambda: guest.update({"/public/cities": {}}),
        lambda: guest.pop("/public/cities"),
        lambda: guest.contexts.grant("guests", "/private", "r"),
        lambda: pickle.loads(pickle.dumps(guest))["/private/pay"],
    ]
    for attempt in refused:
        with pytest.raises(PermissionError):
            attempt()
    with owner.transaction(), pytest.raises(PermissionError):
        guest["/private/pay"]
    assert list(guest) == ["/public/cities", "/public/index", "/shared/notes"]


def test_a_link_into_a_read_only_document_goes_by_its_path(owner, guest):
    cities = owner["/public/cities"]
    cities["a/b~"] = {7: [[], ["deep"]], "8": [], 8: ["hidden"], (1, 2): ["odd"]}
    notes, seen = guest["/shared/notes"], guest["/public/cities"]
    with guest.transaction():
        notes.update(whole=seen, twins=seen["Oslo"]["twins"], deep=seen["a/b~"][7][1])
        for key in 8, (1, 2):
            with pytest.raises(PermissionError, match="to_python"):
                notes["lost"] = seen["a/b~"][key]
    cities["Oslo"]["twins"].append("Shanghai")
    assert notes == {"whole": cities, "twins": ["Vilnius", "Shanghai"], "deep": ["deep"]}
    with pytest.raises(PermissionError):
        notes["twins"].clear()
    cities["Oslo"] = {"twins": []}
    assert notes["twins"] == []


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_view_outlasts_a_restart(daemon, owner, guest, end):
    notes, twins = guest["/shared/notes"], guest["/public/cities"]["Oslo"]["twins"]
    notes["before"] = 1
    getattr(daemon, end)()
    daemon.start()
    owner["/public/cities"]["Oslo"]["twins"].append("Shanghai")
    notes["after"] = len(twins)
    assert owner["/shared/notes"] == {"before": 1, "after": 2}


def test_a_revocation_reaches_views(owner, guest):
    notes, mine = guest["/shared/notes"], owner["/shared/notes"]
    notes["n"] = 1
    owner.contexts.mask("guests", "/shared", "r")
    with pytest.raises(PermissionError):
        notes["n"] = 2
    assert notes == {"n": 1}
    owner.contexts.revoke("guests", "/shared")
    mine["n"] = 3
    with pytest.raises(PermissionError):
        notes["n"]
    owner.contexts.grant("guests", "/shared", "rw")
    notes["n"] += 1
    assert mine == {"n": 4}


def test_contexts_are_managed_with_no_daemon(store):
    store["/a/b"] = []
    contexts = store.contexts
    for name in "readers", "gone":
        contexts.create(name)
    contexts.remove("gone")
    for user in 1002, 1001, 1003:
        contexts.allow("readers", user)
    contexts.deny("readers", 1003)
    contexts.grant("readers", "/a", "rw")
    contexts.mask("readers", "/a/b", "r")
    contexts.set_default("/a/b", "r")
    shown = contexts.show("readers")
    assert (contexts.list(), shown.users) == (["readers"], [1001, 1002])
    assert [(it.name, it.rights) for it in shown.grants] == [("/a", "rw")]
    assert shown.masks == contexts.defaults() and store[shown.masks[0].object] == []
    with pytest.raises(ValueError, match="`r`, `rw` or `none`"):
        contexts.grant("readers", "/a", "w")
    with pytest.raises(ValueError, match="no user"):
        contexts.allow("readers", -1)
    with pytest.raises(LookupError, match="gone"):
        contexts.show("gone")
    with store.transaction(), pytest.raises(RuntimeError, match="transaction open"):
        contexts.create("inside")
    with pytest.raises(ValueError, match="only a daemon"):
        perdure.open(store.path, context="readers")
