"""File-system volumes, as docs/format-volumes.md has them."""

import stat
import struct
from collections.abc import Iterator
from typing import Any

from files import Files
from hashes import xxh3
from objects import Object, number, require

TAIL, BLOCK, LANE_LOG, ROOT = 8192, 4096, 16384, 48
BRANCH, UNWRITTEN = 1 << 31, 1 << 30
INODE = struct.Struct("<HBBIIIIIQqqqII")
NAME = struct.Struct("<IIIBB50s")


def synced_lines(head: bytes) -> Iterator[tuple[int, bytes]]:
    at = TAIL + 512
    while (count := number(head, at + 8) if at + 16 <= len(head) else 0) != 0:
        end, lines = at + 16 + 68 * count, at + 16 + 4 * count
        if end > len(head) or number(head, at) != xxh3(head[at + 8 : end], number(head, TAIL) ^ at):
            return
        for index in range(count):
            yield number(head, at + 16 + 4 * index, 4), head[lines + 64 * index :][:64]
        at = end


class Volume:
    def __init__(self, store: Files, head: Object) -> None:
        root = head.root_of("FsVolume")
        parts = [store.by_id(head, head.number(root + at))[0] for at in (0, 8)]
        folded = (parts[1].id >> 64 ^ parts[1].id % 2**64) >> 4
        require(not store.is_held(2**58 + folded % 2**58), "a volume is in use")
        paths = [store.path / f"objects/{part.id:032x}" for part in (head, *parts)]
        log, self.lines, self.blocks = (path.read_bytes() for path in paths)
        start = self.lines[TAIL:]
        is_sound = start[:8] == b"volume\x01\0" and number(start, 24) == xxh3(start[:24], 0)
        require(is_sound, "a superblock is broken")
        self.seed, lanes = number(start, 8), number(start, 16)
        self.first_line = TAIL + BLOCK + lanes * LANE_LOG
        self.logged = dict(synced_lines(log))
        for lane in (start[BLOCK + LANE_LOG * lane :] for lane in range(lanes)):
            for index in range(number(lane, 0)):
                self.logged[number(lane, 64 + 8 * index)] = lane[2048 + 64 * index :][:64]

    def line(self, line: int) -> bytes:
        stored = self.lines[self.first_line + 64 * line :][:64].ljust(64, b"\0")
        return self.logged.get(line, stored)

    def taken(self, line: int) -> bytes:
        require(number(self.line(line - line % 512), 0, 64) >> line % 512 & 1, "a line is free")
        return self.line(line)

    def text(self, line: int, length: int) -> bytes:
        if length <= 0:
            return b""
        piece = self.taken(line)
        return piece[4:][:length] + self.text(number(piece, 0, 4), length - 60)

    def names(self, table: int, prefix: str = "") -> Iterator[tuple[str, int, int]]:
        words = struct.unpack("<16I", self.taken(table & ~BRANCH)) if table else ()
        if table & BRANCH:
            for digit, child in enumerate(words):
                yield from self.names(child, f"{prefix}{digit:x}")
            return
        for line, hashed in zip(words[::2], words[1::2], strict=True):
            if line:
                rest, target, detail, _, length, start = NAME.unpack(self.taken(line))
                name = start[:length] + self.text(rest, length - 50)
                is_placed = f"{hashed:08x}".startswith(prefix)
                require(is_placed and hashed == xxh3(name, self.seed) >> 32, "a name is misplaced")
                yield name.decode(), target, detail

    def written(self, pointer: int, height: int, first: int) -> Iterator[tuple[int, bytes]]:
        if pointer and height:
            for at, child in enumerate(struct.unpack("<16I", self.taken(pointer))):
                yield from self.written(child, height - 1, first + at * 16 ** (height - 1))
        elif pointer and not pointer & UNWRITTEN:
            bitmap = number(self.line(pointer // 512 * 64 + 1), 0, 64)
            require(bitmap >> pointer % 512 & 1, "a block is free")
            yield first * BLOCK, self.blocks[TAIL + pointer * BLOCK :][:BLOCK]

    def file(self, line: int) -> dict[str, Any]:
        mode, shape, _, _, links, uid, gid, content, size, *rest = INODE.unpack(self.line(line))
        _, modified, _, _, attributes = rest
        held: Any = size
        if stat.S_ISDIR(mode):
            held = {name: self.file(inode) for name, inode, _ in self.names(content)}
        elif stat.S_ISLNK(mode):
            held = self.text(content, size).decode()
        elif stat.S_ISREG(mode):
            blocks = ((at, data) for at, data in self.written(content, shape & 15, 0) if at < size)
            held = [size, {str(at): data[: size - at].decode().strip("\0") for at, data in blocks}]
        values = {name: self.text(*text).decode() for name, *text in self.names(attributes)}
        return {"is": [mode, links, uid, gid, modified], "attributes": values, "holds": held}


def contents(store: Files, head: Object) -> Any:
    return Volume(store, head).file(ROOT)
