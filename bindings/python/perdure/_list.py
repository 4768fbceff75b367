"""The methods of `list` that `List` makes of its native ones."""

import operator
import sys
from collections.abc import Callable, Iterable, MutableSequence
from typing import Any, SupportsIndex

from perdure._native import List, View
from perdure._transaction import atomically, reading
from perdure._views import is_same, method_of

_List = List[Any]
_method = method_of(List)

MutableSequence.register(List)
# Inherited, it fills only the slot of a mapping, and NumPy asks for that of a sequence.
List.__len__ = View.__len__  # type: ignore[method-assign]


@_method
def extend(self: _List, items: Iterable[Any]) -> None:
    """Adds items at the end, all in one transaction."""
    self[sys.maxsize :] = items


@_method
def clear(self: _List) -> None:
    """Removes every item."""
    self[:] = ()


@_method
def copy(self: _List) -> list[Any]:
    """A plain list, whose nested values are still views."""
    return self[:]


@_method
def index(
    self: _List, item: object, start: SupportsIndex = 0, stop: SupportsIndex = sys.maxsize
) -> int:
    """The position of the first item that is equal to this one."""
    with reading(self._source):
        for position in range(len(self))[start:stop]:
            if self[position] == item:
                return position
    raise ValueError("the item is not in the list")


@_method
def count(self: _List, item: object) -> int:
    """How many items are equal to this one."""
    with reading(self._source):
        return operator.countOf(self, item)


@_method
def __contains__(self: _List, item: object) -> bool:
    with reading(self._source):
        return item in iter(self)


@_method
def remove(self: _List, item: object) -> None:
    """Removes the first item that is equal to this one."""
    atomically(self._source, lambda: self.__delitem__(self.index(item)))


@_method
def reverse(self: _List) -> None:
    """Reverses the list in place. Views of its items stay good."""
    atomically(self._source, lambda: self._arrange(list(reversed(range(len(self))))))


@_method
def sort(self: _List, *, key: Callable[[Any], Any] | None = None, reverse: bool = False) -> None:
    """Sorts the list in place, stably and in one transaction. Views of its items stay good."""

    def arrange() -> None:
        keys = self[:] if key is None else list(map(key, self[:]))
        self._arrange(sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse))

    atomically(self._source, arrange)


@_method
def __eq__(self: _List, other: object) -> Any:
    if not isinstance(other, list | List):
        return NotImplemented
    if is_same(self, other):
        return True
    with reading(self._source):
        return len(self) == len(other) and all(map(operator.eq, self, other))


def _add_operator(name: str, operate: Callable[[Any, Any], Any]) -> None:
    def method(self: _List, other: object) -> Any:
        return operate(self[:], other[:]) if isinstance(other, list | List) else NotImplemented

    method.__name__ = name
    _method(method)


# No `__radd__`: Python would prefer it for `plain += view`, and leave `plain` unchanged.
for _name in ("__lt__", "__le__", "__gt__", "__ge__", "__add__"):
    _add_operator(_name, getattr(operator, _name))


@_method
def __iadd__(self: _List, items: Iterable[Any]) -> _List:
    self.extend(items)
    return self


@_method
def __mul__(self: _List, times: SupportsIndex) -> list[Any]:
    return self[:] * operator.index(times)


@_method
def __rmul__(self: _List, times: SupportsIndex) -> list[Any]:
    return self * times


@_method
def __imul__(self: _List, times: SupportsIndex) -> _List:
    atomically(self._source, lambda: self.__setitem__(slice(None), self * times))
    return self
