"""Decides whether two files hold the same recording.

Peaks that recur show that the same notes come at the same times, as they also do in two sequenced
performances. In one recording their levels agree as well, up to an equaliser and a moving gain,
unless a loud voice is laid over one side.
"""

from dataclasses import dataclass

import numpy as np

from samesong.alignment.remix import compare, exchange, is_remixed, overlay
from samesong.alignment.runs import Run, find_runs
from samesong.alignment.seeds import find_seeds
from samesong.alignment.stretches import find_stretches
from samesong.features.identity import Peaks, faint
from samesong.types import Segment

LEVEL_ERROR = 1.55  # dB; a run with less is the same audio

_WORST_LEVEL_ERROR = 2.8  # dB; the most under a loud overlay, or where a few peaks are far off
_MEDIAN_ERROR = 0.7  # dB; one step of the stored levels
_LOUD_OVERLAY = 0.05
_CHANNEL_PEAKS = 0.45  # the least part of a stereo mix's peaks that recur in one of its channels
_CHANNEL_EXCHANGE, _EXCHANGE_PER_DB = 0.04, 0.06  # the most there, and how it falls with the level error
_SAME_SPEED, _SAME_PITCH = 0.005, 0.3  # of the speed, and bins

_FEWEST_STRONG = 16  # pairs of peaks in a run
_FEWEST_PITCHES = 6  # any steady tone is another one sped up
_SHORTEST_RUN = 3.0  # seconds
_LARGEST_ERROR = 8.0  # dB; what one peak can count for
_STOP_BAND = 12.0  # dB; what a filter cuts by more is mostly noise
_SAME_LEVEL = 2.5  # dB
_MOST_TRIMMED = 64  # pairs of peaks at each end of a run
_EQ_WIDTH = 6.0  # bins
_GAIN_WIDTH = 0.2  # seconds
_BINS_PER_SEMITONE = 3
_SILENCE = 1.0  # seconds without a peak


@dataclass(frozen=True, slots=True)
class Identity:
    tempo_ratio: float  # the match's speed, relative to the query
    semitones: int  # by which the match is higher, from -5 to 6
    segments: tuple[Segment, ...]  # in order, and not overlapping in the query
    query_share: float  # of its audible length, that is the same audio
    match_share: float
    query_own: float  # audible seconds that the match lacks
    match_own: float
    remixed: bool  # one side has something laid over the shared audio, or taken out of it


def same_recording(query: bytes, match: bytes, *, one_channel: bool = False) -> Identity | None:
    """The audio that two `identity_bytes` have in common, or None if they are different recordings.

    `one_channel`: a side is one channel of a stereo pair, so notes off the centre are at other levels.
    """
    # The shorter side is always the probe, so the order of the arguments cannot sway the decision.
    swapped = (len(match), match) < (len(query), query)
    probe, other = (Peaks.from_bytes(data) for data in ((match, query) if swapped else (query, match)))
    runs = shared_runs(probe, other)
    # A short run can agree by chance, so it counts only once the largest has.
    if not runs or (error := level_error(probe, other, runs[0])) > _WORST_LEVEL_ERROR:
        return None
    agreed = _levels_agree(probe, other, runs[0])
    runs[1:] = [
        run
        for run in runs[1:]
        if (
            _levels_agree(probe, other, run)
            if agreed and not one_channel
            else level_error(probe, other, run) <= _WORST_LEVEL_ERROR
        )
    ]

    speed, shift = _speed_and_shift(probe, other, runs)
    scaled = probe._replace(times=probe.times / speed, pitches=probe.pitches + shift)
    stretches = find_stretches(scaled, other, [_trimmed(probe, other, run) for run in runs])
    compared = compare(scaled, other, stretches)
    if one_channel and not agreed and sum(len(run.ours) for run in runs) >= _CHANNEL_PEAKS * len(probe.times):
        agreed = exchange(compared) < _CHANNEL_EXCHANGE - _EXCHANGE_PER_DB * (error - LEVEL_ERROR)
    if not agreed and overlay(compared) < _LOUD_OVERLAY:
        return None
    retimed = abs(speed - 1) > _SAME_SPEED or abs(shift) > _SAME_PITCH
    remixed = not agreed or is_remixed(compared, retimed=retimed)

    ends = [scaled.times[peaks][[0, -1]] for peaks, _ in stretches]
    spans = np.array([[at * speed, line.project(at)] for at, (_, line) in zip(ends, stretches, strict=True)])
    spans[:, :, 0] += np.maximum(-spans[:, 1:, 0], 0) * [speed, 1]  # none starts before the other side
    sides = [_coverage(probe, _once(spans)), _coverage(other, spans[:, 1])]
    if swapped:
        speed, shift, spans, sides = 1 / speed, -shift, spans[:, ::-1], sides[::-1]
    (query_share, query_own), (match_share, match_own) = sides
    return Identity(
        tempo_ratio=round(speed, 4),
        semitones=(round(shift / _BINS_PER_SEMITONE) + 5) % 12 - 5,
        segments=_segments(spans),
        query_share=query_share,
        match_share=match_share,
        query_own=query_own,
        match_own=match_own,
        remixed=remixed,
    )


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
    strong = _strong(probe, other, run)
    middle = np.sort(equaliser[strong])[np.count_nonzero(strong) // 2]
    return float(np.sqrt(np.square(errors[strong & (np.abs(equaliser - middle) < _STOP_BAND)]).mean()))


def _levels_agree(probe: Peaks, other: Peaks, run: Run) -> bool:
    """Some peaks of pulsing music depend on where the frames fall, so most agreeing closely is enough."""
    error = level_error(probe, other, run)
    if not LEVEL_ERROR < error <= _WORST_LEVEL_ERROR:
        return error <= LEVEL_ERROR
    differences = (other.levels[run.theirs] - probe.levels[run.ours])[_strong(probe, other, run)]
    return bool(np.median(np.abs(differences - np.median(differences))) < _MEDIAN_ERROR)


def _trimmed(probe: Peaks, other: Peaks, run: Run) -> Run:
    """Without the notes at its ends that other music has by chance, which are at other levels."""
    differences = other.levels[run.theirs] - probe.levels[run.ours]
    differences -= differences.mean()
    differences -= _from_neighbours(differences, probe.pitches[run.ours] / _EQ_WIDTH, doubt=0.1)
    agreed = np.cumsum(np.abs(differences) < _SAME_LEVEL)
    scores = agreed - 0.5 * agreed[-1] * (run.ours - run.ours[0]) / np.ptp(run.ours)
    reach = min(_MOST_TRIMMED, len(scores) // 3)
    kept = slice(scores[:reach].argmin(), len(scores) - scores[::-1][:reach].argmax())
    return Run(run.ours[kept], run.theirs[kept])


def _strong(probe: Peaks, other: Peaks, run: Run) -> np.ndarray:
    return np.asarray(probe.strong[run.ours] | other.strong[run.theirs])


def _from_neighbours(values: np.ndarray, places: np.ndarray, *, doubt: float) -> np.ndarray:
    """Each value as the others predict it: their mean under a unit Gaussian, with `doubt` weight on zero."""
    cells = (4 * places).astype(int)
    bell = np.exp(-0.5 * np.linspace(-3, 3, 25) ** 2)
    sums, weights = (np.convolve(np.bincount(cells, each), bell)[cells + 12] for each in (values, None))
    return np.asarray((sums - values) / (weights - 1 + doubt))


def _speed_and_shift(probe: Peaks, other: Peaks, runs: list[Run]) -> tuple[float, float]:
    """How much faster the other side is, and by how many bins higher."""
    pairs = [np.array([probe.times[run.ours], other.times[run.theirs]]) for run in runs]
    centred = np.hstack([pair - pair.mean(axis=1, keepdims=True) for pair in pairs])
    speed = np.sqrt(np.divide(*np.square(centred).sum(axis=1)))
    return float(speed), float(np.mean(other.pitches[runs[0].theirs] - probe.pitches[runs[0].ours]))


def _once(spans: np.ndarray) -> np.ndarray:
    """The probe's spans, less those that match what a longer one does: the other side lacks that repeat."""
    starts, ends = spans[:, 1].T
    lengths = ends - starts
    overlaps = np.minimum.outer(ends, ends) - np.maximum.outer(starts, starts)
    return spans[~((overlaps > 0.9 * lengths) & (lengths[:, None] > lengths)).any(axis=0), 0]


def _coverage(side: Peaks, spans: np.ndarray) -> tuple[float, float]:
    """The part of the audible length within spans, and the seconds outside them that are not faint.

    The audible length leaves out long gaps between peaks.
    """
    middles, lengths = (side.times[1:] + side.times[:-1]) / 2, np.minimum(np.diff(side.times), _SILENCE)
    inside = np.zeros(len(middles), bool)
    for first, last in np.searchsorted(middles, spans):
        inside[first:last] = True
    quiet = faint(side)
    own = lengths[~(inside | quiet[1:] | quiet[:-1])].sum()
    return round(float(lengths[inside].sum() / lengths.sum()), 3), round(float(own), 2)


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
