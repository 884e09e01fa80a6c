"""The text methods of Correya, Hennequin and Arcos (2018): search by title or lyrics, then re-ranking."""

import re
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from samesong._util.ties import lot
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


def rank_text(
    method: str,
    tracks: Sequence[Track],
    queries: Sequence[int],
    *,
    bags: Bags | None = None,
    qmax_distances: Callable[[int, np.ndarray], np.ndarray] | None = None,
    top: int = TOP,
) -> Iterator[Hits]:
    """For each query, its best rows of `tracks` and their scores, which descend. Rows are indices.

    Only rows that share a word with the query come back, and never the query. `qmax_distances(query, rows)`
    is NaN where there is no audio. Raises `InputError` at once where no track has what the method reads.
    """
    lots = np.array([lot(track.id) for track in tracks], np.uint64)

    def by_title() -> Iterator[Hits]:
        titles = [track.title or "" for track in tracks]
        if not any(titles):
            raise InputError(f"{method} needs titles, and no track has one: give them with --tracks")
        words = map(tokens, map(without_notes, titles) if method.startswith("pre-") else titles)
        return Index(count_words(words), lots).search(queries, top)

    def by_lyrics() -> Iterator[Hits]:
        counts = lyrics_counts(tracks, bags)
        if not counts.nnz:
            raise InputError(f"{method} needs lyrics, and no track has any: give a column, or --musixmatch")
        return Index(counts, lots).search(queries, top, LYRICS_WORDS)

    if method == "lyrics":
        return by_lyrics()
    hits = map(_lyrics_first, by_title(), by_lyrics()) if "lyrics" in method else by_title()
    if "audio" not in method:
        return hits
    if qmax_distances is None:
        raise InputError(f"{method} needs audio")
    return (
        _to_front(found, qmax_distances(query, found[0]) < QMAX_UNDER) if len(found[0]) else found
        for query, found in zip(queries, hits, strict=True)
    )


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
