"""Keys. Each has an identity, the same for all that are equal, and a spelling to read it by."""

import dataclasses
import enum
import math
import numbers
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

from perdure import _arrays, _atoms, _classes, _times
from perdure._atoms import SCALARS, join
from perdure._errors import InvalidError, UnstorableError, WrongTypeError, unstorable

_MAX_NESTING = 64
_WORD_INTS = range(-(2**61), 2**61)
# A Decimal with more zeros than this is not worked out as an integer.
_MAX_EXPONENT = 10_000

_BASES: dict[type, Any] = {
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
    bytes: bytes.__bytes__,
    memoryview: bytes,
    datetime: lambda it: datetime.combine(it.date(), it.timetz()),
    date: lambda it: date(it.year, it.month, it.day),
}


def encode_key(
    key: object, is_for_storing: bool
) -> tuple[int | str | bytes, bytes | None, list[bytes]] | None:
    """Gives its identity, its spelling and its former identities, or `None` for a key to look up
    that is equal to none that can be stored."""
    hash(key)
    try:
        spelling = _spell(key, _MAX_NESTING) if is_for_storing else None
        plain = _plain_equal(key)
        identity = _identify(plain, _MAX_NESTING)
    except (UnstorableError, InvalidError):
        if is_for_storing:
            raise
        return None
    if (type(plain) is int and plain in _WORD_INTS) or identity[:1] == _atoms.STR:
        return plain, None if spelling == identity else spelling, []
    is_instance = identity[:1] == _atoms.INSTANCE
    return identity, spelling, _former_identities(key) if is_instance else []


def _former_identities(key: Any) -> list[bytes]:
    """Those under its class's other names, and without the last fields while they are defaults."""
    forms = [_compared_fields(key)]
    for field in reversed(dataclasses.fields(key) if dataclasses.is_dataclass(key) else ()):
        if field.compare:
            make = field.default_factory
            if getattr(key, field.name) != (
                field.default if make is dataclasses.MISSING else make()
            ):
                break
            forms.append({name: it for name, it in forms[-1].items() if name != field.name})
    names = _classes.names_of(type(key))
    every = [{**fields, _classes.CLASS_KEY: name} for name in names for fields in forms]
    return [_identify_fields(fields, _MAX_NESTING - 1) for fields in every[1:]]


def _deeper(levels: int) -> int:
    if levels == 0:
        raise InvalidError(f"the tuples of a key may hold one another at most {_MAX_NESTING} deep")
    return levels - 1


def _spell(key: Any, levels: int) -> bytes:
    key = _arrays.plain_scalar(key)
    kind = type(key)
    if kind in SCALARS:
        return SCALARS[kind](key)
    levels = _deeper(levels)
    if kind is tuple:
        return join(_atoms.TUPLE, [_spell(item, levels) for item in key])
    if kind is frozenset:
        return join(_atoms.FROZEN_SET, sorted(_spell(member, levels) for member in key))
    parts = [part for field in _key_fields(key).items() for part in field]
    return join(_atoms.INSTANCE, [_spell(part, levels) for part in parts[1:]])


def _key_fields(key: object) -> dict[str, object]:
    fields = _classes.fields_of(key)
    if type(key) is _classes.Unregistered:
        # Only the class says what it is equal to.
        name = fields[_classes.CLASS_KEY]
        raise WrongTypeError(f"to use a {name} as a key, pass its class to perdure.register first")
    is_compared_by_fields = dataclasses.is_dataclass(key) and type(key).__eq__ is not object.__eq__
    if not (is_compared_by_fields or isinstance(key, enum.Enum | tuple)):
        advice = "a key or a member of a set must be an enum, a named tuple or a frozen dataclass"
        raise unstorable(key, advice)
    return fields


def _identify(key: Any, levels: int) -> bytes:
    key = _plain_equal(key)
    kind = type(key)
    if kind is datetime or kind is time:
        tag = _atoms.DATETIME if kind is datetime else _atoms.TIME
        return tag + _times.clock_identity(key).encode()
    if kind in SCALARS:
        return SCALARS[kind](key)
    levels = _deeper(levels)
    if isinstance(key, tuple):
        return join(_atoms.TUPLE, [_identify(item, levels) for item in key])
    if isinstance(key, frozenset):
        return join(_atoms.FROZEN_SET, sorted(_identify(member, levels) for member in key))
    return _identify_fields(_compared_fields(key), levels)


def _compared_fields(key: Any) -> dict[str, object]:
    fields = _key_fields(key)
    if not dataclasses.is_dataclass(key):
        return fields
    compared = {_classes.CLASS_KEY, *(it.name for it in dataclasses.fields(key) if it.compare)}
    return {name: value for name, value in fields.items() if name in compared}


def _identify_fields(fields: dict[str, object], levels: int) -> bytes:
    parts = [part for field in sorted(fields.items()) for part in field]
    return join(_atoms.INSTANCE, [_identify(part, levels) for part in parts[1:]])


def _plain_equal(key: Any) -> Any:
    """The one that stands for all the numbers, or all the strings, that are equal to a key."""
    if type(key) in (int, str, tuple):
        return key
    key = _arrays.plain_scalar(key)
    for base, convert in _BASES.items():
        if isinstance(key, base):
            key = convert(key)
            break
    if isinstance(key, Decimal):
        key = _plain_decimal(key)
    elif isinstance(key, numbers.Rational) and key.denominator == 1:
        return int(key.numerator)
    elif isinstance(key, numbers.Complex) and (real := _as_float(key)) == key:
        key = real
    if isinstance(key, float):
        return int(key) if key.is_integer() else math.nan if math.isnan(key) else key
    return key


def _as_float(number: numbers.Complex) -> float:
    try:
        return float(number.real)
    except OverflowError:
        return math.nan


def _plain_decimal(key: Decimal) -> Decimal | float | int:
    if key.is_nan():
        return math.nan
    if key == Decimal.from_float(float(key)):
        return float(key)
    sign, digits, exponent = key.as_tuple()
    kept = len(bytes(digits).rstrip(b"\0"))
    exponent = int(exponent) + len(digits) - kept
    return int(key) if 0 <= exponent <= _MAX_EXPONENT else Decimal((sign, digits[:kept], exponent))
