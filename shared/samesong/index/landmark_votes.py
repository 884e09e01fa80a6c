"""Counts the landmarks that each track of a segment shares with a query."""

from collections.abc import Iterable, Iterator

import numpy as np
from numba import njit

from samesong.features.landmarks import TIME_BITS

MIN_VOTES = 4

_TIMES = 2**TIME_BITS  # one bit of a uint64 for each
_COMMONEST = 2**16  # postings of a hash that is still read: 1,024 copies of a loop that has it at every time


def count_votes(
    landmarks: np.ndarray, segments: Iterable[tuple[np.ndarray, ...]]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each segment, the slots of the live tracks with `MIN_VOTES` or more, and their votes."""
    hashes, which = np.unique(landmarks >> TIME_BITS, return_inverse=True)
    offsets = np.zeros(len(hashes), np.uint64)
    for slack in (0, 1):  # the two sides' steps of time do not line up
        bits = (slack - landmarks.astype(np.int64)) % _TIMES
        np.bitwise_or.at(offsets, which, np.uint64(1) << bits.astype(np.uint64))
    for postings, starts, slots, live in segments:
        rows, votes = _votes(postings, starts, (len(slots) - 1).bit_length(), hashes, offsets)
        kept = live[rows] & (votes >= MIN_VOTES)
        yield slots[rows[kept]], votes[kept]


@njit(nogil=True, cache=True)
def _votes(
    postings: np.ndarray, starts: np.ndarray, bits: int, hashes: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows that have enough postings of the hashes, and each one's most votes for one offset.

    `offsets` has a bit for each offset that a hash votes for where the track has it at time 0.
    """
    spans, row_mask = _spans(postings, starts, bits, hashes), (1 << bits) - 1
    hits, rows = np.zeros(1 << bits, np.int32), np.empty(1 << bits, np.int32)
    count = 0
    for start, end in spans:
        for posting in postings[start:end]:
            hits[posting & row_mask] += 1
            if hits[posting & row_mask] == MIN_VOTES:
                rows[count] = posting & row_mask
                count += 1
    places = np.full(1 << bits, -1, np.int32)
    for place in range(count):
        places[rows[place]] = place

    votes, pending = np.zeros((count, _TIMES), np.int32), np.zeros(count, np.uint64)
    for at in range(len(hashes)):
        found = postings[spans[at, 0] : spans[at, 1]]
        for posting in found:
            place = places[posting & row_mask]
            if place >= 0:
                time = (posting >> bits) % _TIMES
                pending[place] |= offsets[at] << np.uint64(time) | offsets[at] >> np.uint64(-time % _TIMES)
        # A hash votes once for an offset, however often it repeats.
        for posting in found:
            place = places[posting & row_mask]
            if place >= 0 and pending[place]:
                for offset in range(_TIMES):
                    votes[place, offset] += pending[place] >> np.uint64(offset) & np.uint64(1)
                pending[place] = 0
    most = np.empty(count, np.float32)
    for place in range(count):
        most[place] = votes[place].max()
    return rows[:count], most


@njit(nogil=True, cache=True)
def _spans(postings: np.ndarray, starts: np.ndarray, bits: int, hashes: np.ndarray) -> np.ndarray:
    """(hashes, 2): where each one's postings start and end. A hash that is too common has none."""
    lowest = hashes.astype(np.int64) << TIME_BITS + bits
    spans = np.empty((len(hashes), 2), np.int64)
    for at in range(len(hashes)):
        spans[at, 0], spans[at, 1] = starts[lowest[at] >> 32], starts[(lowest[at] >> 32) + 1]
    lowest &= 0xFFFFFFFF
    # The binary searches advance together and without branches, so that their cache misses overlap.
    firsts, sizes = spans[:, 0].copy(), spans[:, 1] - spans[:, 0]
    while len(sizes) and sizes.max() > 0:
        for at in range(len(hashes)):
            half = sizes[at] >> 1
            below = (postings[min(firsts[at] + half, len(postings) - 1)] < lowest[at]) & (sizes[at] > 0)
            firsts[at] += below * (sizes[at] - half)
            sizes[at] = half
    for at in range(len(hashes)):
        start, end, beyond = firsts[at], firsts[at], lowest[at] + (_TIMES << bits)
        if start + _COMMONEST >= spans[at, 1] or postings[start + _COMMONEST] >= beyond:
            while end < spans[at, 1] and postings[end] < beyond:
                end += 1
        spans[at, 0], spans[at, 1] = start, end
    return spans
