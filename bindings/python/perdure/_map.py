"""The methods of `dict` that `Map` makes of its native ones."""

from collections.abc import ItemsView, Iterator, KeysView, Mapping, MutableMapping, ValuesView
from typing import Any

from perdure._hints import missing_key
from perdure._native import Map
from perdure._transaction import atomically, reading
from perdure._views import is_same, method_of

_Map = Map[Any, Any]
_method = method_of(Map)
_MISSING: Any = object()

MutableMapping.register(Map)


class MapKeys(KeysView[Any]):
    __slots__ = ()
    _mapping: _Map

    def __iter__(self) -> Iterator[Any]:
        return iter(self._mapping)

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self._mapping)


class MapValues(ValuesView[Any]):
    __slots__ = ()
    _mapping: _Map

    def __iter__(self) -> Iterator[Any]:
        return self._mapping._iterate(False, True, False)

    def __reversed__(self) -> Iterator[Any]:
        return self._mapping._iterate(False, True, True)


class MapItems(ItemsView[Any, Any]):
    __slots__ = ()
    _mapping: _Map

    def __iter__(self) -> Iterator[Any]:
        return self._mapping._iterate(True, True, False)

    def __reversed__(self) -> Iterator[Any]:
        return self._mapping._iterate(True, True, True)


@_method
def keys(self: _Map) -> MapKeys:
    """The keys, in the order they were added."""
    return MapKeys(self)


@_method
def values(self: _Map) -> MapValues:
    """The values, each read as it is reached."""
    return MapValues(self)


@_method
def items(self: _Map) -> MapItems:
    """The pairs of key and value, each read as it is reached."""
    return MapItems(self)


@_method
def __reversed__(self: _Map) -> Iterator[Any]:
    return self._iterate(True, False, True)


@_method
def pop(self: _Map, key: object, default: object = _MISSING) -> Any:
    """Removes a key and gives its value, or gives `default` if there is no such key."""
    value = self._pop(key, default)
    if value is _MISSING:
        raise missing_key(key, self)
    return value


@_method
def setdefault(self: _Map, key: object, default: object = None) -> Any:
    """The stored value of a key, which atomically becomes `default` if it has none."""

    def look_or_put() -> Any:
        if key not in self:
            self[key] = default
        return self[key]

    value = self.get(key, _MISSING)
    return atomically(self._source, look_or_put) if value is _MISSING else value


@_method
def update(self: _Map, other: Any = (), /, **named: object) -> None:
    """Assigns the pairs of a mapping or an iterable, all in one transaction."""
    self._update(dict(other, **named))


@_method
def copy(self: _Map) -> dict[Any, Any]:
    """A plain dict, whose nested values are still views."""
    with reading(self._source):
        return dict(self.items())


@_method
def __eq__(self: _Map, other: object) -> Any:
    if not isinstance(other, Mapping):
        return NotImplemented
    if is_same(self, other):
        return True
    with reading(self._source):
        # `in` first, or a defaultdict would gain keys.
        return len(self) == len(other) and all(
            key in other and value == other[key] for key, value in self.items()
        )


@_method
def __or__(self: _Map, other: object) -> Any:
    return {**self.copy(), **other} if isinstance(other, Mapping) else NotImplemented


@_method
def __ror__(self: _Map, other: object) -> Any:
    return {**other, **self.copy()} if isinstance(other, Mapping) else NotImplemented


@_method
def __ior__(self: _Map, other: Any) -> _Map:
    self.update(other)
    return self
