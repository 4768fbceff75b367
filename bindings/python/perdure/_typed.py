"""Read-only views of what Rust and C programs have stored, by its recorded types."""

import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any, SupportsIndex

from perdure import _references, _repr
from perdure._errors import StaleError, WrongTypeError
from perdure._native import Place, Source
from perdure._transaction import reading

_MISSING: Any = object()
# As in `typed/mod.rs`.
_MAX_STEPS = 1000


class Foreign:
    """A view of an object that is no document."""

    __slots__ = ("_source",)
    _source: Source

    def _plain(self) -> Any:
        raise NotImplementedError

    def _way_from_root(self) -> tuple[str, list[object]]:
        raise NotImplementedError

    def _identity(self) -> object:
        raise NotImplementedError

    def __reduce__(self) -> tuple[Any, ...]:
        return _view_at, (_references.address_of(self._source), *self._way_from_root())

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self._plain()

    def __repr__(self) -> str:
        return _repr.bounded(type(self).__name__, self)


def _view_at(address: _references.Address, root: str, steps: list[object]) -> Any:
    from perdure._store import Store

    try:
        view = Store(_references.source_at(address))[f"id:{root}"]
        for step in steps:
            view = view[step]
    except LookupError:
        raise StaleError("this value has been removed since its view was pickled") from None
    return view


# How many steps lead to a place from its root, the way before the last, and the last.
_Way = tuple[int, Any, object]


class _Typed(Foreign):
    __slots__ = ("_place", "_way")

    def __init__(self, source: Source, place: Place, way: _Way, /) -> None:
        self._source, self._place, self._way = source, place, way

    def _identity(self) -> object:
        return self._place.identity

    def _part(self, key: object) -> Any:
        steps = self._way[0] + 1
        way = (steps, self._way if steps <= _MAX_STEPS else None, key)
        return wrap(self._source, self._place.get(key, _MISSING), way)

    def _way_from_root(self) -> tuple[str, list[object]]:
        if self._way[0] > _MAX_STEPS:
            raise WrongTypeError(f"cannot pickle a view over {_MAX_STEPS} steps from its root")
        way, steps = self._way, []
        while way[0]:
            _, way, step = way
            steps.append(step)
        return self._place.root, steps[::-1]

    def _plain(self) -> Any:
        copies: dict[object, Any] = {}
        unfilled: list[tuple[Any, Any]] = []

        def begin(value: Any) -> Any:
            if not isinstance(value, _Typed):
                return value
            if isinstance(value, TypedSet):
                return set(value)
            identity = value._place.identity
            if identity not in copies:
                copies[identity] = [] if isinstance(value, TypedList) else {}
                unfilled.append((value, copies[identity]))
            return copies[identity]

        with reading(self._source):
            whole = begin(self)
            while unfilled:
                view, copy = unfilled.pop()
                if isinstance(view, TypedList):
                    copy.extend(map(begin, view))
                    continue
                if view._place.kind == "enum":
                    copy["$variant"] = view._name
                copy.update({key: begin(view[key]) for key in view})
        return whole


class _TypedMapping(_Typed, Mapping[Any, Any]):
    __slots__ = ()

    def __getitem__(self, key: object) -> Any:
        value = self._part(key)
        if value is _MISSING:
            raise KeyError(key)
        return value


class Struct(_TypedMapping):
    """A struct, or the variant that an enum has. Fields are its keys, and also its attributes."""

    __slots__ = ()

    @property
    def _name(self) -> str:
        """The name of the struct or the variant."""
        return self._place.fields()[0]

    def __getattr__(self, field: str) -> Any:
        value = _MISSING if field.startswith("__") else self._part(field)
        if value is _MISSING:
            raise AttributeError(f"{self._place.type_name} has no field {field!r}")
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._place.fields()[1])

    def __len__(self) -> int:
        return len(self._place.fields()[1])

    def __bool__(self) -> bool:
        return True

    def __dir__(self) -> Iterable[str]:
        return [*super().__dir__(), *self]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Struct) and self._name != other._name:
            return False
        return super().__eq__(other)

    def __repr__(self) -> str:
        try:
            return _repr.bounded(self._name, self)
        except StaleError:
            return super().__repr__()


class TypedMap(_TypedMapping):
    """A hash map or an ordered map. Iterating reads all its keys first."""

    __slots__ = ()

    def __iter__(self) -> Iterator[Any]:
        return iter(self._place.keys())

    def __len__(self) -> int:
        return self._place.length()


class TypedSet(_Typed, Set[Any]):
    """A hash set or an ordered set. Iterating reads all its members first."""

    __slots__ = ()

    def __contains__(self, member: object) -> bool:
        return self._place.get(member, _MISSING) is not _MISSING

    def __iter__(self) -> Iterator[Any]:
        return iter(self._place.keys())

    def __len__(self) -> int:
        return self._place.length()

    @classmethod
    def _from_iterable(cls, members: Iterable[Any]) -> set[Any]:
        return set(members)


class TypedList(_Typed, Sequence[Any]):
    """A vector, an array or a deque. Those of bytes are read as `bytes` instead."""

    __slots__ = ()

    def __len__(self) -> int:
        return self._place.length()

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, slice):
            with reading(self._source):
                return [self[position] for position in range(len(self))[index]]
        position = operator.index(index)
        item = self._part(position + len(self) if position < 0 else position)
        if item is _MISSING:
            raise IndexError("list index out of range")
        return item

    def __eq__(self, other: object) -> Any:
        return self[:] == other[:] if isinstance(other, list | TypedList) else NotImplemented


_BY_KIND: dict[str, type[_Typed]] = {
    "struct": Struct,
    "enum": Struct,
    "map": TypedMap,
    "set": TypedSet,
    "sequence": TypedList,
}


def wrap(source: Source, value: Any, way: _Way = (0, None, None)) -> Any:
    return _BY_KIND[value.kind](source, value, way) if type(value) is Place else value
