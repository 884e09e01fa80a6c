"""Cuts a file into the windows that get transcribed."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from samesong._util.inputs import FilePath
from samesong.audio.decode import Decoder
from samesong.types import Span

RATE = 16_000
MAX_SECONDS = 720  # that are transcribed, of one file
_SILENCE = 1e-4  # from peak to peak


def read_windows(path: FilePath, seconds: int, spans: Sequence[Span] = ()) -> list[np.ndarray]:
    """Windows of equal length, in order, without the silent ones: of the `spans` joined, if there are any.

    Past `MAX_SECONDS` only every second window is kept, then every fourth, and so on.
    """
    kept: list[np.ndarray] = []
    stride = 1
    blocks = _within(Decoder(path, RATE), spans) if spans else Decoder(path, RATE)
    audible = (window for window in _cut(blocks, seconds * RATE) if np.ptp(window) > _SILENCE)
    for number, window in enumerate(audible):
        if number % stride == 0:
            kept.append(window)
        if len(kept) * seconds > MAX_SECONDS:
            kept, stride = kept[::2], stride * 2
    return kept


def _within(blocks: Iterable[np.ndarray], spans: Sequence[Span]) -> Iterator[np.ndarray]:
    first = 0
    for block in blocks:
        times, first = np.arange(first, first + len(block)) / RATE, first + len(block)
        yield block[np.any([(start <= times) & (times < end) for start, end in spans], axis=0)]


def _cut(blocks: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    rest = np.zeros(0, np.float32)
    for block in blocks:
        rest = np.concatenate([rest, block])
        while len(rest) >= size:
            yield rest[:size].copy()
            rest = rest[size:]
    if len(rest) >= RATE:  # under a second holds no phrase
        yield np.pad(rest, (0, size - len(rest)))
