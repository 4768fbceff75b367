"""What the package once stored, it still reads, finds and changes.

A failure here means that existing stores no longer open: mend the code, and leave `golden/store`
and the values below alone. The second reader in `crates/perdure/tests/format` reads that store too.
"""

import array
import dataclasses
import enum
import math
import shutil
import tempfile
import typing
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy
import perdure
import pytest
from rig import command
from strategies import outline

GOLDEN = Path(__file__).parent / "golden/store"
OSLO = ZoneInfo("Europe/Oslo")
WEST = timezone(timedelta(hours=-3, minutes=-30))
RECORD = numpy.dtype([("id", "u1"), ("at", "<f8", (2,))], align=True)


@perdure.register(name="golden.Suit")
class Suit(enum.Enum):
    HEARTS = "not stored"


@perdure.register(name="golden.Level")
class Level(enum.IntEnum):
    HIGH = 3


@perdure.register(name="golden.Word")
class Word(enum.StrEnum):
    SHORT = "short"
    LONG = "eight bytes or more"


@perdure.register(name="golden.Rights")
class Rights(enum.Flag):
    READ = 1
    WRITE = 2


@perdure.register(name="golden.Point")
class Point(typing.NamedTuple):
    x: int
    y: float


@perdure.register(name="golden.Code")
@dataclasses.dataclass(frozen=True)
class Code:
    text: str
    area: float
    note: str = dataclasses.field(default="", compare=False)


@perdure.register(name="golden.Bag")
class Bag:
    def __init__(self, **fields):
        vars(self).update(fields)

    def __eq__(self, other):
        return outline(vars(self)) == outline(vars(other))

    def __repr__(self):
        return repr(vars(self))


ATOMS = [
    *(b"", b"\0\xff bytes", "lone \ud800", 2**128 - 1),
    *map(Decimal, ["1.50", "1E+3", "-0", "NaN", "-Infinity"]),
    date(2026, 1, 2),
    time(1, 2, 3, 4),
    time(1, tzinfo=WEST),
    time(1, tzinfo=OSLO),
    datetime(1, 1, 1),
    datetime(2026, 1, 2, 3, 4, 5, 600, UTC),
    datetime(2021, 10, 31, 2, 30, fold=1, tzinfo=OSLO),
    *(timedelta(), timedelta(1, 2, 30), timedelta(microseconds=-1)),
]
INSTANCES = [
    *(Suit.HEARTS, Level.HIGH, Word.LONG, Rights.READ | Rights.WRITE),
    *(Point(1, 2.0), Code("a", 1.0, "a note"), Bag(items=[1, (2,)])),
    # More fields than a record holds.
    Bag(**{f"field {at}": at for at in range(130)}),
]
# A key as it is stored, and then others that are equal to it.
KEYS = [
    ("",),
    ("7 bytes", numpy.str_("7 bytes")),
    ("Tromsø is long",),
    ("lone \udfff",),
    (None,),
    (False, 0, -0.0),
    (True, 1, Decimal("1.0")),
    (-7, -7.0),
    (2.0, 2),
    (2**61 - 1,),
    (2**61, 2.0**61),
    (-(2**70), Decimal(-(2**70))),
    (0.5, Decimal("0.50")),
    (math.inf, Decimal("Infinity")),
    (-math.nan, math.nan, Decimal("NaN")),
    (Decimal("4.00"), 4),
    (Decimal("0.250"), 0.25),
    (Decimal("0.10"), Decimal("0.1")),
    (Decimal("1E+30"), 10**30),
    (Decimal("10E+10000"), Decimal("1E+10001")),
    (b"7 bytes",),
    (date(2026, 1, 2),),
    (time(1, 2, fold=1), time(1, 2)),
    (time(23, tzinfo=WEST), time(22, 30, tzinfo=timezone(timedelta(hours=-4)))),
    (datetime(2026, 1, 2, 3, fold=1), datetime(2026, 1, 2, 3)),
    (datetime(2021, 1, 2, 3, 0, 0, 9, OSLO), datetime(2021, 1, 2, 2, 0, 0, 9, UTC)),
    (timedelta(hours=-1),),
    ((),),
    ((1.0, "a", (None, True)), (True, "a", (None, 1))),
    (frozenset([10, 9.0, "a"]), frozenset(["a", 9, Decimal(10)])),
    (Level.HIGH, 3),
    (Word.SHORT, "short"),
    (Word.LONG, "eight bytes or more"),
    (Suit.HEARTS,),
    (Rights.READ | Rights.WRITE,),
    (Point(1, 2.0), (1, 2)),
    (Code("a", 1.0, "a note"), Code("a", 1, "another")),
]
STORED_KEYS = [equals[0] for equals in KEYS]
# The last two are objects of their own, and the one before just fails to be.
ARRAYS = [
    numpy.arange(6, dtype="<f4").reshape(2, 3),
    numpy.array(7, dtype=">i2"),
    numpy.zeros((0, 3)),
    numpy.array([True, False]),
    numpy.array([(1, (2, 3))], RECORD),
    memoryview(array.array("h", [-1, 2])),
    memoryview(bytes(at % 251 for at in range(4095))),
    numpy.arange(-256, 256, dtype="<i8").reshape(2, 256),
    memoryview(array.array("d", range(513))),
]


def containers():
    shared = [1]
    return {
        "tuples": [(), (1, shared, ("in", b"side")), tuple(range(130))],
        "shared": shared,
        "sets": [set(), {1, "a", b"b"}, frozenset(), frozenset([2.0, (3,)])],
    }


def keyed():
    numbered = [(key, at) for at, key in enumerate(STORED_KEYS)]
    return {
        "indexed": dict(numbered),
        "scanned": [dict(numbered[at : at + 8]) for at in range(0, len(KEYS), 8)],
        "members": set(STORED_KEYS),
    }


def documents():
    return {"/atoms": ATOMS, "/instances": INSTANCES, "/containers": containers(), "/keys": keyed()}


def generate_the_golden_store():
    """What made the store. To run it, run this file."""
    if GOLDEN.exists():
        advice = "it must outlive the code that wrote it, so give new data a new name"
        raise SystemExit(f"{GOLDEN} is frozen: {advice}")
    with tempfile.TemporaryDirectory(dir=GOLDEN.parent) as made:
        with perdure.open(made) as store:
            store.update({**documents(), "/arrays": ARRAYS})
        shutil.copytree(Path(made, "objects"), GOLDEN / "objects", copy_function=shutil.copyfile)
        shutil.copyfile(Path(made, "meta"), GOLDEN / "meta")


@pytest.fixture
def golden(path):
    shutil.copytree(GOLDEN, path)
    with perdure.open(path, create=False) as opened:
        yield opened
    command(path, "check")


def assert_same_arrays(found, expected):
    for read, plain in zip(found, expected, strict=True):
        assert type(read) is type(plain)
        read, plain = numpy.asarray(read), numpy.asarray(plain)
        assert (read.dtype.descr, read.shape) == (plain.dtype.descr, plain.shape)
        assert numpy.array_equal(read, plain)


def test_it_holds_the_same_values_of_the_same_types(golden):
    assert sorted(golden) == sorted([*documents(), "/arrays"])
    for name, plain in documents().items():
        assert outline(perdure.to_python(golden[name])) == outline(plain), name
    # An outline leaves out the names of zones, and the types of fields.
    assert repr(perdure.to_python(golden["/atoms"])) == repr(ATOMS)
    assert repr(perdure.to_python(golden["/instances"])) == repr(INSTANCES)
    assert repr(list(golden["/keys"]["indexed"])) == repr(STORED_KEYS)
    assert_same_arrays(golden["/arrays"], ARRAYS)


def test_every_key_is_found_and_by_its_equals_too(golden):
    keys = golden["/keys"]
    assert len(keys["indexed"]) == len(keys["members"]) == len(KEYS)
    for at, equals in enumerate(KEYS):
        for key in equals:
            assert keys["indexed"][key] == keys["scanned"][at // 8][key] == at, key
            assert key in keys["members"], key


def test_it_can_be_changed(golden):
    def change(named):
        keys = named["/keys"]
        for key in STORED_KEYS[::2]:
            del keys["indexed"][key]
            keys["members"].remove(key)
        keys["indexed"].update({equals[-1]: "again" for equals in KEYS[1::2]})
        keys["indexed"].update({(at, b"new"): at for at in range(100)})
        named["/containers"]["shared"].append(Decimal("2.0"))
        named["/containers"]["sets"][1].add(date(2000, 1, 1))
        named["/containers"]["tuples"].pop()
        named["/instances"][-1] = Bag(items=[])
        del named["/atoms"][1:4]

    expected = {name: perdure.to_python(plain) for name, plain in documents().items()}
    change(expected)
    with golden.transaction():
        change(golden)
        golden["/arrays"][-1] = numpy.ones(1000)
    golden.gc()
    for name, plain in expected.items():
        assert outline(perdure.to_python(golden[name])) == outline(plain), name
    assert_same_arrays(golden["/arrays"], [*ARRAYS[:-1], numpy.ones(1000)])


if __name__ == "__main__":
    generate_the_golden_store()
