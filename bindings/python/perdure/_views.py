"""The methods that all views have. They are added to the native classes, so that a lookup makes
its view with no Python code."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from perdure import _references, _repr
from perdure._errors import WrongTypeError
from perdure._native import View
from perdure._typed import Foreign

_Function = TypeVar("_Function", bound=Callable[..., Any])


def method_of(cls: type) -> Callable[[_Function], _Function]:
    def add(function: _Function) -> _Function:
        function.__qualname__ = f"{cls.__name__}.{function.__name__}"
        setattr(cls, function.__name__, function)
        return function

    return add


def is_same(view: View, other: object) -> bool:
    """What `is` would say of plain values. Two lookups give two views of one value."""
    if not isinstance(other, View) or identity(view) != identity(other):
        return False
    # Only to raise if either is stale.
    len(view), len(other)
    return True


def identity(view: object) -> Hashable:
    """What `id` is to plain values: equal for two views exactly when they show one stored value.

    Use it for the `seen` set of a search in a graph. It means nothing to another process.
    """
    if isinstance(view, View):
        return view._source.identity, view._source.snapshot_serial, view._reference[:-1]
    if isinstance(view, Foreign):
        return view._source.identity, view._source.snapshot_serial, view._identity()
    raise WrongTypeError(f"perdure.identity takes a view, not a {type(view).__name__}")


View.__hash__ = None  # type: ignore[assignment]


@method_of(View)
def __repr__(self: View) -> str:
    return _repr.bounded(type(self).__name__, self)


@method_of(View)
def __reduce__(self: View) -> tuple[Any, ...]:
    # It is freed when this process's views go, which may be before the other has opened it.
    if self._is_removed():
        return _references.as_it_is, (self._plain(),)
    return _references.view_at, (_references.address_of(self._source), self._reference)


@method_of(View)
def __copy__(self: Any) -> Any:
    return self.copy()


@method_of(View)
def __deepcopy__(self: View, memo: dict[int, Any]) -> Any:
    return self._plain()
