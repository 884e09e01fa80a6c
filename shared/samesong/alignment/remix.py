"""Finds sound that only one side has within shared audio: a voice over a backing track, or a censored word.

A codec or an equaliser moves weak peaks all over a recording, on both sides alike. A voice adds strong peaks
to one side alone, and a censored word changes every peak for a moment.
"""

from typing import NamedTuple

import numpy as np

from samesong.alignment.stretches import Stretch, recurring
from samesong.features.identity import Peaks, faint, loudest_near

_EDGE = 1.0  # seconds at each end of a stretch, where a cut changes the peaks
_EXACT = 0.12, 1.0  # seconds and bins within which a peak is in its place
_ROUGH = 0.35, 1.2  # and within which it has only moved along its note
_LOWEST_VOICE = 60  # bins; about 200 Hz
_LOUD = 10.0  # dB below the loudest peak nearby
_BAND = 20  # bins
_WORDS = 0.3, 0.5, 0.8  # seconds
_SURROUNDINGS = 0.6, 6.0  # seconds either way: from, to
_SURVIVING = 0.1  # of the peaks that would otherwise recur, within a censored word


class Comparison(NamedTuple):
    """The peaks of both sides within shared audio, in order of time."""

    times: np.ndarray
    pitches: np.ndarray
    sides: np.ndarray  # True: the other side's
    strong: np.ndarray
    loud: np.ndarray
    moved: np.ndarray  # the opposite side has no peak in its place
    missing: np.ndarray  # nor anywhere near


def compare(probe: Peaks, other: Peaks, stretches: list[Stretch]) -> Comparison:
    """The probe is on the other side's scales."""
    sides = probe, other
    low, high = max(side.pitches.min() for side in sides) + 1, min(side.pitches.max() for side in sides) - 1
    usable = [~faint(side) & (side.pitches > low) & (side.pitches < high) for side in sides]
    loud = [side.levels > loudest_near(side.times, side.levels, 1.0) - _LOUD for side in sides]
    parts = []
    for ours, line in stretches:
        times = line.project(probe.times[ours])
        theirs = slice(*np.searchsorted(other.times, times[[0, -1]]))
        points = (times, probe.pitches[ours]), (other.times[theirs], other.pitches[theirs])
        for at, peaks in enumerate((ours, theirs)):
            here = points[at][0]
            kept = usable[at][peaks] & (here > times[0] + _EDGE) & (here < times[-1] - _EDGE)
            traits = np.full(len(here), at, bool), sides[at].strong[peaks], loud[at][peaks]
            lost = (~recurring(*points[at], *points[1 - at], *within) for within in (_EXACT, _ROUGH))
            parts.append([column[kept] for column in (*points[at], *traits, *lost)])
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return Comparison(*(column[order] for column in columns))


def overlay(peaks: Comparison) -> float:
    """How much more of one side's strong peaks is missing from the other than the other way round, 0 to 1."""
    counted = peaks.strong & (peaks.pitches > _LOWEST_VOICE)
    missing, totals = (
        np.bincount(peaks.sides[each], minlength=2) for each in (counted & peaks.missing, counted)
    )
    return float(np.ptp(missing / (totals + 40)))


def censoring(peaks: Comparison) -> float:
    """The log-likelihood ratio of the likeliest censored word.

    A peak's usual chance to move is that of its like in this pair, raised where its surroundings move more.
    """
    times, moved = peaks.times, peaks.moved
    kinds = 4 * peaks.sides + 2 * peaks.strong + peaks.loud
    usual = np.full(len(times), 0.2)
    for groups in (kinds, kinds + 8 * (peaks.pitches // _BAND).astype(int)):
        usual = (np.bincount(groups, moved)[groups] + 10 * usual) / (np.bincount(groups)[groups] + 10)

    def total(values: np.ndarray, start: float, end: float) -> np.ndarray:
        sums = np.cumsum(np.append(0, values))
        return np.asarray(sums[times.searchsorted(times + end)] - sums[times.searchsorted(times + start)])

    near, far = _SURROUNDINGS
    seen, expected = (total(each, -far, far) - total(each, -near, near) + 1 for each in (moved, usual))
    staying = np.clip((1 - usual) ** np.maximum(seen / expected, 0.7), 0.02, 0.98)
    ratios = np.log(np.where(moved, (1 - staying * _SURVIVING) / (1 - staying), _SURVIVING))
    return max(float(total(ratios, 0, length).max(initial=0)) for length in _WORDS)
