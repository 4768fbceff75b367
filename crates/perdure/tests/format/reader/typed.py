"""Values with a schema, pointers, and names."""

import struct
from collections.abc import Iterator
from typing import Any

from files import Files
from hashes import sip
from objects import LOW_40, Object, Refused, require, seen
from schema import Code, Fields, Type


class Store(Files):
    def entries(self, directory: int) -> dict[str, tuple[int, bool]]:
        """From each step to an ID, and whether that is a directory."""
        holder, found = self.get(directory), {}
        for step, entry in (root(self, holder)["entries"] if holder.root else {}).items():
            target = int.from_bytes(bytes(entry["object"]), "little")
            if not target >> 126 or self.find(target):
                found[step] = (target, entry["is_directory"])
        return found

    def names(self, directory: int, prefix: str = "") -> Iterator[tuple[str, Object]]:
        for step, (target, is_directory) in self.entries(directory).items():
            if is_directory:
                yield from self.names(target, f"{prefix}/{step}")
            else:
                yield f"{prefix}/{step}", self.get(target)

    def lookup(self, name: str) -> Object:
        if name.startswith("id:"):
            return self.get(int(name[3:], 16))
        found = self.top
        for step in filter(None, name.split("/")):
            found = self.entries(found)[step][0]
        return self.get(found)

    def follow(self, holder: Object, pointer: int) -> tuple[Object, int]:
        target = holder.foreign(pointer >> 40) if pointer >> 40 else holder.id
        if isinstance(target, int):
            return self.get(target), pointer & LOW_40
        if target[0]:
            raise UnknownResolver(":".join(target))
        return self.lookup(target[1]), 0


class UnknownResolver(Refused):
    pass


def root(store: Store, holder: Object) -> Any:
    return Decoder(store, holder.root_schema()).value(holder, holder.allocated(holder.root), 0)


class Decoder:
    def __init__(self, store: Store, types: list[Type]) -> None:
        self.store, self.types = store, types
        self.open: set[tuple[int, int]] = set()

    def value(self, holder: Object, at: int, ref: int) -> Any:
        of = self.types[ref]
        data = holder.slice(at, of.size)
        whole = int.from_bytes(data, "little", signed=of.code == Code.SIGNED)
        seen.add(f"type {of.code.value}")
        match of.code:
            case Code.UNIT:
                return None
            case Code.BOOL:
                return bool(whole)
            case Code.CHAR:
                return chr(whole)
            case Code.UNSIGNED | Code.SIGNED:
                return whole
            case Code.FLOAT:
                return struct.unpack("<f" if of.size == 4 else "<d", data)[0]
            case Code.STRING:
                return (data[: data[15]] or holder.slice(*holder.words(at, 2))).decode()
            case Code.PTR:
                return self.pointee(holder, whole, of.inner) if whole else None
            case Code.BOX:
                return self.value(holder, holder.allocated(whole), of.inner) if whole else None
            case Code.VEC:
                items, length, _ = holder.words(at, 3)
                return self.items(holder, items, length, of.inner)
            case Code.MAP:
                return self.map(holder, at, of.inner)
            case Code.ARRAY:
                return self.items(holder, at, of.size // self.types[of.inner].size, of.inner)
            case Code.STRUCT:
                return self.fields(holder, at, of.fields)
            case Code.ENUM:
                name, fields = of.variants[holder.number(at, of.tag_bytes)]
                return {name: self.fields(holder, at, fields)}
        raise Refused(f"{of.name} is opaque")

    def fields(self, holder: Object, at: int, fields: Fields) -> dict[str, Any]:
        return {name: self.value(holder, at + offset, of) for name, (offset, of) in fields.items()}

    def items(self, holder: Object, at: int, count: int, ref: int) -> list[Any]:
        return [self.value(holder, at + item * self.types[ref].size, ref) for item in range(count)]

    def pointee(self, holder: Object, pointer: int, ref: int) -> Any:
        try:
            target, at = self.store.follow(holder, pointer)
        except UnknownResolver as late:
            return {"$late": str(late)}
        place = (target.id, at or target.root)
        if place in self.open:
            return {"$ref": "cycle"}
        self.open.add(place)
        found = self.value(target, place[1], ref)
        self.open.remove(place)
        return found

    def map(self, holder: Object, at: int, table_ref: int) -> dict[Any, Any]:
        groups, _, _, length, buckets, seed = holder.words(at, 6)
        node_ref = self.types[table_ref].fields["groups"][1]
        for _ in range(4):
            node_ref = self.types[node_ref].inner
        (key_at, key_ref), (value_at, value_ref) = (
            self.types[node_ref].fields[name] for name in ("key", "value")
        )
        key_type, modulus = self.types[key_ref], 1 << (buckets - 1).bit_length()
        found = {}
        for bucket in range(buckets):
            seen.add(f"segment {bucket // 4096}")
            segments = holder.number(groups + 24 * (bucket // 4096**2))
            heads = holder.number(segments + 24 * (bucket // 4096 % 4096))
            node = holder.number(heads + 8 * (bucket % 4096))
            while node:
                key = self.value(holder, holder.allocated(node) + key_at, key_ref)
                stored = holder.slice(node + key_at, key_type.size)
                hashed = sip(key.encode() if key_type.code == Code.STRING else stored, seed)
                home = hashed % (modulus if hashed % modulus < buckets else modulus // 2)
                require((hashed, home) == (holder.number(node + 8), bucket), "misplaced key")
                key = bytes(key).hex() if key_type.code == Code.ARRAY else key
                require(key not in found, "repeated key")
                found[key] = self.value(holder, node + value_at, value_ref)
                node = holder.number(node)
        require(len(found) == length, "wrong length of map")
        return dict(sorted(found.items()))
