"""Runs: stretches of one recording whose peaks recur in another, at one speed, pitch shift and offset."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numba import njit

from samesong.alignment.seeds import Seeds
from samesong.features.identity import Peaks

TIME_TOLERANCE = 0.12  # seconds
PITCH_TOLERANCE = 0.55  # bins
_FOLLOWING = 0.04  # the part of each timing error that the offset takes up, so that it follows drift

# A peak that recurs scores 1, and every peak costs something.
_GROWING_COST = 0.2
_PATIENCE = 12.0  # growth stops this far below its best score
_SWITCH_COST = 5.0  # of starting a run

_LANES = 8  # rival runs over any one peak; bounds the work on repetitive music
_MISS, _FREE = -1, -2


class Run(NamedTuple):
    """Indices of the peaks that correspond, in the probe's order."""

    ours: np.ndarray
    theirs: np.ndarray


def find_runs(probe: Peaks, other: Peaks, seeds: Seeds) -> list[Run]:
    """The runs that best explain the probe. They do not overlap in it."""
    partners = np.full((len(probe.times), _LANES), _FREE, np.int32)
    sides = probe.times / seeds.speed, probe.pitches + seeds.shift, other.times, other.pitches
    _grow_all(sides, seeds.anchors, seeds.offsets, partners)
    found, tried = np.count_nonzero(partners[:, 0] >= 0), np.count_nonzero(partners[:, 0] != _FREE)
    if not found:
        return []
    # The first lane has the likeliest runs. Where half as many peaks recur as there, the audio has changed.
    lanes = _choose(partners, max(0.5 * found / tried, _GROWING_COST))
    runs = []
    for start, end in pairwise(np.flatnonzero(np.diff(lanes, prepend=-2, append=-2))):
        if lanes[start] < _LANES:
            ours = start + np.flatnonzero(partners[start:end, lanes[start]] >= 0)
            runs.append(Run(ours, partners[ours, lanes[start]]))
    return runs


_Sides = tuple[
    np.ndarray, np.ndarray, np.ndarray, np.ndarray
]  # times and pitches, on the other side's scales


@njit(nogil=True, cache=True)
def _grow_all(sides: _Sides, anchors: np.ndarray, offsets: np.ndarray, partners: np.ndarray) -> None:
    """Grow each seed that is not on a run yet, in the first lane that is free at its anchor."""
    followed = np.empty(partners.shape, np.float32)
    for seed in range(len(anchors)):
        anchor, offset = anchors[seed], offsets[seed]
        chosen, known = -1, False
        for lane in range(_LANES - 1, -1, -1):
            if partners[anchor, lane] != _FREE:
                known |= abs(followed[anchor, lane] - offset) < 2 * TIME_TOLERANCE
            elif _is_clear(partners[:, lane], anchor - 1) and _is_clear(partners[:, lane], anchor + 1):
                chosen = lane
        if chosen >= 0 and not known:
            for step in (1, -1):
                _grow(sides, anchor + min(step, 0), step, offset, partners[:, chosen], followed[:, chosen])


@njit(nogil=True, cache=True, inline="always")
def _is_clear(lane: np.ndarray, at: int) -> bool:
    return not 0 <= at < len(lane) or bool(lane[at] == _FREE)


@njit(nogil=True, cache=True)
def _grow(sides: _Sides, at: int, step: int, offset: float, lane: np.ndarray, followed: np.ndarray) -> None:
    """Pair peaks in one direction while they recur. A free peak is left between the runs of a lane."""
    times, pitches, their_times, their_pitches = sides
    first, beyond = 0, len(their_times)
    while first < beyond:
        middle = (first + beyond) // 2
        first, beyond = (middle + 1, beyond) if their_times[middle] < times[at] + offset else (first, middle)
    deficit = 0.0
    while 0 <= at < len(times) and deficit < _PATIENCE and _is_clear(lane, at + step):
        time = times[at] + offset
        while first > 0 and their_times[first - 1] > time - TIME_TOLERANCE:
            first -= 1
        while first < len(their_times) and their_times[first] <= time - TIME_TOLERANCE:
            first += 1
        lane[at], followed[at] = _MISS, offset
        deficit += _GROWING_COST
        for peak in range(first, len(their_times)):
            if their_times[peak] >= time + TIME_TOLERANCE:
                break
            if abs(their_pitches[peak] - pitches[at]) < PITCH_TOLERANCE:
                lane[at], deficit = peak, max(deficit - 1, 0.0)
                offset += _FOLLOWING * (their_times[peak] - time)
                break
        at += step


@njit(nogil=True, cache=True)
def _choose(partners: np.ndarray, cost: float) -> np.ndarray:
    """Each peak's lane on the best path, by Viterbi. Lane `_LANES` is for the peaks of no run."""
    count = len(partners)
    scores = np.full(_LANES + 1, -np.inf)
    scores[_LANES] = 0
    sources, leader = np.empty((count, _LANES + 1), np.int8), _LANES
    for at in range(count):
        before, best = leader, scores[leader]
        sources[at, _LANES], scores[_LANES], leader = before, best, _LANES
        for lane in range(_LANES):
            if partners[at, lane] == _FREE:
                scores[lane] = -np.inf
                continue
            sources[at, lane] = lane if scores[lane] >= best - _SWITCH_COST else before
            scores[lane] = max(scores[lane], best - _SWITCH_COST) + (partners[at, lane] >= 0) - cost
            if scores[lane] > scores[leader]:
                leader = lane
    lanes = np.empty(count, np.int64)
    for at in range(count - 1, -1, -1):
        lanes[at] = leader
        leader = sources[at, leader]
    return lanes
