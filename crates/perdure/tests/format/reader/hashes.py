"""The three functions of the format."""

import xxhash  # type: ignore[import-not-found, unused-ignore]

MASK = (1 << 64) - 1


def xxh3(data: bytes, seed: int) -> int:
    return int(xxhash.xxh3_64_intdigest(data, seed))


def mix(word: int) -> int:
    word = (word ^ word >> 32) * 0x9E3779B97F4A7C15 & MASK
    return word ^ word >> 29


def rotate_left(word: int, bits: int) -> int:
    return (word << bits | word >> (64 - bits)) & MASK


def sip(data: bytes, seed: int) -> int:
    """SipHash-1-3 with the key (seed, 0)."""
    start = b"somepseudorandomlygeneratedbytes"
    state = [int.from_bytes(start[8 * at :][:8], "big") ^ (seed, 0)[at % 2] for at in range(4)]

    def stir() -> None:
        for one, other, bits in ((0, 1, 13), (2, 3, 16), (0, 3, 21), (2, 1, 17)):
            state[one] = (state[one] + state[other]) & MASK
            state[other] = rotate_left(state[other], bits) ^ state[one]
            if other == 1:
                state[one] = rotate_left(state[one], 32)

    padded = data + bytes(7 - len(data) % 8) + bytes([len(data) % 256])
    for at in range(0, len(padded), 8):
        word = int.from_bytes(padded[at : at + 8], "little")
        state[3] ^= word
        stir()
        state[0] ^= word
    state[2] ^= 0xFF
    for _ in range(3):
        stir()
    return state[0] ^ state[1] ^ state[2] ^ state[3]
