"""Where two recordings may hold the same peaks, and at what speed and pitch.

Three peaks make a shape that keeps its pitch intervals and its ratio of durations at any speed. Each shape
that both sides have votes for a speed, a pitch shift and a place.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from samesong.alignment.simd import LANES, below, larger, load, multiply, splat, subtract
from samesong.features.identity import BINS, Peaks

FASTEST = 1.75  # one side sped up by a quarter and the other slowed by a quarter, with room for error
WIDEST_SHIFT = 30.0  # bins; what that does to pitch

_FAN = 6  # a peak makes shapes with so many that follow it
_SHORTEST_STEP = 0.4  # seconds
_INTERVAL_STEP = 1.5  # bins
_INTERVALS = 2 * int(BINS / _INTERVAL_STEP) + 3
_TIMING = 0.06  # seconds

# These keep the work linear in the length, however long or repetitive the music.
_MOST_SHAPES = 40_000  # of the probe
_MOST_TRIED = 1024  # for one shape
_MOST_VOTES = 12  # for one shape

_SHIFT_CELL = 0.25  # bins
_SPEED_CELL = 0.02  # of the log
_SPEED_TRIALS = np.exp(np.linspace(-0.05, 0.05, 51))
_SPEED_REACH = 60.0  # seconds; over this, the nearest trial stays within a cell of offset
_OFFSET_CELL = 0.2  # seconds
_PLACE_SECONDS = 20.0
_FEWEST_VOTES = 3


class Seeds(NamedTuple):
    """Near each anchor, the probe's time t is the other side's `t / speed + offset`. Likeliest first."""

    speed: float
    shift: float  # bins by which the other side is higher
    anchors: np.ndarray  # indices of the probe's peaks
    offsets: np.ndarray


def find_seeds(probe: Peaks, other: Peaks) -> Seeds | None:
    ours, theirs = (_shapes(side.times, side.pitches, np.flatnonzero(side.strong)) for side in (probe, other))
    ours = ours[:: 1 + len(ours) // _MOST_SHAPES].copy()
    anchors, partners, speeds = _votes(ours, theirs, probe.times, probe.pitches, other.times, other.pitches)
    if len(anchors) < _FEWEST_VOTES:
        return None
    shifts, speeds = other.pitches[partners] - probe.pitches[anchors], np.log(speeds)
    agreed = _commonest(shifts / _SHIFT_CELL, speeds / _SPEED_CELL)
    shift, rough = float(shifts[agreed].mean()), float(np.exp(speeds[agreed].mean()))

    anchors = anchors[agreed]
    times, their_times = probe.times[anchors], other.times[partners[agreed]]
    busiest = (np.bincount((times / _PLACE_SECONDS).astype(int)).argmax() + 0.5) * _PLACE_SECONDS
    near = np.abs(times - busiest) < _SPEED_REACH
    speed = _straightest(times[near] - busiest, their_times[near], rough * _SPEED_TRIALS)

    offsets = their_times - times / speed
    places = (times / _PLACE_SECONDS).astype(int) << 32 | ((offsets - offsets.min()) / _OFFSET_CELL).astype(
        int
    )
    order = np.argsort(places, kind="stable")
    firsts = np.flatnonzero(np.diff(places[order], prepend=-1))
    votes = np.diff(firsts, append=len(order))
    best = np.argsort(-votes, kind="stable")[: np.count_nonzero(votes >= _FEWEST_VOTES)]
    chosen = order[firsts[best] + votes[best] // 2]
    return Seeds(speed, shift, anchors[chosen], offsets[chosen])


def _commonest(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Which points lie in the fullest square of 5 x 5 unit cells."""
    columns, rows = ((values - values.min()).astype(int) + 2 for values in (across, down))
    width = columns.max() + 3
    counts = np.bincount(rows * width + columns)
    taper = np.array([1.0, 2, 3, 2, 1])
    counts = np.pad(counts, (0, 2 * width + -len(counts) % width)).reshape(-1, width)
    lines = np.convolve(counts.ravel(), taper, "same").reshape(counts.shape)
    column, row = divmod(np.convolve(lines.T.ravel(), taper, "same").argmax(), len(counts))
    return np.asarray((np.abs(columns - column) <= 2) & (np.abs(rows - row) <= 2))


@njit(nogil=True, cache=True)
def _shapes(times: np.ndarray, pitches: np.ndarray, strong: np.ndarray) -> np.ndarray:
    """(shapes, 4): a key made of the two intervals, and the three peaks."""
    shapes = np.empty((len(strong) * _FAN * (_FAN - 1) // 2, 4), np.int32)
    count = start = 0
    for first in strong:
        while start < len(strong) and times[strong[start]] < times[first] + _SHORTEST_STEP:
            start += 1
        fan = strong[start : start + _FAN]
        for at in range(len(fan)):
            for beyond in range(at):
                # Ordered by pitch, since the order in time of a chord's peaks is chance.
                low, high = fan[at], fan[beyond]
                if pitches[low] > pitches[high]:
                    low, high = high, low
                key = 0
                for peak in (low, high):
                    interval = (pitches[peak] - pitches[first]) / _INTERVAL_STEP
                    key = key * _INTERVALS + int(interval + _INTERVALS // 2 + 0.5)
                shapes[count, 0], shapes[count, 1], shapes[count, 2], shapes[count, 3] = key, first, low, high
                count += 1
    return shapes[:count]


@njit(nogil=True, cache=True, error_model="numpy")
def _votes(
    ours: np.ndarray,
    theirs: np.ndarray,
    times: np.ndarray,
    pitches: np.ndarray,
    their_times: np.ndarray,
    their_pitches: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each pair of like shapes: its first peak on each side, and the other side's speed."""
    starts = np.zeros(_INTERVALS**2 + 1, np.int32)
    for at in range(len(theirs)):
        starts[theirs[at, 0]] += 1
    for key in range(_INTERVALS**2):
        starts[key + 1] += starts[key]
    # For each of their shapes, by key: its pitch, the seconds to its lower peak, and those to both peaks.
    firsts, table = np.empty(len(theirs), np.int32), np.zeros((3, len(theirs) + LANES), np.float32)
    for at in range(len(theirs) - 1, -1, -1):
        key, first = theirs[at, 0], theirs[at, 1]
        starts[key] -= 1
        row = starts[key]
        firsts[row], table[0, row] = first, their_pitches[first]
        table[1, row] = their_times[theirs[at, 2]] - their_times[first]
        table[2, row] = table[1, row] + their_times[theirs[at, 3]] - their_times[first]

    room = len(ours) * _MOST_VOTES
    anchors, partners, speeds = np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.float32)
    count = 0
    for at in range(len(ours)):
        key, first = ours[at, 0], ours[at, 1]
        low = times[ours[at, 2]] - times[first]
        both = low + times[ours[at, 3]] - times[first]
        start, end, full = starts[key], starts[key + 1], count + _MOST_VOTES
        # Of many repeats, those about as far through the other side are tried first.
        row, left = (
            start + max((end - start) * at // len(ours) - _MOST_VOTES // 2, 0),
            min(end - start, _MOST_TRIED),
        )
        while left and count < full:
            lanes = min(left, end - row, LANES)
            alike = _alike(table, row, pitches[first], low, both) & (1 << lanes) - 1
            while alike and count < full:
                found, alike = row + trailing_zeros(alike), alike & alike - 1
                anchors[count], partners[count], speeds[count] = first, firsts[found], both / table[2, found]
                count += 1
            row, left = row + lanes if row + lanes < end else start, left - lanes
    return anchors[:count], partners[:count], speeds[:count]


@njit(nogil=True, cache=True, inline="always")
def _alike(table: np.ndarray, row: int, pitch: float, low: float, both: float) -> int:
    """A bit for each of the next shapes that is near enough in pitch, speed and rhythm."""
    pitches, lows, boths = (
        load(table, row),
        load(table, table.shape[1] + row),
        load(table, 2 * table.shape[1] + row),
    )
    ours, theirs = multiply(splat(np.float32(low)), boths), multiply(splat(np.float32(both)), lows)
    off = larger(subtract(ours, theirs), subtract(theirs, ours))
    return (
        below(off, multiply(boths, splat(np.float32(_TIMING))))
        & below(splat(np.float32(pitch - WIDEST_SHIFT)), pitches)
        & below(pitches, splat(np.float32(pitch + WIDEST_SHIFT)))
        & below(splat(np.float32(both / FASTEST)), boths)
        & below(boths, splat(np.float32(both * FASTEST)))
    )


@njit(nogil=True, cache=True)
def _straightest(times: np.ndarray, their_times: np.ndarray, speeds: np.ndarray) -> float:
    """The speed at which most pairs of votes have the same offset. `times` are within `_SPEED_REACH` of 0."""
    reach, latest = 2 * FASTEST * _SPEED_REACH, 0.0
    for time in their_times:
        latest = max(latest, time)
    counts = np.zeros(int((latest + 2 * reach) * 2 / _OFFSET_CELL) + 2, np.int32)
    best, most = speeds[0], -1
    for speed in speeds:
        counts[:] = 0
        pairs, pace = 0, 1 / speed
        for at in range(len(times)):
            cell = int((their_times[at] - times[at] * pace + reach) * (2 / _OFFSET_CELL))
            pairs += counts[cell - 1] + 2 * counts[cell] + counts[cell + 1]
            counts[cell] += 1
        if pairs > most:
            best, most = speed, pairs
    return float(best)
