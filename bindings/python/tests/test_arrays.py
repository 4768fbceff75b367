"""Arrays and buffers: aligned, uncopied, and good for as long as they are held."""

import array
import ctypes
import os

import numpy
import perdure
import pytest
from rig import bytes_in_use, command, elsewhere, printed

RECORD = numpy.dtype([("id", "u1"), ("at", "<f8", (2,)), ("name", [("text", "U3")])], align=True)
ARRAYS = [
    numpy.arange(6, dtype="f4").reshape(2, 3),
    numpy.arange(100_000).reshape(100, 1000).T[::2],
    numpy.array(7, dtype=">i2"),
    numpy.zeros((0, 3)),
    numpy.array(["a", "bcd"]),
    numpy.arange(3).astype("M8[ns]"),
    numpy.ones(500, RECORD),
    numpy.array([1j]),
]


def test_arrays_come_back_aligned_and_read_only(store):
    store["/it"] = ARRAYS
    for plain, read in zip(ARRAYS, store["/it"], strict=True):
        assert (read.dtype, read.shape) == (plain.dtype, plain.shape)
        assert numpy.array_equal(read, plain)
        assert read.ctypes.data % 64 == 0 or read.size == 0
        assert not read.flags.writeable
        with pytest.raises(ValueError, match="WRITEABLE"):
            read.flags.writeable = True


def test_other_buffers_come_back_as_memoryviews(store):
    plain = [
        bytearray(b"abc"),
        array.array("d", range(1000)),
        array.array("i"),
        memoryview(b"abcdef")[::2],
        memoryview(bytes(range(6))).cast("B", (2, 3)),
        (ctypes.c_int * 2)(1, 2),
    ]
    store["/it"] = plain
    for given, read in zip(plain, store["/it"], strict=True):
        assert type(read) is memoryview and read.readonly and read == memoryview(given)


def test_a_large_array_is_read_where_it_lies(store, path):
    store["/it"] = {"a": numpy.arange(100_000)}
    read = store["/it"]["a"]
    with open("/proc/self/maps") as lines:
        spans = [line.split()[0].split("-") for line in lines if f"{path}/objects/" in line]
    assert any(int(start, 16) <= read.ctypes.data < int(end, 16) for start, end in spans)


def test_an_array_outlives_its_entry_its_object_and_its_store(store, path):
    plain = numpy.arange(1_000_000)
    store["/it"] = {"a": plain, "other": numpy.ones(1_000_000)}
    with store.snapshot() as past:
        from_snapshot = past["/it"]["a"]
    with pytest.raises(KeyError), store.transaction():
        store["/it"]["new"] = plain
        aborted = store["/it"]["new"]
        raise KeyError
    held = store["/it"]["a"]
    store["/it"]["a"] = numpy.zeros(1_000_000)
    del store["/it"]
    store.close()
    command(path, "gc")
    assert bytes_in_use(path) < 1_000_000
    elsewhere(path, "store['/it'] = [bytearray(8_000_000)]")
    for read in (held, from_snapshot, aborted):
        assert numpy.array_equal(read, plain)


def test_a_function_that_ignores_read_only_reaches_no_store(store, path):
    store["/it"] = [numpy.ones(4096)]
    elsewhere(
        path, "import ctypes; array = store['/it'][0]; ctypes.memset(array.ctypes.data, 0, 8)"
    )
    assert store["/it"][0][0] == 1


def test_an_array_that_is_shared_is_stored_once(store, path):
    store["/it"] = [numpy.arange(100_000)] * 20
    assert bytes_in_use(path) < 2 * 800_000


def test_arrays_are_packed_copied_and_printed(store, path, tmp_path):
    store["/it"] = {"small": ARRAYS[0], "large": numpy.arange(2000)}
    command(path, "pack", "/it", tmp_path / "pack")
    command(path, "unpack", tmp_path / "pack", "/unpacked")
    command(path, "cp", "/it", "/deep", "--deep")
    command(path, "cp", "/it", "/shallow")
    del store["/it"]
    store.gc()
    for name in store:
        assert numpy.array_equal(store[name]["large"], numpy.arange(2000))
    assert len(store) == 3
    assert printed(path, "/deep", "/small") == {
        "$array": {"type": "<f4", "shape": [2, 3], "data": [0, 1, 2, 3, 4, 5]}
    }


def test_a_description_that_was_tampered_with_makes_no_object_array(memory_path):
    with perdure.open(memory_path) as store:
        store["/it"] = [numpy.full(4, 0x41414141, dtype="<i8")]
    for file in (memory_path / "objects").iterdir():
        if (at := file.read_bytes().find(b"numpy;4;<i8")) >= 0:
            with file.open("r+b") as opened:
                os.pwrite(opened.fileno(), b"numpy;4,1;O", at)
    with perdure.open(memory_path) as store, pytest.raises(perdure.DamagedError):
        store["/it"][0]
