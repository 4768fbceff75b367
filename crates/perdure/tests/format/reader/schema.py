"""Recorded types."""

from dataclasses import dataclass, field
from enum import IntEnum

Code = IntEnum(
    "Code",
    "UNIT BOOL CHAR UNSIGNED SIGNED FLOAT STRING PTR BOX VEC COLLECTION ARRAY STRUCT ENUM OPAQUE "
    "BYTES ADDRESS",
    start=0,
)

# From each field's name to its offset and ref.
Fields = dict[str, tuple[int, int]]


@dataclass
class Type:
    size: int
    align: int
    code: Code
    inner: int = 0
    name: str = ""
    fields: Fields = field(default_factory=dict)
    tag_bytes: int = 0
    variants: dict[int, tuple[str, Fields]] = field(default_factory=dict)


def parse(encoded: bytes) -> list[Type]:
    rest = bytearray(encoded)

    def number() -> int:
        value = shift = 0
        while rest[0] & 0x80:
            value |= (rest.pop(0) & 0x7F) << shift
            shift += 7
        return value | rest.pop(0) << shift

    def text() -> str:
        return bytes(rest.pop(0) for _ in range(number())).decode()

    def fields() -> Fields:
        return {text(): (number(), number()) for _ in range(number())}

    def one_type() -> Type:
        found = Type(number(), number(), Code(number()))
        if Code.PTR <= found.code <= Code.ARRAY or found.code == Code.ADDRESS:
            found.inner = number()
        elif Code.STRUCT <= found.code <= Code.OPAQUE:
            found.name = text()
        if found.code == Code.STRUCT:
            found.fields = fields()
        elif found.code == Code.ENUM:
            found.tag_bytes = number()
            for _ in range(number()):
                name, tag = text(), number()
                found.variants[tag] = (name, fields())
        return found

    return [one_type() for _ in range(number())]
