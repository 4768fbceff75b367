"""The store directory: its lock, its logs, and which objects exist."""

import fcntl
import struct
from collections.abc import Iterator
from pathlib import Path

from hashes import xxh3
from objects import LOW_40, Object, Refused, check_seal, number, require, seen

FLOCK = struct.Struct("hhqqi4x")


def patches(path: Path) -> Iterator[tuple[int, int, bytes]]:
    log, start = path.read_bytes() if path.exists() else b"", 64
    while start + 16 <= len(log):
        end = start + number(log, start + 8)
        is_whole = start + 16 <= end <= len(log)
        if not is_whole or number(log, start) != xxh3(log[start + 8 : end], number(log, 0)):
            return
        at = start + 16
        while at < end:
            length = number(log, at + 24)
            yield number(log, at, 16), number(log, at + 16), log[at + 32 : at + 32 + length]
            at += 32 + length + -length % 8
        start = end


class Files:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.control = (path / "control").open("rb") if (path / "control").exists() else None
        try:
            self.lock(fcntl.F_OFD_SETLK, fcntl.F_RDLCK, 0)
        except BlockingIOError:
            raise Refused("the store is being opened or closed: try again") from None
        require(not self.is_held(2), "the store is open: close it first")
        is_settled = not (path / "clients/board").exists()
        require(is_settled, "a daemon has left clients: open the store with Perdure first")
        meta = (path / "meta").read_bytes()
        check_seal(meta, b"PERDURES", 32)
        self.top = number(meta, 16, 16)
        # In the order that they are laid on, so that the last wins.
        self.patches = list(patches(path / "redo"))
        for log in path.glob("undo/*"):
            self.patches += reversed(list(patches(log)))
        self.objects: dict[int, Object | None] = {}

    def lock(self, command: int, kind: int, token: int) -> int:
        if self.control is None:
            return fcntl.F_UNLCK
        answer = fcntl.fcntl(self.control, command, FLOCK.pack(kind, 0, token, 1, 0))
        return int(FLOCK.unpack(answer)[0])

    def is_held(self, token: int) -> bool:
        return self.lock(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, token) != fcntl.F_UNLCK

    def close(self) -> None:
        if self.control is None:
            require(not (self.path / "control").exists(), "the store was opened meanwhile")
        else:
            self.control.close()

    def find(self, object_id: int) -> Object | None:
        if object_id not in self.objects:
            self.objects[object_id] = self.load(object_id)
        return self.objects[object_id]

    def get(self, object_id: int) -> Object:
        found = self.find(object_id)
        if found is None:
            raise Refused(f"no object {object_id:032x}")
        return found

    def by_id(self, holder: Object, pointer: int) -> tuple[Object, int]:
        """Follows a pointer that may not be late."""
        target = holder.foreign(pointer >> 40) if pointer >> 40 else holder.id
        if not isinstance(target, int):
            raise Refused("a pointer is late that should be by ID")
        return self.get(target), pointer & LOW_40

    def load(self, object_id: int) -> Object | None:
        is_volatile = object_id >> 127
        path = self.path / ("volatile" if is_volatile else "objects") / f"{object_id:032x}"
        if not path.exists():
            return None
        patched = bytearray(path.read_bytes())
        for target, at, patch in self.patches:
            if target == object_id and at + len(patch) <= len(patched):
                patched[at : at + len(patch)] = patch
        data = bytes(patched)
        try:
            check_seal(data, b"PERDUREO", 64)
            require(number(data, 16, 16) == object_id, "wrong ID")
        except Refused:
            if is_volatile:
                return None
            raise
        if self.has_ended(number(data, 40), number(data, 48, 16)):
            return None
        require(data[72:80] in (b"live....", b"unborn..", b"deleted."), "wrong state")
        return Object(data) if data[72:80] == b"live...." else None

    def has_ended(self, tie: int, target: int) -> bool:
        seen.add(f"tie {tie}")
        if tie == 1:
            boot = Path("/proc/sys/kernel/random/boot_id").read_text()
            return target != int(boot.replace("-", ""), 16)
        return tie == 2 and not self.is_held(target)
