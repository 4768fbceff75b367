"""What can be stored, and how it comes back."""

import collections
import copy
import math
import re
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import numpy
import perdure
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rig import printed
from strategies import keys, nested, outline, reflexive_scalars, seeded


def test_values_come_back_with_their_types_and_bits(memory_path):
    store = perdure.open(memory_path)
    store["/holder"] = {}

    @seeded(400)
    @given(nested(reflexive_scalars | st.floats() | st.decimals(), 12))
    def check(value):
        store["/holder"]["it"] = value
        assert outline(perdure.to_python(store["/holder"]["it"])) == outline(value)

    check()


def test_keys_are_one_exactly_when_python_says_so(memory_path):
    store = perdure.open(memory_path)
    store["/map"] = {}
    view = store["/map"]

    @seeded(300)
    @given(st.lists(keys, max_size=12), keys)
    def check(some, probe):
        plain = {}
        view.clear()
        for number, key in enumerate(some):
            plain[key] = view[key] = number
        assert outline(perdure.to_python(view)) == outline(plain)
        assert view.get(probe) == plain.get(probe)

    check()


def test_equal_keys_of_other_types_find_the_entry(store):
    class Text(str):
        pass

    noon = datetime(2026, 6, 1, 12, tzinfo=UTC)
    store["/m"] = {2: "two", "key": "text", (1, "a"): "pair", noon: "noon", 10**30: "big"}
    view = store["/m"]
    for two in (2.0, Decimal("2.000"), Fraction(4, 2), numpy.int8(2), numpy.float32(2)):
        assert view[two] == "two"
    assert view[Text("key")] == view[numpy.str_("key")] == "text"
    assert view[collections.namedtuple("Pair", "x y")(True, "a")] == "pair"
    assert view[noon.astimezone(ZoneInfo("Asia/Tokyo"))] == "noon"
    assert view[Decimal("1e30")] == "big"
    for absent in (object(), b"key", "2", 1e30, noon.replace(tzinfo=None), Decimal("1e999999")):
        assert absent not in view
    with pytest.raises(TypeError, match="unhashable"):
        view[[2]]


def test_every_nan_is_one_key(store):
    store["/m"] = {math.nan: 1}
    assert store["/m"][float("-nan")] == store["/m"][Decimal("NaN")] == 1
    with pytest.raises(ValueError, match="two keys would both be stored as nan"):
        store["/m"] = {math.nan: 1, float("nan"): 2}


@pytest.mark.parametrize("scalar", [None, 5, "text", b"\0", (1, 2), math.inf, Decimal("1.50")])
def test_a_name_may_hold_a_scalar(store, scalar):
    store["/it"] = scalar
    assert outline(store["/it"]) == outline(scalar)


def test_integers_have_any_size(store):
    huge = -(7**60_000)
    store["/m"] = {"value": huge, huge: 1, "ten": 10**5000}
    assert store["/m"] == {"value": huge, huge: 1, "ten": 10**5000}
    assert list(store["/m"])[1] == huge
    assert "bits" in repr(store["/m"])


def test_times_keep_their_zone_and_fold(store):
    twice = datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo"))
    plain = [twice, time(1, tzinfo=ZoneInfo("Europe/Oslo")), timedelta.min, timedelta.max]
    store["/times"] = plain
    assert store["/times"] == plain
    assert store["/times"][0].tzinfo is store["/times"][1].tzinfo is twice.tzinfo
    assert store["/times"][0].utcoffset() == timedelta(hours=1)


def test_kindred_types_are_stored_as_plain_ones(store):
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    store["/it"] = [
        collections.defaultdict(list, a=[1]),
        ordered,
        collections.Counter("aab"),
        {numpy.int64(3): numpy.float32(0.5)},
        [numpy.bool_(True), numpy.uint64(2**64 - 1), numpy.str_("s"), numpy.bytes_(b"b")],
        numpy.datetime64("2026-01-02T03:04:05", "ns"),
    ]
    assert outline(perdure.to_python(store["/it"])) == outline(
        [
            {"a": [1]},
            {"b": 2, "a": 1},
            {"a": 2, "b": 1},
            {3: 0.5},
            [True, 2**64 - 1, "s", b"b"],
            datetime(2026, 1, 2, 3, 4, 5),
        ]
    )


def test_sharing_and_cycles_are_kept(store, path):
    shared, ring = collections.defaultdict(int), []
    ring.append((ring, shared))
    store["/it"] = plain = {"one": shared, "other": [shared], "ring": ring}
    plain["self"] = plain
    store["/it"]["self"] = store["/it"]
    store["/it"]["one"]["n"] = 1
    assert store["/it"]["self"]["ring"][0][0][0][1] == store["/it"]["other"][0] == {"n": 1}
    for copied in (perdure.to_python(store["/it"]), copy.deepcopy(store["/it"])):
        assert type(copied) is dict and copied["self"] is copied
        assert copied["one"] is copied["other"][0] is copied["ring"][0][1]
        assert copied["ring"][0][0] is copied["ring"]
    assert list(printed(path, "/it")["self"]) == ["$ref"]


def test_depth_is_no_limit_for_lists_and_maps(store):
    deep = []
    for _ in range(100_000):
        deep = [{"next": deep}]
    store["/it"] = {"deep": deep}
    copied, depth = perdure.to_python(store["/it"]["deep"]), 0
    while copied:
        copied, depth = copied[0]["next"], depth + 1
    assert depth == 100_000
    del store["/it"]["deep"]


def test_tuples_nest_only_so_far(store):
    deep = ()
    for _ in range(1000):
        deep = (deep,)
    with pytest.raises(ValueError, match="at most 256 deep"):
        store["/it"] = deep
    with pytest.raises(ValueError, match="at most 64 deep"):
        store["/it"] = {deep: 1}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"a": [0, {"b": 1j}]}, "at value['a'][1]['b']: cannot store an object of type complex"),
        ([0] * 200 + [(open,)], "at value[200][0]: "),
        ({5: {range(3): 1}}, "at value[5]: cannot store an object of type range"),
        ({"s": {object()}}, "at value['s']: cannot store an object of type object"),
        ([iter([])], "Store.load_list"),
        ([type("Mine", (dict,), {})()], "convert it to a dict"),
        ([numpy.datetime64(1, "ns")], "no exact equivalent"),
        ([numpy.complex64(1)], "at value[0]"),
        ([numpy.array([{}])], "its dtype is object"),
        ([numpy.ma.array([1], mask=[True])], "numpy.asarray"),
    ],
)
def test_anything_else_is_refused_with_its_path_and_changes_nothing(store, value, message):
    store["/it"] = {"kept": 1}
    with pytest.raises(TypeError, match=re.escape(message)):
        store["/it"] = value
    with store.transaction():
        with pytest.raises(TypeError, match=re.escape(message)):
            store["/it"]["kept"] = value
        store["/it"]["more"] = 2
    assert store["/it"] == {"kept": 1, "more": 2}
