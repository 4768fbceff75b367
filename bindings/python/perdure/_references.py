"""Pickling stores and views as references, and opening those in another process."""

import errno
import os
from typing import Any

from perdure._errors import NotFoundError, StaleError, WrongTypeError
from perdure._native import Source, prepare_remote

Settings = tuple[bool, float, bool, int, int, str | None]
Address = tuple[str, bool, Settings, int]

# A worker gets many views of one store, and keeps it open for the next.
_OPENED: dict[tuple[str, bool, Settings], Source] = {}
# For each store that stands for a version in the cache: its URL, and that version and its content.
_REMOTES: dict[str, tuple[str, int]] = {}


def is_url(path: object) -> bool:
    return isinstance(path, str) and "://" in path


def open_remote(url: str, version: int | None, settings: Settings) -> Source:
    try:
        path, version, content = prepare_remote(url, version)
    except NotFoundError as error:
        raise FileNotFoundError(errno.ENOENT, str(error)) from None
    source = open_source(path, True, False, settings)
    _REMOTES[source.path] = (f"{url}#{version}", int(content, 16))
    return source


def _place_of(source: Source) -> tuple[str, int]:
    """Where another process finds it, and what tells it from whatever may replace it."""
    local = (source.path, source.identity)
    return _REMOTES.get(source.path, local) if source.read_only else local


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
    path, identity = _place_of(source)
    return path, source.read_only, source.settings, identity


def source_at(address: Address, *, is_shared: bool = True) -> Source:
    path, is_read_only, settings, identity = address
    source = _OPENED.get((path, is_read_only, settings)) if is_shared else None
    if source is None or _place_of(source)[1] != identity:
        if is_url(path):
            url, _, version = path.rpartition("#")
            source = open_remote(url, int(version), settings)
        else:
            source = open_source(path, is_read_only, False, settings)
        if is_shared:
            _OPENED[path, is_read_only, settings] = source
    if _place_of(source)[1] != identity:
        raise StaleError(f"the store at {path} has been replaced since this was pickled")
    return source


def view_at(address: Address, reference: tuple[int, str, int, int, bool]) -> Any:
    return source_at(address).view(*reference)


def as_it_is(value: object) -> object:
    return value
