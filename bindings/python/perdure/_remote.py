"""The versions that have been pushed to S3 or to a directory."""

from datetime import datetime
from typing import NamedTuple

from perdure import _native
from perdure._errors import InvalidError


class Transfer(NamedTuple):
    """The version that was pushed or pulled, and what that took. The bytes are compressed ones."""

    version: int
    requests: int
    bytes: int


class Version(NamedTuple):
    """What one push published."""

    number: int
    time: datetime
    name: str
    bytes: int


def check_number(number: int | None, what: str) -> None:
    if number is not None and not (isinstance(number, int) and 1 <= number < 1 << 63):
        raise InvalidError(f"{what} must be a whole number from 1, not {number!r}")


def versions(url: str) -> list[Version]:
    """The versions that can be pulled or opened, the oldest first."""
    return [Version(*fields) for fields in _native.versions(url)]


def prune(url: str, *, keep: int) -> int:
    """Deletes all but the newest `keep` versions, and gives the bytes that this freed."""
    check_number(keep, "keep")
    return _native.prune(url, keep)
