"""Term hashes: scikit-learn's MurmurHash3, so that no vocabulary is kept and shards agree."""

import struct
from collections.abc import Iterable

_MASK = 0xFFFFFFFF


def hash_strings(strings: Iterable[str], *, bulk: bool = False) -> list[int]:
    """The uint32 hash of each string.

    Importing scikit-learn takes about as long as a whole query may, so only `bulk` work calls it.
    The rest gets the same values from plain Python.
    """
    keys = [string.encode(errors="replace") for string in strings]
    if bulk:
        from sklearn.utils import murmurhash3_32

        return [murmurhash3_32(key, 0, True) for key in keys]
    return [_murmurhash(key) for key in keys]


def _murmurhash(key: bytes) -> int:
    """Austin Appleby's MurmurHash3_x86_32, with seed 0."""
    whole = len(key) // 4
    state: int = 0
    for i, block in enumerate(struct.unpack_from(f"<{whole + 1}I", key + bytes(4))):
        block = block * 0xCC9E2D51 & _MASK
        state ^= (block << 15 | block >> 17) * 0x1B873593 & _MASK
        if i < whole:
            state = ((state << 13 | state >> 19) * 5 + 0xE6546B64) & _MASK
    state ^= len(key)
    state = (state ^ state >> 16) * 0x85EBCA6B & _MASK
    state = (state ^ state >> 13) * 0xC2B2AE35 & _MASK
    return state ^ state >> 16
