"""The shortlist: the union of the best tracks by audio segments, by title and by lyrics."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from samesong.candidates.index import CandidateIndex
from samesong.candidates.messages import Found, Hits, SearchRequest, Shards, TermCounts, TextQuery
from samesong.features import segments
from samesong.parallel import one_blas_thread
from samesong.text.index import SHORTLIST, TextSignal, query_terms, weigh
from samesong.types import Track

AUDIO_SHORTLIST = 640
_HITS = 25  # that the query's vectors fetch between them, for each place on the shortlist
_VOTES = 5  # a track scores the sum of this many of its best hits


@dataclass(frozen=True, slots=True)
class Shortlist:
    """Track keys, best first for each signal. Text comes with its relevance, from 0 to 1."""

    audio: list[int]
    text: Mapping[TextSignal, Mapping[int, float]]
    outdated: int

    def keys(self) -> set[int]:
        return set(self.audio).union(*self.text.values())


@dataclass(frozen=True, slots=True)
class LocalShard:
    """A whole index in this process, as `Shards`."""

    index: CandidateIndex

    def statistics(self, terms: Mapping[TextSignal, np.ndarray]) -> list[dict[TextSignal, TermCounts]]:
        return [self.index.statistics(terms)]

    def search(self, request: SearchRequest) -> list[Hits]:
        return [self.index.search(request)]


def shortlist(
    shards: Shards,
    frames: np.ndarray | None,
    track: Track,
    signals: Collection[TextSignal],
    places: int,
    at_least: int,
) -> Shortlist:
    """`places` candidates for packed tonal frames, and each text signal's usual number, or `at_least`."""
    # Text candidates get aligned too, so a short list by audio shortens theirs.
    share = 1 if frames is None else min(1, places / AUDIO_SHORTLIST)
    wanted = {signal: max(round(SHORTLIST[signal] * share), at_least) for signal in signals}
    vectors = None
    if frames is not None:
        with one_blas_thread:
            vectors = segments.embed(frames, segments.QUERY_TEMPI)
    k = 0 if vectors is None else max(_HITS * places // len(vectors), _VOTES * 4)
    request = SearchRequest(vectors, k, _text_queries(shards, track, wanted))
    answers = shards.search(request)
    audio = [answer.audio for answer in answers if answer.audio is not None]
    text = {}
    for signal, query in request.text.items():
        keys, scores = _joined([answer.text[signal] for answer in answers])
        best = np.lexsort((keys, -scores))[: query.k]
        text[signal] = dict(zip(keys[best].tolist(), scores[best].tolist(), strict=True))
    voted = _vote(_joined(audio), k)[:places].tolist() if audio else []
    return Shortlist(voted, text, sum(answer.outdated for answer in answers) if audio else 0)


def _text_queries(
    shards: Shards, track: Track, wanted: Mapping[TextSignal, int]
) -> dict[TextSignal, TextQuery]:
    raw = {signal: found for signal in wanted if len((found := query_terms(signal, track))[0])}
    counts = shards.statistics({signal: terms for signal, (terms, _) in raw.items()}) if raw else []
    queries = {}
    for signal, (terms, weights) in raw.items():
        documents = sum(shard[signal].documents for shard in counts)
        frequencies = np.sum([shard[signal].frequencies for shard in counts], axis=0)
        queries[signal] = TextQuery(*weigh(signal, terms, weights, documents, frequencies), wanted[signal])
    return queries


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
