"""Audio evidence for many candidates: coarse for all of them, and fine for those asked for."""

from collections.abc import Sequence

import numpy as np

from samesong.alignment.coarse import coarse_pass
from samesong.alignment.fine import Alignment, Placement, explain, fine_score, placements
from samesong.features.tonal import Tonal
from samesong.parallel import share

_FINE_GAIN = 0.9  # the usual log ratio of fine to coarse scores, for unrelated pairs


class AudioVerifier:
    """`strength` holds each candidate's evidence so far, and NaN for one without audio."""

    def __init__(self, query: Tonal, candidates: Sequence[bytes | None]) -> None:
        self._query = query
        self._tracks = {at: Tonal.from_bytes(data) for at, data in enumerate(candidates) if data}
        self._rows = {at: row for row, at in enumerate(self._tracks)}
        self._coarse = coarse_pass(query.frames, [track.frames for track in self._tracks.values()])
        self._tempi: dict[int, float] = {}
        nulls = (np.array([track.null for track in self._tracks.values()]) + query.null) / 2
        self.strength = np.full(len(candidates), np.nan)
        self.strength[list(self._tracks)] = np.log1p(self._coarse.scores.max(axis=1)) - nulls + _FINE_GAIN / 2

    def refine(self, chosen: Sequence[int]) -> None:
        """Make the strength of these candidates the mean of both passes."""
        chosen = [at for at in chosen if at in self._tracks and at not in self._tempi]

        def work(part: slice) -> None:
            for at in chosen[part]:
                score, self._tempi[at] = fine_score(
                    self._query.frames, self._tracks[at].frames, self._places(at)[0]
                )
                coarse = self._coarse.scores[self._rows[at]].max()
                self.strength[at] += (np.log1p(score) - np.log1p(coarse) - _FINE_GAIN) / 2

        share(work, len(chosen), grain=4)

    def alignment(self, at: int) -> Alignment | None:
        if at not in self._tracks:
            return None
        query, match, places = self._query.frames, self._tracks[at].frames, self._places(at)
        return explain(query, match, places, self._tempi.get(at) or fine_score(query, match, places[0])[1])

    def _places(self, at: int) -> list[Placement]:
        return placements(len(self._query.frames), *(field[self._rows[at]] for field in self._coarse))
