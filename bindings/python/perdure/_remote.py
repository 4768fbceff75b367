"""The versions that have been pushed to S3 or to a directory."""

import dataclasses
from datetime import datetime

from perdure import _native
from perdure._arguments import check_number


@dataclasses.dataclass(frozen=True, slots=True)
class Transfer:
    """The version that was pushed or pulled, and what that took. The bytes are compressed ones."""

    version: int
    requests: int
    bytes: int


@dataclasses.dataclass(frozen=True, slots=True)
class Version:
    """What one push published."""

    number: int
    time: datetime
    name: str
    bytes: int


def versions(url: str) -> list[Version]:
    """The versions that can be pulled or opened, the oldest first."""
    return [Version(*fields) for fields in _native.versions(url)]


def prune(url: str, *, keep: int) -> int:
    """Deletes all but the newest `keep` versions, and gives the bytes that this freed."""
    check_number(keep, "keep")
    return _native.prune(url, keep)
