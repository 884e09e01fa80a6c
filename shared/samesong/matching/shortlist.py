"""The shortlist: the union of the best tracks by audio segments, by landmarks, by title and by lyrics."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from samesong._util.parallel import one_blas_thread
from samesong.features import segments
from samesong.features.descriptors import TONAL
from samesong.features.tonal import Tonal
from samesong.features.transcript import with_all_words
from samesong.index.index import CandidateIndex
from samesong.index.messages import Found, Hits, SearchRequest, Shards, TermCounts, TextQuery
from samesong.matching.subject import Subject
from samesong.text.index import SHORTLIST, TextSignal, query_terms, weigh
from samesong.types import Signal, Track

AUDIO_SHORTLIST = 640
_LANDMARK_PLACES = 20
_HITS = 25  # that the query's vectors fetch between them, for each place on the shortlist
_VOTES = 5  # a track scores the sum of this many of its best hits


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

    def statistics(self, terms: Mapping[TextSignal, np.ndarray]) -> list[dict[TextSignal, TermCounts]]:
        return [self.index.statistics(terms)]

    def search(self, request: SearchRequest) -> list[Hits]:
        return [self.index.search(request)]


class ShortlistQuery:
    """A query as the indexes take it. It can be asked again, for the tracks after those found so far."""

    def __init__(self, shards: Shards, query: Subject, use: Collection[Signal]) -> None:
        self._shards, self._vectors, self._landmarks = shards, None, None
        if "audio" in use and TONAL in query.sets:
            from samesong.features.landmarks import query_landmarks  # text alone has no need of numba

            with one_blas_thread:
                self._vectors = segments.embed(
                    Tonal.from_bytes(query.sets[TONAL]).frames, segments.QUERY_TEMPI
                )
            self._landmarks = query_landmarks(query.peaks() or b"")
        signals: list[TextSignal] = [signal for signal in use if signal != "audio"]
        self._text = _weighted_terms(shards, with_all_words(query.track, query.sets), signals)

    def shortlist(self, places: int, at_least: int = 1, skip: Collection[int] = ()) -> Shortlist:
        """`places` candidates by audio, and each text signal's usual number or `at_least`, less `skip`."""
        vectors = self._vectors
        # Text candidates get aligned too, so a short list by audio shortens theirs.
        share = 1 if vectors is None else min(1, places / AUDIO_SHORTLIST)
        text = {
            signal: TextQuery(*terms, max(round(SHORTLIST[signal] * share), at_least) + len(skip))
            for signal, terms in self._text.items()
        }
        k = 0 if vectors is None else max(_HITS * places // len(vectors), _VOTES * 4)
        marks = max(_LANDMARK_PLACES, at_least) + len(skip)
        request = SearchRequest(vectors, k, text, self._landmarks, marks, np.fromiter(skip, np.int64))
        answers = self._shards.search(request)
        audio = [answer.audio for answer in answers if answer.audio is not None]
        marked = [answer.landmarks for answer in answers if answer.landmarks is not None]
        return Shortlist(
            _vote(_joined(audio), k)[:places].tolist() if audio else [],
            list(_best(marked, marks - len(skip), skip)) if marked else [],
            {
                signal: _best([answer.text[signal] for answer in answers], query.k - len(skip), skip)
                for signal, query in text.items()
            },
            sum(answer.outdated for answer in answers) if audio else 0,
        )


def _weighted_terms(
    shards: Shards, track: Track, signals: Collection[TextSignal]
) -> dict[TextSignal, tuple[np.ndarray, np.ndarray]]:
    raw = {signal: found for signal in signals if len((found := query_terms(signal, track))[0])}
    counts = shards.statistics({signal: terms for signal, (terms, _) in raw.items()}) if raw else []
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


def _vote(hits: Found, k: int) -> np.ndarray:
    """Track keys, best first. Each query vector keeps the k hits that one index would have given it."""
    keys, scores = hits
    if keys.shape[1] > k:
        best = np.argpartition(-scores, k - 1, axis=1)[:, :k]
        keys, scores = np.take_along_axis(keys, best, 1), np.take_along_axis(scores, best, 1)
    found = keys >= 0
    # One sort of integers orders the hits by track, and within a track by similarity.
    distance = (np.clip(1 - scores[found], 0, 1) * 0xFFFF).astype(np.int64)
    packed = np.sort(keys[found] << 16 | distance)
    keys, scores = packed >> 16, 1 - (packed & 0xFFFF) / 0xFFFF
    first = np.diff(keys, prepend=-1) != 0
    owner = np.cumsum(first) - 1
    rank = np.arange(len(keys)) - np.flatnonzero(first)[owner]
    return np.asarray(keys[first][np.argsort(-np.bincount(owner, scores * (rank < _VOTES)), kind="stable")])
