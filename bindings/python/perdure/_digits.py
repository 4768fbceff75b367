"""Integers of any size as decimal digits, which `str` and `int` refuse beyond a few thousand."""

import decimal

# Below the least limit that `sys.set_int_max_str_digits` allows.
_DIGITS_AT_ONCE = 600
_BITS_AT_ONCE = 1900
_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX)


def digits_of(number: int) -> str:
    return format(_decimal_of(number), "f") if number.bit_length() > _BITS_AT_ONCE else str(number)


def _decimal_of(number: int) -> decimal.Decimal:
    """By halves, since `Decimal(number)` takes quadratic time."""
    if number.bit_length() <= _BITS_AT_ONCE:
        return decimal.Decimal(number)
    half = number.bit_length() // 2
    high, low = _decimal_of(number >> half), _decimal_of(number & (1 << half) - 1)
    return _EXACT.fma(high, _EXACT.power(2, half), low)


def int_from_digits(digits: str) -> int:
    if len(digits) <= _DIGITS_AT_ONCE:
        return int(digits)
    if digits[0] == "-":
        return -int_from_digits(digits[1:])
    half = len(digits) // 2
    scale: int = 10**half
    return int_from_digits(digits[:-half]) * scale + int_from_digits(digits[-half:])
