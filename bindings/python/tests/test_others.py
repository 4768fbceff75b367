"""Data that the command line, Rust and C have written, or read."""

import collections
import json
import math
import pickle
import shutil
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import perdure
import pytest
from rig import ROOT, built, command, printed, run

COUNTRIES = "/usr/share/iso-codes/json/iso_3166-2.json"


def test_get_prints_what_python_stores(store, path):
    store["/it"] = {
        "json": [None, True, 2**70, 0.5, "é"],
        "floats": [math.nan, -math.inf],
        "bytes": b"\0\xff",
        "containers": [(1, 2), {3}, frozenset([4])],
        "times": [date(2026, 1, 2), time(3, 4), datetime(2026, 1, 2, tzinfo=UTC), timedelta(1, 2)],
        "decimal": Decimal("1.50"),
        "keys": {1: 0, None: 0, (1, "a"): 0, 1.5: 0},
    }
    assert printed(path, "/it") == {
        "json": [None, True, 2**70, 0.5, "é"],
        "floats": [{"$float": "NaN"}, {"$float": "-inf"}],
        "bytes": {"$bytes": "AP8="},
        "containers": [[1, 2], [3], [4]],
        "times": [
            {"$date": "2026-01-02"},
            {"$time": "03:04:00"},
            {"$datetime": "2026-01-02T00:00:00+00:00"},
            {"$duration": "P1DT2S"},
        ],
        "decimal": {"$decimal": "1.50"},
        "keys": {"1": 0, "null": 0, '[1,"a"]': 0, "1.5": 0},
    }
    assert printed(path, "/it", "/keys/1") == 0
    assert "1.50" in command(path, "inspect", "/it")


def test_python_reads_and_changes_what_import_stores(store, path):
    with open(COUNTRIES, encoding="utf-8") as file:
        plain = json.load(file)
    command(path, "import", COUNTRIES, "/it")
    assert store["/it"] == plain == perdure.to_python(store["/it"])
    for whole in (plain, store["/it"]):
        regions = whole["3166-2"]
        regions.sort(key=lambda region: region["name"])
        del regions[::3]
        regions[0]["code"] = regions.pop()
        regions[1].update(new=[1.5], name=None)
    assert printed(path, "/it") == plain
    command(path, "set", "/it", "/3166-2/1/new/-", "2")
    assert regions[1]["new"] == [1.5, 2]


def test_a_key_value_store_is_a_mapping_of_bytes(store, path):
    plain = {f"key{number:04}".encode(): b"v" * (number % 7) for number in range(1000)}
    lines = "".join(f"{key.decode()}\t{value.decode()}\n" for key, value in plain.items())
    command(path, "kv", "load", "/kv", "-", input=lines)
    view = store["/kv"]
    assert type(view) is perdure.KeyValue and view == plain == perdure.to_python(view)
    assert list(view) == list(plain) and view["key0003"] == b"vvv" and b"key" not in view
    assert list(view.scan("key0010", b"key0500")) == list(plain.items())[10:500]
    command(path, "kv", "put", "/kv", "new", "value")
    assert pickle.loads(pickle.dumps(view))[b"new"] == b"value"
    with pytest.raises(TypeError):
        view[b"new"] = b""


def test_every_kind_of_typed_value_is_read(memory_path):
    shutil.copytree(ROOT / "crates/perdure/tests/format/golden/closed", memory_path)
    store = perdure.open(memory_path, readonly=True)
    sampler, kinds = store["/typed/sampler"], store["/typed/collections"]
    scalars = [None, True, "ß", 200, -3, -70_000, 2**64 - 1, 2**128 - 1, -(2**127), 1.5, -0.1]
    assert list(sampler.scalars.values()) == scalars and store["/counter"] == 1
    assert sampler.boxes == [None, 7] and sampler.pointers[::-1] == [1, 1, 12, 11, None]
    assert (sampler.marks[1]._name, sampler.marks[1].radius) == ("Circle", 2.5)
    assert perdure.to_python(sampler.marks[-1]) == {"$variant": "Pair", "0": 1, "1": 2}
    assert sampler.by_char == {"→": 4} and sampler.squares[2059] == 2059**2
    assert not any(key in sampler.squares for key in (-1, 2**16 + 3, "3", 2060))
    assert kinds.deque[:3] == [0, 1, 2] and kinds.bytes[1] == b"fifteen \xff bytes"
    assert kinds.tree_numbers == kinds.red_black_numbers and kinds.tree_numbers[-100100] == 0
    assert list(kinds.tree_texts) == sorted(kinds.red_black_texts)
    assert kinds.set == kinds.tree_bytes and b"" in kinds.set and "ß" in kinds.tree_chars
    with pytest.raises(TypeError, match="pool of native pointers"):
        store["/pools/first"]


@pytest.fixture(scope="module")
def wordnet(tmp_path_factory):
    path = tmp_path_factory.mktemp("wordnet")
    run(built("wordnet"), "--store", path, "build")
    return path


def steps_between(store, start, goal):
    def meanings(word):
        return [sense for part in store.values() for sense in part.senses.get(word, [])]

    goals = set(map(perdure.identity, meanings(goal)))
    queue, seen = collections.deque((sense, 0) for sense in meanings(start)), set()
    while queue:
        synset, steps = queue.popleft()
        mark = perdure.identity(synset)
        if mark in goals:
            return steps
        if mark not in seen:
            seen.add(mark)
            queue.extend((edge.to, steps + 1) for edge in synset.edges)


def test_wordnet_that_rust_built_is_searched_from_python(wordnet):
    with perdure.open(wordnet, readonly=True) as store:
        for start, goal in [("dog", "cat"), ("coffee", "wine")]:
            told = run(built("wordnet"), "--store", wordnet, "path", start, goal)
            assert told.splitlines()[-1].split()[0] == str(steps_between(store, start, goal))
        dog = store["/wordnet/noun"].senses["dog"][0]
        assert (dog._name, list(dog)) == ("Synset", ["words", "definition", "edges"])
        assert "Canis familiaris" in dog["words"] and dog.edges[0].relation == b"@ "
        assert pickle.loads(pickle.dumps(dog.edges[-1])).to.words == dog.edges[-1].to.words
        assert repr(dog).startswith("Synset({'words': 'dog, ") and len(repr(dog)) < 8000
        assert len(store["/wordnet/noun"].synsets) == 82115
        with pytest.raises(AttributeError, match="Synset has no field 'word'"):
            _ = dog.word
        with pytest.raises(AttributeError):
            dog.words = "cat"


def test_a_typed_view_raises_once_its_value_is_gone(memory_path):
    store = perdure.open(memory_path)
    run(built("wordnet"), "--store", memory_path, "build")
    dog = store["/wordnet/noun"].senses["dog"][0]
    run(built("wordnet"), "--store", memory_path, "build")
    with pytest.raises(perdure.StaleError):
        _ = dog.words
