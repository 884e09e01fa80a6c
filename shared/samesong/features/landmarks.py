"""Landmarks: hashed triples of peaks, by which a short clip finds its recording in a large catalog.

A track is indexed by the sturdiest triple of every 0.8 s or so: loud peaks, whose pitches and durations lie
near the middles of their cells. A query looks up the runners-up and the neighbouring cells as well, since
another encoding ranks them a little differently.

A landmark is a uint32: the triple's hash, above `TIME_BITS` that hold its time, which wraps around.
"""

import numpy as np
from numba import njit

from samesong.features.identity import FRAME_RATE, Peaks, loudest_near

TIME_BITS = 6

_TIME_STEP = 0.5  # seconds
_PITCH_CELL = 1.0  # bins
_DURATION_CELL = 5 / FRAME_RATE  # seconds
_NEAREST, _FARTHEST = 0.15, 1.4  # seconds from a triple's first peak to the others
_REACH = 0.38  # seconds either way, within which one triple is stored
_TILT = 0.05  # dB a bin; the bass is loud in any music, and its peaks are blurred in time
_WEAK = 4.0  # dB off a peak that is not strong
_HOPELESS = 8.0  # dB behind its neighbours, from which such a peak is left out to save time
_OFF_CENTRE = 15.0  # dB, times the square of a value's distance from the middle of its cell

_FAN = 8  # in a query, a peak makes triples with so many of those that follow it
_FEWEST_LOOKUPS, _MOST_LOOKUPS = 500, 2**14
_LOOKUPS_PER_STORED = 5


def stored_landmarks(peaks: bytes) -> np.ndarray:
    """What a track is indexed by, from its `identity_bytes`: distinct and sorted."""
    landmarks, deficits = _landmarks(peaks, fan=2, cells=1)
    return np.unique(landmarks[deficits == 0])


def derive(peaks: bytes) -> bytes:
    return stored_landmarks(peaks).astype("<u4").tobytes()


def query_landmarks(peaks: bytes) -> np.ndarray:
    """What to look up for a track or a clip, from its `identity_bytes`: distinct and sorted."""
    landmarks, deficits = _landmarks(peaks, fan=_FAN, cells=2)
    count = np.clip(_LOOKUPS_PER_STORED * np.count_nonzero(deficits == 0), _FEWEST_LOOKUPS, _MOST_LOOKUPS)
    if len(landmarks) > count:
        landmarks = landmarks[np.argpartition(deficits, count)[:count]]
    return np.unique(landmarks)


def _landmarks(data: bytes, *, fan: int, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Landmarks, and how far each is behind the sturdiest around it, in dB."""
    times, pitches, levels, strong = Peaks.from_bytes(data)
    sturdiness = levels + _TILT * pitches - _WEAK * ~strong
    kept = strong | (sturdiness > loudest_near(times, sturdiness, _REACH) - _HOPELESS)
    times = times[kept]
    codes, scores, firsts = _triples(times, pitches[kept], sturdiness[kept], fan, cells)
    best = np.full(len(times), -np.inf)
    starts = np.flatnonzero(np.diff(firsts, prepend=-1))
    best[firsts[starts]] = np.maximum.reduceat(scores, starts) if len(starts) else ()
    hashes = codes * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32 + TIME_BITS)  # Fibonacci hashing
    steps = (times / _TIME_STEP).astype(np.uint32) % 2**TIME_BITS
    deficits = loudest_near(times, best, _REACH)[firsts] - scores
    return hashes.astype(np.uint32) << TIME_BITS | steps[firsts], deficits


@njit(nogil=True, cache=True)
def _triples(
    times: np.ndarray, pitches: np.ndarray, sturdiness: np.ndarray, fan: int, cells: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each triple's code, score and first peak. Every value is tried in its nearest `cells` (1 or 2)."""
    room = len(times) * cells * fan * (fan - 1) // 2
    codes, scores, firsts = np.empty(room, np.uint64), np.empty(room), np.empty(room, np.int64)
    # The best of the peaks that follow the first, best first.
    peaks, places, values = np.empty(fan, np.int64), np.empty(fan, np.int64), np.empty(fan)
    count = 0
    for first in range(len(times)):
        values[:] = -np.inf
        for peak in range(first + 1, len(times)):
            gap = times[peak] - times[first]
            if gap > _FARTHEST:
                break
            if gap < _NEAREST or sturdiness[peak] < values[-1]:
                continue
            for choice in range(cells * cells):
                pitch, pitch_cost = _cell(pitches[peak] / _PITCH_CELL, choice & 1)
                duration, duration_cost = _cell(gap / _DURATION_CELL, choice >> 1)
                value, at = sturdiness[peak] - pitch_cost - duration_cost, fan - 1
                if value > values[at]:
                    while at and value > values[at - 1]:
                        peaks[at], places[at], values[at] = peaks[at - 1], places[at - 1], values[at - 1]
                        at -= 1
                    peaks[at], places[at], values[at] = peak, pitch << 5 | duration, value
        for choice in range(cells):
            pitch, cost = _cell(pitches[first] / _PITCH_CELL, choice)
            for one in range(fan):
                for another in range(one):
                    if values[one] > -np.inf and peaks[one] != peaks[another]:
                        low, high = min(places[one], places[another]), max(places[one], places[another])
                        codes[count], firsts[count] = pitch << 26 | low << 13 | high, first
                        scores[count] = sturdiness[first] - cost + values[one] + values[another]
                        count += 1
    return codes[:count], scores[:count], firsts[:count]


@njit(nogil=True, cache=True, inline="always")
def _cell(value: float, choice: int) -> tuple[int, float]:
    """The nearest integer (choice 0) or the next nearest (1), and the cost of the distance to it."""
    cell = int(value + 0.5)
    cell += choice if value >= cell else -choice
    return cell, _OFF_CENTRE * (value - cell) ** 2
