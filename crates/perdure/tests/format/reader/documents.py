"""Documents."""

import math
import struct
from typing import Any

from hashes import rotate_left, sip
from objects import Object, Refused, require, seen
from typed import Store

TEXT, LIST, MAP, LINK, REMOVED = 4, 6, 7, 8, 9


def kind_of(word: int) -> int | None:
    return None if word & 3 else word >> 2 & 63


def blob(holder: Object, word: int) -> bytes:
    extra, at = word >> 8 & 0xFFFF, holder.allocated(word >> 24)
    seen.add("long blob" if extra == 0xFFFF else "short blob")
    return holder.slice(at + 8, holder.number(at)) if extra == 0xFFFF else holder.slice(at, extra)


def float_of(bits: int) -> Any:
    value = struct.unpack("<d", bits.to_bytes(8, "little"))[0]
    return value if math.isfinite(value) else {"$float": str(value).replace("nan", "NaN")}


def scalar(holder: Object, word: int) -> Any:
    seen.add(f"tag {word & 3}" if word & 3 else f"kind {kind_of(word)}")
    match word & 3, kind_of(word):
        case 1, _:
            return (word >> 2) - (word >> 63 << 62)
        case 2, _:
            return float_of(rotate_left((word >> 2) + (768 << 53), 63))
        case 3, _:
            return word.to_bytes(8, "little")[1 : 1 + (word >> 2 & 63)].decode()
        case 0, 0:
            return None
        case 0, 1:
            return bool(word >> 8)
        case 0, 2:
            return -0.0 if word >> 8 else 0.0
        case 0, 3:
            return float_of(holder.number(word >> 24))
        case 0, 4:
            return blob(holder, word).decode()
        case 0, 5:
            return int(blob(holder, word))
    raise Refused(f"{word:#x} is not a scalar")


def sequence(holder: Object, at: int) -> list[int]:
    data, length, capacity = holder.words(at, 3)
    seen.add("flat sequence" if capacity <= 4080 else "chunked sequence")
    if capacity <= 4080:
        return holder.words(data, length)
    chunks = holder.words(data, capacity // 510)
    return [holder.number(chunks[index // 510] + 8 * (index % 510)) for index in range(length)]


def table(holder: Object, at: int) -> dict[Any, int]:
    words, index, found = sequence(holder, at), sequence(holder, at + 24), {}
    seen.add("indexed table" if index else "scanned table")
    require(index or len(words) <= 16, "a large table has no index")
    for entry, (key, value) in enumerate(zip(words[::2], words[1::2], strict=True), 1):
        if kind_of(key) == REMOVED:
            seen.add(f"kind {REMOVED}")
            continue
        found[scalar(holder, key)] = value
        if index:
            spelt = blob(holder, key) if kind_of(key) == TEXT else key.to_bytes(8, "little")
            hashed = sip(spelt, holder.seed) >> 32
            probes = (index[(hashed + step) % len(index)] for step in range(len(index)))
            wanted = hashed << 32 | entry
            require(next((s for s in probes if s in (0, wanted)), 0), "a key is not in its index")
    require(len(found) == holder.number(at + 48), "wrong length of table")
    return found


def shape(holder: Object, at: int) -> list[str]:
    keys = [scalar(holder, word) for word in holder.words(at + 24, holder.number(at + 8))]
    spelt = b"".join(bytes([len(key.encode())]) + key.encode() for key in keys)
    hashed, shapes = sip(spelt, holder.seed) >> 3, table(holder, holder.number(holder.root + 8))
    require(scalar(holder, holder.number(at + 16)) == hashed, "wrong hash of shape")
    require(scalar(holder, shapes[hashed]) == at, "a shape is not in the table of shapes")
    return keys


def children(holder: Object, node: int) -> list[int] | dict[str, int]:
    form, room = holder.slice(holder.allocated(node) + 6, 2)
    body = holder.number(node + 8)
    seen.add(f"form {form}")
    match form:
        case 1:
            return holder.words(node + 16, body)
        case 2:
            return sequence(holder, body)
        case 3:
            return dict(zip(shape(holder, body), holder.words(node + 16, room), strict=True))
        case 4:
            return table(holder, body) if body else {}
    raise Refused(f"offset {node} holds no node")


def through_links(store: Store, holder: Object, word: int) -> tuple[Object, int]:
    if kind_of(word) != LINK:
        return holder, word
    seen.add(f"kind {LINK}")
    pointer, generation, path = holder.words(holder.allocated(word >> 24), 3)
    steps = scalar(holder, path).split("/")[1:]
    holder, node = store.follow(holder, pointer)
    if node:
        require(holder.number(holder.allocated(node), 4) == generation, "stale link")
        word = node << 24 | (LIST if holder.data[node + 6] <= 2 else MAP) << 2
    else:
        holder, word = through_links(store, holder, holder.number(holder.root))
    for step in steps:
        found, key = children(holder, word >> 24), step.replace("~1", "/").replace("~0", "~")
        word = found[int(key)] if isinstance(found, list) else found[key]
        holder, word = through_links(store, holder, word)
    return holder, word


def value(store: Store, holder: Object, word: int, above: tuple[object, ...] = ()) -> Any:
    holder, word = through_links(store, holder, word)
    if kind_of(word) not in (LIST, MAP):
        return scalar(holder, word)
    seen.add(f"kind {kind_of(word)}")
    if (holder.id, word) in above:
        return {"$ref": "cycle"}
    found, above = children(holder, word >> 24), (*above, (holder.id, word))
    if isinstance(found, list):
        return [value(store, holder, child, above) for child in found]
    return {key: value(store, holder, child, above) for key, child in found.items()}
