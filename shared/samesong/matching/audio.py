"""Audio evidence for many candidates: coarse for all of them, and fine for those asked for."""

from collections.abc import Sequence

import numpy as np

from samesong._util.parallel import share
from samesong.alignment.coarse import coarse_pass
from samesong.alignment.fine import Fine, fine_pass
from samesong.alignment.sections import Alignment, explain
from samesong.features.tonal import Tonal
from samesong.matching.patterns import beyond_pattern

# What unrelated pairs that align well usually have. The fine pass counts by how far it departs from them.
_USUAL_GAIN = 0.9  # the log of the fine score over the coarse one
_USUAL_FRAMES = 100
_USUAL_TUNE = 0.08
_USUAL_LOOP = 1.1
_FINE_WEIGHT = 0.8
_TUNE_WEIGHT = 3.0
_LOOP_WEIGHT = 0.3
_LENGTH_WEIGHT = 0.1  # a long, faint alignment is what two songs of one genre give
_BARE_PATTERN = 1.35  # a strength that one unrelated pair in 100 reaches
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
        self._coarse = coarse_pass(query.frames, self._frames)
        self._logs = np.log1p(self._coarse.scores.max(axis=1))
        self._refined: dict[int, Fine] = {}
        nulls = (np.array([track.null for track in tracks.values()]) + query.null) / 2
        self.strength = np.full(len(candidates), np.nan)
        self.strength[list(tracks)] = self._logs - nulls + _USUAL_GAIN / 2

    def refine(self, chosen: Sequence[int]) -> None:
        chosen = [at for at in chosen if at in self._rows and at not in self._refined]

        def work(part: slice) -> None:
            for at in chosen[part]:
                fine = self._refined[at] = self._fine(self._rows[at])
                self.strength[at] = _weigh(fine, self.strength[at], self._logs[self._rows[at]])

        share(work, len(chosen), grain=2)

    def lookalikes(self) -> list[int]:
        """The refined candidates that may be the query's own recording, likeliest first."""
        found = []
        for rank, at in enumerate(sorted(self._refined, key=lambda at: -self.strength[at])):
            fine, shorter = self._refined[at], min(len(self._query), len(self._frames[self._rows[at]]))
            aligned = self.strength[at] >= _COPY_STRENGTH or fine.frames >= shorter / 3
            if (aligned and fine.likeness >= _COPY_LIKENESS) or (shorter <= _CLIP_FRAMES and rank < 3):
                found.append(at)
        return found

    def alignment(self, at: int) -> Alignment | None:
        if at not in self._rows:
            return None
        row = self._rows[at]
        tempo = (self._refined.get(at) or self._fine(row)).tempo
        return explain(self._query, self._frames[row], self._coarse.placements(row), tempo)

    def _fine(self, row: int) -> Fine:
        return fine_pass(self._query, self._frames[row], self._coarse.placements(row)[0])


def _weigh(fine: Fine, strength: float, coarse_log: float) -> float:
    trust = (fine.frames / (fine.frames + _USUAL_FRAMES)) ** 0.5  # a short tune agrees by chance
    strength += (
        _FINE_WEIGHT * (np.log1p(fine.score) - coarse_log - _USUAL_GAIN)
        + _TUNE_WEIGHT * trust * (fine.agreement.tune - _USUAL_TUNE)
        - _LOOP_WEIGHT * trust * (fine.loop - _USUAL_LOOP)
        - _LENGTH_WEIGHT * np.log(max(fine.frames / _USUAL_FRAMES, 0.5))
    )
    return float(min(strength, _BARE_PATTERN + beyond_pattern(fine)))
