"""Opening a store."""

import os
from typing import Literal

from perdure import _references
from perdure._arguments import check_number
from perdure._errors import InvalidError, WrongTypeError
from perdure._store import Store


def open(
    path: str | bytes | os.PathLike[str] | os.PathLike[bytes],
    *,
    readonly: bool = False,
    create: bool = True,
    deferred: bool = False,
    timeout: float = 30.0,
    context: str | None = None,
    medium: Literal["pmem"] | None = None,
    transaction_bytes: int = 1 << 30,
    snapshot_bytes: int = 4 << 30,
    version: int | None = None,
) -> Store:
    """Opens the store in the directory `path`, and makes it if there is none.

    `path` may also be the socket of a daemon, `perdure serve`. Or it is a URL that was pushed to:
    that store only reads, fetches what is read, and pickles as a reference to its version.

    readonly: change nothing. Like `create=False`, it raises `FileNotFoundError` for no store.
    deferred: let commits return before they are on disk. See `Store.transaction`.
    timeout: how many seconds to wait for a lock before raising `TimeoutError`.
    context: the security context that a daemon holds this to. Without one, the store's owner has
        every right, and any other user is in its only context.
    medium: "pmem" forces cache-line flushes on tmpfs, for tests and benchmarks.
    transaction_bytes: how much of existing objects one transaction may change.
    snapshot_bytes: how much space one snapshot may take before it expires.
    version: for a URL, another than the newest.
    """
    if medium not in (None, "pmem"):
        raise InvalidError(f"medium must be None or 'pmem', not {medium!r}")
    limits = (timeout, transaction_bytes, snapshot_bytes)
    if not all(isinstance(limit, int | float) and limit >= 0 for limit in limits):
        raise InvalidError("timeout, transaction_bytes and snapshot_bytes must be 0 or more")
    if not os.fspath(path):
        raise InvalidError("the path of the store is empty")
    if not isinstance(context, str | None):
        raise WrongTypeError(f"context must be None or a name, not {type(context).__name__}")
    is_pmem = medium is not None
    settings = (bool(deferred), timeout, is_pmem, transaction_bytes, snapshot_bytes, context)
    check_number(version, "version")
    if _references.is_url(path):
        return Store(_references.open_remote(str(path), version, settings))
    if version is not None:
        raise InvalidError("only a URL, such as s3://bucket/prefix, has versions")
    may_create = bool(create and not readonly)
    return Store(_references.open_source(os.fsdecode(path), bool(readonly), may_create, settings))
