"""Native pointers."""

from files import Files
from hashes import MASK
from objects import Object, Refused, require, seen


def follow(store: Files, piece: Object, address: int) -> tuple[Object, int] | None:
    if (address + 65536) & MASK < 2 * 65536:
        seen.add("pointer to nowhere")
        return None
    head, generation = store.get(piece.owner or 0), piece.number(piece.root_of("PoolPiece"))
    layouts = head.vector(head.root_of("Pool") + 8, 32)
    matching = [layout for layout in layouts if head.number(layout) == generation]
    require(len(matching) == 1, "a piece has no layout")
    seen.add("current layout" if matching[0] == layouts[-1] else "earlier layout")
    for place in head.vector(matching[0] + 8, 32):
        to_pool, to_piece, start, size = head.words(place, 4)
        if start <= address < start + size:
            pool, target = store.by_id(head, to_pool)[0], store.by_id(head, to_piece)[0]
            require(target.owner == pool.id and target.number(104) < size, "wrong place")
            if pool is not head:
                seen.add("linked pool")
            return target, address - start
    raise Refused(f"{address:#x} is in no piece")
