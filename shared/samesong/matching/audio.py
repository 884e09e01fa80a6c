"""Audio evidence for many candidates: coarse for all of them, and fine for those asked for."""

from collections.abc import Sequence

import numpy as np

from samesong._util.parallel import one_blas_thread, share
from samesong.alignment.coarse import Placement, wide_pass
from samesong.alignment.fine import Aligned, fine_pass, windows
from samesong.alignment.learned import learned_frames
from samesong.alignment.sections import Alignment, explain
from samesong.alignment.statistics import follow, statistics
from samesong.features import tonal
from samesong.features.tonal import Tonal
from samesong.matching.strength import Measures, by_coarse_pass, weigh

# Generous limits, set by hand: the fingerprint decides.
_COPY_LIKENESS = 0.5
_COPY_STRENGTH = 1.6
_CLIP_FRAMES = 130  # a minute: too little for the tonal frames to rule a copy out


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
        self.strength = np.full(len(candidates), np.nan)
        self.strength[list(tracks)] = by_coarse_pass(self._logs, self._nulls)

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
        row = self._rows[at]
        if at in self._refined:
            place, tempo = self._refined[at].place, self._refined[at].fine.tempo
        else:
            with one_blas_thread:
                place, aligned = self._follow(row)
            tempo = (aligned or fine_pass(self._query, self._frames[row], place)).tempo
        return explain(self._query, self._frames[row], [place, *self._coarse.placements(row)[1:]], tempo)

    def measure(self, at: int) -> Measures:
        """The fine pass. Learned frames choose the key and the tempo for the tonal frames."""
        row = self._rows[at]
        match, (place, aligned) = self._frames[row], self._follow(row)
        found = statistics(*windows(self._query, match, place), aligned) if aligned else None
        fine = fine_pass(self._query, match, place, aligned.tempo if aligned else None)
        return Measures(place, self._logs[row], self._nulls[row], fine, found)

    def _follow(self, row: int) -> tuple[Placement, Aligned | None]:
        """The alignment of the learned frames, where both sides can have them, and the place in its key."""
        place = self._coarse.placements(row)[0]
        ours, theirs = windows(self._query, self._frames[row], place)
        if not (_has_bass(ours) and _has_bass(theirs)):
            return place, None
        if place.query_start not in self._learned:
            self._learned[place.query_start] = learned_frames(ours)
        semitones, aligned = follow(self._learned[place.query_start], learned_frames(theirs))
        return place._replace(semitones=semitones), aligned


def _has_bass(frames: np.ndarray) -> bool:
    return bool(tonal.unpack(frames)[:, tonal.BASS].any())
