"""The dot products of every row of one matrix with every row of another, exact on 7-bit values."""

import numpy as np
from numba import njit

from samesong.alignment.simd import LANES, aligned, dot4, load, round_up, splat, store, to_float

LEVELS = 127

_ROWS = 4
_PANEL = 3 * LANES  # columns; with _ROWS, the sums fill the registers of the narrowest processor


def as_words(values: np.ndarray) -> np.ndarray:
    """(rows, words) int32 of (rows, width) bytes from 0 to LEVELS, four to a word, padded with zeros."""
    n, width = values.shape
    padded = np.zeros((round_up(n, _PANEL), round_up(width, 4)), np.uint8)
    padded[:n, :width] = values
    return padded.view(np.int32)


def as_panels(words: np.ndarray) -> np.ndarray:
    """(panels, words, _PANEL): the order in which `products` reads its second matrix."""
    panels: np.ndarray = aligned(words.size, np.int32).reshape(-1, words.shape[1], _PANEL)
    panels[:] = words.reshape(-1, _PANEL, words.shape[1]).transpose(0, 2, 1)
    return panels


@njit(nogil=True, cache=True)
def products(words: np.ndarray, n: int, first: int, panels: np.ndarray) -> np.ndarray:
    """float32, padded, for the first `n` rows of `words`, each read from its word `first` on."""
    count, width, _ = panels.shape
    n, stride = round_up(n, _ROWS), count * _PANEL
    found = aligned(n * stride, np.float32).reshape(n, stride)
    zero = splat(np.int32(0))
    for panel in range(count):
        for i in range(0, n, _ROWS):
            a = b = c = d = (zero, zero, zero)
            for k in range(width):
                at = (panel * width + k) * _PANEL
                theirs = load(panels, at), load(panels, at + LANES), load(panels, at + 2 * LANES)
                word = np.uint64(first + k)  # unsigned, which spares the test for a negative index
                a, b = _grown(a, words[i, word], theirs), _grown(b, words[i + 1, word], theirs)
                c, d = _grown(c, words[i + 2, word], theirs), _grown(d, words[i + 3, word], theirs)
            for row, sums in enumerate((a, b, c, d)):
                for part in range(3):
                    store(found, (i + row) * stride + panel * _PANEL + part * LANES, to_float(sums[part]))
    return found


@njit(nogil=True, cache=True, inline="always")
def _grown(sums: tuple[object, ...], word: int, theirs: tuple[object, ...]) -> tuple[object, ...]:
    ours = splat(word)
    return dot4(sums[0], theirs[0], ours), dot4(sums[1], theirs[1], ours), dot4(sums[2], theirs[2], ours)
