"""Streams of bytes between processes, as files."""

import io
import math
from typing import TYPE_CHECKING

from perdure import _native
from perdure._errors import InvalidError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer


def seconds(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    if not (isinstance(timeout, int | float) and timeout >= 0):
        raise InvalidError(f"timeout must be None, or 0 or more, not {timeout!r}")
    return timeout


def as_bytes(data: "ReadableBuffer") -> bytes:
    # `bytes` alone would take a number for a length.
    return data if type(data) is bytes else bytes(memoryview(data))


class RawReader(io.RawIOBase):
    def __init__(self, end: _native.Reader) -> None:
        self._end = end

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer", /) -> int:
        room = memoryview(buffer).cast("B")
        data = self._end.receive(len(room))
        room[: len(data)] = data
        return len(data)

    def close(self) -> None:
        self._end.close()
        super().close()


class RawWriter(io.RawIOBase):
    def __init__(self, end: _native.Writer) -> None:
        self._end = end

    def writable(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer", /) -> int:
        whole = as_bytes(data)
        self._end.send(whole)
        return len(whole)

    def close(self) -> None:
        self._end.close()
        super().close()
