"""The exceptions. Each is an `Error`, and also the built-in one that Python would raise."""


class Error(Exception):
    """The base of the errors that come from a store."""


class ConflictError(Error):
    """This transaction had to give way to another, and can be run again: see `Store.retry`."""


class StaleError(Error, ReferenceError):
    """The value behind a view or link is gone, or its store or snapshot has been closed."""


class DamagedError(Error):
    """Stored bytes are not what Perdure wrote. `perdure check` says which."""


class Disconnected(Error, ConnectionError):
    """The process at the other side of a gate or stream has gone, or none is there."""


class ClosedError(StaleError, ValueError):
    pass


class NotFoundError(Error, LookupError):
    pass


class ExistsError(Error, FileExistsError):
    pass


class WrongTypeError(Error, TypeError):
    pass


class UnstorableError(WrongTypeError):
    """`perdure._hooks.with_path` adds where the value is."""


class InvalidError(Error, ValueError):
    pass


class DeniedError(Error, PermissionError):
    pass


class WaitError(Error, TimeoutError):
    pass


class StorageError(Error, OSError):
    pass


class MisuseError(Error, RuntimeError):
    pass


_BY_KIND: dict[str, type[Error]] = {
    "AlreadyExists": ExistsError,
    "Closed": ClosedError,
    "Conflict": ConflictError,
    "Damaged": DamagedError,
    "Disconnected": Disconnected,
    "Expired": StaleError,
    "InvalidInput": InvalidError,
    "Io": StorageError,
    "Misuse": MisuseError,
    "NoSpace": StorageError,
    "NotFound": NotFoundError,
    "PermissionDenied": DeniedError,
    "Stale": StaleError,
    "Timeout": WaitError,
    "TooLarge": InvalidError,
    "TypeMismatch": WrongTypeError,
}


def make_error(kind: str, message: str) -> Error:
    return _BY_KIND.get(kind, Error)(message)


def unstorable(value: object, advice: str) -> UnstorableError:
    kind = type(value)
    module = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    return UnstorableError(f"cannot store an object of type {module}{kind.__qualname__}: {advice}")
