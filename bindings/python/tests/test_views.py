"""What the state machine leaves out: protocols, links, and the store as a mapping."""

import contextlib
import copy
import inspect
import json
import os
import pickle
import traceback
from collections import abc, defaultdict
from functools import partial

import numpy
import perdure
import pytest
from rig import bytes_in_use, elsewhere, printed


def test_views_are_the_abstract_collections(store):
    store["/it"] = {"list": [1, 2], "set": {1}}
    view = store["/it"]
    assert isinstance(view, abc.MutableMapping) and isinstance(store, abc.MutableMapping)
    assert isinstance(view["list"], abc.MutableSequence)
    assert isinstance(view["set"], abc.MutableSet)
    assert view.keys() & {"list", "x"} == {"list"} and ("list", [1, 2]) in view.items()
    assert {**view} == dict(view) == view == {"set": {1}, "list": [1, 2]}
    assert view != {"list": (1, 2), "set": {1}} and view != defaultdict(list, a=1, b=2)
    assert numpy.array(view["list"]).tolist() == [1, 2]
    assert view["list"] + view["list"] * 2 == [1, 2] * 3 and [1] < view["list"] <= [1, 2]
    assert {2} | view["set"] == {1, 2} and {1, 2} - view["set"] == {2}
    match view:
        case {"list": [first, _]}:
            assert first == 1
        case _:
            pytest.fail("no match")
    with pytest.raises(TypeError, match="unhashable"):
        hash(view)


def test_errors_are_pythons_own(store):
    store["/it"] = {"list": []}
    with pytest.raises(KeyError) as raised:
        store["/it"][1, 2]
    assert raised.value.args == ((1, 2),)
    for act, kind in [
        (lambda items: items[0], IndexError),
        (lambda items: items[10**30], IndexError),
        (lambda items: items["0"], TypeError),
        (lambda items: items[::0], ValueError),
        (lambda items: items.pop(), IndexError),
        (lambda items: items.remove(1), ValueError),
        (lambda items: items.extend(5), TypeError),
    ]:
        with pytest.raises(kind):
            act(store["/it"]["list"])


def shown(act):
    with pytest.raises(KeyError) as raised:
        act()
    return "".join(traceback.format_exception_only(raised.value))


def test_a_mistyped_key_suggests_the_near_one(store):
    store["/data/cities"] = {"Oslo": {"fjord"}, "Vilnius": 2, 3: 4}
    cities = store["/data/cities"]
    for act, key, near in [
        (cities.__getitem__, "Osol", "Oslo"),
        (cities.__delitem__, "VILNIUS", "Vilnius"),
        (cities.pop, "Vilnus", "Vilnius"),
        (cities["Oslo"].remove, "fiord", "fjord"),
        (store.__getitem__, "/data/citeis", "/data/cities"),
        (store.__delitem__, "/dta/cities", "/data/cities"),
    ]:
        assert shown(partial(act, key)) == f"KeyError: {key!r}\nDid you mean {near!r}?\n"
    assert shown(lambda: cities["Lima"]) == "KeyError: 'Lima'\n"
    assert shown(lambda: cities[4]) == "KeyError: 4\n"
    store["/many"] = dict.fromkeys(map(str, range(10_000)))
    assert shown(lambda: store["/many"]["1234x"]) == "KeyError: '1234x'\n"


def test_an_error_with_a_hint_is_a_plain_one_and_looks_only_when_shown(store):
    store["/it"] = {}
    with pytest.raises(KeyError) as raised:
        try:
            raise OSError
        except OSError:
            store["/it"]["Osol"]
    error = raised.value
    assert (type(error), error.args, str(error)) == (KeyError, ("Osol",), "'Osol'")
    assert type(error.__context__) is OSError
    error.add_note("mine")
    store["/it"]["Oslo"] = 1
    assert pickle.loads(pickle.dumps(error)).__notes__ == ["Did you mean 'Oslo'?", "mine"]


def test_a_hint_outlasts_the_block_that_closes_its_store(store, path):
    store["/it"] = {"Oslo": 1}

    def in_a_block():
        with perdure.open(path) as opened:
            opened["/it"]["Osol"]

    def closing_by_hand():
        with contextlib.closing(perdure.open(path)) as opened:
            opened["/it"]["Osol"]

    assert shown(in_a_block) == "KeyError: 'Osol'\nDid you mean 'Oslo'?\n"
    assert shown(closing_by_hand) == "KeyError: 'Osol'\n"


def test_all_that_looks_public_is_listed_and_documented():
    def public(holder):
        return {name: getattr(holder, name) for name in dir(holder) if not name.startswith("_")}

    assert sorted(public(perdure)) == sorted(perdure.__all__)
    for name, item in public(perdure).items():
        assert item.__doc__, name
        for member, value in public(item).items():
            if inspect.isroutine(value) or isinstance(value, property):
                assert inspect.getdoc(value), f"{name}.{member}"
    with pytest.raises(TypeError, match=r"perdure\.open"):
        perdure.Store("data.store")


def test_repr_is_bounded_and_never_raises(store):
    store["/small"] = {"a": [1, (2,)], "b": {3}}
    assert repr(store["/small"]) == "Map({'a': [1, (2,)], 'b': {3}})"
    store["/it"] = {str(n) * 100: ["x" * 1000] * 1000 for n in range(100)}
    view = store["/it"]
    view["0" * 100][0] = view
    assert len(repr(view)) < 8000 and len(repr(view.values())) < 8000
    store.close()
    assert "closed" in repr(view) and "closed" in repr(store)


def test_changing_the_keys_ends_an_iteration(store, path):
    store["/it"] = {n: n for n in range(20)}
    view = store["/it"]
    for key in view:
        view[key] += 1
    for change in ("store['/it']['new'] = 0", "m = store['/it']; m[1] = m.pop(1)"):
        items = iter(view.items())
        next(items)
        elsewhere(path, change)
        with pytest.raises(RuntimeError, match="changed during iteration"):
            next(items)


def test_what_is_popped_stays_usable_and_its_space_returns(store, path):
    store["/it"] = {"queue": [], "done": []}
    queue, done = store["/it"]["queue"], store["/it"]["done"]
    with store.transaction(deferred=True):
        for number in range(2000):
            queue.append({"number": number, "text": "x" * 1000, "tags": [number]})
            job = queue.pop(0)
            job["tags"].append("seen")
            assert job["tags"] == [number, "seen"]
    done.append(job)
    assert printed(path, "/it", "/done/0/tags") == [1999, "seen"]
    assert bytes_in_use(path) < 200_000


def test_a_view_is_linked_to_within_a_store_and_copied_otherwise(store, tmp_path):
    store["/a"], store["/b"] = {"x": [1]}, {}
    items = store["/a"]["x"]
    with perdure.open(tmp_path / "other") as other, store.snapshot() as past:
        other["/it"] = {"copy": items}
        store["/name"] = items
        store["/b"].update(link=items, whole=store["/a"], past=past["/a"]["x"])
        store["/c"] = {"link": items}
        items.append(2)
        assert other["/it"]["copy"] == store["/name"] == store["/b"]["past"] == [1]
    assert store["/b"]["link"] == store["/b"]["whole"]["x"] == store["/c"]["link"] == [1, 2]


def test_a_late_link_follows_the_name(store):
    store["/rates"] = {"eur": [1]}
    store["/app"] = {"eur": perdure.Link("/rates", "/eur"), "none": perdure.Link("/absent")}
    store["/app"]["eur"] += [2]
    assert store["/rates"] == {"eur": [1, 2]}
    store["/rates"] = {"eur": [3]}
    assert store["/app"]["eur"] == [3]
    with pytest.raises(LookupError, match="/absent"):
        store["/app"].get("none")
    del store["/app"]["none"]
    assert store["/app"] == {"eur": [3]}


def test_copies_are_plain(store):
    store["/it"] = {"a": [{"b": (1, [2])}]}
    view = store["/it"]
    assert type(copy.copy(view)) is dict and type(copy.copy(view)["a"]) is perdure.List
    for copied in (copy.deepcopy({"v": view}), perdure.to_python({"v": view})):
        assert json.dumps(copied) == '{"v": {"a": [{"b": [1, [2]]}]}}'


def test_the_store_is_a_mapping_of_names(store):
    store.update({"/b/c": 1, "a": [2]})
    assert list(store) == ["/a", "/b/c"] and store.names("/b") == ["/b/c"] and len(store) == 2
    assert "/a" in store and "/b" not in store and 5 not in store and store.get("/x") is None
    store.setdefault("/d", []).append(1)
    assert store.setdefault("/d", []) == store.pop("/d") == [1] and store.pop("/d", 0) == 0
    with pytest.raises(FileExistsError):
        store.rename("/a", "/b/c")
    store.rename("/a", "/b/c", replace=True)
    assert dict(store) == {"/b/c": [2]}
    for act, kind in [
        (lambda: store["/a"], KeyError),
        (lambda: store.__delitem__("/a"), KeyError),
        (lambda: store[5], TypeError),
        (lambda: store.update({"/fine": 1, "/b": 2}), perdure.Error),
        (lambda: store.update({"/a/../b": 1}), ValueError),
    ]:
        with pytest.raises(kind):
            act()
    assert list(store) == ["/b/c"]
    store.clear()
    assert list(store) == []


def test_replacing_a_name_leaves_the_old_to_whoever_holds_it(store, path):
    store["/it"] = {"version": 1, "filler": "x" * 500_000}
    old = store["/it"]
    elsewhere(path, "store['/it'] = {'version': 2}; store.gc()")
    assert (old["version"], store["/it"]["version"]) == (1, 2)
    del old
    assert store.gc().objects == 1 and bytes_in_use(path) < 100_000


def test_read_only_changes_nothing(path):
    for options in ({"readonly": True}, {"create": False}):
        with pytest.raises(FileNotFoundError):
            perdure.open(path, **options)
    assert not os.path.exists(path)
    with perdure.open(path) as store:
        store["/it"] = {"a": [1]}

    def contents():
        return {file: file.read_bytes() for file in (path / "objects").iterdir()}

    before = contents()
    with perdure.open(path, readonly=True) as store:
        with store.snapshot() as past, store.transaction(readonly=True):
            assert store["/it"] == past["/it"] == {"a": [1]}
        for act in (store["/it"]["a"].clear, store.clear, store.gc, store.transaction().__enter__):
            with pytest.raises(PermissionError):
                act()
    assert contents() == before


def test_loading_holds_one_item_at_a_time(store, path):
    grown = elsewhere(
        path,
        """
        def heap():
            return next(int(it.split()[1]) for it in open("/proc/self/status") if "RssAnon" in it)
        def records():
            start = heap()
            for number in range(100_000):
                yield f"key {number}", {"number": number, "text": "x" * 1000, "tags": [number]}
            print(heap() - start)
        store.load_map("/it", records())
        """,
    )
    assert int(grown) < 10_000
    assert len(store["/it"]) == 100_000 and store["/it"]["key 77777"]["tags"] == [77777]


def test_a_load_that_fails_leaves_the_name_as_it_was(store):
    def failing():
        yield from range(10_000)
        raise OSError("the source broke")

    store.load_list("/it", iter([1, [2]]))
    with pytest.raises(OSError, match="the source broke"):
        store.load_list("/it", failing())
    with pytest.raises(ValueError, match="pair"):
        store.load_map("/it", [(1, 2, 3)])
    store.load_map("/from", ((key, item) for key in "aba" for item in store["/it"]))
    assert store["/it"] == [1, [2]] and store["/from"] == {"a": [2], "b": [2]}


def test_assigning_a_name_its_own_view_keeps_the_object(store):
    store["/it"] = [1]
    items = same = store["/it"]
    store["/it"] += [2]
    items.append(3)
    plain = alias = []
    plain += same
    assert store["/it"] == alias == [1, 2, 3]


def test_an_emptied_directory_can_make_way(store):
    store["/d/x"] = 1
    with pytest.raises(KeyError):
        del store["/d"]
    del store["/d/x"], store["/d"]
    store["/d"] = 2


def test_late_links_may_repeat_and_form_cycles(store):
    store["/r"] = {"eur": list(range(1000)), "a": {"me": perdure.Link("/r", "/a")}}
    store["/it"] = [perdure.Link("/r", "/eur")] * 50
    copies, ring = perdure.to_python(store["/it"]), perdure.to_python(store["/r"])["a"]["me"]
    assert copies[0] is copies[49] and ring["me"] is ring
