"""A second reader, which follows docs/format.md and shares nothing with Perdure.

`python3 reader STORE` prints every named value of a closed store as JSON, and changes nothing.
It recurses, and holds whole objects in memory, so it suits small stores.
"""

import json
import sys
from pathlib import Path
from typing import Any

import documents
import kv
import security
import tables
import typed
import volumes
from objects import Object, Refused, seen
from schema import Code


def contents(store: typed.Store, holder: Object) -> Any:
    if not holder.root:
        return None
    of = holder.root_schema()[0]
    if (of.code, of.name) == (Code.OPAQUE, "Document"):
        seen.add(f"type {of.code.value}")
        return documents.value(store, holder, holder.number(holder.root))
    if (of.code, of.name) == (Code.STRUCT, "KvIndex"):
        return kv.contents(store, holder)
    if (of.code, of.name) == (Code.STRUCT, "SqlTable"):
        return tables.contents(holder)
    if (of.code, of.name) == (Code.STRUCT, "FsVolume"):
        return volumes.contents(store, holder)
    if (of.code, of.name) == (Code.STRUCT, "Pool"):
        return typed.pool_root(store, holder)
    return typed.root(store, holder)


def main(path: str) -> None:
    store = typed.Store(Path(path))
    named = dict(store.names(store.top))
    names = {name: contents(store, named[name]) for name in sorted(named)}
    policy = security.policy(store)
    store.close()
    print(json.dumps({"names": names, "policy": policy, "seen": sorted(seen)}))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    try:
        main(sys.argv[1])
    except (Refused, OSError) as refusal:
        sys.exit(f"cannot read {sys.argv[1]}: {refusal}")
