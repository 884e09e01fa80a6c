"""Audio evidence for many candidates: coarse for all of them, and a glance or the fine pass for some."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import numpy as np

from samesong._util.parallel import one_blas_thread, share, threads_to_use
from samesong.alignment.coarse import WINDOW, Placement, wide_pass
from samesong.alignment.fine import Aligned, fine_pass, windows
from samesong.alignment.learned import learned_frames
from samesong.alignment.sections import Alignment, explain
from samesong.alignment.statistics import follow, statistics
from samesong.features import tonal
from samesong.features.tonal import Tonal
from samesong.matching.strength import Measures, by_coarse_pass, by_glance, weigh

# Generous limits, set by hand: the fingerprint decides.
_COPY_LIKENESS = 0.5
_COPY_STRENGTH = 1.6
_CLIP_FRAMES = 130  # a minute: too little for the tonal frames to rule a copy out
_LEARNED_WINDOWS = 1024  # that are kept, in about 25 MB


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
        self._glances: dict[int, _Glance | None] = {}
        self._refined: dict[int, Measures] = {}
        self.strength = np.full(len(candidates), np.nan)
        self.strength[list(tracks)] = by_coarse_pass(self._logs, self._nulls)

    def glance(self, chosen: Sequence[int]) -> np.ndarray:
        chosen = [at for at in chosen if at in self._rows and at not in self._refined]
        rows, guessed = [self._rows[at] for at in chosen], np.zeros(len(self.strength), bool)
        self._glance(rows)
        for at, row in zip(chosen, rows, strict=True):
            if glance := self._glances[row]:
                shorter = min(len(glance.ours), len(glance.theirs))
                self.strength[at] = by_glance(self._logs[row], self._nulls[row], glance.score, shorter)
                guessed[at] = True
        return guessed

    def refine(self, chosen: Sequence[int]) -> None:
        chosen = [at for at in chosen if at in self._rows and at not in self._refined]

        def work(part: slice) -> None:
            for at in chosen[part]:
                self._refined[at] = self.measure(at)
                self.strength[at] = weigh(self._refined[at])

        self._glance([self._rows[at] for at in chosen])
        with one_blas_thread:
            share(work, len(chosen), grain=1)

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

    def reverse_alignment(self, at: int) -> Alignment | None:
        """As the candidate's verifier would give it. Only for a refined pair of one window each."""
        match = self._frames[self._rows[at]]
        if at not in self._refined or max(len(match), len(self._query)) > WINDOW:
            return None
        pair = self._refined[at]
        return explain(match, self._query, [Placement(0, 0, -pair.place.semitones % 12)], 1 / pair.fine.tempo)

    def measure(self, at: int) -> Measures:
        """The fine pass. Learned frames choose the key and the tempo for the tonal frames."""
        row = self._rows[at]
        match, (place, aligned) = self._frames[row], self._follow(row)
        found = statistics(*windows(self._query, match, place), aligned) if aligned else None
        fine = fine_pass(self._query, match, place, aligned.tempo if aligned else None)
        return Measures(place, self._logs[row], self._nulls[row], fine, found)

    def _follow(self, row: int) -> tuple[Placement, Aligned | None]:
        """The alignment of the learned frames, where both sides can have them, and the place in its key."""
        self._glance([row])
        if glance := self._glances[row]:
            return glance.place, follow(glance.ours, glance.theirs, glance.place.semitones)
        return self._coarse.placements(row)[0], None

    def _glance(self, rows: Sequence[int]) -> None:
        """The coarse pass on learned frames, in every key."""
        places = {row: self._coarse.placements(row)[0] for row in rows if row not in self._glances}

        def work(part: slice) -> None:
            for start, group in groupby(ordered[part], lambda row: places[row].query_start):
                ours = _learned(self._query[start:][:WINDOW].tobytes())
                sides = {
                    row: _learned(self._frames[row][places[row].match_start :][:WINDOW].tobytes())
                    for row in group
                }
                self._glances |= dict.fromkeys(sides)
                if ours is not None and (
                    usable := {row: one for row, one in sides.items() if one is not None}
                ):
                    found = wide_pass(ours, list(usable.values()), every_key=True)
                    for (row, theirs), score, key in zip(
                        usable.items(), found.scores.flat, found.semitones.flat, strict=True
                    ):
                        self._glances[row] = _Glance(
                            places[row]._replace(semitones=int(key)), ours, theirs, score
                        )

        if ordered := sorted(places, key=lambda row: places[row].query_start):
            with one_blas_thread:
                share(work, len(ordered), grain=-(-len(ordered) // threads_to_use()))


class _Glance(NamedTuple):
    """The learned frames of two windows, and their best key and coarse score."""

    place: Placement
    ours: np.ndarray
    theirs: np.ndarray
    score: float


@lru_cache(_LEARNED_WINDOWS)
def _learned(window: bytes) -> np.ndarray | None:
    """None for precomputed chroma, which has no bass."""
    frames = np.frombuffer(window, np.uint8).reshape(-1, tonal.FRAME_BYTES)
    return learned_frames(frames) if tonal.unpack(frames)[:, tonal.BASS].any() else None
