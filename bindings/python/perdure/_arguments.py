"""Checks of arguments that several modules make."""

import math
from typing import TYPE_CHECKING

from perdure._errors import InvalidError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


def seconds(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    if not (isinstance(timeout, int | float) and timeout >= 0):
        raise InvalidError(f"timeout must be None, or 0 or more, not {timeout!r}")
    return timeout


def as_bytes(data: "ReadableBuffer") -> bytes:
    # `bytes` alone would take a number for a length.
    return data if type(data) is bytes else bytes(memoryview(data))


def check_number(number: int | None, what: str) -> None:
    if number is not None and not (isinstance(number, int) and 1 <= number < 1 << 63):
        raise InvalidError(f"{what} must be a whole number from 1, not {number!r}")
