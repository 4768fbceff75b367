"""Nested data that opens at once, changes atomically, and is shared by every process.

    store = perdure.open("data.store")
    store["/cities"] = {"Oslo": {"population": 717_710}}
    with store.transaction():
        store["/cities"]["Oslo"]["population"] += 1

Stored dictionaries, lists and sets are read as views, which load nothing. Assigning a plain value
copies it, and assigning a view links to it. `to_python` gives a plain copy.
"""

from perdure import _list, _map, _native, _set  # noqa: F401  They add the views' methods.
from perdure._classes import Unregistered, register
from perdure._contexts import Context, Contexts, Grant
from perdure._errors import ConflictError, DamagedError, Disconnected, Error, StaleError
from perdure._gates import Call, Caller, Gate, Pointer, Reply, Service
from perdure._kv import KeyValue
from perdure._link import Link
from perdure._native import List, Map, Set, View
from perdure._open import open
from perdure._plain import to_python
from perdure._remote import Transfer, Version, prune, versions
from perdure._store import Collected, Snapshot, Store
from perdure._table import Table
from perdure._transaction import Transaction
from perdure._typed import Struct, TypedList, TypedMap, TypedSet
from perdure._views import identity

__version__: str = _native.version

__all__ = [
    "Call",
    "Caller",
    "Collected",
    "ConflictError",
    "Context",
    "Contexts",
    "DamagedError",
    "Disconnected",
    "Error",
    "Gate",
    "Grant",
    "KeyValue",
    "Link",
    "List",
    "Map",
    "Pointer",
    "Reply",
    "Service",
    "Set",
    "Snapshot",
    "StaleError",
    "Store",
    "Struct",
    "Table",
    "Transaction",
    "Transfer",
    "TypedList",
    "TypedMap",
    "TypedSet",
    "Unregistered",
    "Version",
    "View",
    "identity",
    "open",
    "prune",
    "register",
    "to_python",
    "versions",
]

for _name in __all__:
    globals()[_name].__module__ = __name__
