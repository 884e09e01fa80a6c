"""Settles ties in a ranking."""

import zlib


def tie_break(id: str) -> int:
    """Two hashes of the id, which owe nothing to labels or to the order of arrival."""
    data = id.encode(errors="replace")
    return zlib.crc32(data) << 32 | zlib.adler32(data)
