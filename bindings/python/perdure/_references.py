"""Pickling stores and views as references, and opening those in another process."""

import errno
import os
from typing import Any

from perdure._errors import NotFoundError, StaleError, WrongTypeError
from perdure._native import Source

Settings = tuple[bool, float, bool, int, int, str | None]
Address = tuple[str, bool, Settings, int]

# A worker gets many views of one store, and keeps it open for the next.
_OPENED: dict[tuple[str, bool, Settings], Source] = {}


def open_source(path: str, is_read_only: bool, may_create: bool, settings: Settings) -> Source:
    try:
        return Source(os.path.realpath(path), is_read_only, may_create, settings)
    except NotFoundError:
        raise FileNotFoundError(errno.ENOENT, "There is no Perdure store", path) from None


def address_of(source: Source) -> Address:
    if source.snapshot_serial:
        raise WrongTypeError(
            "cannot pickle a snapshot or its views, since it belongs to this process: pass the "
            "store's own views, or a copy from perdure.to_python"
        )
    source.check_open()
    return source.path, source.read_only, source.settings, source.identity


def source_at(address: Address, *, is_shared: bool = True) -> Source:
    path, is_read_only, settings, identity = address
    source = _OPENED.get((path, is_read_only, settings)) if is_shared else None
    if source is None or source.identity != identity:
        source = open_source(path, is_read_only, False, settings)
        if is_shared:
            _OPENED[path, is_read_only, settings] = source
    if source.identity != identity:
        raise StaleError(f"the store at {path} has been replaced since this was pickled")
    return source


def view_at(address: Address, reference: tuple[int, str, int, int, bool]) -> Any:
    return source_at(address).view(*reference)


def as_it_is(value: object) -> object:
    return value
