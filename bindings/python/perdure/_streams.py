"""Streams of bytes between processes, as files."""

import io
from typing import TYPE_CHECKING

from perdure import _native
from perdure._arguments import as_bytes

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer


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
