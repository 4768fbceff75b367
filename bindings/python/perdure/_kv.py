"""Reading a key-value store."""

from collections.abc import Iterator, Mapping

from perdure._errors import WrongTypeError
from perdure._native import Kv, Source
from perdure._transaction import reading
from perdure._typed import Foreign


def _bytes(key: object) -> bytes:
    if isinstance(key, str):
        return key.encode()
    if isinstance(key, bytes | bytearray | memoryview):
        return bytes(key)
    raise WrongTypeError(f"a key is bytes or a string, not {type(key).__name__}")


class KeyValue(Foreign, Mapping[bytes, bytes]):
    """A key-value store, read-only and in byte order. A string as a key stands for its UTF-8."""

    __slots__ = ("_kv",)

    def __init__(self, source: Source, kv: Kv, /) -> None:
        self._source, self._kv = source, kv

    def __getitem__(self, key: bytes | str) -> bytes:
        value = self._kv.get(_bytes(key))
        if value is None:
            raise KeyError(key)
        return value

    def __contains__(self, key: object) -> bool:
        return self._kv.has(_bytes(key))

    def __len__(self) -> int:
        return self._kv.length()

    def __iter__(self) -> Iterator[bytes]:
        return self._keys(b"", None)

    def scan(
        self, start: bytes | str = b"", stop: bytes | str | None = None
    ) -> Iterator[tuple[bytes, bytes]]:
        """The pairs from the key `start` on, and before `stop`."""
        keys = self._keys(_bytes(start), None if stop is None else _bytes(stop))
        return ((key, value) for key in keys if (value := self._kv.get(key)) is not None)

    def _keys(self, start: bytes, stop: bytes | None) -> Iterator[bytes]:
        while page := self._kv.keys(start, stop):
            yield from page
            start = page[-1] + b"\0"

    def _plain(self) -> dict[bytes, bytes]:
        with reading(self._source):
            return dict(self.scan())

    def _way_from_root(self) -> tuple[str, list[object]]:
        return self._kv.root, []

    def _identity(self) -> object:
        return self._kv.root
