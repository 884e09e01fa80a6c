"""The text methods that samesong is measured against.

Each takes every text and the rows to query with, and gives each query's best rows, itself left out.
Rows that share no word with the query are not returned. Ties fall in a fixed, arbitrary order.
"""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from samesong.research.baselines.text import Corpus, by_bare_title
from samesong.types import Track


def word_tfidf(texts: list[str], queries: list[int], top: int = 100) -> list[np.ndarray]:
    """The cosine of scikit-learn's word TF-IDF. Lone letters and digits count as words."""
    documents = TfidfVectorizer(token_pattern=r"\w+").fit_transform(texts)
    postings = documents.T.tocsr()
    return _rank((documents[[query]] @ postings for query in queries), queries, len(texts), top)


def pre_title(titles: list[str], queries: list[int], top: int = 100) -> list[np.ndarray]:
    """Correya, Hennequin and Arcos (2018), as `samesong evaluate --method pre-title` runs it."""
    tracks = [Track(str(row), title=title) for row, title in enumerate(titles)]
    return [rows for rows, _ in by_bare_title(Corpus(tracks, queries, top=top))]


def _rank(scores: Iterable[sparse.csr_matrix], queries: list[int], size: int, top: int) -> list[np.ndarray]:
    lots = np.random.default_rng(0).permutation(size)
    rankings = []
    for query, row in zip(queries, scores, strict=True):
        others = row.indices != query
        rows, values = row.indices[others], row.data[others].round(9)  # equal sums differ in their last bits
        if len(rows) > top:
            best = values >= np.partition(values, -top)[-top]
            rows, values = rows[best], values[best]
        rankings.append(rows[np.lexsort((lots[rows], -values))[:top]])
    return rankings
