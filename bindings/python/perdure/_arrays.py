"""NumPy arrays and other buffers. NumPy is imported only to read one of its arrays."""

import json
import math
import struct
import sys
from typing import Any

from perdure._errors import DamagedError, unstorable

_FORMATS = frozenset("cbB?hHiIlLqQnNfd")


def plain_scalar(value: Any) -> Any:
    """Python's own equivalent of a NumPy scalar. Anything else stays as it is."""
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(value, numpy.generic):
        return value
    is_time = value.dtype.kind in "mM"
    exact = value
    if is_time and type(value.item()) is int:
        exact = value.astype(f"{value.dtype.kind}8[us]")
    plain = exact.item()
    is_lossy = is_time and plain is not None and (type(plain) is int or exact != value)
    if is_lossy or isinstance(plain, numpy.generic):
        raise unstorable(value, "Python has no exact equivalent; store it in an array")
    return plain


def take_apart(value: Any) -> tuple[str, memoryview] | None:
    """The description and the bytes of an array or buffer. `None` for anything else."""
    numpy = sys.modules.get("numpy")
    if numpy is not None and isinstance(value, numpy.ndarray):
        return _take_apart_array(numpy, value)
    try:
        view = memoryview(value)
    except TypeError:
        return None
    if isinstance(value, bytes):
        return None
    element = view.format.lstrip("@<=")
    if element not in _FORMATS or struct.calcsize(element) != view.itemsize:
        raise unstorable(value, f"its format is {view.format!r}; make a NumPy array of it")
    shape = view.shape or ()
    if view.nbytes == 0 and len(shape) != 1:
        raise unstorable(value, "it is empty and has several dimensions; make a NumPy array of it")
    data = view.cast("B") if view.c_contiguous and view.nbytes else memoryview(view.tobytes())
    return f"buffer;{','.join(map(str, shape))};{element}", data


def _take_apart_array(numpy: Any, array: Any) -> tuple[str, memoryview]:
    if type(array) not in (numpy.ndarray, numpy.memmap):
        raise unstorable(array, "numpy.asarray gives its data alone")
    dtype = array.dtype
    # A type that another package has added would come back as raw bytes.
    if dtype.hasobject or dtype.isbuiltin == 2:
        raise unstorable(array, f"its dtype is {dtype}; convert it with astype or tolist")
    element = json.dumps(dtype.descr) if dtype.names else dtype.str
    data = numpy.ascontiguousarray(array).reshape(-1).view(numpy.uint8) if array.nbytes else b""
    return f"numpy;{','.join(map(str, array.shape))};{element}", memoryview(data)


def make_array(description: str, buffer: Any) -> object:
    kind, lengths, element = description.split(";", 2)
    data = memoryview(buffer)
    try:
        shape = [int(length) for length in lengths.split(",") if length]
        if kind == "numpy":
            return _make_numpy(data, shape, element)
        if element not in _FORMATS or math.prod(shape) * struct.calcsize(element) != data.nbytes:
            raise ValueError("its bytes do not fit")
        code: Any = element
        return data.cast(code) if len(shape) == 1 else data.cast(code, shape)
    except (TypeError, ValueError, SyntaxError, OverflowError, RecursionError) as error:
        raise DamagedError(f"a stored array ({description[:80]}) makes no sense: {error}") from None


def _make_numpy(data: memoryview, shape: list[int], element: str) -> object:
    try:
        import numpy
    except ImportError as error:
        raise ImportError("this stored value is a NumPy array: install numpy to read it") from error
    fields: Any = _fields(json.loads(element)) if element.startswith("[") else element
    dtype = numpy.lib.format.descr_to_dtype(fields)
    # Objects would make addresses of stored bytes.
    if dtype.hasobject or math.prod(shape) * dtype.itemsize != data.nbytes:
        raise ValueError("its bytes do not fit")
    array = numpy.ndarray(shape, dtype, data)
    array.flags.writeable = False
    return array


def _fields(described: Any) -> Any:
    """Undoes JSON, which has made lists of the tuples."""
    if isinstance(described, str):
        return described
    return [
        (name if isinstance(name, str) else tuple(name), _fields(kind), *map(tuple, shape))
        for name, kind, *shape in described
    ]
