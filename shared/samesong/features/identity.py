"""What tells one recording from another: the time, pitch and level of its spectrogram's peaks.

Stored, a peak is 24 bits, little-endian. From the lowest: 6 for the ticks since the peak before, 10 for its
pitch, 7 for its level below the loudest peak, and 1 that marks it as strong. A longer gap is bridged by
entries whose pitch is `_NO_PEAK`.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from samesong.features import cqt
from samesong.features.tonal import audible_frames

FRAME_RATE = 4 * cqt.FRAME_RATE  # the ticks in which times are stored
PEAKS_PER_SECOND = 16
STRONG_PER_SECOND = 6
BINS = 180  # five octaves from C2, which low bit rates and sample rates spare

_LOWEST_BIN = 36
_PITCH_STEP = 0.2  # bins
_LEVEL_STEP = 0.6  # dB
_LONGEST_GAP = 63
_NO_PEAK = 1023
_FAINT = 30.0  # dB

# Blurring makes a peak's height and time independent of where the frames fall.
_TIME_BLUR = np.exp(-0.5 * (np.arange(-3, 4) / 1.2) ** 2).astype(np.float32)
_PITCH_BLUR = np.float32(0.25)
_AROUND_FRAMES, _AROUND_BINS = 16, 12  # how far the surroundings of a peak reach
_CHUNK = 512  # frames; keeps the work in cache


class Peaks(NamedTuple):
    """In order of time."""

    times: np.ndarray  # seconds
    pitches: np.ndarray  # constant-Q bins above C2
    levels: np.ndarray  # dB
    strong: np.ndarray  # those that stand out most from their surroundings

    @classmethod
    def from_bytes(cls, data: bytes) -> "Peaks":
        low, middle, high = np.frombuffer(data, np.uint8).reshape(-1, 3).T.astype(np.int32)
        ticks, pitches = np.cumsum(low & _LONGEST_GAP), low >> 6 | middle << 2
        real = pitches <= BINS / _PITCH_STEP  # neither _NO_PEAK nor damaged: kernels index by it
        high = high[real]
        return cls(
            ticks[real] / FRAME_RATE, pitches[real] * _PITCH_STEP, (high & 127) * -_LEVEL_STEP, high > 127
        )

    def to_bytes(self) -> bytes:
        if not len(self.times):
            return b""
        bridges, gaps = np.divmod(
            np.diff(np.rint(self.times * FRAME_RATE).astype(int), prepend=0), _LONGEST_GAP
        )
        pitches = np.rint(self.pitches / _PITCH_STEP).astype(int)
        levels = np.minimum(np.rint((self.levels.max() - self.levels) / _LEVEL_STEP), 127).astype(int)
        places = np.cumsum(bridges + 1) - 1
        words = np.full(places[-1] + 1, _LONGEST_GAP | _NO_PEAK << 6, "<u4")
        words[places] = gaps | pitches << 6 | levels << 16 | self.strong.astype(int) << 23
        return words.view(np.uint8).reshape(-1, 4)[:, :3].tobytes()


def faint(peaks: Peaks) -> np.ndarray:
    """Which peaks lie in a passage far quieter than the rest, such as the end of a fade."""
    loudest = loudest_near(peaks.times, peaks.levels, 0.5)
    return np.asarray(loudest < np.sort(loudest)[len(loudest) * 3 // 4] - _FAINT)


@njit(nogil=True, cache=True)
def loudest_near(times: np.ndarray, levels: np.ndarray, reach: float) -> np.ndarray:
    """For each peak, the highest level within `reach` seconds either way."""
    loudest = levels.copy()
    for at in range(len(times)):
        for later in range(at + 1, len(times)):
            if times[later] > times[at] + reach:
                break
            loudest[at], loudest[later] = max(loudest[at], levels[later]), max(loudest[later], levels[at])
    return loudest


def identity_bytes(magnitudes: np.ndarray) -> bytes:
    """The stored peaks of a spectrogram's steady magnitudes, which have not been retuned."""
    audible = audible_frames(magnitudes)
    floor = np.float32(1e-5 * magnitudes.max())
    found = []
    for start in range(0, len(magnitudes), _CHUNK):
        blurred = _blur(magnitudes, start - _AROUND_FRAMES, _CHUNK + 2 * _AROUND_FRAMES, floor)
        levels = np.log(blurred) * np.float32(20 / np.log(10))
        found.append(_summits(levels, audible[start : start + _CHUNK], start))
    summits = np.concatenate(found)
    frames, pitches, levels, prominences = summits[np.argsort(summits[:, 0], kind="stable")].T.copy()
    times = np.maximum(frames, 0) / cqt.FRAME_RATE
    rivals = _rivals(times, prominences) / 2  # a second
    kept = (rivals < PEAKS_PER_SECOND) & (levels > 20 * np.log10(floor) + 40)  # not rounding noise
    return Peaks(times[kept], pitches[kept], levels[kept], rivals[kept] < STRONG_PER_SECOND).to_bytes()


@njit(nogil=True, cache=True)
def _blur(magnitudes: np.ndarray, first: int, frames: int, floor: np.float32) -> np.ndarray:
    """The band and its surroundings. The first and last frames stand in for those beyond them."""
    width = BINS + 2 * _AROUND_BINS
    blurred, row = np.empty((frames, width), np.float32), np.empty(width + 2, np.float32)
    for frame in range(frames):
        row[:] = floor
        for tap in range(len(_TIME_BLUR)):
            at = min(max(first + frame + tap - len(_TIME_BLUR) // 2, 0), len(magnitudes) - 1)
            source = magnitudes[at, _LOWEST_BIN - _AROUND_BINS - 1 :]
            for pitch in range(width + 2):
                row[pitch] += _TIME_BLUR[tap] * source[pitch]
        for pitch in range(width):
            blurred[frame, pitch] = row[pitch + 1] + _PITCH_BLUR * (row[pitch] + row[pitch + 2])
    return blurred


@njit(nogil=True, cache=True)
def _vertex(before: float, level: float, after: float) -> tuple[float, float]:
    """The top of the parabola through three levels: how far from the middle one, and how far above it."""
    shift = (after - before) / (2 * (2 * level - before - after))
    return shift, shift * (after - before) / 4


@njit(nogil=True, cache=True)
def _summits(levels: np.ndarray, audible: np.ndarray, start: int) -> np.ndarray:
    """(summits, 4): frame, pitch, level and prominence of each cell that tops the 5 x 5 around it."""
    summits = np.empty(((len(audible) + 2) * BINS // 9, 4))
    rest = np.empty(BINS + 4, np.float32)  # the highest of the four other frames
    count = 0
    for frame in range(len(audible)):
        if not audible[frame]:
            continue
        t = frame + _AROUND_FRAMES
        near = levels[t - 2 : t + 3, _AROUND_BINS - 2 :]
        for at in range(BINS + 4):
            rest[at] = max(max(near[0, at], near[1, at]), max(near[3, at], near[4, at]))
        own = near[2]
        for pitch in range(BINS):
            beside = max(max(own[pitch], own[pitch + 1]), max(own[pitch + 3], own[pitch + 4]))
            other = max(max(rest[pitch], rest[pitch + 1]), max(rest[pitch + 3], rest[pitch + 4]))
            level = own[pitch + 2]
            if not level > max(max(beside, other), rest[pitch + 2]):
                continue
            later, time_rise = _vertex(float(near[1, pitch + 2]), float(level), float(near[3, pitch + 2]))
            higher, pitch_rise = _vertex(float(own[pitch + 1]), float(level), float(own[pitch + 3]))
            around, cells = 0.0, 0
            for row in range(frame, frame + 2 * _AROUND_FRAMES + 1, 4):
                for column in range(pitch, pitch + 2 * _AROUND_BINS + 1, 4):
                    around += levels[row, column]
                    cells += 1
            top = level + time_rise + pitch_rise
            summits[count, 0], summits[count, 1] = start + frame + later, max(pitch + higher, 0.0)
            summits[count, 2], summits[count, 3] = top, top - around / cells
            count += 1
    return summits[:count].copy()


@njit(nogil=True, cache=True)
def _rivals(times: np.ndarray, prominences: np.ndarray) -> np.ndarray:
    """For each summit, how many within a second either way are more prominent. The earlier wins a tie."""
    rivals = np.empty(len(times), np.int64)
    first = last = 0
    for at in range(len(times)):
        while times[first] < times[at] - 1:
            first += 1
        while last < len(times) and times[last] < times[at] + 1:
            last += 1
        earlier, later, count = prominences[first:at], prominences[at:last], 0
        for other in range(len(earlier)):
            count += earlier[other] >= prominences[at]
        for other in range(len(later)):
            count += later[other] > prominences[at]
        rivals[at] = count
    return rivals
