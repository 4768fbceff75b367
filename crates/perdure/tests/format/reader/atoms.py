"""Python's scalars, keys and arrays. They are given as `perdure get` prints them."""

import base64
import math
import struct
from datetime import datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any

from hashes import MASK
from objects import number, require, seen

FALSE, TRUE, FLOAT, INTEGER, STRING, DECIMAL, DATE, TIME, DATETIME, DURATION = range(1, 11)
BYTES, SURROGATES, TUPLE, FROZEN_SET, INSTANCE, ARRAY = range(11, 17)
TEXTUAL = ("$decimal", "$date", "$time", "$datetime", "$duration")
NUMPY_NAMES = ("|b1", "|i1", "<i2", "<i4", "<i8", "|u1", "<u2", "<u4", "<u8", "<f4", "<f8")
NUMBERS = {**dict(zip(NUMPY_NAMES, "?bhiqBHIQfd", strict=True)), "l": "q", "L": "Q"}


def parts(body: bytes) -> list[bytes]:
    found, at = [], 0
    while at < len(body):
        end = at + 4 + number(body, at, 4)
        require(end <= len(body), "a part is cut short")
        found.append(body[at + 4 : end])
        at = end
    return found


def shown(scalar: Any) -> Any:
    return scalar if math.isfinite(scalar) else {"$float": str(scalar).replace("nan", "NaN")}


def array(size: str, description: str, data: bytes) -> Any:
    kind, lengths, element = description.split(";", 2)
    seen.add(f"{size} {kind}")
    shape = [int(length) for length in lengths.split(",") if length]
    code = NUMBERS.get(element, element)
    items: Any = base64.b64encode(data).decode()
    if code in NUMBERS.values():
        items = [shown(item) for item in struct.unpack(f"<{math.prod(shape)}{code}", data)]
    return {"$array": {"type": element, "shape": shape, "data": items}}


def value(atom: bytes) -> Any:
    tag, body = atom[0], atom[1:]
    seen.add(f"atom {tag}")
    if tag <= TRUE:
        return (None, False, True)[tag]
    if tag == FLOAT:
        return shown(struct.unpack("<d", body)[0])
    if tag == INTEGER:
        return int(body)
    if tag in (STRING, SURROGATES):
        return body.decode(errors="strict" if tag == STRING else "replace")
    if tag <= DURATION:
        return {TEXTUAL[tag - DECIMAL]: body.decode()}
    if tag == BYTES:
        return {"$bytes": base64.b64encode(body).decode()}
    if tag == ARRAY:
        description, data = parts(body)
        require(len(data) < 4096, "a small array is large")
        return array("small", description.decode(), data)
    require(tag <= INSTANCE, "unknown atom")
    items = [value(part) for part in parts(body)]
    if tag == INSTANCE:
        return {"$class": items[0], **dict(zip(items[1::2], items[2::2], strict=True))}
    return items


def alias(blob: bytes) -> tuple[int, bytes, bytes]:
    """The form of its identity, the identity, and the atom that it is read as."""
    end = 5 + number(blob, 1, 4)
    if end == len(blob):
        seen.add("alias that is its identity")
    return blob[0], blob[5:end], blob[end:] or blob[5:end]


def number_identity(exact: Decimal) -> bytes:
    if exact.is_nan():
        return bytes([FLOAT]) + (0x7FF8 << 48).to_bytes(8, "little")
    if exact.is_finite():
        sign, digits, exponent = exact.as_tuple()
        kept = bytes(digits).rstrip(b"\0")
        zeros = int(exponent) + len(digits) - len(kept) if kept else 0
        if 0 <= zeros <= 10_000:
            return bytes([INTEGER]) + str(Fraction(exact)).encode()
        if Decimal(float(exact)) != exact:
            return bytes([DECIMAL]) + str(Decimal((sign, tuple(kept), zeros))).encode()
    return bytes([FLOAT]) + struct.pack("<d", float(exact))


def clock_identity(tag: int, text: str) -> bytes:
    clock = time.fromisoformat(text) if tag == TIME else datetime.fromisoformat(text)
    offset = clock.utcoffset()
    if offset is not None:
        days = clock.toordinal() if isinstance(clock, datetime) else 0
        seconds = 3600 * clock.hour + 60 * clock.minute + clock.second
        text = f"Z{(timedelta(days, seconds, clock.microsecond) - offset) // timedelta.resolution}"
    return bytes([tag]) + text.encode()


def identity(atom: bytes) -> bytes | None:
    """As an atom. It is `None` if there is an instance in it, whose class alone would tell."""
    tag, body = atom[0], atom[1:]
    if tag in (FALSE, TRUE):
        return number_identity(Decimal(tag == TRUE))
    if tag in (FLOAT, DECIMAL):
        exact = Decimal(struct.unpack("<d", body)[0] if tag == FLOAT else body.decode())
        return number_identity(exact)
    if tag in (TIME, DATETIME):
        return clock_identity(tag, body.decode().partition("[")[0])
    if tag in (TUPLE, FROZEN_SET):
        found = [identity(part) for part in parts(body)]
        known = [part for part in found if part is not None]
        known = sorted(known) if tag == FROZEN_SET else known
        joined = b"".join(len(part).to_bytes(4, "little") + part for part in known)
        return None if None in found else bytes([tag]) + joined
    return None if tag == INSTANCE else atom


def key_identity(atom: bytes) -> tuple[int, bytes] | None:
    """The form and the identity that an alias for this atom must have."""
    found = identity(atom)
    if found is None:
        return None
    if found[0] == INTEGER and -(1 << 61) <= int(found[1:]) < 1 << 61:
        return 1, (int(found[1:]) << 2 & MASK | 1).to_bytes(8, "little")
    return 0, found
