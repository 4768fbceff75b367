"""One object: its header, heap and tables, each checked against all that the format promises."""

import schema
from hashes import MASK, mix, sip, xxh3

LOW_40 = (1 << 40) - 1

# The parts of the format that were met, so that a test can tell what a store leaves out.
seen: set[str] = set()


class Refused(Exception):
    pass


def require(holds: object, complaint: str) -> None:
    if not holds:
        raise Refused(complaint)


def number(data: bytes, at: int, size: int = 8) -> int:
    require(at + size <= len(data), f"offset {at} is past the end")
    return int.from_bytes(data[at : at + size], "little")


def check_seal(data: bytes, magic: bytes, checksum_at: int) -> None:
    require(data[:8] == magic, "wrong magic number")
    require(number(data, 8, 4) == 1, "unknown version")
    require(number(data, checksum_at) == xxh3(data[:checksum_at], 0), "wrong header checksum")
    require(number(data, 12, 4) == 0, "unknown feature")


class Object:
    def __init__(self, data: bytes) -> None:
        size = number(data, 96)
        require(0 < size <= len(data) and size % 4096 == 0, "wrong size")
        self.data = data[:size]
        self.id, self.seed, self.root = self.number(16, 16), self.number(32), self.number(120)
        self.owner = self.number(48, 16) if self.number(40) == 3 else None
        self.is_apart = self.number(200) == 1
        require(not self.number(200) or (self.is_apart and self.owner), "wrongly marked as apart")
        self.check_sum()
        self.allocations: set[int] = set()
        # From each taken slot of a run to its type number.
        self.run_slots: dict[int, int] = {}
        self.walk_heap()
        self.check_chains()
        if self.number(184):
            seen.add("frozen")
        if self.is_apart:
            seen.add("apart")

    def number(self, at: int, size: int = 8) -> int:
        return number(self.data, at, size)

    def words(self, at: int, count: int) -> list[int]:
        return [self.number(at + 8 * index) for index in range(count)]

    def slice(self, at: int, size: int) -> bytes:
        require(at + size <= len(self.data), f"offset {at} is past the end")
        return self.data[at : at + size]

    def check_sum(self) -> None:
        seen.add(self.slice(80, 8).decode())
        if self.slice(80, 8) != b"no sum..":
            offsets = (at for at in range(0, len(self.data), 8) if at not in (72, 80, 88))
            total = sum(mix(mix(self.number(at)) * (at | 1) & MASK) for at in offsets)
            require(total & MASK == self.number(88), "wrong content sum")

    def walk_heap(self) -> None:
        at, previous = 768, 0
        lists: dict[int, set[int]] = {256 + 8 * index: set() for index in range(64)}
        while at < self.number(104):
            first, second = self.words(at, 2)
            size, kind = first & LOW_40, first >> 40 & 0xFF
            require(second == previous | mix(at ^ self.seed) & ~LOW_40, "wrong extent tag")
            require(size >= 32 and size % 16 == 0 and 1 <= kind <= 4, "wrong extent")
            seen.add(f"extent {kind}")
            if kind == 1:
                power = size.bit_length() - 1
                small_bin = 4 * (power - 5) + (size >> (power - 2) & 3)
                lists[256 + 8 * (small_bin if power < 17 else min(power + 31, 63))].add(at)
            elif kind == 2:
                self.allocations.add(at + 16)
            elif kind == 4:
                self.add_run(at, size, first >> 48)
            else:
                require(at % 4096 == 0 and at >= 8192 and size in (4096, 4112), "wrong slab")
                slot_bytes, taken = self.number(at + 32), self.number(at + 64, 64)
                slots = (slot for slot in range(3968 // slot_bytes) if taken >> slot & 1)
                self.allocations.update(at + 128 + slot * slot_bytes for slot in slots)
                if taken != (1 << 512) - 1:
                    head = self.type_entry(first >> 48)[2] + slot_bytes - 8
                    lists.setdefault(head, set()).add(at)
            at, previous = at + size, size
        require([at, previous] == self.words(104, 2), "wrong top")
        bin_map = sum(1 << index for index in range(64) if lists[256 + 8 * index])
        require(bin_map == self.number(248), "wrong map of bins")
        for head, members in lists.items():
            at, previous = self.number(head), 0
            while at in members and self.number(at + 24) == previous:
                members.remove(at)
                at, previous = self.number(at + 16), at
            require(at == 0 and not members, "wrong list of free room")

    def add_run(self, at: int, size: int, type_number: int) -> None:
        slot_bytes, count = self.words(at + 16, 2)
        marks, slots = self.slice(at + 32, count), (at + 32 + count + 63) // 64 * 64
        require(slots + count * slot_bytes <= at + size and max(marks) <= 1, "wrong run")
        taken = (slots + slot * slot_bytes for slot in range(count) if marks[slot])
        self.run_slots.update(dict.fromkeys(taken, type_number))

    def allocated(self, at: int) -> int:
        require(at in self.allocations, f"no allocation starts at {at}")
        return at

    def type_entry(self, type_number: int) -> list[int]:
        require(1 <= type_number <= self.number(168), "no such type")
        return self.words(self.number(160) + 24 * (type_number - 1), 3)

    def types(self, type_number: int) -> list[schema.Type]:
        at, size, _ = self.type_entry(type_number)
        return schema.parse(self.slice(at, size))

    def root_schema(self) -> list[schema.Type]:
        return self.types(self.number(128))

    def root_of(self, name: str) -> int:
        require(self.root and self.root_schema()[0].name == name, f"a root is no {name}")
        return self.allocated(self.root)

    def vector(self, at: int, item_bytes: int) -> range:
        """The offsets of a vector's items."""
        items, length, capacity = self.words(at, 3)
        require(length <= capacity and (not capacity or self.allocated(items)), "wrong vector")
        return range(items, items + length * item_bytes, item_bytes)

    def string(self, at: int) -> bytes:
        return self.slice(at, self.data[at + 15]) or self.slice(*self.words(at, 2))

    def entry(self, index: int) -> int:
        require(1 <= index <= self.number(144), "no such foreign object")
        return self.number(136) + 32 * (index - 1)

    def foreign(self, index: int) -> int | tuple[str, str]:
        """An ID, or a resolver and a name."""
        at = self.entry(index)
        seen.update([f"foreign {self.data[at + 24]}", f"rights {self.data[at + 25]}"])
        if self.data[at + 24] != 2:
            return self.number(at, 16)
        text, first, second = self.number(at), self.number(at + 8, 4), self.number(at + 12, 4)
        return self.slice(text, first).decode(), self.slice(text + first, second).decode()

    def check_chains(self) -> None:
        table, count, capacity = self.words(136, 3)
        free = {index for index in range(1, count + 1) if self.data[self.entry(index) + 24] == 4}
        for index in set(range(1, count + 1)) - free:
            target = self.foreign(index)
            if isinstance(target, int):
                hashed = mix(mix(target & MASK ^ self.seed) ^ target >> 64)
            else:
                hashed = sip(target[1].encode(), self.seed)
            found, above = (
                self.number(table + 32 * capacity + 4 * (hashed % capacity), 4),
                count + 1,
            )
            while index < found < above:
                found, above = self.number(self.entry(found) + 16, 4), found
            require(found == index, "a foreign object is not in its chain")
        index = self.number(240)
        while index in free:
            seen.add("foreign 4")
            free.remove(index)
            index = self.number(self.entry(index) + 16, 4)
        require(index == 0 and not free, "wrong list of free entries")
