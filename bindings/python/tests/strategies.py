"""Values to store, and comparing them more strictly than `==` does."""

import math
import struct
from datetime import UTC, datetime, time, timedelta, timezone
from decimal import Decimal

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from rig import SOAK


def seeded(examples, **more):
    return settings(
        max_examples=examples * SOAK,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        **more,
    )


zones = st.sampled_from([None, UTC, timezone(timedelta(hours=-3, seconds=7))])
edges = st.sampled_from([2**61, 2**63, 2**127, 2**200]).flatmap(
    lambda edge: st.sampled_from([edge - 1, edge, -edge, -edge - 1])
)
reflexive_scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    edges,
    st.floats(allow_nan=False),
    st.text(st.characters(), max_size=12),
    st.binary(max_size=12),
    st.decimals(allow_nan=False),
    st.dates(),
    st.times(timezones=zones),
    st.datetimes(timezones=zones),
    st.timedeltas(),
)
# Many of these are equal to one another.
alike = st.sampled_from(
    [0, -0.0, False, 1, 1.0, True, Decimal("1.00"), 0.5, Decimal("0.50"), 2**70, 2.0**70, "a", "1"]
)
keys = st.recursive(
    alike | reflexive_scalars,
    lambda inner: st.lists(inner, max_size=3).map(tuple) | st.frozensets(inner, max_size=3),
    max_leaves=4,
)


def nested(scalars, max_leaves):
    return st.recursive(
        scalars,
        lambda inner: st.one_of(
            st.lists(inner, max_size=4),
            st.dictionaries(st.sampled_from("abc") | keys, inner, max_size=4),
            st.lists(inner, max_size=3).map(tuple),
            st.sets(keys, max_size=3),
            st.frozensets(keys, max_size=3),
        ),
        max_leaves=max_leaves,
    )


def outline(value, seen=None):
    """The same for two values only if types, bits, order and sharing are the same too."""
    seen = {} if seen is None else seen
    kind = type(value)
    if kind in (dict, list, set):
        if id(value) in seen:
            return "again", seen[id(value)]
        seen[id(value)] = len(seen)
    if kind is dict:
        return kind, [(outline(key), outline(item, seen)) for key, item in value.items()]
    if kind in (list, tuple):
        return kind, [outline(item, seen) for item in value]
    if kind in (set, frozenset):
        return kind, sorted((outline(member) for member in value), key=repr)
    if kind is float:
        return kind, "nan" if math.isnan(value) else struct.pack("<d", value)
    if kind in (datetime, time):
        return kind, value.isoformat(), value.fold
    return kind, str(value) if kind is Decimal else value
