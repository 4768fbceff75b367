"""What the package exports: names, base classes, members, and each parameter."""

import inspect
from collections.abc import Iterator

import perdure

# Every class has these, or some versions of Python give them to it.
INCIDENTAL = {"__annotate_func__", "__init_subclass__", "__replace__", "__subclasshook__"}


def promises() -> Iterator[str]:
    for name in perdure.__all__:
        exported = getattr(perdure, name)
        yield from _item(name, exported)
        if inspect.isclass(exported):
            yield from _class(name, exported)


def _class(name: str, cls: type) -> Iterator[str]:
    for base in cls.__mro__[:-1]:
        is_ours = base.__module__.startswith("perdure")
        if base is not cls and (not is_ours or base.__name__ in perdure.__all__):
            yield f"{name} is a {base.__name__}"
        if not is_ours:
            continue
        for member in vars(base).keys() | inspect.get_annotations(base).keys():
            value = getattr(cls, member, None)
            if not member.startswith("_"):
                yield from _item(f"{name}.{member}", value)
            elif member.endswith("__") and inspect.isroutine(value) and member not in INCIDENTAL:
                yield f"{name}.{member}"


def _item(name: str, value: object) -> Iterator[str]:
    yield name
    if not callable(value):
        return
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # Some that are written in C, as exceptions are, have none.
        return
    for position, it in enumerate(it for it in parameters if it.name != "self"):
        if it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD):
            yield f"{name}: takes argument {position + 1}"
        if it.kind in (it.KEYWORD_ONLY, it.POSITIONAL_OR_KEYWORD):
            yield f"{name}: takes {it.name}="
        if it.kind in (it.VAR_POSITIONAL, it.VAR_KEYWORD):
            yield f"{name}: takes any {it.kind.description}"
        elif it.default is not it.empty:
            yield f"{name}: does not need {it.name}"
