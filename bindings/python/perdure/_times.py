"""Dates, times and durations as the ISO 8601 text that they are stored as."""

import contextlib
import re
import sys
from datetime import datetime, time, timedelta
from typing import TypeVar

_Clock = TypeVar("_Clock", datetime, time)

_FOLD = "[_fold=1]"
_DURATION = re.compile(r"(-?)P(\d{1,9})DT(\d{1,5})(?:\.(\d{6}))?S", re.ASCII)


def clock_text(value: datetime | time) -> str:
    """A named zone follows in brackets, as in RFC 9557. Any other is kept as its offset."""
    zones = sys.modules.get("zoneinfo")
    key = value.tzinfo.key if zones and isinstance(value.tzinfo, zones.ZoneInfo) else None
    return value.isoformat() + (f"[{key}]" if key else "") + (_FOLD if value.fold else "")


def parse_clock(kind: type[_Clock], text: str) -> _Clock:
    moment, _, key = text.removesuffix(_FOLD).removesuffix("]").partition("[")
    value = kind.fromisoformat(moment).replace(fold=int(text.endswith(_FOLD)))
    if key:
        import zoneinfo

        # A machine that lacks the zone still gets the same instant.
        with contextlib.suppress(zoneinfo.ZoneInfoNotFoundError, OSError):
            return value.replace(tzinfo=zoneinfo.ZoneInfo(key))
    return value


def clock_identity(value: datetime | time) -> str:
    """The same for those that are equal: with an offset, the microseconds in UTC."""
    offset = value.utcoffset()
    if offset is None:
        return value.replace(tzinfo=None).isoformat()
    days = value.toordinal() if isinstance(value, datetime) else 0
    seconds = 3600 * value.hour + 60 * value.minute + value.second
    return f"Z{(timedelta(days, seconds, value.microsecond) - offset) // timedelta.resolution}"


def duration_text(value: timedelta) -> str:
    length = abs(value)
    fraction = f".{length.microseconds:06}" if length.microseconds else ""
    return f"{'-' if value.days < 0 else ''}P{length.days}DT{length.seconds}{fraction}S"


def parse_duration(text: str) -> timedelta:
    found = _DURATION.fullmatch(text)
    if found is None:
        raise ValueError("not a duration")
    sign, *numbers = found.groups("0")
    length = timedelta(*map(int, numbers))
    return -length if sign == "-" else length
