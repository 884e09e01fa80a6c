"""The shortlist: the union of the best tracks by audio, by landmarks, by title and by lyrics.

By audio it is a funnel. Segment embeddings vote for thousands of tracks, and the rough pass picks among
them.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from samesong.catalog.selection import Clauses
from samesong.catalog.store import Store
from samesong.features import segments, sketch
from samesong.features.descriptors import TONAL
from samesong.features.tonal import Tonal
from samesong.features.transcript import with_all_words
from samesong.index.index import CandidateIndex
from samesong.index.messages import Found, Hits, SearchRequest, Shards, TermCounts, TextQuery
from samesong.matching.subject import Subject
from samesong.text.index import SHORTLIST, TextSignal, query_terms, weigh
from samesong.types import Signal, Track

AUDIO_SHORTLIST = 400
_LANDMARK_PLACES = 20
_HITS = 25  # that the query's vectors fetch between them, for each place on the shortlist
_MIN_HITS = 20  # for each vector
_WIDTH = 8  # tracks that get the rough pass, for each place
_TEMPERATURE = 0.1  # of a vote: a hit that is this much more similar counts e times as much
_ROUGH_WEIGHT = 0.3  # against the votes, which are on the scale of a cosine


@dataclass(frozen=True, slots=True)
class Shortlist:
    """Track keys, best first for each signal. Text comes with its relevance, from 0 to 1."""

    audio: Sequence[int] = ()
    landmarks: Sequence[int] = ()
    text: Mapping[TextSignal, Mapping[int, float]] = field(default_factory=dict)
    outdated: int = 0

    def keys(self) -> set[int]:
        return set(self.audio).union(self.landmarks, *self.text.values())


@dataclass(frozen=True, slots=True)
class LocalShard:
    """A whole index in this process, as `Shards`."""

    index: CandidateIndex
    store: Store

    def statistics(
        self, terms: Mapping[TextSignal, np.ndarray], only: Clauses
    ) -> list[dict[TextSignal, TermCounts]]:
        return [self.index.statistics(terms, only)]

    def search(self, request: SearchRequest) -> list[Hits]:
        return [self.index.search(request, self.store)]

    def align(self, query: np.ndarray, keys: np.ndarray) -> list[Found]:
        return [self.index.align(query, keys)]


class ShortlistQuery:
    """A query as the indexes take it. It can be asked again, for the tracks after those found so far."""

    def __init__(self, shards: Shards, query: Subject, use: Collection[Signal], only: Clauses = ()) -> None:
        self._shards, self._landmarks, self._only = shards, None, only
        self._frames = (
            Tonal.from_bytes(query.sets[TONAL]).frames if "audio" in use and TONAL in query.sets else None
        )
        self._vectors: np.ndarray | None = None
        if self._frames is not None:
            from samesong.features.landmarks import query_landmarks  # text alone has no need of numba

            self._landmarks = query_landmarks(query.peaks() or b"")
        signals: list[TextSignal] = [signal for signal in use if signal != "audio"]
        self._text = _weighted_terms(shards, with_all_words(query.track, query.sets), signals, only)

    def shortlist(self, places: int, at_least: int = 1, skip: Collection[int] = ()) -> Shortlist:
        """`places` candidates by audio, and each text signal's usual number or `at_least`, less `skip`."""
        if self._frames is not None and self._vectors is None:
            self._vectors = segments.embed_query(self._frames, sparse=places < AUDIO_SHORTLIST / 2)
        vectors = self._vectors
        # Text candidates get aligned too, so a short list by audio shortens theirs.
        share = 1 if vectors is None else min(1, places / AUDIO_SHORTLIST)
        text = {
            signal: TextQuery(*terms, max(round(SHORTLIST[signal] * share), at_least) + len(skip))
            for signal, terms in self._text.items()
        }
        k = 0 if vectors is None else max(_HITS * places // len(vectors), _MIN_HITS)
        marks = max(_LANDMARK_PLACES, at_least) + len(skip)
        request = SearchRequest(
            vectors, k, text, self._landmarks, marks, np.fromiter(skip, np.int64), self._only
        )
        answers = self._shards.search(request)
        audio = [answer.audio for answer in answers if answer.audio is not None]
        marked = [answer.landmarks for answer in answers if answer.landmarks is not None]
        return Shortlist(
            self._funnel(_vote(_joined(audio), k), places) if audio else [],
            list(_best(marked, marks - len(skip), skip)) if marked else [],
            {
                signal: _best([answer.text[signal] for answer in answers], query.k - len(skip), skip)
                for signal, query in text.items()
            },
            sum(answer.outdated for answer in answers) if audio else 0,
        )

    def _funnel(self, voted: Found, places: int) -> list[int]:
        keys, votes = (column[: _WIDTH * places] for column in voted)
        if len(keys) < 2 or self._frames is None:
            return list(keys.tolist())
        aligned, scores = _joined(self._shards.align(sketch.in_every_key(self._frames), keys))
        rough, order = np.full(len(keys), np.nan), np.argsort(keys)
        rough[order[keys.searchsorted(aligned, sorter=order)]] = scores
        # A track that is too long for the rough pass has the benefit of the doubt.
        known = rough[~np.isnan(rough)]
        rough[np.isnan(rough)] = np.quantile(known, 1 - 1 / _WIDTH) if len(known) else 0
        return list(keys[np.lexsort((keys, -votes - _ROUGH_WEIGHT * rough))[:places]].tolist())


def _weighted_terms(
    shards: Shards, track: Track, signals: Collection[TextSignal], only: Clauses
) -> dict[TextSignal, tuple[np.ndarray, np.ndarray]]:
    raw = {signal: found for signal in signals if len((found := query_terms(signal, track))[0])}
    counts = shards.statistics({signal: terms for signal, (terms, _) in raw.items()}, only) if raw else []
    weighted = {}
    for signal, (terms, weights) in raw.items():
        documents = sum(shard[signal].documents for shard in counts)
        frequencies = np.sum([shard[signal].frequencies for shard in counts], axis=0)
        weighted[signal] = weigh(signal, terms, weights, documents, frequencies)
    return weighted


def _best(parts: Sequence[Found], k: int, skip: Collection[int]) -> dict[int, float]:
    keys, scores = _joined(parts)
    order = np.lexsort((keys, -scores))
    order = (order[~np.isin(keys[order], list(skip))] if skip else order)[:k]
    return dict(zip(keys[order].tolist(), scores[order].tolist(), strict=True))


def _joined(parts: Sequence[Found]) -> Found:
    return Found(*(np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)))


def _vote(hits: Found, k: int) -> Found:
    """Tracks and their scores, best first: a soft maximum of each query vector's best hit in the track.

    Each vector keeps the k hits that one index would have given it. They count by how far they stand above
    its last, so a passage that is like all music has little say.
    """
    order = np.argsort(-hits.scores, axis=1, kind="stable")[:, :k]
    keys, scores = (np.take_along_axis(column, order, 1) for column in hits)
    if not (found := keys >= 0).any():
        return Found(keys[found], scores[found])
    floors = np.where(found, scores, 1).min(axis=1) / 2
    rows, keys, scores = np.nonzero(found)[0], keys[found], scores[found]
    pairs, best = np.unique(keys * len(floors) + rows, return_index=True)
    tracks, owners = np.unique(pairs // len(floors), return_inverse=True)
    floor = floors[rows[best]].astype(float)
    votes = np.exp((scores[best] - floor) / _TEMPERATURE) - np.exp(floor / _TEMPERATURE)
    totals = _TEMPERATURE * np.log(np.bincount(owners, votes) + np.exp(floors.mean() / _TEMPERATURE))
    order = np.argsort(-totals, kind="stable")
    return Found(tracks[order], totals[order])
