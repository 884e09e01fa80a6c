"""The text methods of Correya, Hennequin and Arcos (2018): search by title or lyrics, then re-ranking."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from samesong._util.ties import tie_break
from samesong.errors import InputError
from samesong.research.baselines.text_bags import Bags, lyrics_counts
from samesong.research.baselines.text_lucene import Hits, Index, count_words, tokens
from samesong.types import Track

TOP = 100
LYRICS_WORDS = 12
LYRICS_MARGIN = 0.5
QMAX_UNDER = 0.1

_KEYWORD = re.compile(
    r"\b(?:version|demo|live|remix|mix|remaster|remastered|album|instrumental|cover|digital|acoustic|mono"
    r"|stereo|extended|vocal|reprise|single|radio edit|explicit|bonus track|edit|session|e\.p|original)\b",
    re.IGNORECASE,
)
_BRACKETS = re.compile(r"\([^()]*\)")


class Corpus(NamedTuple):
    """A search gives each query's `top` rows of `tracks`, with scores that descend. Queries are rows too.

    Only rows that share a word with the query come back, and never the query. A search raises `InputError`
    at once where no track has what it reads.
    """

    tracks: Sequence[Track]
    queries: Sequence[int]
    bags: Bags | None = None
    top: int = TOP

    def search(self, counts: csr_array, words: int | None = None) -> Iterator[Hits]:
        tie_breaks = np.array([tie_break(track.id) for track in self.tracks], np.uint64)
        return Index(counts, tie_breaks).search(self.queries, self.top, words)


def by_title(corpus: Corpus, clean: Callable[[str], str] = str) -> Iterator[Hits]:
    if not any(track.title for track in corpus.tracks):
        raise InputError("the method needs titles, and no track has one: give them with --tracks")
    return corpus.search(count_words(tokens(clean(track.title or "")) for track in corpus.tracks))


def by_bare_title(corpus: Corpus) -> Iterator[Hits]:
    return by_title(corpus, without_notes)


def by_lyrics(corpus: Corpus) -> Iterator[Hits]:
    counts = lyrics_counts(corpus.tracks, corpus.bags)
    if not counts.nnz:
        raise InputError("the method needs lyrics, and no track has any: give a column, or --musixmatch")
    return corpus.search(counts, LYRICS_WORDS)


def by_title_and_lyrics(corpus: Corpus) -> Iterator[Hits]:
    return map(_lyrics_first, by_title(corpus), by_lyrics(corpus))


def by_bare_title_and_lyrics(corpus: Corpus) -> Iterator[Hits]:
    return map(_lyrics_first, by_bare_title(corpus), by_lyrics(corpus))


def audio_first(hits: Hits, qmax_distances: np.ndarray) -> Hits:
    """The hits, with those first that Qmax finds close. A distance is NaN where there is no audio."""
    return _to_front(hits, qmax_distances < QMAX_UNDER)


def without_notes(title: str) -> str:
    """Twice over, a title that holds a keyword loses its first group in round brackets."""
    for _ in range(2):
        if "(" in title and _KEYWORD.search(title):
            title = _BRACKETS.sub("", title, count=1)
    return title


def _lyrics_first(by_title: Hits, by_lyrics: Hits) -> Hits:
    rows, scores = by_lyrics
    return _to_front(by_title, np.isin(by_title[0], rows[scores >= scores.max(initial=0) - LYRICS_MARGIN]))


def _to_front(hits: Hits, chosen: np.ndarray) -> Hits:
    """Both parts keep their order. The chosen gain the best score, so that scores still descend."""
    rows, scores = hits
    order = np.argsort(~chosen, kind="stable")
    return rows[order], (scores + chosen * scores.max(initial=0))[order]
