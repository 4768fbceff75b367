"""Values with a schema, pointers, and names."""

import struct
from collections.abc import Iterator
from typing import Any

import containers
import pools
from files import Files
from objects import Object, Refused, seen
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
            return self.by_id(holder, pointer)
        if target[0]:
            raise UnknownResolver(":".join(target))
        return self.lookup(target[1]), 0


class UnknownResolver(Refused):
    pass


def root(store: Store, holder: Object) -> Any:
    return Decoder(store, holder.root_schema()).value(holder, holder.allocated(holder.root), 0)


def pool_root(store: Store, head: Object) -> Any:
    pointer = head.number(head.root_of("Pool"))
    if not pointer:
        return None
    piece, at = store.by_id(head, pointer)
    return Decoder(store, piece.types(piece.run_slots[at])).unless_open(piece, at, 0)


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
                return holder.string(at).decode()
            case Code.BYTES:
                return holder.string(at).hex()
            case Code.PTR:
                return self.pointee(holder, whole, of.inner) if whole else None
            case Code.ADDRESS:
                return self.addressee(holder, whole, of.inner) if whole else None
            case Code.BOX:
                return self.value(holder, holder.allocated(whole), of.inner) if whole else None
            case Code.VEC:
                items, length, _ = holder.words(at, 3)
                return self.items(holder, items, length, of.inner)
            case Code.COLLECTION:
                return self.collection(holder, at, self.types[of.inner])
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
        return self.unless_open(target, at or target.root, ref)

    def addressee(self, holder: Object, address: int, ref: int) -> Any:
        found = pools.follow(self.store, holder, address)
        if found is None:
            return {"$mark": address - (address >> 63 << 64)}
        return self.unless_open(*found, ref)

    def unless_open(self, target: Object, at: int, ref: int) -> Any:
        place = (target.id, at)
        if place in self.open:
            return {"$ref": "cycle"}
        self.open.add(place)
        found = self.value(target, at, ref)
        self.open.remove(place)
        return found

    def collection(self, holder: Object, at: int, table: Type) -> Any:
        """A set is given as a map to `None`, and a hash table in the order of its keys."""
        seen.add(table.name)
        if table.name == "SetTable":
            return self.value(holder, at, table.fields["map"][1])
        if table.name == "DequeTable":
            items, ref = containers.deque(holder, at, self.types, table)
            return [self.value(holder, item, ref) for item in items]
        key_type, value_ref, entries = containers.entries(holder, at, self.types, table)
        found = {}
        for stored, value in entries:
            key = containers.key_of(key_type, stored)
            key = key.hex() if isinstance(key, bytes) else key
            found[key] = self.value(holder, value, value_ref) if value else None
        return dict(sorted(found.items())) if table.name == "MapTable" else found
