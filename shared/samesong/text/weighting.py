"""The terms of a track, their weights in a query, and the order of the matches."""

from collections.abc import Iterable
from typing import Literal

import mmh3
import numpy as np

from samesong.text.lyrics import lyrics_blend, lyrics_terms
from samesong.text.titles import title_terms
from samesong.types import Track

TextSignal = Literal["title", "lyrics"]

SHORTLIST: dict[TextSignal, int] = {"title": 150, "lyrics": 80}

# Documents carry no IDF, so the query may carry it more than once.
_IDF_POWER = {"title": 1.0, "lyrics": 2.5}
_RELEVANCE_SHARE = {"title": 0.5, "lyrics": 0.7}
_MAX_QUERY_POSTINGS = 1_500_000  # that one query may read; past it, the commonest terms go
_MIN_QUERY_TERMS = 16  # of the rarest terms


def hash_strings(strings: Iterable[str]) -> list[int]:
    """The uint32 MurmurHash3 of each, so that no vocabulary is kept and shards agree."""
    return [mmh3.mmh3_32_uintdigest(string.encode(errors="replace")) for string in strings]


def query_terms(signal: TextSignal, track: Track) -> tuple[np.ndarray, np.ndarray]:
    """A track's distinct uint32 term hashes, and their float32 weights before IDF."""
    weighted = title_terms(track) if signal == "title" else lyrics_terms(track)
    by_hash = dict(zip(hash_strings(weighted), weighted.values(), strict=True))
    return np.array(list(by_hash), np.uint32), np.array(list(by_hash.values()), np.float32)


def weigh(
    signal: TextSignal, terms: np.ndarray, weights: np.ndarray, documents: int, frequencies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The terms and weights to search with, given the statistics of the whole catalog."""
    weights = weights * np.log1p((documents + 1) / (frequencies + 1)) ** _IDF_POWER[signal]
    weights /= np.linalg.norm(weights) or 1
    rarest = np.argsort(frequencies, kind="stable")
    rarest = rarest[frequencies[rarest] > 0]
    kept = rarest[
        : max(np.count_nonzero(np.cumsum(frequencies[rarest]) <= _MAX_QUERY_POSTINGS), _MIN_QUERY_TERMS)
    ]
    return terms[kept], weights[kept].astype(np.float32)


def blend(signal: TextSignal, similarity: np.ndarray, relevance: np.ndarray) -> np.ndarray:
    """What matches are ordered by, in [0, 1]: the pair's similarity, and how rare the text in common is."""
    share = _RELEVANCE_SHARE[signal]
    similarity, relevance = np.asarray(similarity, float), np.asarray(relevance, float)
    if signal == "lyrics":
        return lyrics_blend(similarity, relevance, share)
    return np.asarray((1 - share) * similarity + share * relevance)
