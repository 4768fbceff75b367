"""Plain copies of what holds views."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import MappingView
from typing import Any

from perdure import _classes
from perdure._errors import UnstorableError
from perdure._native import View
from perdure._typed import Foreign


def to_python(value: Any) -> Any:
    """A copy of a view, and of all that it reaches, made of ordinary dicts, lists and sets.

    What is shared or cyclic stays so. A dict, list, tuple or registered instance that holds views
    is copied likewise, and anything else is given back as it is.
    """
    return _copy(value, {})


def _copy(value: Any, copies: dict[object, Any]) -> Any:
    mark = value._reference if isinstance(value, View) else id(value)
    if mark in copies:
        return copies[mark][0]

    def keep(made: Any) -> Any:
        return copies.setdefault(mark, (made, value))[0]

    if isinstance(value, View | Foreign):
        return keep(value._plain())
    if type(value) is tuple:
        return keep(tuple([_copy(item, copies) for item in value]))
    if type(value) in (list, deque) or isinstance(value, MappingView):
        items = keep(deque(maxlen=value.maxlen) if type(value) is deque else [])
        items += [_copy(item, copies) for item in value]
        return items
    if type(value) in (dict, OrderedDict, defaultdict):
        entries = keep(value.copy())
        entries.update({key: _copy(item, copies) for key, item in value.items()})
        return entries
    try:
        fields = _classes.fields_of(value)
    except UnstorableError:
        return value
    instance = _classes.begin_instance(fields[_classes.CLASS_KEY])
    if instance is not None:
        keep(instance)
    return keep(_classes.finish_instance(instance, _copy(fields, copies).copy()))
