"""Decides whether two files hold the same recording.

Peaks that recur show that the same notes come at the same times, as they also do in two sequenced
performances. In one recording their levels agree as well, up to an equaliser and a moving gain.
"""

from typing import NamedTuple

import numpy as np

from samesong.alignment.runs import Run, find_runs
from samesong.alignment.seeds import find_seeds
from samesong.features.identity import Peaks
from samesong.types import Segment

LEVEL_ERROR = 1.55  # dB; the most that a run of the same audio has

_FEWEST_STRONG = 16  # pairs of peaks in a run
_FEWEST_PITCHES = 6  # any steady tone is another one sped up
_SHORTEST_RUN = 3.0  # seconds
_LARGEST_ERROR = 8.0  # dB; what one peak can count for
_EQ_WIDTH = 6.0  # bins
_GAIN_WIDTH = 0.2  # seconds
_SILENCE = 1.0  # seconds without a peak


class Identity(NamedTuple):
    tempo_ratio: float  # the match's speed, relative to the query
    segments: tuple[Segment, ...]  # in order, and not overlapping in the query
    query_share: float  # of its audible length, that is the same audio
    match_share: float


def same_recording(query: bytes, match: bytes) -> Identity | None:
    """The audio that two `identity_bytes` have in common, or None if they are different recordings."""
    # The shorter side is always the probe, so the order of the arguments cannot sway the decision.
    swapped = (len(match), match) < (len(query), query)
    probe, other = (Peaks.from_bytes(data) for data in ((match, query) if swapped else (query, match)))
    runs = shared_runs(probe, other)
    # A short run can agree by chance, so it counts only once the largest has.
    if not runs or level_error(probe, other, runs[0]) > LEVEL_ERROR:
        return None
    runs[1:] = [run for run in runs[1:] if level_error(probe, other, run) <= LEVEL_ERROR]

    pairs = [np.array([probe.times[run.ours], other.times[run.theirs]]) for run in runs]
    centred = np.hstack([pair - pair.mean(axis=1, keepdims=True) for pair in pairs])
    speed = float(np.sqrt(np.divide(*np.square(centred).sum(axis=1))))
    spans = np.array([_span(pair) for pair in pairs])
    shares = _share(probe.times, spans[:, 0]), _share(other.times, spans[:, 1])
    if swapped:
        speed, spans, shares = 1 / speed, spans[:, ::-1], shares[::-1]
    return Identity(round(speed, 4), _segments(spans), *shares)


def shared_runs(probe: Peaks, other: Peaks) -> list[Run]:
    """The runs that are long enough to judge, largest first."""
    seeds = find_seeds(probe, other)
    runs = [
        run
        for run in (find_runs(probe, other, seeds) if seeds else [])
        if np.count_nonzero(_strong(probe, other, run)) >= _FEWEST_STRONG
        and len(np.unique(probe.pitches[run.ours] // 3)) >= _FEWEST_PITCHES
        and np.ptp(probe.times[run.ours]) >= _SHORTEST_RUN
    ]
    return sorted(runs, key=lambda run: -len(run.ours))


def level_error(probe: Peaks, other: Peaks, run: Run) -> float:
    """The RMS difference in dB of the strong peaks, less what is smooth in pitch or in time."""
    times, pitches = probe.times[run.ours], probe.pitches[run.ours]
    differences = other.levels[run.theirs] - probe.levels[run.ours]
    differences -= differences.mean()
    equaliser = _from_neighbours(differences, pitches / _EQ_WIDTH, doubt=0.1)
    gain = _from_neighbours(differences - equaliser, (times - times[0]) / _GAIN_WIDTH, doubt=0.5)
    equaliser = _from_neighbours(differences - gain, pitches / _EQ_WIDTH, doubt=0.1)
    errors = np.minimum(np.abs(differences - equaliser - gain), _LARGEST_ERROR)
    return float(np.sqrt(np.square(errors[_strong(probe, other, run)]).mean()))


def _strong(probe: Peaks, other: Peaks, run: Run) -> np.ndarray:
    return np.asarray(probe.strong[run.ours] | other.strong[run.theirs])


def _from_neighbours(values: np.ndarray, places: np.ndarray, *, doubt: float) -> np.ndarray:
    """Each value as the others predict it: their mean under a unit Gaussian, with `doubt` weight on zero."""
    cells = (4 * places).astype(int)
    bell = np.exp(-0.5 * np.linspace(-3, 3, 25) ** 2)
    sums, weights = (np.convolve(np.bincount(cells, each), bell)[cells + 12] for each in (values, None))
    return np.asarray((sums - values) / (weights - 1 + doubt))


def _span(times: np.ndarray) -> np.ndarray:
    """A run's (start, end) on each side. The other side's come from a line, which evens out the jitter."""
    ours, theirs = times - times.mean(axis=1, keepdims=True)
    ends = ours[[0, -1]]
    return np.maximum(
        np.outer([1, ours @ theirs / (ours @ ours)], ends) + times.mean(axis=1, keepdims=True), 0
    )


def _share(times: np.ndarray, spans: np.ndarray) -> float:
    """The part of the audible length, which leaves out long gaps between peaks, that lies within spans."""
    middles, lengths = (times[1:] + times[:-1]) / 2, np.minimum(np.diff(times), _SILENCE)
    inside = np.zeros(len(middles), bool)
    for first, last in np.searchsorted(middles, spans):
        inside[first:last] = True
    return round(float(lengths[inside].sum() / lengths.sum()), 3)


def _segments(spans: np.ndarray) -> tuple[Segment, ...]:
    """From (runs, query and match, start and end). Where two overlap in the query, the later starts later."""
    segments: list[Segment] = []
    reached = 0.0
    for (start, end), (match_start, match_end) in sorted(spans.tolist()):
        if start < reached:
            if end - reached < _SHORTEST_RUN:
                continue
            match_start += (match_end - match_start) * (reached - start) / (end - start)
            start = reached
        segments.append(Segment(*(round(time, 2) for time in (start, end, match_start, match_end))))
        reached = end
    return tuple(segments)
