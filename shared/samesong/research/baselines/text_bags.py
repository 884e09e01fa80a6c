"""Lyrics as word counts: those that musiXmatch published, and those of plain text."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import sparse

from samesong.research.baselines.text_lucene import count_words, tokens
from samesong.types import Track

_ENDINGS = {"n't": "not", "'m": "am", "'re": "are", "'ve": "have", "'d": "would", "'ll": "will", "'s": ""}
_CONTRACTION = re.compile(rf"(.+?)({'|'.join(_ENDINGS)})")
_IRREGULAR = {"can't": "ca not", "won't": "will not", "ain't": "is not"}
_IRREGULAR |= {f"{word}'s": f"{word} is" for word in ("he", "she", "it")}


@dataclass(frozen=True, slots=True)
class Bags:
    """`counts[rows[id], w]` is how often a track has the stem `words[w]`."""

    words: Sequence[str]
    rows: Mapping[str, int]
    counts: sparse.csr_array


def lyrics_counts(tracks: Sequence[Track], bags: Bags | None) -> sparse.csr_array:
    """(tracks, words). Where there are bags, a track without one has its lyrics made into one.

    Bags hold stems from a short vocabulary. Lyrics left as they are would seldom match them, and would
    choose as their best words those that no bag can hold.
    """
    if bags is None or not bags.rows:
        return count_words(tokens(track.lyrics or "") for track in tracks)
    plain = [track for track in tracks if track.lyrics and track.id not in bags.rows]
    counts = sparse.vstack([bags.counts, _as_bags(plain, bags.words)], "csr")
    rows = {**bags.rows, **{track.id: at for at, track in enumerate(plain, bags.counts.shape[0])}}
    return counts[np.array([rows.get(track.id, counts.shape[0] - 1) for track in tracks], np.int64)]


def _as_bags(tracks: Sequence[Track], words: Sequence[str]) -> sparse.csr_array:
    """With one more row, which is empty."""
    numbers = {word: at for at, word in enumerate(words)}

    @cache
    def columns(word: str) -> list[int]:
        return [numbers[stem] for stem in _stems(word) if stem in numbers]

    cells = [(at, w) for at, t in enumerate(tracks) for word in tokens(t.lyrics or "") for w in columns(word)]
    where = tuple(np.array(cells, np.int32).reshape(-1, 2).T)
    return sparse.csr_array((np.ones(len(cells), np.int32), where), (len(tracks) + 1, len(words)))


def _stems(word: str) -> list[str]:
    """Contractions are spelt out, and each word is cut to its Porter2 stem."""
    from snowballstemmer import stemmer

    if word in _IRREGULAR:
        word = _IRREGULAR[word]
    elif parts := _CONTRACTION.fullmatch(word):
        word = f"{parts[1]} {_ENDINGS[parts[2]]}"
    return list(stemmer("english").stemWords(re.sub("['.]", "", word).split()))
