"""The tables of SQL."""

import base64
import itertools
import math
import struct
from typing import Any

import containers
from objects import Object, require
from schema import Type

Cell = None | int | float | str | bytes


def cells(holder: Object, at: int, count: int) -> list[Cell]:
    bounds = [holder.number(at + 8 + 4 * column, 4) for column in range(count + 1)]
    require(bounds[0] == 12 + 4 * count, "a row's cells start in the wrong place")
    row: list[Cell] = []
    for before, bound in itertools.pairwise(bounds):
        start, end = before % (1 << 29), bound % (1 << 29)
        data = holder.slice(at + start, end - start)
        match bound >> 29:
            case 0:
                row.append(None)
            case 1:
                row.append(int.from_bytes(data, "little", signed=True))
            case 2:
                row.append(struct.unpack("<d", data)[0])
            case 3:
                require(data.find(0) == len(data) - 1, "text must end at its first zero")
                row.append(data[:-1].decode())
            case kind:
                row.append(data.decode() if kind == 5 else data)
    return row


def key_part(cell: Cell, collation: int, is_descending: int) -> bytes:
    if cell is None:
        part = b"\1"
    elif isinstance(cell, int | float):
        floor = float(cell) if float(cell) <= cell else math.nextafter(float(cell), -math.inf)
        bits = int.from_bytes(struct.pack(">d", floor + 0.0), "big")
        bits ^= (1 << 64) - 1 if bits >> 63 else 1 << 63
        rest = cell - int(floor) if isinstance(cell, int) else 0
        part = b"\2" + bits.to_bytes(8, "big") + rest.to_bytes(2, "big")
    else:
        data = cell if isinstance(cell, bytes) else cell.encode()
        if isinstance(cell, str) and collation == 1:
            data = data.split(b"\0")[0].lower().ljust(len(data), b"\0")
        elif isinstance(cell, str) and collation == 2:
            data = data.rstrip(b" ")
        kind = b"\4" if isinstance(cell, bytes) else b"\3"
        part = kind + data.replace(b"\0", b"\0\xff") + b"\0\0"
    return bytes(255 - byte for byte in part) if is_descending else part


def contents(holder: Object) -> Any:
    """The rows, as `get` prints them. Every index must hold just the keys that they call for."""
    types = holder.root_schema()

    def tree(at: int, of: Type, field: str) -> dict[bytes, int]:
        offset, ref = of.fields[field]
        entries = containers.entries(holder, at + offset, types, types[types[ref].inner])[2]
        for key, place in entries:
            rowid = key if field == "rows" else holder.slice(place + 8, 8)
            require(rowid == holder.slice(holder.number(place), 8), "a key has another's row")
        return {key: holder.allocated(holder.number(place)) for key, place in entries}

    columns = [holder.string(at).decode() for at in holder.vector(holder.root + 48, 40)]
    places = tree(holder.root, types[0], "rows").values()
    rows = {at: cells(holder, at, len(columns)) for at in places}
    index_type = types[types[types[0].fields["indexes"][1]].inner]
    for index in holder.vector(holder.root + 24, 72):
        parts = [struct.unpack("<IBB", holder.slice(at, 6)) for at in holder.vector(index + 24, 8)]
        expected = {}
        for at, row in rows.items():
            key = b"".join(key_part(row[column], *order) for column, *order in parts)
            if not holder.data[index + 64] or any(row[part[0]] is None for part in parts):
                key += (holder.number(at) ^ 1 << 63).to_bytes(8, "big")
            expected[key] = at
        require(tree(index, index_type, "entries") == expected, "an index has the wrong keys")

    def shown(cell: Cell) -> Any:
        return {"$bytes": base64.b64encode(cell).decode()} if isinstance(cell, bytes) else cell

    return [dict(zip(columns, map(shown, row), strict=True)) for row in rows.values()]
