"""Finds where a long recording plays the catalog's own recordings.

Embeddings and landmarks name a few tracks for each short window. The fingerprint then tests each, and follows
the one that holds to both ends of its play.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from samesong.alignment.identity import Identity, same_recording
from samesong.catalog.groups import known_copies
from samesong.catalog.selection import Selection
from samesong.catalog.store import Record, Store
from samesong.features import segments, tonal
from samesong.features.descriptors import IDENTITY, TONAL
from samesong.features.identity import BINS, Peaks
from samesong.features.landmarks import query_landmarks
from samesong.index.messages import SearchRequest, Shards
from samesong.matching.subject import Subject
from samesong.types import Cue, Segment

MIN_PLAY = 8.0  # seconds; less is a jingle or a sample

_HOP, _REACH = 10.0, 12.0  # seconds between the windows' middles, and from a middle to its window's ends
_BY_EMBEDDINGS, _BY_LANDMARKS = 2, 3  # tracks that are tested for a window
_HITS = 24  # vectors for a window: the best track has many of them
_BATCH = 256  # windows in one request
_SPEEDS = np.exp(np.arange(-4, 5) * np.log(2) / 36)  # a bin of pitch apart, to 8% either way
_CHANGES = [(speed, speed) for speed in _SPEEDS] + [(speed, 1.0) for speed in _SPEEDS[[0, 2, 6, 8]]]
_LEAD_IN = 4.0  # seconds that are read beyond where the whole track would reach
_PAUSE = 20.0  # seconds for which a voice can hide a track that goes on
_SKIP = 2.0  # seconds that a loop or a cut can leave between two stretches of one play


class _Play(NamedTuple):
    record: Record
    found: Identity
    span: Segment


class PlayFinder:
    def __init__(self, store: Store, shards: Shards, selection: Selection, query: Subject) -> None:
        self._store, self._shards, self._selection = store, shards, selection
        self._frames = tonal.Tonal.from_bytes(query.sets[TONAL]).frames
        self._peaks = Peaks.from_bytes(query.peaks() or b"")
        self._records: dict[int, Record | None] = {}

    def plays(self) -> Iterator[Cue]:
        """In order of time. Neighbours overlap where they fade into each other."""
        middles = np.arange(_HOP / 2, len(self._frames) / tonal.FRAME_RATE, _HOP)
        reached = 0.0
        for middle, near in zip(middles.tolist(), self._by_embeddings(middles), strict=True):
            if middle < reached:
                continue
            window = max(middle - _REACH, reached - _SKIP), middle + _REACH
            found = self._tested(near, *window) or self._tested(self._by_landmarks(*window) - near, *window)
            if found:
                play = self._best(found)
                reached = max(reached, play.span.query_end)
                yield self._cue(play)

    def _by_embeddings(self, middles: np.ndarray) -> Iterator[set[int]]:
        values = tonal.unpack(self._frames).reshape(-1, tonal.VALUES)
        around = np.arange(segments.LENGTH) - (segments.LENGTH - 1) / 2
        for first in range(0, len(middles), _BATCH):
            positions = middles[first : first + _BATCH, None] * tonal.FRAME_RATE + around
            vectors = segments.encode(segments.sampled(values, positions))
            vectors[:, -1] = 0  # hubness is a matter for covers: the same audio is simply the nearest
            request = SearchRequest(vectors, _HITS, {}, only=self._selection.clauses())
            hits = [answer.audio for answer in self._shards.search(request) if answer.audio is not None]
            for row in range(len(vectors)):
                yield _leading([(one.keys[row], one.scores[row]) for one in hits], _BY_EMBEDDINGS)

    def _by_landmarks(self, start: float, end: float) -> set[int]:
        """Landmarks hold at only one speed, so each that a DJ might choose is undone in turn."""
        peaks, marks = self._between(start, end), []
        for speed, pitch in _CHANGES:
            undone = peaks._replace(times=peaks.times * speed, pitches=peaks.pitches - 36 * np.log2(pitch))
            kept = (undone.pitches >= 0) & (undone.pitches < BINS)
            marks.append(query_landmarks(Peaks(*(column[kept] for column in undone)).to_bytes()))
        request = SearchRequest(
            None, 0, {}, np.concatenate(marks), _BY_LANDMARKS, only=self._selection.clauses()
        )
        return _leading(
            [one.landmarks for one in self._shards.search(request) if one.landmarks], _BY_LANDMARKS
        )

    def _tested(self, keys: set[int], start: float, end: float) -> list[_Play]:
        """The plays of those of the tracks that have audio in the window."""
        window, plays = self._between(start, end).to_bytes(), []
        for record in self._fetched(keys) if window else ():
            if (peaks := record.sets.get(IDENTITY)) and (found := same_recording(window, peaks)):
                seed = _moved(max(found.segments, key=_length), start)
                before, after = seed.match_start, Peaks.from_bytes(peaks).times[-1] - seed.match_end
                first = max(seed.query_start - before * found.tempo_ratio - _LEAD_IN, 0)
                last = seed.query_end + after * found.tempo_ratio + _LEAD_IN
                whole = same_recording(self._between(first, last).to_bytes(), peaks)
                parts = [_moved(one, first) for one in whole.segments] if whole else []
                span = _around(seed, parts, found.tempo_ratio)
                if _length(span) >= MIN_PLAY:
                    plays.append(_Play(record, whole or found, span))
        return plays

    def _best(self, plays: Sequence[_Play]) -> _Play:
        """Of those that explain about the most: the one without an overlay, and then the nearest in speed."""
        longest = max(_length(one.span) for one in plays)
        rivals = [one for one in plays if _length(one.span) >= longest - 2 * _SKIP]
        return min(
            rivals,
            key=lambda one: (
                len(rivals) > 1 and self._is_remix(one),
                round(abs(np.log(one.found.tempo_ratio)), 2),
                one.record.key,
            ),
        )

    def _is_remix(self, play: _Play) -> bool:
        """Whether something is added or taken out throughout, and not just under a fade or a presenter."""
        if not play.found.remixed:
            return False
        edges = np.linspace(
            play.span.query_start, play.span.query_end, int(np.clip(_length(play.span) // 12, 1, 5)) + 1
        )
        parts = (self._between(*ends).to_bytes() for ends in pairwise(edges.tolist()))
        found = [one for part in parts if part and (one := same_recording(part, play.record.sets[IDENTITY]))]
        return (all(one.remixed for one in found) and len(edges) > 3) or sum(one.remixed for one in found) > 3

    def _cue(self, play: _Play) -> Cue:
        span = play.span
        return Cue(
            span.query_start,
            span.query_end,
            verdict="cover" if self._is_remix(play) else "duplicate",
            score=1.0,
            match_start=span.match_start,
            match_end=span.match_end,
            semitones=play.found.semitones,
            tempo_ratio=play.found.tempo_ratio,
            **play.record.track.shown_in(Cue),
        )

    def _fetched(self, keys: set[int]) -> list[Record]:
        """The tracks, or the best copies of those that have known ones."""
        if new := keys - self._records.keys():
            copies = {} if self._selection.where else known_copies(self._store, new)
            best = {key: copies.get(key, [key])[0] for key in new}
            records = {one.key: one for one in self._store.by_key(set(best.values()), (IDENTITY,))}
            self._records |= {key: records.get(best[key]) for key in new}
        return sorted({one.key: one for key in keys if (one := self._records[key])}.values())

    def _between(self, start: float, end: float) -> Peaks:
        """The peaks of a span, timed from its start."""
        part = Peaks(
            *(column[slice(*self._peaks.times.searchsorted([start, end]))] for column in self._peaks)
        )
        return part._replace(times=part.times - start)


def _leading(hits: Sequence[tuple[np.ndarray, np.ndarray]], count: int) -> set[int]:
    if not hits:
        return set()
    keys, scores = (np.concatenate(column) for column in zip(*hits, strict=True))
    return set(list(dict.fromkeys(key for key in keys[np.argsort(-scores)].tolist() if key >= 0))[:count])


def _length(segment: Segment) -> float:
    return segment.query_end - segment.query_start


def _moved(segment: Segment, seconds: float) -> Segment:
    return replace(segment, query_start=segment.query_start + seconds, query_end=segment.query_end + seconds)


def _around(seed: Segment, parts: Sequence[Segment], ratio: float) -> Segment:
    """The run of stretches that holds the seed, as one."""
    runs: list[Segment] = []
    for part in parts:
        gap = part.query_start - runs[-1].query_end if runs else np.inf
        in_step = runs and abs(gap - (part.match_start - runs[-1].match_end) * ratio) < _SKIP
        if gap < (_PAUSE if in_step else _SKIP):
            runs[-1] = replace(runs[-1], query_end=part.query_end, match_end=part.match_end)
        else:
            runs.append(part)
    middle = (seed.query_start + seed.query_end) / 2
    return next((run for run in runs if run.query_start <= middle <= run.query_end), seed)
