"""What the native module calls, for whatever is not plain JSON."""

import reprlib
import sys
from collections import Counter, OrderedDict, defaultdict
from typing import Any

from perdure import _arrays, _classes, _typed
from perdure._arrays import make_array
from perdure._atoms import SCALARS, decode_atom
from perdure._classes import begin_instance, finish_instance
from perdure._digits import digits_of, int_from_digits
from perdure._errors import UnstorableError, make_error, unstorable
from perdure._hints import missing_key
from perdure._keys import encode_key
from perdure._link import Link

__all__ = [
    "begin_instance",
    "current_task",
    "decode_atom",
    "encode_key",
    "finish_instance",
    "int_from_digits",
    "make_array",
    "make_error",
    "missing_key",
    "reduce",
    "with_path",
]

# As in `save/unusual.rs`.
_PLAIN, _DIGITS, _ATOM, _SET, _FROZEN_SET, _INSTANCE, _IMMUTABLE_INSTANCE, _ARRAY, _LINK = range(9)
# As in the format's `Class`.
_SET_CLASSES, _INSTANCE_CLASS = (2, 3), 4

_STEPS_SHOWN = 12


def reduce(value: Any) -> tuple[int, object]:
    """Says what to store for an object that is not a dict, list, tuple or common scalar."""
    kind = type(value)
    if kind is int:
        return _DIGITS, digits_of(value)
    if kind in SCALARS:
        return _ATOM, SCALARS[kind](value)
    if kind is set or kind is frozenset:
        return _SET if kind is set else _FROZEN_SET, dict.fromkeys(value)
    if kind in (defaultdict, OrderedDict, Counter):
        return _PLAIN, dict(value.items())
    if kind is Link:
        return _LINK, (value.name, value.pointer)
    if isinstance(value, _typed.Foreign):
        raise unstorable(value, "it is no document, so copy it with perdure.to_python")
    if (plain := _arrays.plain_scalar(value)) is not value:
        return _PLAIN, plain
    if (parts := _arrays.take_apart(value)) is not None:
        return _ARRAY, parts
    fields = _classes.fields_of(value)
    return _IMMUTABLE_INSTANCE if _classes.is_immutable(kind) else _INSTANCE, fields


def with_path(error: BaseException, steps: list[tuple[int, object]]) -> BaseException:
    if type(error) is UnstorableError and steps:
        shown = [_show_step(*step) for step in steps]
        if len(shown) > 2 * _STEPS_SHOWN:
            shown[_STEPS_SHOWN:-_STEPS_SHOWN] = ["..."]
        error.args = (f"at value{''.join(shown)}: {error}",)
    return error


def _show_step(container_class: int, step: object) -> str:
    if container_class == _INSTANCE_CLASS:
        return f".{step}"
    shortener = reprlib.Repr()
    shortener.maxstring = 80
    return "" if container_class in _SET_CLASSES else f"[{shortener.repr(step)}]"


def current_task() -> int | None:
    asyncio = sys.modules.get("asyncio")
    try:
        task = asyncio.current_task() if asyncio else None
    except RuntimeError:
        return None
    return None if task is None else id(task)
