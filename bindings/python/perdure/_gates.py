"""Gates: calls into a process that has rights which its callers lack."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

from perdure import _native
from perdure._arguments import as_bytes, seconds
from perdure._contexts import Rights
from perdure._errors import ClosedError, StaleError, WrongTypeError
from perdure._native import Source, View
from perdure._typed import Foreign

_Bytes = bytes | bytearray | memoryview
_Places = list[tuple[str, int]]

# The exceptions of a handler that reach its caller, and as which kinds of error.
_REFUSALS = {
    PermissionError: "PermissionDenied",
    FileExistsError: "AlreadyExists",
    TimeoutError: "Timeout",
    LookupError: "NotFound",
    TypeError: "TypeMismatch",
    ValueError: "InvalidInput",
}


@dataclasses.dataclass(frozen=True, slots=True)
class Pointer:
    """A place in an object, which came through a gate. `object` is "id:" and that object's ID."""

    object: str
    _offset: int
    _source: Source = dataclasses.field(compare=False, repr=False)

    def follow(self) -> Any:
        """What it leads to, by this process's own rights. A service asks `Call.rights` first."""
        from perdure._store import Store

        if self._offset:
            return _native.follow(self._source, self.object, self._offset)
        try:
            return Store(self._source)[self.object]
        except KeyError:
            raise StaleError(f"a pointer leads to {self.object}, which is no value") from None


def _place(target: object) -> tuple[str, int]:
    if isinstance(target, str):
        return target, 0
    if isinstance(target, Pointer):
        return target.object, target._offset
    if isinstance(target, View):
        len(target)  # Only to raise if it is stale.
        return f"id:{target._reference[1]}", target._reference[2]
    if isinstance(target, Foreign) and not (way := target._way_from_root())[1]:
        return f"id:{way[0]}", 0
    raise WrongTypeError(
        "a pointer is a name, an ID, a Pointer, or a view of a list, map, set or whole object, "
        f"not this {type(target).__name__}"
    )


def _places(targets: Iterable[object]) -> _Places:
    if isinstance(targets, str | View | Foreign):
        raise WrongTypeError("pointers come in a plain list: write [pointer]")
    return [_place(target) for target in targets]


def _pointers(source: Source, places: _Places) -> list[Pointer]:
    return [Pointer(name, offset, source) for name, offset in places]


class Reply(NamedTuple):
    """The answer to a call. A handler gives pointers as `Gate.call` takes them."""

    data: bytes = b""
    pointers: Sequence[Any] = ()


@dataclasses.dataclass(frozen=True, slots=True)
class Caller:
    """Who made a call. Through a daemon this is the daemon's word, and with none the kernel's."""

    user: int
    process_id: int
    context: str | None


@dataclasses.dataclass(frozen=True, slots=True)
class Call:
    """What a service's handler is given."""

    entry: str
    data: bytes
    pointers: list[Pointer]
    caller: Caller
    _service: _native.Service = dataclasses.field(compare=False, repr=False)

    def rights(self, target: object) -> Rights:
        """What the caller itself may do with the object of a pointer, view, name or ID.

        That says nothing of what the object links to. With no daemon it is always "rw".
        """
        return self._service.rights(self.caller.user, self.caller.context, _place(target)[0])


Handler = Callable[[Call], Reply | _Bytes | None]


class Gate:
    """What `Store.gate` gives. It makes one call at a time, so give each thread its own."""

    def __init__(self, source: Source, name: str, /) -> None:
        self._source, self._native = source, _native.Gate(source, name)

    @property
    def entries(self) -> list[str]:
        """The entry points that the service had declared when this was opened."""
        return self._native.entries

    def call(self, entry: str, data: _Bytes = b"", pointers: Iterable[object] = ()) -> Reply:
        """Calls an entry point with up to 64 KiB, and gives its reply or raises its error.

        pointers: views, names, IDs such as "id:5f0c…", or `Pointer`s.

        It raises `Disconnected` if the service dies, and `TimeoutError` after the store's
        `timeout`. The call may then have been carried out, and the next one connects again.
        """
        answer, places = self._native.call(entry, as_bytes(data), _places(pointers))
        return Reply(answer, _pointers(self._source, places))

    def close(self) -> None:
        """Disconnects from the service."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Service:
    """What `Store.serve` gives. It answers one call at a time, in the thread that asks it to."""

    def __init__(self, source: Source, name: str, handlers: Mapping[str, Handler], /) -> None:
        if not isinstance(handlers, Mapping) or not all(map(callable, handlers.values())):
            raise WrongTypeError("handlers must map the name of each entry point to a function")
        self._source, self._handlers = source, dict(handlers)
        self._native = _native.Service(source, name, list(handlers))

    def handle(self, timeout: float | None = None) -> bool:
        """Answers one call. False if none came within `timeout` seconds, or before `close`."""
        return self._native.handle(seconds(timeout), self._respond)

    def run(self) -> None:
        """Answers calls until a handler or another thread calls `close`."""
        while not self._native.closed:
            try:
                self.handle()
            except ClosedError:
                if not self._native.closed:
                    raise

    def close(self) -> None:
        """Gives the gate up, once any call in hand has been answered."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _respond(
        self, entry: str, data: bytes, places: _Places, caller: tuple[int, int, str | None]
    ) -> tuple[bytes, _Places] | tuple[str, str]:
        call = Call(entry, data, _pointers(self._source, places), Caller(*caller), self._native)
        try:
            result = self._handlers[entry](call)
            data, pointers = b"", []
            if isinstance(result, Reply):
                data, pointers = as_bytes(result.data), _places(result.pointers)
            elif result is not None:
                data = as_bytes(result)
            return data, [(self._native.lookup(name), offset) for name, offset in pointers]
        except Exception as error:
            for cls, kind in _REFUSALS.items():
                if isinstance(error, cls):
                    return kind, str(error).encode(errors="replace").decode()
            import logging

            logging.getLogger("perdure").exception("the handler of %r failed", entry)
            return "Other", f"the service failed with {type(error).__name__}: see its log"
