"""Atoms: scalars that JSON lacks, and keys that are not strings. docs/format.md gives the bytes."""

import struct
from collections.abc import Callable, Iterable
from datetime import date, datetime, time, timedelta
from decimal import Context, Decimal
from typing import Any

from perdure import _classes, _times
from perdure._digits import digits_of, int_from_digits
from perdure._errors import DamagedError

NULL, FALSE, TRUE, FLOAT, INT, STR, DECIMAL, DATE, TIME, DATETIME = (bytes([n]) for n in range(10))
DURATION, BYTES, SURROGATES, TUPLE, FROZEN_SET, INSTANCE = (bytes([n]) for n in range(10, 16))

# `str` would follow the program's own context.
_TEXTUAL = Context(capitals=1)


def _text(text: str) -> bytes:
    try:
        return STR + text.encode()
    except UnicodeEncodeError:
        return SURROGATES + text.encode(errors="surrogatepass")


SCALARS: dict[type, Callable[[Any], bytes]] = {
    type(None): lambda _: NULL,
    bool: lambda value: TRUE if value else FALSE,
    float: lambda value: FLOAT + struct.pack("<d", value),
    int: lambda value: INT + digits_of(value).encode(),
    str: _text,
    bytes: lambda value: BYTES + value,
    Decimal: lambda value: DECIMAL + _TEXTUAL.to_sci_string(value).encode(),
    date: lambda value: DATE + value.isoformat().encode(),
    time: lambda value: TIME + _times.clock_text(value).encode(),
    datetime: lambda value: DATETIME + _times.clock_text(value).encode(),
    timedelta: lambda value: DURATION + _times.duration_text(value).encode(),
}

_FROM_BYTES: dict[bytes, Callable[[bytes], object]] = {
    NULL: lambda _: None,
    FALSE: lambda _: False,
    TRUE: lambda _: True,
    FLOAT: lambda body: struct.unpack("<d", body)[0],
    INT: lambda body: int_from_digits(body.decode()),
    STR: bytes.decode,
    BYTES: bytes,
    SURROGATES: lambda body: body.decode(errors="surrogatepass"),
    DECIMAL: lambda body: Decimal(body.decode()),
    DATE: lambda body: date.fromisoformat(body.decode()),
    TIME: lambda body: _times.parse_clock(time, body.decode()),
    DATETIME: lambda body: _times.parse_clock(datetime, body.decode()),
    DURATION: lambda body: _times.parse_duration(body.decode()),
}


def join(tag: bytes, parts: Iterable[bytes]) -> bytes:
    return tag + b"".join([len(part).to_bytes(4, "little") + part for part in parts])


def decode_atom(atom: bytes) -> object:
    """The caller has checked its lengths and nesting."""
    tag = atom[:1]
    if tag not in (TUPLE, FROZEN_SET, INSTANCE):
        try:
            return _FROM_BYTES[tag](atom[1:])
        except (KeyError, ValueError, ArithmeticError) as error:
            raise DamagedError(f"a stored value makes no sense: {atom[:60]!r}") from error
    parts, at = [], 1
    while at < len(atom):
        end = at + 4 + int.from_bytes(atom[at : at + 4], "little")
        parts.append(decode_atom(atom[at + 4 : end]))
        at = end
    if tag == INSTANCE:
        fields = {_classes.CLASS_KEY: parts[0], **dict(zip(parts[1::2], parts[2::2], strict=True))}
        return _classes.finish_instance(_classes.begin_instance(parts[0]), fields)
    return tuple(parts) if tag == TUPLE else frozenset(parts)
