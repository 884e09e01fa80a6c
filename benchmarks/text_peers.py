"""The text methods that samesong is measured against.

Each takes every text and the rows to query with, and gives each query's best rows, itself left out.
Rows that share no word with the query are not returned. Ties fall in a seeded random order.
"""

import re
from collections.abc import Iterable

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

_KEYWORD = re.compile(
    r"\b(?:version|demo|live|remix|mix|remaster|remastered|album|instrumental|cover|digital|acoustic|mono"
    r"|stereo|extended|vocal|reprise|single|radio edit|explicit|bonus track|edit|session|e\.p|original)\b",
    re.IGNORECASE,
)
_BRACKETS = re.compile(r"\([^()]*\)")
_LUCENE_WORD = r"\w+(?:['’.]\w+)*"  # as its standard tokeniser: "don't" and "u.s.a" are one word each


def word_tfidf(texts: list[str], queries: list[int], top: int = 100) -> list[np.ndarray]:
    """The cosine of scikit-learn's word TF-IDF. Lone letters and digits count as words."""
    documents = TfidfVectorizer(token_pattern=r"\w+").fit_transform(texts)
    postings = documents.T.tocsr()
    return _rank((documents[[query]] @ postings for query in queries), queries, len(texts), top)


def pre_title(titles: list[str], queries: list[int], top: int = 100) -> list[np.ndarray]:
    """Correya, Hennequin and Arcos (2018): Lucene's classic TF-IDF, on titles less their version notes.

    The score is the sum over shared words of sqrt(tf) x idf^2, over the square root of the title's
    length, times the share of the query's words that it holds.
    """
    counts = CountVectorizer(token_pattern=_LUCENE_WORD).fit_transform(map(_without_notes, titles))
    holds = counts.sign().T.tocsr()
    idf = 1 + np.log(len(titles) / (np.diff(holds.indptr) + 1))
    lengths = np.maximum(np.asarray(counts.sum(axis=1)).ravel(), 1)
    postings = (sparse.diags(idf**2) @ counts.sqrt().T @ sparse.diags(lengths**-0.5)).tocsr()
    rows = ((counts[[query]], lengths[query]) for query in queries)
    scores = ((row @ postings).multiply(row @ holds) / length for row, length in rows)
    return _rank(scores, queries, len(titles), top)


def _without_notes(title: str) -> str:
    for _ in range(2):
        if _KEYWORD.search(title):
            title = _BRACKETS.sub("", title, count=1)
    return title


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
