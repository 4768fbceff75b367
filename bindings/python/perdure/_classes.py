"""Instances of registered classes. A store names a class, and only the program says which it is."""

import dataclasses
import enum
import reprlib
import types
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar, overload

from perdure._errors import DamagedError, InvalidError, WrongTypeError, unstorable

_Class = TypeVar("_Class", bound=type)

CLASS_KEY = "$class"


class _Registered(NamedTuple):
    name: str
    slots: dict[str, types.MemberDescriptorType]


_CLASSES: dict[str, type] = {}
_REGISTERED: dict[type, _Registered] = {}


class Unregistered:
    """A stored instance of a class that this program has not registered.

    Its fields are its attributes, and `vars` gives them with the class's name under "$class".
    Storing it stores the same instance again.
    """

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"{name!r} is no stored field of this {vars(self).get(CLASS_KEY)}; for its methods, "
            "pass the class to perdure.register before reading"
        )

    def __eq__(self, other: object) -> bool:
        return vars(self) == vars(other) if type(other) is Unregistered else NotImplemented

    def __hash__(self) -> int:
        values = vars(self).values()
        return hash(frozenset(value for value in values if isinstance(value, str | int)))

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        return f"Unregistered({vars(self)!r})"


@overload
def register(cls: _Class, name: str | None = None) -> _Class: ...
@overload
def register(*, name: str) -> Callable[[_Class], _Class]: ...
def register(cls: Any = None, name: str | None = None) -> Any:
    """Lets instances of a dataclass, named tuple, enum or plain class be stored, and read as such.

    They are stored under `name`, by default the class's own without its module. It gives the class
    back, so it works as a decorator. Register a class again to read it by a former name too: it is
    stored under the first.
    """
    if cls is None and name is not None:
        return lambda cls: register(cls, name)
    if not isinstance(cls, type) or not isinstance(name, str | None):
        raise WrongTypeError("perdure.register takes a class, and optionally a string as its name")
    if not (issubclass(cls, enum.Enum) or _is_named_tuple(cls) or _is_plain(cls)):
        raise WrongTypeError(
            f"cannot register {cls.__qualname__}: it holds more than attributes, as the subclasses "
            "of built-in types do. Convert its instances to plain values"
        )
    name = name or cls.__qualname__
    if _origin(_CLASSES.get(name, cls)) != _origin(cls):
        raise InvalidError(
            f"{'.'.join(_origin(_CLASSES[name]))} is registered as {name!r} already: "
            "give this class another name"
        )
    slots = {
        field: slot
        for base in reversed(cls.__mro__)
        for field, slot in vars(base).items()
        if isinstance(slot, types.MemberDescriptorType)
    }
    _CLASSES[name] = cls
    _REGISTERED.setdefault(cls, _Registered(name, slots))
    return cls


def _origin(cls: type) -> tuple[str, str]:
    """The same for a class that a reload, a notebook or a spawned worker has defined again."""
    return cls.__module__.replace("__mp_main__", "__main__"), cls.__qualname__


def _is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def _is_plain(cls: type) -> bool:
    makers = (vars(base).get("__new__") for base in cls.__mro__[:-1])
    is_built_in = cls.__module__ == "builtins"
    return not is_built_in and not any(isinstance(it, types.BuiltinFunctionType) for it in makers)


def names_of(cls: type) -> list[str]:
    """The one that it is stored under comes first."""
    first = _REGISTERED[cls].name
    return [first, *(name for name, it in _CLASSES.items() if it is cls and name != first)]


def is_immutable(cls: type) -> bool:
    return issubclass(cls, enum.Enum | tuple)


def fields_of(instance: Any) -> dict[str, object]:
    """What an instance is stored as, with its class's name first."""
    cls = type(instance)
    if cls is Unregistered:
        return {CLASS_KEY: None, **vars(instance)}
    if cls not in _REGISTERED:
        raise unstorable(instance, _advice(cls))
    name, slots = _REGISTERED[cls]
    if isinstance(instance, enum.Flag):
        return {CLASS_KEY: name, "value": instance.value}
    if isinstance(instance, enum.Enum):
        return {CLASS_KEY: name, "name": instance.name}
    if isinstance(instance, tuple):
        return {CLASS_KEY: name, **dict(zip(cls._fields, instance, strict=True))}
    # A dataclass with slots is given a method of its own, whose state is a list.
    has_state = any("__getstate__" in vars(base) for base in cls.__mro__[:-1])
    if has_state and not (slots and dataclasses.is_dataclass(cls)):
        state = instance.__getstate__()
        if type(state) is not dict or not all(type(field) is str for field in state):
            raise unstorable(instance, "its __getstate__ must give a dict of attributes")
        fields, slots = {CLASS_KEY: name, **state}, {}
    else:
        fields = {CLASS_KEY: name, **getattr(instance, "__dict__", {})}
    # What `Box[int](...)` leaves on an instance of a generic class.
    fields.pop("__orig_class__", None)
    for field, slot in slots.items():
        try:
            fields[field] = slot.__get__(instance)
        except AttributeError:
            continue
    if fields[CLASS_KEY] is not name:
        raise unstorable(instance, f"rename its attribute {CLASS_KEY!r}")
    return fields


def _advice(cls: type) -> str:
    if cls.__module__.partition(".")[0] in ("uuid", "pathlib", "ipaddress", "fractions"):
        return "convert it with str"
    if issubclass(cls, enum.Enum) or _is_named_tuple(cls) or _is_plain(cls):
        return f"call perdure.register({cls.__qualname__}) first, or convert it to a plain value"
    if issubclass(cls, Iterator):
        return "make a list of it, or use Store.load_list or Store.load_map"
    return "convert it to a dict, list, tuple, set, str, bytes or number"


def begin_instance(name: object) -> object:
    """An instance with no fields yet, so that they can lead back to it; `None` if immutable."""
    if not isinstance(name, str):
        raise DamagedError("a stored instance has no class's name")
    cls = _CLASSES.get(name, Unregistered)
    return None if is_immutable(cls) else object.__new__(cls)


def finish_instance(instance: object, fields: dict[Any, Any]) -> object:
    if CLASS_KEY not in fields or not all(type(field) is str for field in fields):
        raise DamagedError("a stored instance has a field with no name")
    if type(instance) is Unregistered:
        vars(instance).update(fields)
        return instance
    name = fields.pop(CLASS_KEY)
    try:
        if instance is None:
            return _make_immutable(_CLASSES[name], fields)
        _fill(instance, fields)
        return instance
    except (KeyError, TypeError, ValueError) as error:
        if issubclass(_CLASSES.get(name, object), enum.Enum):
            raise WrongTypeError(f"the enum {name} lacks the stored member {fields}") from None
        raise WrongTypeError(
            f"a stored {name} with the fields {reprlib.repr(list(fields))} does not fit the class "
            f"that is registered for it ({type(error).__name__}: {error}). Give new fields "
            "defaults, or read it where the class is not registered"
        ) from None


def _make_immutable(cls: Any, fields: dict[str, Any]) -> object:
    if issubclass(cls, enum.Flag):
        return cls(fields["value"])
    if issubclass(cls, enum.Enum):
        return cls[fields["name"]]
    if unknown := fields.keys() - cls._fields:
        raise TypeError(f"it has no field {min(unknown)!r}")
    return tuple.__new__(cls, map({**cls._field_defaults, **fields}.__getitem__, cls._fields))


def _fill(instance: object, fields: dict[str, Any]) -> None:
    """Runs no constructor and no property of the class."""
    for field in dataclasses.fields(instance) if dataclasses.is_dataclass(instance) else ():
        if field.name in fields:
            continue
        if field.default is not dataclasses.MISSING:
            fields[field.name] = field.default
        elif field.default_factory is not dataclasses.MISSING:
            fields[field.name] = field.default_factory()
        elif field.init:
            raise KeyError(field.name)
    slots = _REGISTERED[type(instance)].slots
    for name, value in fields.items():
        if name in slots:
            slots[name].__set__(instance, value)
        else:
            vars(instance)[name] = value
