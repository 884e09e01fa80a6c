"""Mixes channels to mono, also where one of a stereo pair is wired the wrong way round."""

from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from itertools import islice

import numpy as np

_INVERTED = -0.1  # the correlation of left and right; music mixed as usual is well above it
_SCANNED_BLOCKS = 200  # about ten minutes
_STRIDE = 16  # samples; enough for statistics


class Downmix:
    """Call it with each (samples, channels) block of a file in turn.

    The sum of an inverted pair lacks whatever is in the centre. Polarity is decided once for the file: when
    the channels oppose each other in the `opening` blocks, or later in all so far, `read_again` gives the
    blocks afresh, and the whole decides.
    """

    def __init__(
        self, read_again: Callable[[], Generator[np.ndarray, None, None]], opening: Iterable[np.ndarray]
    ) -> None:
        self._read_again = read_again
        self._covariance = np.zeros((2, 2))
        self._inverted = self._decide(sum(map(_covariance, opening), self._covariance))

    def __call__(self, channels: np.ndarray) -> np.ndarray:
        stereo = channels.shape[1] == 2
        if stereo and self._inverted is None:
            self._covariance += _covariance(channels)
            self._inverted = self._decide(self._covariance)
        first = channels[:, 0]
        mono = first.copy()
        for other in channels.T[1:]:
            (np.subtract if stereo and self._inverted else np.add)(mono, other, out=mono)
        mono /= channels.shape[1]
        # A passage whose polarity differs from the rest's would vanish.
        cancelled = stereo and np.ptp(mono[::_STRIDE]) < 0.1 * np.ptp(first[::_STRIDE])
        return first.copy() if cancelled else mono

    def _decide(self, heard: np.ndarray) -> bool | None:
        if not is_inverted(heard):
            return None
        total = np.zeros((2, 2))
        with closing(self._read_again()) as blocks:
            for block in islice(blocks, _SCANNED_BLOCKS):
                total += _covariance(block)
                # The opening is outweighed by music that is plainly in phase.
                if np.trace(total) > 10 * np.trace(heard) and total[0, 1] > 0.2 * np.trace(total):
                    break
        return is_inverted(total)


def _covariance(channels: np.ndarray) -> np.ndarray:
    if channels.shape[1] != 2:
        return np.zeros((2, 2))
    rows = np.array(channels[::_STRIDE].T, np.float64, order="C")
    rows -= rows.mean(axis=1, keepdims=True)
    return np.asarray(rows @ rows.T)


def is_inverted(covariance: np.ndarray) -> bool:
    """Measured against the mean power, so that crosstalk in a silent channel counts for nothing."""
    return bool(covariance[0, 1] < _INVERTED * np.trace(covariance) / 2)
