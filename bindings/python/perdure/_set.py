"""The methods of `set` that `Set` makes of its native ones."""

from collections import abc
from collections.abc import Callable, Iterable
from typing import Any

from perdure._native import Set
from perdure._transaction import atomically, reading
from perdure._views import method_of

_Set = Set[Any]
_method = method_of(Set)

abc.MutableSet.register(Set)


@_method
def copy(self: _Set) -> set[Any]:
    """A plain set."""
    members: set[Any] = self._plain()
    return members


@_method
def update(self: _Set, *others: Iterable[Any]) -> None:
    """Adds the members of the others, all in one transaction."""
    self._update({member: None for other in others for member in other})


@_method
def difference_update(self: _Set, *others: Iterable[Any]) -> None:
    """Removes the members of the others, all in one transaction."""
    doomed = set().union(*others)
    atomically(self._source, lambda: list(map(self.discard, doomed)))


@_method
def intersection_update(self: _Set, *others: Iterable[Any]) -> None:
    """Keeps only the members that all the others have, in one transaction."""
    sets = list(map(set, others))
    atomically(self._source, lambda: self.difference_update(self - self.intersection(*sets)))


@_method
def symmetric_difference_update(self: _Set, other: Iterable[Any]) -> None:
    """Removes the members that `other` has too and adds its others, in one transaction."""
    members = set(other)

    def toggle() -> None:
        for member in members:
            (self.remove if member in self else self.add)(member)

    atomically(self._source, toggle)


def _add(name: str, method: Callable[..., Any]) -> None:
    method.__name__, method.__doc__ = name, getattr(set, name).__doc__
    _method(method)


def _add_lookups(name: str) -> None:
    """These need no copy of a large set, but look its members up."""

    def method(self: _Set, other: Any) -> Any:
        with reading(self._source):
            return getattr(abc.Set, name)(self, other)

    _add(name, method)


def _add_on_copy(name: str) -> None:
    _add(name, lambda self, *others: getattr(self.copy(), name)(*others))


def _add_operators(name: str, in_place: str) -> None:
    def on_copy(special: str) -> Callable[[_Set, object], Any]:
        return lambda self, other: (
            getattr(self.copy(), special)(set(other))
            if isinstance(other, abc.Set)
            else NotImplemented
        )

    def change(self: _Set, other: object) -> Any:
        if not isinstance(other, abc.Set):
            return NotImplemented
        getattr(self, in_place)(other)
        return self

    _add(f"__{name}__", on_copy(f"__{name}__"))
    _add(f"__r{name}__", on_copy(f"__r{name}__"))
    _add(f"__i{name}__", change)


for _name in ("__eq__", "__lt__", "__le__", "__gt__", "__ge__", "isdisjoint"):
    _add_lookups(_name)
for _name in ("union", "intersection", "difference", "symmetric_difference"):
    _add_on_copy(_name)
_add_on_copy("issubset")
_add_on_copy("issuperset")
_add_operators("or", "update")
_add_operators("and", "intersection_update")
_add_operators("sub", "difference_update")
_add_operators("xor", "symmetric_difference_update")
