"""The pages of an Ogg file. FFmpeg stops, without a word, where a chained stream changes its format."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import BinaryIO

_PAGE = re.compile(rb"OggS\0([\0-\7])")
_FIRST, _LAST = 2, 4  # flags of a stream's pages
_CHUNK = 1 << 20


def links(file: BinaryIO) -> list[tuple[int, int | None]]:
    """Where each stream of a chain starts and ends, in bytes."""
    starts = [at for (_, before), (at, flags) in pairwise(_pages(file)) if flags & ~before & _FIRST]
    return list(zip([0, *starts], [*starts, None], strict=True))


def breaks_off(file: BinaryIO) -> bool:
    """Whether the last page is incomplete, or does not end its stream."""
    start, flags = max(_pages(file), default=(0, 0))
    file.seek(start + 26)
    count = file.read(1)
    lengths = file.read(int.from_bytes(count))
    whole = count and len(lengths) == count[0] and len(file.read(sum(lengths))) == sum(lengths)
    return not (whole and flags & _LAST)


def _pages(file: BinaryIO) -> Iterator[tuple[int, int]]:
    """The position and flags of each."""
    start = file.seek(0)
    while chunk := file.read(_CHUNK + 5):
        yield from ((start + page.start(), page[1][0]) for page in _PAGE.finditer(chunk))
        start = file.seek(start + _CHUNK)
