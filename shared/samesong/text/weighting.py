"""The terms of a track, their weights in a query, and the order of the matches."""

from typing import Literal

import numpy as np

from samesong.text.folding import fold, words
from samesong.text.hashing import hash_strings
from samesong.types import Track

TextSignal = Literal["title", "lyrics"]

SHORTLIST: dict[TextSignal, int] = {"title": 120, "lyrics": 50}


def query_terms(signal: TextSignal, track: Track) -> tuple[np.ndarray, np.ndarray]:
    """A track's distinct uint32 term hashes, and their float32 weights before IDF."""
    text = track.title if signal == "title" else track.lyrics
    terms = np.unique(hash_strings(words(fold(text or ""))))
    return terms, np.ones(len(terms), np.float32)


def weigh(
    signal: TextSignal, terms: np.ndarray, weights: np.ndarray, documents: int, frequencies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The terms and weights to search with, given the statistics of the whole catalog."""
    weights = weights * np.log1p((documents + 1) / (frequencies + 1))
    return terms, (weights / (np.linalg.norm(weights) or 1)).astype(np.float32)


def blend(signal: TextSignal, similarity: np.ndarray, relevance: np.ndarray) -> np.ndarray:
    """What matches are ordered by, in [0, 1]."""
    return np.asarray(0.8 * similarity + 0.2 * relevance)
