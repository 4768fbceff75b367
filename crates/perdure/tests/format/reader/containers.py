"""Collections: where their items are, each checked against all that the format promises."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from hashes import sip
from objects import Object, Refused, require, seen
from schema import Code, Type

# A key's bytes, and the offset of its value or 0.
Entry = tuple[bytes, int]


def key_of(of: Type, key: bytes) -> Any:
    """Keys are in the order of what this gives."""
    if of.code in (Code.BYTES, Code.ARRAY):
        return key
    if of.code == Code.STRING:
        return key.decode()
    whole = int.from_bytes(key, "little", signed=of.code == Code.SIGNED)
    return chr(whole) if of.code == Code.CHAR else whole


def key_bytes(holder: Object, at: int, of: Type) -> bytes:
    return holder.string(at) if of.code in (Code.STRING, Code.BYTES) else holder.slice(at, of.size)


def inside(types: list[Type], of: Type, field: str, levels: int = 1) -> int:
    ref = of.fields[field][1]
    for _ in range(levels):
        ref = types[ref].inner
    return ref


def entries(
    holder: Object, at: int, types: list[Type], table: Type
) -> tuple[Type, int, list[Entry]]:
    """The type of a map's or a B-tree's keys, the ref of its values, and its entries."""
    if table.name == "MapTable":
        node = types[inside(types, table, "groups", 4)]
        key, value = types[node.fields["key"][1]], node.fields["value"][1]
        found, length = list(hashed(holder, at, node, key)), holder.number(at + 24)
        require(len(dict(found)) == len(found) == length, "wrong length of map")
        return key, value, found
    root, length = holder.words(at, 2)
    if table.name == "RbMapTable":
        node = types[inside(types, table, "root")]
        key, value = types[node.fields["key"][1]], node.fields["value"][1]
        found, _ = red_black(holder, root, node, key, may_be_red=False)
    elif table.name in ("BTreeMapRoot", "BTreeSetRoot"):
        key = types[inside(types, table, "key")]
        value = inside(types, types[inside(types, table, "root")], "values")
        found = b_tree(holder, root, table.name, key, types[value].size)[0] if root else []
    else:
        raise Refused(f"{table.name} is no known collection")
    order = [key_of(key, stored) for stored, _ in found]
    require(len(found) == length and all(a < b for a, b in pairwise(order)), "wrong keys in tree")
    return key, value, found


def hashed(holder: Object, at: int, node_type: Type, key_type: Type) -> Iterator[Entry]:
    groups, _, _, _, buckets, seed = holder.words(at, 6)
    key_at, value_at = (node_type.fields[name][0] for name in ("key", "value"))
    modulus = 1 << (buckets - 1).bit_length()
    for bucket in range(buckets):
        seen.add(f"segment {bucket // 4096}")
        segments = holder.number(groups + 24 * (bucket // 4096**2))
        heads = holder.number(segments + 24 * (bucket // 4096 % 4096))
        node = holder.number(heads + 8 * (bucket % 4096))
        while node:
            key = key_bytes(holder, holder.allocated(node) + key_at, key_type)
            code = sip(key, seed)
            home = code % (modulus if code % modulus < buckets else modulus // 2)
            require((code, home) == (holder.number(node + 8), bucket), "misplaced key")
            yield key, node + value_at
            node = holder.number(node)


def red_black(
    holder: Object, node: int, node_type: Type, key_type: Type, may_be_red: bool
) -> tuple[list[Entry], int]:
    """Its entries, and the black nodes on each way down."""
    if not node:
        return [], 0
    is_red = holder.data[holder.allocated(node) + 16 + key_type.size]
    (lesser, blacks), (greater, others) = (
        red_black(holder, child, node_type, key_type, not is_red) for child in holder.words(node, 2)
    )
    require(is_red <= may_be_red and blacks == others, "wrong colours")
    entry = key_bytes(holder, node + 16, key_type), node + node_type.fields["value"][0]
    return [*lesser, entry, *greater], blacks + 1 - is_red


def sorting_bytes(of: Type, key: bytes) -> bytes:
    if of.code not in (Code.UNSIGNED, Code.SIGNED, Code.CHAR):
        return key
    return bytes([key[-1] ^ (0x80 if of.code == Code.SIGNED else 0)]) + key[-2::-1]


def node_keys(holder: Object, node: int, of: Type) -> list[bytes]:
    count, width, shared, *heads = (holder.number(node + 96 + 4 * at, 4) for at in range(67))
    stored = holder.vector(node + 48, 1)
    ends = [holder.number(at, 4) for at in holder.vector(node + 72, 4)]
    require(1 <= count <= 64 and not (ends and width), "wrong node")
    ends = ends or [width * (at + 1) for at in range(count)]
    require((len(ends), ends[-1]) == (count, len(stored)), "wrong ends of keys")
    keys = [holder.slice(stored.start + at, end - at) for at, end in pairwise([0, *ends])]
    sorting = [sorting_bytes(of, key) for key in keys]
    differing = (at for at, its in enumerate(zip(*sorting, strict=False)) if len(set(its)) > 1)
    require(shared == next(differing, min(map(len, sorting))), "wrong shared prefix")
    wanted = [int.from_bytes(key[shared:][:4].ljust(4, b"\0"), "big") for key in sorting]
    require(heads == wanted + [0] * (64 - count), "wrong heads")
    return keys


def b_tree(
    holder: Object, node: int, kind: str, key_type: Type, value_bytes: int
) -> tuple[list[Entry], int]:
    """Its entries, and its number of levels."""
    keys = node_keys(holder, holder.allocated(node), key_type)
    children = holder.vector(node, 8)
    if not children:
        values = holder.vector(node + 24, value_bytes) if kind == "BTreeMapRoot" else None
        return list(zip(keys, [0] * len(keys) if values is None else values, strict=True)), 1
    seen.add(f"{kind} branch of {'varying' if holder.number(node + 80) else 'fixed'} keys")
    found: list[Entry] = []
    levels = set()
    for key, child in zip(keys, children, strict=True):
        below, level = b_tree(holder, holder.number(child), kind, key_type, value_bytes)
        bound, least = sorting_bytes(key_type, key), sorting_bytes(key_type, below[0][0])
        is_above = not found or sorting_bytes(key_type, found[-1][0]) < bound
        require(is_above and bound <= least, "a key does not part two children")
        found += below
        levels.add(level)
    require(len(levels) == 1, "leaves are at different levels")
    return found, levels.pop() + 1


def deque(holder: Object, at: int, types: list[Type], table: Type) -> tuple[list[int], int]:
    """The offsets of its items, and their ref."""
    ref = inside(types, types[inside(types, table, "chunks")], "items")
    chunks, (head, length, chunk_items) = holder.vector(at, 32), holder.words(at + 24, 3)
    positions, found = chunk_items * len(chunks), []
    if head + length > positions:
        seen.add("wrapped deque")
    for index in range(length):
        chunk, item = divmod((head + index) % positions, chunk_items)
        require(item >= holder.number(chunks[chunk] + 24), "an item is before its chunk's start")
        found.append(holder.vector(chunks[chunk], types[ref].size)[item])
    held = sum(holder.number(chunk + 8) - holder.number(chunk + 24) for chunk in chunks)
    require(held == length, "wrong length of deque")
    return found, ref
