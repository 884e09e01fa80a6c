"""Draws pairs of corresponding windows from a corpus, each distorted in its own way."""

from typing import NamedTuple

import numpy as np
from numba import njit

from samesong.features.segments import LENGTH
from samesong.features.tonal import BANDS, VALUES, unpack
from training.corpus import Corpus

# Shares of a batch.
KINDS = {"hymns": 0.2, "two arrangements": 0.46, "one arrangement": 0.31, "one recording": 0.03}

_TIMES = np.arange(LENGTH) - (LENGTH - 1) / 2
_JITTER = 4.5  # frames, each way
_TEMPO_ERROR = 0.08  # the deviation of the log tempo between the two windows
_CLIPS = 0.08  # the share of windows that are cut short
_OTHER_MUSIC = 0.4  # the most that is mixed in, on average over the bands
_NOISE = 0.09
_LOST_BANDS = (0.02, 0.01, 0.04, 0.06)  # how often each band is left out. Precomputed chroma has no bass.


class Batch(NamedTuple):
    """Window i goes with window i + len(works), which is `semitones[i]` higher."""

    windows: np.ndarray
    semitones: np.ndarray
    works: np.ndarray
    kinds: np.ndarray  # places in KINDS


class Sampler:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._values = np.concatenate([unpack(one).astype(np.int8) for one in corpus.performances()]).reshape(
            -1, VALUES
        )
        noise = np.random.default_rng(0).normal(0, 20, (1 << 16, BANDS, 12))
        self._noise = (noise - noise.mean(axis=2, keepdims=True)).astype(np.int8).reshape(-1, VALUES)
        works, self._pools = corpus.works[corpus.moments[:, 0].astype(int)], []
        kinds = np.where(works < 0, 0, 2 - corpus.moments[:, 6])
        for kind in range(len(KINDS)):
            rows = np.flatnonzero(kinds == kind)
            _, work, counts = np.unique(works[rows], return_inverse=True, return_counts=True)
            odds = np.cumsum(counts[work] ** -0.7)  # a work with many arrangements is drawn a little more
            self._pools.append((rows, odds / odds.max(initial=1)))

    def draw(self, pairs: int, rng: np.random.Generator) -> Batch:
        shares = np.array(list(KINDS.values())) * [len(rows) > 0 for rows, _ in self._pools]
        counts = rng.multinomial(pairs, shares / shares.sum())
        rows = [
            rows[np.searchsorted(odds, rng.random(n))]
            for (rows, odds), n in zip(self._pools, counts, strict=True)
        ]
        moments, size = self._corpus.moments[np.concatenate(rows)].astype(float), (2 * pairs, 1)
        played = moments[:, :2].T.astype(int).reshape(size)
        first, last = self._corpus.edges[played], self._corpus.edges[played + 1] - 1
        tempo = np.exp(rng.normal(0, 0.15, pairs))
        apart = np.sqrt(moments[:, 4] * np.exp(rng.normal(0, _TEMPO_ERROR, pairs)))
        centres = first + (moments[:, 2:4].T + rng.uniform(-3, 3, pairs)).reshape(size)
        centres += rng.uniform(-_JITTER, _JITTER, size)
        rubato = rng.normal(0, 1, size) * np.sin(
            _TIMES * rng.uniform(0.05, 0.2, size) + rng.uniform(0, 7, size)
        )
        positions = centres + np.r_[tempo / apart, tempo * apart][:, None] * _TIMES + rubato
        before, after = LENGTH * np.where(rng.random(size) < _CLIPS, rng.uniform(0.12, 0.5, (2, *size)), 1)
        heard = (positions >= np.maximum(first, centres - before)) & (
            positions < np.minimum(last, centres + after)
        )
        windows = np.zeros((2 * pairs, LENGTH, VALUES), np.float32)
        _add(windows, self._values, positions, heard, np.ones((2 * pairs, VALUES), np.float32))
        for source, most in ((self._values, _OTHER_MUSIC), (self._noise, _NOISE)):
            anywhere = rng.uniform(LENGTH, len(source) - LENGTH, size) + _TIMES * rng.uniform(0.3, 1.4, size)
            gains = most * rng.random(size) * rng.uniform(0, 2, (2 * pairs, BANDS)) * [0.6, 1, 1.3, 1]
            _add(windows, source, anywhere, heard, gains.repeat(12, axis=1).astype(np.float32))
        lost = rng.random((2 * pairs, 1, BANDS)) < _LOST_BANDS
        windows *= ~lost.repeat(12, axis=2)
        works = self._corpus.works[played[:pairs, 0]]
        return Batch(windows, moments[:, 5].astype(int), works, np.repeat(np.arange(len(KINDS)), counts))


@njit(cache=True, fastmath=True)
def _add(
    windows: np.ndarray, source: np.ndarray, positions: np.ndarray, heard: np.ndarray, gains: np.ndarray
) -> None:
    """Add the source's frames at the positions, by linear interpolation."""
    for window in range(len(windows)):
        for sample in range(LENGTH):
            if heard[window, sample]:
                whole = int(positions[window, sample])
                part = np.float32(positions[window, sample] - whole)
                for at in range(VALUES):
                    before, after = np.float32(source[whole, at]), np.float32(source[whole + 1, at])
                    windows[window, sample, at] += gains[window, at] * (before + part * (after - before))
