"""Finds sound that only one side has within shared audio: a voice over a backing track, or a censored word.

A codec or an equaliser disturbs weak peaks all over a recording, on both sides alike. A voice adds strong
peaks to one side alone, and a censored word disturbs every peak for a moment.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from samesong.alignment.runs import TIME_TOLERANCE
from samesong.alignment.stretches import Stretch
from samesong.features.identity import Peaks, faint, loudest_near

# What the opposite side has where a peak is.
_EXACT = 0  # a peak at the same time and level
_INEXACT = 1  # a peak at about that time, or on the same steady note
_MOVED = 2  # a peak elsewhere along the note
_MISSING = 3  # nothing at that pitch
_ALONE = 4  # nothing nearly as loud at any pitch
_IN_A_COPY = np.array([0.6, 0.2, 0.08, 0.1, 0.02])  # how often, until the pair's own peaks tell
_IN_A_WORD = np.array([0.02, 0.18, 0.25, 0.3, 0.25])  # and within a censored word

_EXACT_SECONDS, _EXACT_LEVEL = 0.03, 1.0  # the level in dB
_NOTE_SECONDS, _NOTE_BINS = 0.4, 1.1
_HELD_DEPTH = 18.0  # dB; a peak this deep may lie anywhere along a steady note
_MOMENT = 0.15  # seconds either way
_LOUDER = 3.0  # dB
_EDGE = 1.0  # seconds at each end of a stretch, where a cut disturbs the peaks
_CROSSFADE = 8.0  # seconds; the same where a side goes on with other audio
_WORD = 0.55  # seconds
_SURROUNDINGS = 0.7, 8.0  # seconds either way: from, to
_UNTOUCHED = 0.1  # the part of a censored word's peaks that fare as in a copy
_SECOND_WORD = 6.0  # nats; two words need less evidence each than one
_OVERLAY_DISCOUNT, _EXCHANGE_DISCOUNT, _CENSORING_DISCOUNT = 0.06, 0.1, 20.0  # where every peak is inexact
_LOWEST_VOICE = 54  # bins; about 185 Hz
_DEEPEST_VOICE = 18.0  # dB below the loudest peak nearby; a codec's noise is deeper
_PASSAGE = 40.0  # seconds
_PASSAGE_ALLOWANCE = 0.05  # the worst of many passages is worse than the whole

# The most overlay, exchange and censoring that a copy has.
_LIMITS = 0.018, 0.08, 19.0
_RETIMED_LIMITS = 0.2, 0.12, 25.0


class Comparison(NamedTuple):
    """The peaks of both sides within shared audio, in order of time."""

    times: np.ndarray
    pitches: np.ndarray
    sides: np.ndarray  # 0: the probe's
    strong: np.ndarray
    depths: np.ndarray  # dB below the loudest peak nearby
    outcomes: np.ndarray  # from `_EXACT` to `_ALONE`
    foreign: np.ndarray  # the opposite side has nothing at that pitch


def compare(probe: Peaks, other: Peaks, stretches: list[Stretch]) -> Comparison:
    """The probe is on the other side's scales."""
    sides = probe, other
    low, high = max(side.pitches.min() for side in sides) + 1, min(side.pitches.max() for side in sides) - 1
    usable = [~faint(side) & (side.pitches > low) & (side.pitches < high) for side in sides]
    depths = [loudest_near(side.times, side.levels, 1.0) - side.levels for side in sides]
    parts = []
    for ours, line in stretches:
        projected = line.project(probe.times[ours])
        theirs = slice(*np.searchsorted(other.times, projected[[0, -1]]))
        if theirs.start == theirs.stop:
            continue
        start, end = projected[[0, -1]]
        fade = min(_CROSSFADE, 0.1 * (end - start))
        before = min(probe.times[ours.start] - probe.times[0], start - other.times[0])
        after = min(probe.times[-1] - probe.times[ours.stop - 1], other.times[-1] - end)
        start, end = start + max(_EDGE, min(fade, before)), end - max(_EDGE, min(fade, after))
        points = [
            (projected, probe.pitches[ours], probe.levels[ours]),
            tuple(each[theirs] for each in other[:3]),
        ]
        for at, peaks in enumerate((ours, theirs)):
            times, pitches, _ = points[at]
            kept = usable[at][peaks] & (times > start) & (times < end)
            traits = times, pitches, np.full(len(times), at), sides[at].strong[peaks], depths[at][peaks]
            parts.append([column[kept] for column in (*traits, *_opposite(*points[at], *points[1 - at]))])
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    times, pitches, side, strong, depth, lags, rises, loudest = (column[order] for column in columns)

    # Levels are compared after an equaliser and a moving gain.
    paired, signs = lags < TIME_TOLERANCE, 1 - 2 * side
    bands, rises = (pitches // 12).astype(int), signs * rises
    overall = rises @ paired / max(paired.sum(), 1)
    rises -= (np.bincount(bands, rises * paired) / np.maximum(np.bincount(bands, paired), 1))[bands]
    gain = _totals(times, rises * paired, -1, 1) / (_totals(times, paired, -1, 1) + 0.1)
    level = np.abs(rises - gain) < _EXACT_LEVEL
    exact = level & (lags < _EXACT_SECONDS)
    paired |= level & (lags < np.inf) & (depth > _HELD_DEPTH)
    alone = loudest - signs * (overall + gain) < -_LOUDER
    outcomes = np.select([exact, paired, alone, lags < np.inf], [_EXACT, _INEXACT, _ALONE, _MOVED], _MISSING)
    return Comparison(times, pitches, side, strong, depth, outcomes, lags == np.inf)


def is_remixed(peaks: Comparison, *, retimed: bool) -> bool:
    """`retimed`: the sides differ in speed or pitch, which disturbs their peaks more than any codec."""
    limits = zip((overlay, exchange, censoring), _RETIMED_LIMITS if retimed else _LIMITS, strict=True)
    return any(measure(peaks) > limit for measure, limit in limits)


def overlay(peaks: Comparison) -> float:
    """The part of one side's strong peaks that it adds to the other's, throughout or in a passage.

    What the other side adds is taken off, with two standard deviations, and more for an inexact pair.
    """
    counted = _voiced(peaks)
    foreign, most = counted & peaks.foreign, 0.0
    for reach, allowance in ((np.inf, 0.0), (_PASSAGE / 2, _PASSAGE_ALLOWANCE)):
        excess, both, total = (
            _totals(peaks.times, each, -reach, reach)
            for each in (foreign * (1 - 2 * peaks.sides), foreign, counted)
        )
        most = ((np.abs(excess) - 2 * np.sqrt(both)) / (total / 2 + 10) - allowance).max(initial=most)
    return float(most - _OVERLAY_DISCOUNT * _inexact(peaks))


def exchange(peaks: Comparison) -> float:
    """The part of both sides' strong peaks that is foreign, as with two voices over one backing track."""
    counted = _voiced(peaks)
    foreign = np.sum(counted & peaks.foreign)
    return float(
        (foreign - 2 * np.sqrt(foreign)) / (counted.sum() + 20) - _EXCHANGE_DISCOUNT * _inexact(peaks)
    )


def censoring(peaks: Comparison) -> float:
    """The log-likelihood ratio of the likeliest censored word, discounted where the whole pair is inexact.

    A peak's chances in a copy are those of its like in this pair, adjusted to how its surroundings fare.
    """
    times, outcomes = peaks.times, peaks.outcomes
    if not len(times):
        return 0.0
    kinds = 6 * peaks.sides + 3 * peaks.strong + np.digitize(peaks.depths, [7, 14])
    chances = _IN_A_COPY
    for groups in (peaks.strong.astype(int), kinds, kinds + 12 * (peaks.pitches // 30).astype(int)):
        counts = np.bincount(5 * groups + outcomes, minlength=5 * groups.max() + 5).reshape(-1, 5)
        chances = (counts[groups] + 20 * chances) / (counts.sum(axis=1, keepdims=True)[groups] + 20)

    near, far = _SURROUNDINGS
    for outcome, column in enumerate(chances.T):
        seen, expected = (
            _totals(times, each, -far, far) - _totals(times, each, -near, near) + 0.7
            for each in (outcomes == outcome, column)
        )
        column *= seen / expected
    chance = np.maximum(chances[np.arange(len(times)), outcomes] / chances.sum(axis=1), 0.004)
    ratios = _totals(times, np.log(_UNTOUCHED + (1 - _UNTOUCHED) * _IN_A_WORD[outcomes] / chance), 0, _WORD)
    second = ratios[np.abs(times - times[ratios.argmax()]) > 2].max(initial=0)
    return float(max(ratios.max(), second + _SECOND_WORD) - _CENSORING_DISCOUNT * _inexact(peaks))


def _voiced(peaks: Comparison) -> np.ndarray:
    """The peaks that a voice could have made."""
    return peaks.strong & (peaks.pitches > _LOWEST_VOICE) & (peaks.depths < _DEEPEST_VOICE)


def _inexact(peaks: Comparison) -> float:
    """The part of the recurring peaks that are off in time or level, as compression leaves them."""
    return float(np.sum(peaks.outcomes == _INEXACT) / max(np.sum(peaks.outcomes <= _INEXACT), 1))


def _totals(times: np.ndarray, values: np.ndarray, start: float, end: float) -> np.ndarray:
    """For each time, the sum of the values from `start` to `end` seconds after it."""
    return _moving_sum(times, values.astype(float), float(start), float(end))


@njit(nogil=True, cache=True)
def _moving_sum(times: np.ndarray, values: np.ndarray, start: float, end: float) -> np.ndarray:
    sums, total = np.empty(len(times)), 0.0
    first = last = 0
    for at in range(len(times)):
        while last < len(times) and times[last] < times[at] + end:
            total += values[last]
            last += 1
        while first < last and times[first] < times[at] + start:
            total -= values[first]
            first += 1
        sums[at] = total
    return sums


@njit(nogil=True, cache=True)
def _opposite(
    times: np.ndarray,
    pitches: np.ndarray,
    levels: np.ndarray,
    their_times: np.ndarray,
    their_pitches: np.ndarray,
    their_levels: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each peak: the seconds to the opposite side's nearest at its pitch, and two rises in level.

    One is to that peak, and the other to the opposite side's loudest of the moment.
    """
    lags, rises, loudest = np.full(len(times), np.inf), np.zeros(len(times)), np.full(len(times), -np.inf)
    first = 0
    for at in range(len(times)):
        while first < len(their_times) and their_times[first] < times[at] - _NOTE_SECONDS:
            first += 1
        for peak in range(first, len(their_times)):
            if their_times[peak] > times[at] + _NOTE_SECONDS:
                break
            lag, rise = abs(their_times[peak] - times[at]), their_levels[peak] - levels[at]
            if lag < _MOMENT:
                loudest[at] = max(loudest[at], rise)
            if lag < lags[at] and abs(their_pitches[peak] - pitches[at]) < _NOTE_BINS:
                lags[at], rises[at] = lag, rise
    return lags, rises, loudest
