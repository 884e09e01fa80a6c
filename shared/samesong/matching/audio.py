"""Audio evidence for many candidates: coarse for all of them, and fine for those asked for.

A pair's strength is about 1.35 for one unrelated pair in 100, and rises with the log of its alignment score.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from samesong._util.parallel import one_blas_thread, share
from samesong.alignment.coarse import Placement, wide_pass
from samesong.alignment.fine import Fine, fine_pass, windows
from samesong.alignment.learned import learned_frames
from samesong.alignment.sections import Alignment, explain
from samesong.alignment.statistics import Statistics, follow, resemblance, statistics
from samesong.features import tonal
from samesong.features.fitted import fitted
from samesong.features.tonal import Tonal
from samesong.matching.patterns import beyond_pattern

# A coarse score rises with each track's null level. The slope is that of unrelated real pairs.
_NULL_SLOPE = 1.6  # for the mean of the two levels
_USUAL_NULL = 2.16  # the median of real tracks

# The rule for tonal frames, set by hand. The fine pass counts by how far it departs from what unrelated
# pairs that align well usually have.
_USUAL_GAIN = 0.9  # the log of the fine score over the coarse one
_USUAL_FRAMES = 100
_USUAL_TUNE = 0.08
_USUAL_LOOP = 1.1
_FINE_WEIGHT = 0.8
_TUNE_WEIGHT = 3.0
_LOOP_WEIGHT = 0.3
_LENGTH_WEIGHT = 0.1  # a long, faint alignment is what two songs of one genre give

# The scorer has seen only rendered MIDI. Its mean with the rule does better on real recordings than either.
_SCORER_SHARE = 0.5
_BARE_PATTERN = 1.35  # a strength that one unrelated pair in 100 reaches

# Generous limits, set by hand: the fingerprint decides.
_COPY_LIKENESS = 0.5
_COPY_STRENGTH = 1.6
_CLIP_FRAMES = 130  # a minute: too little for the tonal frames to rule a copy out


class Measures(NamedTuple):
    """All that a pair's strength is made of. Precomputed chroma has no learned frames, so no `statistics`."""

    place: Placement
    coarse: float  # the log of the score
    null: float  # the mean of the two tracks' levels
    fine: Fine
    statistics: Statistics | None
    resemblance: tuple[float, float]
    lengths: tuple[int, int]


class AudioVerifier:
    """`strength` holds each candidate's evidence so far, and NaN for one without audio."""

    def __init__(self, query: Tonal, candidates: Sequence[bytes | None]) -> None:
        self._query = query.frames
        tracks = {at: Tonal.from_bytes(data) for at, data in enumerate(candidates) if data}
        self._frames = [track.frames for track in tracks.values()]
        self._rows = {at: row for row, at in enumerate(tracks)}
        self._coarse = wide_pass(query.frames, self._frames)
        self._logs = np.log1p(self._coarse.scores.max(axis=1))
        self._nulls = (np.array([track.null for track in tracks.values()]) + query.null) / 2
        self._learned: dict[int, np.ndarray] = {}  # the query's, by the start of the window
        self._refined: dict[int, Measures] = {}
        expected = _USUAL_NULL + _NULL_SLOPE * (self._nulls - _USUAL_NULL)
        self.strength = np.full(len(candidates), np.nan)
        self.strength[list(tracks)] = self._logs - expected + _USUAL_GAIN / 2

    def refine(self, chosen: Sequence[int]) -> None:
        chosen = [at for at in chosen if at in self._rows and at not in self._refined]

        def work(part: slice) -> None:
            for at in chosen[part]:
                self._refined[at] = self.measure(at)
                self.strength[at] = weigh(self._refined[at])

        with one_blas_thread:
            share(work, len(chosen), grain=2)

    def lookalikes(self) -> list[int]:
        """The refined candidates that may be the query's own recording, likeliest first."""
        found = []
        for rank, at in enumerate(sorted(self._refined, key=lambda at: -self.strength[at])):
            fine, shorter = self._refined[at].fine, min(len(self._query), len(self._frames[self._rows[at]]))
            aligned = self.strength[at] >= _COPY_STRENGTH or fine.frames >= shorter / 3
            if (aligned and fine.likeness >= _COPY_LIKENESS) or (shorter <= _CLIP_FRAMES and rank < 3):
                found.append(at)
        return found

    def alignment(self, at: int) -> Alignment | None:
        if at not in self._rows:
            return None
        row, measures = self._rows[at], self._refined.get(at) or self.measure(at)
        places = [measures.place, *self._coarse.placements(row)[1:]]
        return explain(self._query, self._frames[row], places, measures.fine.tempo)

    def measure(self, at: int) -> Measures:
        """The fine pass. Learned frames choose the key and the tempo for the tonal frames."""
        row = self._rows[at]
        match, place, tempo, found = self._frames[row], self._coarse.placements(row)[0], None, None
        alike = 0.0, 0.0
        ours, theirs = windows(self._query, match, place)
        if _has_bass(ours) and _has_bass(theirs):
            if place.query_start not in self._learned:
                self._learned[place.query_start] = learned_frames(ours)
            semitones, aligned = follow(self._learned[place.query_start], learned_frames(theirs))
            place, tempo, found = place._replace(semitones=semitones), aligned.tempo, statistics(aligned)
            alike = resemblance(ours, theirs, aligned)
        return Measures(
            place,
            self._logs[row],
            self._nulls[row],
            fine_pass(self._query, match, place, tempo),
            found,
            alike,
            (len(ours), len(theirs)),
        )


def weigh(pair: Measures) -> float:
    """The strength of a pair that has had the fine pass."""
    strength = by_hand(pair)
    if pair.statistics:
        strength += _SCORER_SHARE * (by_scorer(pair) - strength)
    return min(strength, bound(pair.fine))


def by_scorer(pair: Measures) -> float:
    return float(scorer_inputs(pair) @ fitted("scorer")["weights"] + fitted("scorer")["bias"])


def scorer_inputs(pair: Measures) -> np.ndarray:
    """What the scorer is linear in. `python -m training.verifier` fits it, against hard negatives."""
    return np.array([pair.null, *(pair.statistics or ())])


def by_hand(pair: Measures) -> float:
    fine = pair.fine
    trust = (fine.frames / (fine.frames + _USUAL_FRAMES)) ** 0.5  # a short tune agrees by chance
    return float(
        pair.coarse
        - pair.null
        + _USUAL_GAIN / 2
        + _FINE_WEIGHT * (np.log1p(fine.score) - pair.coarse - _USUAL_GAIN)
        + _TUNE_WEIGHT * trust * (fine.agreement.tune - _USUAL_TUNE)
        - _LOOP_WEIGHT * trust * (fine.loop - _USUAL_LOOP)
        - _LENGTH_WEIGHT * np.log(max(fine.frames / _USUAL_FRAMES, 0.5))
    )


def bound(fine: Fine) -> float:
    return _BARE_PATTERN + beyond_pattern(fine)


def _has_bass(frames: np.ndarray) -> bool:
    return bool(tonal.unpack(frames)[:, tonal.BASS].any())
