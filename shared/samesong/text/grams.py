"""The short stretches of skeleton that lyrics are compared by."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from samesong.text.spelling import BREAK, skeleton, spell, sung

_GRAM_LENGTH = 7  # characters of skeleton: two or three words
_MAX_CHARACTERS = 200_000  # of one text, so that positions fit their bits
_POSITION_BITS = 24
_SIEVE_BITS = 16
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Grams(NamedTuple):
    """The distinct grams of several texts. Those of text i lie from `bounds[i]` to `bounds[i + 1]`."""

    codes: np.ndarray  # 40-bit hashes, sorted within each text
    positions: np.ndarray  # where each first occurs
    bounds: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Grams":
        letters = skeleton(spell(sung(text[:_MAX_CHARACTERS]) for text in texts))
        keys = _rolling_hash(letters) >> _POSITION_BITS << _POSITION_BITS
        order = np.arange(len(keys), dtype=np.uint64)
        first = np.zeros(len(keys), bool)
        breaks = np.flatnonzero(letters == BREAK)
        for before, after in pairwise(breaks.tolist()):
            start, stop = before + 2, after - _GRAM_LENGTH  # a space stands on either side of a break
            if start < stop:
                own = keys[start:stop]
                own |= order[: len(own)]
                own.sort()
                first[start:stop] = True
                first[start + 1 : stop] = (own[1:] ^ own[:-1]) >= 1 << _POSITION_BITS
        kept = np.flatnonzero(first)
        keys = keys[kept]
        return cls(keys >> _POSITION_BITS, keys & (1 << _POSITION_BITS) - 1, np.searchsorted(kept, breaks))

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.bounds)


def shared_in_order(one: Grams, many: Grams, floor: int) -> np.ndarray:
    """For each of `many`, how many grams past `floor` it shares with a single text, in the same order."""
    sieve = np.zeros(1 << _SIEVE_BITS, bool)  # spares most grams the binary search
    sieve[one.codes.astype(np.uint16)] = True
    theirs = np.flatnonzero(sieve.take(many.codes.astype(np.uint16)))
    mine = np.searchsorted(one.codes[:-1], many.codes[theirs])
    found = one.codes[mine] == many.codes[theirs]
    mine, theirs = mine[found], theirs[found]
    my_positions, their_positions = one.positions[mine], many.positions[theirs]

    shared = np.zeros(len(many.sizes), int)
    for text, (start, stop) in enumerate(pairwise(np.searchsorted(theirs, many.bounds).tolist())):
        if stop - start > floor:
            met = their_positions[start:stop][my_positions[start:stop].argsort()]
            shared[text] = max(_longest_increasing_subsequence(met.tolist()) - floor, 0)
    return shared


def _rolling_hash(letters: np.ndarray) -> np.ndarray:
    """A hash of the gram that starts at each place. Its high bits are the good ones."""
    wide = letters.astype(np.uint64)
    codes = np.zeros(max(len(wide) - _GRAM_LENGTH + 1, 0), np.uint64)
    for offset in range(_GRAM_LENGTH):
        codes += wide[offset : offset + len(codes)]
        codes *= _MIX
    return codes


def _longest_increasing_subsequence(values: list[int]) -> int:
    """The length of the longest increasing subsequence, by patience sorting."""
    tops: list[int] = []
    for value in values:
        if not tops or value > tops[-1]:
            tops.append(value)
        else:
            tops[bisect_left(tops, value)] = value
    return len(tops)
