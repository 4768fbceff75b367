"""Documents."""

import json
from typing import Any

import atoms
from hashes import rotate_left, sip
from objects import Object, Refused, require, seen
from typed import Store

TEXT, LIST, MAP, LINK, REMOVED, ALIAS, ARRAY = 4, 6, 7, 8, 9, 11, 12
SET, FROZEN_SET = 2, 3
FORMS_OF_CLASS = [(1, 2, 3, 4), (1, 2), (4,), (4,), (3, 4)]


def kind_of(word: int) -> int | None:
    return None if word & 3 else word >> 2 & 63


def blob(holder: Object, word: int) -> bytes:
    extra, at = word >> 8 & 0xFFFF, holder.allocated(word >> 24)
    seen.add("long blob" if extra == 0xFFFF else "short blob")
    return holder.slice(at + 8, holder.number(at)) if extra == 0xFFFF else holder.slice(at, extra)


def float_of(bits: int) -> Any:
    return atoms.value(b"\3" + bits.to_bytes(8, "little"))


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
        case 0, 10:
            return atoms.value(blob(holder, word))
        case 0, 11:
            return atoms.value(atoms.alias(blob(holder, word))[2])
    raise Refused(f"{word:#x} is not a scalar")


def sequence(holder: Object, at: int) -> list[int]:
    data, length, capacity = holder.words(at, 3)
    seen.add("flat sequence" if capacity <= 4080 else "chunked sequence")
    if capacity <= 4080:
        return holder.words(data, length)
    chunks = holder.words(data, capacity // 510)
    return [holder.number(chunks[index // 510] + 8 * (index % 510)) for index in range(length)]


def identity(holder: Object, key: int, is_indexed: bool) -> bytes:
    if kind_of(key) != ALIAS:
        return blob(holder, key) if kind_of(key) == TEXT else key.to_bytes(8, "little")
    form, stored, atom = atoms.alias(blob(holder, key))
    seen.add(f"{'indexed' if is_indexed else 'scanned'} alias {form}")
    require(atoms.key_identity(atom) in (None, (form, stored)), f"wrong identity of {atom!r}")
    return stored


def table(holder: Object, at: int) -> dict[int, int]:
    """From the word of each key to that of its value."""
    words, index, found = sequence(holder, at), sequence(holder, at + 24), {}
    seen.add("indexed table" if index else "scanned table")
    require(index or len(words) <= 16, "a large table has no index")
    for entry, (key, value) in enumerate(zip(words[::2], words[1::2], strict=True), 1):
        if kind_of(key) == REMOVED:
            seen.add(f"kind {REMOVED}")
            continue
        found[key], spelt = value, identity(holder, key, bool(index))
        if index:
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
    require(scalar(holder, shapes[hashed << 2 | 1]) == at, "a shape is not in the table of shapes")
    return keys


def key_text(holder: Object, word: int) -> str:
    key = scalar(holder, word)
    if isinstance(key, str) and kind_of(word) != ALIAS:
        return key
    return json.dumps(key, ensure_ascii=False, separators=(",", ":"))


def children(holder: Object, node: int) -> list[int] | dict[str, int]:
    """A set gives its members, and a key that is no string is given as its JSON."""
    flags, room = holder.slice(holder.allocated(node) + 6, 2)
    form, stands_for, body = flags & 7, flags >> 3 & 15, holder.number(node + 8)
    seen.update([f"form {form}", f"class {stands_for}"])
    require(form in FORMS_OF_CLASS[stands_for], "a node's class does not fit its form")
    match form:
        case 1:
            return holder.words(node + 16, body)
        case 2:
            return sequence(holder, body)
        case 3:
            return dict(zip(shape(holder, body), holder.words(node + 16, room), strict=True))
        case 4:
            found = table(holder, body) if body else {}
            if stands_for in (SET, FROZEN_SET):
                require(not any(found.values()), "a set has values")
                return list(found)
            return {key_text(holder, key): child for key, child in found.items()}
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
        word = node << 24 | (LIST if holder.data[node + 6] & 7 <= 2 else MAP) << 2
    else:
        holder, word = through_links(store, holder, holder.number(holder.root))
    for step in steps:
        found, key = children(holder, word >> 24), step.replace("~1", "/").replace("~0", "~")
        word = found[int(key)] if isinstance(found, list) else found[key]
        holder, word = through_links(store, holder, word)
    return holder, word


def large_array(store: Store, holder: Object, at: int) -> Any:
    seen.add(f"kind {ARRAY}")
    pointer, description = holder.words(holder.allocated(at), 2)
    buffer, _ = store.follow(holder, pointer)
    lines, size = buffer.vector(buffer.root_of("Buffer"), 64), buffer.number(buffer.root + 24)
    is_sound = lines.start % 64 == 0 and 4096 <= size <= 64 * len(lines)
    require(is_sound and buffer.number(184) == 1, "wrong buffer")
    return atoms.array("large", scalar(holder, description), buffer.slice(lines.start, size))


def value(store: Store, holder: Object, word: int, above: tuple[object, ...] = ()) -> Any:
    holder, word = through_links(store, holder, word)
    if kind_of(word) == ARRAY:
        return large_array(store, holder, word >> 24)
    if kind_of(word) not in (LIST, MAP):
        return scalar(holder, word)
    seen.add(f"kind {kind_of(word)}")
    if (holder.id, word) in above:
        return {"$ref": "cycle"}
    found, above = children(holder, word >> 24), (*above, (holder.id, word))
    if isinstance(found, list):
        return [value(store, holder, child, above) for child in found]
    return {key: value(store, holder, child, above) for key, child in found.items()}
