"""Instances of registered classes."""

import dataclasses
import enum
import typing

import perdure
import pytest
from rig import command, elsewhere, printed


@perdure.register
class Colour(enum.Enum):
    RED = object()
    BLUE = object()


@perdure.register
class Level(enum.IntEnum):
    HIGH = 3


@perdure.register
class Rights(enum.Flag):
    READ = 1
    WRITE = 2


@perdure.register
class Point(typing.NamedTuple):
    x: int
    y: int = 0


@perdure.register
@dataclasses.dataclass(frozen=True, slots=True)
class Code:
    text: str
    note: str = dataclasses.field(default="", compare=False)


@perdure.register
@dataclasses.dataclass
class City:
    name: str
    at: Point
    twins: list


@perdure.register
class Node:
    made = 0

    def __init__(self, other=None):
        Node.made += 1
        self.other = other


def test_instances_come_back_as_themselves(store):
    plain = [
        Colour.BLUE,
        Level.HIGH,
        Rights.READ | Rights.WRITE,
        Code("x"),
        City("A", Point(1), []),
    ]
    store["/it"] = plain
    for read in (store["/it"], perdure.to_python(store["/it"])):
        assert read == plain
        assert list(map(type, read)) == list(map(type, plain))
        assert read[0] is Colour.BLUE and type(read[4].at) is Point


def test_an_instance_is_a_copy_whose_containers_are_views(store):
    store["/it"] = {"a": City("A", Point(1), [])}
    city = store["/it"]["a"]
    city.twins.append("B")
    city.name = "changed"
    assert store["/it"]["a"] == City("A", Point(1), ["B"])
    store["/it"]["a"] = city
    assert store["/it"]["a"] == City("changed", Point(1), ["B"])
    assert type(perdure.to_python(city).twins) is list


def test_instances_may_form_cycles_and_no_constructor_runs(store):
    first = last = Node()
    for _ in range(5000):
        last = Node(last)
    first.other = last
    store["/ring"] = first
    made, node = Node.made, store["/ring"]
    start = node
    for _ in range(5001):
        node = node.other
    assert node is start and Node.made == made


def test_hashable_instances_are_keys(store):
    store["/m"] = plain = {Colour.RED: 1, Level.HIGH: 2, Point(1, 2): 3, Code("a", "note"): 4}
    view = store["/m"]
    assert view == plain and list(map(type, view)) == list(map(type, plain))
    assert (view[3], view[1, 2], view[Code("a", "other")]) == (2, 3, 4)
    assert Colour.BLUE not in view and Code("b") not in view
    with pytest.raises(TypeError, match="a frozen dataclass"):
        view[Node()] = 5


def test_an_unregistered_class_is_refused_with_the_way_out(store):
    @dataclasses.dataclass
    class Unknown:
        pass

    with pytest.raises(TypeError, match=r"at value\['a'\]\.twins\[0\]: .* call perdure.register"):
        store["/it"] = {"a": City("A", Point(1), [Unknown()])}
    with pytest.raises(TypeError, match="subclasses of built-in types"):
        perdure.register(type("Mine", (list,), {}))
    with pytest.raises(ValueError, match="is registered as 'City' already"):
        perdure.register(Unknown, "City")


def test_a_program_that_lacks_the_class_reads_and_keeps_its_fields(store, path):
    store["/it"] = plain = {"a": City("A", Point(1), [Code("k"), Colour.RED])}
    store["/keys"] = {Level.HIGH: 1}
    elsewhere(
        path,
        """
        city = store["/it"]["a"]
        assert type(city) is perdure.Unregistered and (city.name, city.at.x) == ("A", 1)
        assert [(key.name, value) for key, value in store["/keys"].items()] == [("HIGH", 1)]
        store["/copy"] = perdure.to_python(store["/it"])
        """,
    )
    assert store["/copy"] == plain
    assert printed(path, "/it", "/a/at") == {"$class": "Point", "x": 1, "y": 0}


def test_a_stored_name_never_imports_or_calls_anything(store, path):
    store["/it"] = {"a": Node("touch owned")}
    command(path, "set", "/it", "/a/$class", '"antigravity.geohash"')
    elsewhere(
        path,
        """
        assert vars(store["/it"]["a"]) == {"$class": "antigravity.geohash", "other": "touch owned"}
        assert "antigravity" not in sys.modules
        """,
    )


def test_a_class_that_has_gained_fields_gets_their_defaults(store, path):
    store["/it"] = [City("A", Point(1), []), Colour.RED]
    elsewhere(
        path,
        """
        import dataclasses, enum
        more = [("name", str), ("tags", list, dataclasses.field(default_factory=list))]
        perdure.register(dataclasses.make_dataclass("City", more))
        assert store["/it"][0].tags == []
        perdure.register(dataclasses.make_dataclass("City", ["name", "size"]))
        perdure.register(enum.Enum("Colour", "GREEN"))
        for at, word in enumerate(["size", "RED"]):
            try:
                store["/it"][at]
            except TypeError as error:
                assert word in str(error)
            else:
                sys.exit("it was read")
        """,
    )


def test_a_key_is_found_after_its_class_was_renamed_and_gained_a_field(store, path):
    store["/it"] = {Code("a"): 1}
    elsewhere(
        path,
        """
        import dataclasses
        New = dataclasses.make_dataclass("New", ["text", ("more", int, 0)], frozen=True)
        perdure.register(perdure.register(New), "Code")
        store["/it"][New("a")] += 1
        store["/it"][New("a", 1)] = 5
        assert store["/it"] == {New("a"): 2, New("a", 1): 5}
        """,
    )


def test_what_getstate_leaves_out_is_not_stored(store):
    @perdure.register(name="Account")
    class Account:
        def __getstate__(self):
            return {"user": self.user}

    account = Account()
    account.user, account.password = "a", "secret"
    store["/it"] = account
    assert vars(store["/it"]) == {"user": "a"}
