"""Stretches: runs joined into the spans that two recordings share.

Runs break where a codec, a fade or a voice hides the peaks, and hop between the repeats of a loop. Runs at
one offset lie on one line, and a stretch follows its line for as long as both sides are in step.

Both sides are on one scale here: the probe's times and pitches are those that it has at the other's speed.
"""

from itertools import pairwise, takewhile
from typing import NamedTuple

import numpy as np
from numba import njit

from samesong.alignment.runs import PITCH_TOLERANCE, TIME_TOLERANCE, Run
from samesong.features.identity import Peaks, faint

_KNOT_PAIRS = 96  # pairs of peaks that are averaged into one point of a line
_RIVAL_LINES = 12  # only the longest may take over the runs of others
_NEARLY_AS_WELL = 0.75  # of a run's recurring peaks, that a better line needs to take it over
_IN_STEP = 0.35  # the same, where that line lies on both sides of the run
_CHANCE = 0.2  # unrelated music in one key has a smaller part of its peaks in common
_WELL_ABOVE_CHANCE = 0.5
_END_SECONDS = 3.0
_BRIDGE = 5.0  # recurring peaks that a gap may be short of: about 1.5 s without any


class Line(NamedTuple):
    """Where the probe's times lie in the other side. The offset may drift, as a tape does."""

    knots: np.ndarray
    offsets: np.ndarray

    def project(self, times: np.ndarray) -> np.ndarray:
        return np.asarray(times + np.interp(times, self.knots, self.offsets))


class Stretch(NamedTuple):
    peaks: slice  # of the probe
    line: Line


def find_stretches(probe: Peaks, other: Peaks, runs: list[Run]) -> list[Stretch]:
    """In the probe's order, and not overlapping in it. `runs` come largest first."""
    lines, run_lines = _lines(probe, other, runs)
    rivals = list(range(len(lines)))[:_RIVAL_LINES]
    # An exact loop has too many repeats to try them all, but most copies start or end in step.
    for end in (0, -1) if len(lines) > 1 else ():
        flush = _flush(probe, other, end)
        if all(_distance(lines[at], flush) >= TIME_TOLERANCE for at in rivals):
            rivals.append(len(lines))
            lines.append(flush)
    recurs = {at: _recurs(probe, other, lines[at], slice(None)) for at in rivals}
    rivals.sort(key=lambda at: -np.count_nonzero(recurs[at]))
    labels = np.full(len(probe.times), -1)
    for run, own in zip(runs, run_lines, strict=True):
        span = slice(run.ours[0], run.ours[-1] + 1)
        labels[span] = own
        for rival in takewhile(own.__ne__, rivals):
            enclosed = lines[rival].knots[0] < probe.times[span.start] < lines[rival].knots[-1]
            if recurs[rival][span].sum() >= (_IN_STEP if enclosed else _NEARLY_AS_WELL) * len(run.ours):
                labels[span] = rival
                break

    audible, their_audible = ~faint(probe), ~faint(other)
    for start, end in _groups(labels):
        if labels[start] >= 0:
            continue
        before, after = labels[start - 1] if start else -1, labels[end] if end < len(labels) else -1
        for label, beyond, step in ((before, after, 1), (after, before, -1)):
            if label >= 0 and start < end:
                gap = slice(start, end)
                places = lines[label].project(probe.times[gap])[::step]
                reach = int(np.sum((places > -TIME_TOLERANCE) & (places < other.times[-1] + TIME_TOLERANCE)))
                found = _recurs(probe, other, lines[label], gap)[::step][:reach]
                heard = np.maximum(audible[gap][::step], np.interp(places, other.times, their_audible))
                # Where only the probe ends, nothing but the gap's own peaks says that it is shared.
                alone = beyond == -1 and _END_SECONDS < places[-1] < other.times[-1] - _END_SECONDS
                shortfall = (_WELL_ABOVE_CHANCE if alone else _CHANCE) * heard[:reach].sum() - found.sum()
                # A gap is taken whole only if the line goes on after it, or the probe ends.
                if beyond not in (label, -1) or shortfall > _BRIDGE:
                    reach = int(np.argmax(np.cumsum(np.append(0, found - _WELL_ABOVE_CHANCE))))
                labels[gap][::step][:reach] = label
                start += reach
    return [Stretch(slice(a, b), lines[labels[a]]) for a, b in _groups(labels) if labels[a] >= 0]


def _groups(labels: np.ndarray) -> list[tuple[int, int]]:
    return list(pairwise(np.flatnonzero(np.diff(labels, prepend=-2, append=-2)).tolist()))


def _lines(probe: Peaks, other: Peaks, runs: list[Run]) -> tuple[list[Line], list[int]]:
    """The distinct lines, and which of them each run is on."""
    lines: list[Line] = []
    run_lines = []
    for run in runs:
        times = probe.times[run.ours]
        parts = np.arange(len(times)) * (1 + len(times) // _KNOT_PAIRS) // len(times)
        knots, offsets = (
            np.bincount(parts, values) / np.bincount(parts)
            for values in (times, other.times[run.theirs] - times)
        )
        errors = [_distance(line, Line(knots, offsets)) for line in lines[:_RIVAL_LINES]]
        if errors and min(errors) < TIME_TOLERANCE:
            at = int(np.argmin(errors))
            joined = np.hstack([lines[at], [knots, offsets]])
            lines[at] = Line(*joined[:, np.argsort(joined[0])])
        else:
            at = len(lines)
            lines.append(Line(knots, offsets))
        run_lines.append(at)
    return lines, run_lines


def _distance(line: Line, other: Line) -> float:
    """In seconds, where they are closest."""
    return float(np.abs(np.interp(other.knots, *line) - other.offsets).min())


def _flush(probe: Peaks, other: Peaks, end: int) -> Line:
    """The likeliest line that has both sides' first (0) or last (-1) peaks within a second of each other."""
    near = slice(-_KNOT_PAIRS, None) if end else slice(_KNOT_PAIRS)
    rough = other.times[end] - probe.times[end]
    alike = np.abs(other.pitches[near] - probe.pitches[near, None]) < PITCH_TOLERANCE
    errors = (other.times[near] - probe.times[near, None])[alike] - rough
    counts, edges = np.histogram(errors, 51, (-1.02, 1.02))
    return Line(probe.times[[end]], rough + 0.02 + edges[[np.convolve(counts, [1, 2, 1], "same").argmax()]])


def _recurs(probe: Peaks, other: Peaks, line: Line, peaks: slice) -> np.ndarray:
    ours = line.project(probe.times[peaks]), probe.pitches[peaks]
    return _recurring(*ours, other.times, other.pitches)


@njit(nogil=True, cache=True)
def _recurring(
    times: np.ndarray, pitches: np.ndarray, their_times: np.ndarray, their_pitches: np.ndarray
) -> np.ndarray:
    """Which peaks have one of the other side's at their time and pitch. Both are in order of time."""
    found = np.zeros(len(times), np.bool_)
    first = 0
    for at in range(len(times)):
        while first < len(their_times) and their_times[first] <= times[at] - TIME_TOLERANCE:
            first += 1
        for peak in range(first, len(their_times)):
            if their_times[peak] >= times[at] + TIME_TOLERANCE:
                break
            found[at] |= abs(their_pitches[peak] - pitches[at]) < PITCH_TOLERANCE
    return found
