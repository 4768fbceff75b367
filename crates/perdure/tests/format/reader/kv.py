"""Key-value stores."""

from typing import Any

import containers
from files import Files
from objects import Object, require, seen


def tree(holder: Object, field: str) -> list[containers.Entry]:
    types = holder.root_schema()
    at, ref = types[0].fields[field]
    return containers.entries(holder, holder.root + at, types, types[types[ref].inner])[2]


def pair(first: bytes, second: bytes) -> bytes:
    return first.replace(b"\0", b"\0\xff") + b"\0\0" + second


def contents(store: Files, index: Object) -> Any:
    """Keys and values are in hex. An index gives the secondary key, key and value of each entry."""

    def follow(holder: Object, at: int) -> tuple[Object, int]:
        target, offset = store.by_id(holder, holder.number(at))
        is_large = target.root_schema()[0].name == "KvLarge"
        owner = follow(target, target.root)[0].id if is_large else index.id
        require(target.owner == owner, "an object is not tied to its key-value store or partition")
        return target, target.allocated(offset)

    def record(holder: Object, at: int) -> str:
        target, start = follow(holder, at)
        is_long = target.data[start] == 255
        length = target.number(start + 1) if is_long else target.data[start]
        require(is_long == (length >= 255), "wrong form of length")
        partition = target
        if length >= 1 << 20:
            seen.add("KvLarge")
            require(target.number(target.root_of("KvLarge") + 8) == start, "misplaced value")
            partition = follow(target, target.root)[0]
        seen.add("long record" if is_long else "short record")
        seen.add("named partition" if names[partition.id] else "unnamed partition")
        first = start + (9 if is_long else 1)
        require(not any(target.slice(first + length, (start - first - length) % 8)), "not padded")
        return target.slice(first, length).hex()

    def secondary(holder: Object) -> list[list[str]]:
        seen.add("secondary index")
        rows, inverse = [], []
        for both, at in tree(holder, "entries"):
            escaped, key = both.split(b"\0\0", 1)
            secondary_key = escaped.replace(b"\0\xff", b"\0")
            rows.append([secondary_key.hex(), key.hex(), record(holder, at)])
            inverse.append(pair(key, secondary_key))
        require(sorted(inverse) == [key for key, _ in tree(holder, "keys")], "wrong keys of index")
        return rows

    names = {}
    for name, at in [(b"", index.root + 24), *tree(index, "partitions")]:
        data = follow(index, at)[0]
        require(data.string(data.root_of("KvData")) == name, "wrong name of partition")
        require(data.is_apart == bool(name), "exactly the named partitions must be apart")
        names[data.id] = name.decode()
    indexes = {name.decode(): follow(index, at)[0] for name, at in tree(index, "indexes")}
    return {
        "entries": {key.hex(): record(index, at) for key, at in tree(index, "entries")},
        "partitions": list(names.values()),
        "indexes": {name: secondary(holder) for name, holder in indexes.items()},
    }
