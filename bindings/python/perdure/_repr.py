"""Showing a view in a few lines, however large or cyclic it is."""

import enum
import itertools
import reprlib
from collections.abc import Mapping, Sequence, Set
from typing import Any

from perdure._errors import Error

_ITEMS = 60
_ITEMS_PER_LEVEL = 10
_LEVELS = 4

_SCALARS = reprlib.Repr()
_SCALARS.maxstring = _SCALARS.maxother = _SCALARS.maxlong = 80


class _Shower:
    def __init__(self) -> None:
        self.items_left = _ITEMS

    def show(self, value: Any, levels: int) -> str:
        if isinstance(value, Mapping):
            return f"{{{self.parts(value, levels)}}}"
        if isinstance(value, Set):
            return f"{{{self.parts(value, levels)}}}" if value else "set()"
        if isinstance(value, tuple):
            return f"({self.parts(value, levels)}{',' if len(value) == 1 else ''})"
        if isinstance(value, Sequence) and not isinstance(value, str | bytes | memoryview):
            return f"[{self.parts(value, levels)}]"
        if _has_fields(value):
            # Its own repr would show each view in it with a new allowance, and a cycle for ever.
            return f"{type(value).__qualname__}(...)"
        if isinstance(value, int) and value.bit_length() > 1000:
            return f"<int of {value.bit_length()} bits>"
        return _SCALARS.repr(value)

    def parts(self, container: Any, levels: int) -> str:
        shown = []
        is_map = isinstance(container, Mapping)
        items = container.items() if is_map else container
        for item in itertools.islice(items, _ITEMS_PER_LEVEL if levels else 0):
            if self.items_left == 0:
                break
            self.items_left -= 1
            shown.append(
                ": ".join(self.show(it, levels - 1) for it in (item if is_map else [item]))
            )
        return ", ".join(shown + ["..."] * (len(shown) < len(container)))


def _has_fields(value: object) -> bool:
    has_room = hasattr(value, "__dict__") or bool(getattr(value, "__slots__", None))
    return has_room and not isinstance(value, enum.Enum)


def bounded(name: str, view: object) -> str:
    """Says what is wrong rather than raise, since debuggers and logs call it on anything."""
    try:
        return f"{name}({_Shower().show(view, _LEVELS)})"
    except (Error, RuntimeError, KeyError, ImportError) as error:
        return f"<{name} that cannot be read: {error}>"
