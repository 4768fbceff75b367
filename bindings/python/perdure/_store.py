"""A store as a mapping of names."""

import dataclasses
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping
from typing import TYPE_CHECKING, Any, ParamSpec, Self, TypeVar

from perdure import _native, _references
from perdure._arguments import check_number, seconds
from perdure._contexts import Contexts
from perdure._errors import InvalidError, WrongTypeError
from perdure._gates import Gate, Handler, Service
from perdure._hints import missing_key, prepare_hint
from perdure._kv import KeyValue
from perdure._native import Kv, Source
from perdure._remote import Transfer
from perdure._streams import RawReader, RawWriter
from perdure._table import Table, attach
from perdure._transaction import Transaction, atomically
from perdure._typed import wrap

if TYPE_CHECKING:
    import sqlite3

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_MISSING: Any = object()


def _name(name: object) -> str:
    if not isinstance(name, str):
        raise WrongTypeError(f"a name is a string such as '/cities', not {type(name).__name__}")
    return name


@dataclasses.dataclass(frozen=True, slots=True)
class Collected:
    """What `Store.gc` freed, and why it had to leave more, if it did."""

    objects: int
    values: int
    bytes: int
    obstacles: list[str]


class _Names(Mapping[str, Any]):
    def __init__(self, source: Source, /) -> None:
        if not isinstance(source, Source):
            raise WrongTypeError("a store comes from perdure.open, and a snapshot from its store")
        self._source = source

    def __getitem__(self, name: str) -> Any:
        value = self._source.get(_name(name), _MISSING)
        if value is _MISSING:
            raise missing_key(name, self._source)
        if type(value) is _native.Table:
            return Table(self._source, value)
        return KeyValue(self._source, value) if type(value) is Kv else wrap(self._source, value)

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._source.has(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names())

    def __len__(self) -> int:
        return len(self.names())

    def names(self, directory: str = "/") -> list[str]:
        """The full names of all objects under a directory, at any depth, in order.

        A directory in it that this context may not read is left out.
        """
        return self._source.names(_name(directory))

    @property
    def path(self) -> str:
        """The store's directory, or its daemon's socket."""
        return self._source.path

    @property
    def closed(self) -> bool:
        """Whether it has been closed."""
        return self._source.closed

    def close(self) -> None:
        """Ends the use of this, and of its views and snapshots. Arrays stay valid."""
        self._source.close()

    def __enter__(self) -> Self:
        self._source.check_open()
        return self

    def __exit__(self, kind: object, error: object, traceback: object, /) -> None:
        prepare_hint(error)
        self.close()

    def __eq__(self, other: object) -> bool:
        return self is other

    def __hash__(self) -> int:
        return id(self)

    def __repr__(self) -> str:
        state = "closed " if self.closed else ""
        return f"<{state}perdure.{type(self).__name__} at {self.path!r}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _store_at, (_references.address_of(self._source),)


def _store_at(address: _references.Address) -> "Store":
    return Store(_references.source_at(address, is_shared=False))


class Snapshot(_Names):
    """The whole store as it was at one moment. It blocks no writer; close it when done."""


class Store(_Names, MutableMapping[str, Any]):
    """A mapping from names such as "/data/cities" to stored values. `perdure.open` gives one.

    Assigning to a name copies the value into a new object, and binds the name to that atomically.
    Whoever has a view of the old object keeps it, and its space returns with `gc`.
    """

    def __setitem__(self, name: str, value: Any) -> None:
        self._source.put(_name(name), value)

    def __delitem__(self, name: str) -> None:
        if not self._source.remove(_name(name)):
            raise missing_key(name, self._source)

    def setdefault(self, name: str, default: Any = None) -> Any:
        """The stored value of a name, which atomically becomes `default` if it has none."""

        def look_or_put() -> Any:
            if name not in self:
                self[name] = default
            return self[name]

        value = self.get(name, _MISSING)
        return self.retry(look_or_put) if value is _MISSING else value

    def pop(self, name: str, default: Any = _MISSING) -> Any:
        """Removes a name, and gives its value."""
        arguments = () if default is _MISSING else (default,)
        return self.retry(super().pop, name, *arguments)

    def popitem(self) -> tuple[str, Any]:
        """Removes the first name, and gives it with its value."""
        return self.retry(super().popitem)

    def update(self, other: Any = (), /, **named: Any) -> None:
        """Assigns to several names in one transaction."""
        self.retry(super().update, dict(other, **named))

    def clear(self) -> None:
        """Removes every name, in one transaction."""
        self.retry(lambda: [self._source.remove(name) for name in self])

    def rename(self, old: str, new: str, *, replace: bool = False) -> None:
        """Moves an object or a directory to another name, atomically."""
        self._source.rename(_name(old), _name(new), bool(replace))

    def load_map(self, name: str, pairs: Iterable[tuple[Any, Any]] | Mapping[Any, Any]) -> None:
        """Assigns `dict(pairs)` to a name, with only one pair in memory at a time.

        Views in the pairs are copied, and what two pairs share is stored twice.
        """
        self._source.load(_name(name), pairs.items() if isinstance(pairs, Mapping) else pairs, True)

    def load_list(self, name: str, items: Iterable[Any]) -> None:
        """Assigns `list(items)` to a name, with only one item in memory at a time.

        Views in the items are copied, and what two items share is stored twice.
        """
        self._source.load(_name(name), items, False)

    def transaction(self, *, readonly: bool = False, deferred: bool | None = None) -> Transaction:
        """A block whose changes happen all at once when it ends, or on an exception not at all.

        It belongs to this thread, or to this asyncio task: tasks take turns with `async with`.
        Inside another it is a savepoint. It may raise `ConflictError`, which `retry` handles.

        readonly: only read, all from one state. Writers to what it has read wait for it.
        deferred: return before the commit is on disk. A power cut may then lose the latest
            commits, each as a whole, until `sync`. The default is as the store was opened.
        """
        return Transaction(
            self._source, bool(readonly), None if deferred is None else bool(deferred)
        )

    def retry(
        self,
        function: Callable[_Arguments, _Result],
        /,
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> _Result:
        """Calls `function` in a transaction, again after each conflict, and gives its result.

        It may run more than once, so it should change nothing but the store.
        """

        def body() -> _Result:
            result = function(*args, **kwargs)
            if hasattr(type(result), "cr_frame"):
                result.close()  # type: ignore[attr-defined]
                raise WrongTypeError("retry cannot await: use `async with store.transaction()`")
            return result

        return atomically(self._source, body)

    def snapshot(self) -> Snapshot:
        """The store as it is now, for a long read that blocks no writer."""
        return Snapshot(self._source.snapshot())

    def sync(self) -> None:
        """Waits until every deferred commit is on disk."""
        self._source.sync()

    def gc(self) -> Collected:
        """Frees what no name reaches and no view holds, and gives the space back."""
        return Collected(*self._source.gc())

    def push(self, name: str, url: str, *, force: bool = False) -> Transfer:
        """Publishes all that a name reaches as a new version, at "s3://…" or "file://…".

        It raises `ConflictError` if a version is there that this store has not pulled.

        force: publish over that, and send every chunk again.
        """
        return Transfer(*_native.push(self._source, _name(name), url, bool(force)))

    def pull(
        self,
        url: str,
        name: str,
        *,
        lazy: bool = False,
        version: int | None = None,
        force: bool = False,
    ) -> Transfer:
        """Gives a name to what was pushed. It raises `FileExistsError` if that undoes a change.

        lazy: fetch objects only as they are read. They cannot be changed.
        version: another than the newest.
        force: overwrite changes, and take the name from whatever has it.
        """
        check_number(version, "version")
        options = (bool(lazy), bool(force), version)
        return Transfer(*_native.pull(self._source, url, _name(name), *options))

    def attach_to(self, connection: "sqlite3.Connection") -> None:
        """Makes the names that the store has now tables of a connection, such as one to ":memory:".

        The connection has transactions of its own, which wait for those of this store.
        """
        attach(self._source, connection)

    @property
    def contexts(self) -> Contexts:
        """The security contexts, which bind those who come through a daemon."""
        return Contexts(self._source)

    def serve(self, name: str, handlers: Mapping[str, Handler]) -> Service:
        """Takes the gate that bears a name, or makes it. Callers wait for `run` or `handle`.

        handlers: a function for each entry point. It gets a `Call`, and gives bytes, a `Reply` or
            `None`. If it raises `PermissionError`, `LookupError`, `ValueError`, `TypeError`,
            `TimeoutError` or `FileExistsError`, the caller gets that with its message. Any other
            exception is logged, and the caller learns only its class.
        """
        return Service(self._source, _name(name), handlers)

    def gate(self, name: str) -> Gate:
        """Connects to the service at a gate, or raises `Disconnected` if there is none."""
        return Gate(self._source, _name(name))

    def create_stream(self, name: str, capacity: int = 1 << 20) -> None:
        """Makes a stream, in which `capacity` bytes can wait, under a name that is not taken."""
        if not (isinstance(capacity, int) and 0 <= capacity <= 1 << 30):
            raise InvalidError(f"capacity must be a number of bytes up to 1 GiB, not {capacity!r}")
        _native.create_stream(self._source, _name(name), capacity)

    def stream_reader(self, name: str, *, timeout: float | None = None) -> io.BufferedReader:
        """A stream's one reader, as a binary file. It goes on after what the last one took.

        The file ends when the writer closes. If that one dies, a read raises `Disconnected`.

        timeout: how many seconds to wait for bytes before raising `TimeoutError`.
        """
        end = _native.Reader(self._source, _name(name), seconds(timeout))
        return io.BufferedReader(RawReader(end), 1 << 16)

    def stream_writer(self, name: str, *, timeout: float | None = None) -> io.RawIOBase:
        """A stream's one writer, as a binary file with no buffer. No reader need be there.

        A write takes all of its bytes, and up to the stream's capacity they go in whole or not at
        all. It raises `Disconnected` if it would wait for a reader that has died.

        timeout: how many seconds to wait for room before raising `TimeoutError`.
        """
        return RawWriter(_native.Writer(self._source, _name(name), seconds(timeout)))

    @property
    def readonly(self) -> bool:
        """Whether it was opened only to read."""
        return self._source.read_only

    @property
    def medium(self) -> str:
        """One of "disk", "memory" and "pmem"."""
        return self._source.medium
