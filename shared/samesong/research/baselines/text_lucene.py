"""Lucene's classic TF-IDF, over word counts.

    idf[w] = 1 + ln(N / (df[w] + 1))
    score  = share x sum(sqrt(tf[w]) idf[w]^2) / sqrt(length) / norm

The sum is over the query's words that the text holds, and `share` is their share of the query's words.
`norm`, the root of the sum of the query's idf^2, changes no order: it sets the scale of a query's scores.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np
from numba import njit
from scipy import sparse

from samesong._util.parallel import share

Hits = tuple[np.ndarray, np.ndarray]  # rows, best first, and their scores

_WORD = re.compile(r"\w+(?:['.]\w+)*")  # as Lucene's standard tokeniser: "don't" and "u.s.a" are one each
_BATCH = 1024  # queries


def tokens(text: str) -> list[str]:
    return _WORD.findall(text.lower().replace("’", "'"))


def count_words(texts: Iterable[Iterable[str]]) -> sparse.csr_array:
    """(texts, words). The words are in alphabetical order, so that the order of the texts decides nothing."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    found: list[int] = []
    ends = [0]
    for text in texts:
        found += map(numbers.__getitem__, text)
        ends.append(len(found))
    columns = np.argsort([numbers[word] for word in sorted(numbers)]).astype(np.int32)[found]
    counts = sparse.csr_array((np.ones(len(found), np.int32), columns, ends), (len(ends) - 1, len(numbers)))
    counts.sum_duplicates()
    return counts


class Index:
    """N counts the texts that have words. Of equal scores, the lower of `tie_breaks` comes first."""

    def __init__(self, counts: sparse.csr_array, tie_breaks: np.ndarray) -> None:
        self._counts, self._tie_breaks = counts, tie_breaks
        lengths, postings = counts.sum(axis=1), counts.tocsc()
        self._starts = postings.indptr.astype(np.int64)
        self._rows = postings.indices.astype(np.int32, copy=False)
        self._weights = np.sqrt(postings.data / lengths[self._rows])
        self._idf = 1 + np.log(max(1, np.count_nonzero(lengths)) / (np.diff(self._starts) + 1))

    def search(self, queries: Sequence[int], top: int, best_words: int | None = None) -> Iterator[Hits]:
        """For each row, the others that share a word with it, or with its `best_words` by tf x idf."""
        for start in range(0, len(queries), _BATCH):
            yield from self._search(np.array(queries[start : start + _BATCH], np.int64), top, best_words)

    def _search(self, queries: np.ndarray, top: int, best_words: int | None) -> Iterator[Hits]:
        asked = self._counts[queries]
        ends, words, times = (a.astype(np.int64) for a in (asked.indptr, asked.indices, asked.data))
        rows, scores = np.zeros((len(queries), top), np.int64), np.zeros((len(queries), top), np.float32)
        index = self._starts, self._rows, self._weights, self._idf, self._tie_breaks

        def work(part: slice) -> None:
            spans = ends[part.start : part.stop + 1]
            _score(queries[part], spans, words, times, best_words or 0, *index, rows[part], scores[part])

        share(work, len(queries), grain=64)
        for found, values in zip(rows, scores, strict=True):
            yield found[values > 0], values[values > 0].astype(np.float64)


@njit(cache=True, nogil=True)
def _score(
    queries: np.ndarray,
    ends: np.ndarray,
    all_words: np.ndarray,
    all_times: np.ndarray,
    best_words: int,
    starts: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    idf: np.ndarray,
    tie_breaks: np.ndarray,
    top_rows: np.ndarray,
    top_scores: np.ndarray,
) -> None:
    totals = np.zeros((len(tie_breaks), 2))  # each text's sum, and how many of the query's words it holds
    touched = np.empty(len(tie_breaks) + 1, np.int32)
    for q in range(len(queries)):
        words, times = all_words[ends[q] : ends[q + 1]], all_times[ends[q] : ends[q + 1]]
        if best_words:
            words = words[np.argsort(-times * idf[words], kind="mergesort")[:best_words]]
            times = np.ones(len(words), np.int64)
        found, squares = 0, 0.0
        for w in range(len(words)):
            weight = times[w] * idf[words[w]] ** 2
            squares += weight
            for at in range(starts[words[w]], starts[words[w] + 1]):
                row = rows[at]
                touched[found] = row
                found += totals[row, 1] == 0
                totals[row, 0] += weight * weights[at]
                totals[row, 1] += times[w]
        scale = 1 / (times.sum() * np.sqrt(squares)) if found else 0.0
        best_rows, best = top_rows[q], top_scores[q]
        for row in touched[:found]:
            score = np.float32(totals[row, 0] * totals[row, 1] * scale)  # rounded, so that equal sums tie
            totals[row, 0] = totals[row, 1] = 0
            if score < best[-1] or row == queries[q]:
                continue
            at = len(best)
            while at and (
                score > best[at - 1]
                or (score == best[at - 1] and tie_breaks[row] < tie_breaks[best_rows[at - 1]])
            ):
                at -= 1
                if at + 1 < len(best):
                    best[at + 1], best_rows[at + 1] = best[at], best_rows[at]
                best[at], best_rows[at] = score, row
