"""Finds the unrelated pairs that align best, among more pairs than there is time to align.

This is importance sampling in two stages. Embeddings score every pair, and the higher a pair ranks, the
likelier it is to get the coarse pass. The same again picks pairs for the fine pass. Each pair that is left
stands for one over its chance of being picked (Horvitz and Thompson, 1952).
"""

from typing import NamedTuple

import numpy as np

from samesong.features import segments
from samesong.features.tonal import Tonal
from samesong.matching.audio import AudioVerifier
from training.corpus import may_be_related
from training.verifier.tracks import Tracks

_COARSE_CERTAIN = 15_000  # the best so many by embeddings all get the coarse pass
_FINE_CERTAIN = 3000


class Sample(NamedTuple):
    pairs: np.ndarray  # (pairs, 2)
    weights: np.ndarray  # how many pairs each stands for
    population: int
    aligned: int


def unrelated_sample(tracks: Tracks, rng: np.random.Generator) -> Sample:
    pairs = np.argwhere(np.triu(tracks.works[:, None] != tracks.works)).astype(np.int32)
    population = len(pairs)
    kept, weights = _draw(_similarities(tracks)[*pairs.T], np.ones(population), _COARSE_CERTAIN, 0.6, rng)
    pairs = pairs[kept]
    rows = np.split(pairs, np.flatnonzero(np.diff(pairs[:, 0])) + 1)
    strengths = np.concatenate([verifier(tracks, row).strength for row in rows])
    kept, weights = _draw(strengths, weights, _FINE_CERTAIN, 1.3, rng)
    clear = np.array([not may_be_related(*works) for works in tracks.works[pairs[kept]].tolist()])
    return Sample(pairs[kept][clear], weights[clear], population, len(pairs))


def verifier(tracks: Tracks, pairs: np.ndarray) -> AudioVerifier:
    """After the coarse pass, for pairs that have the same first track."""
    query, *others = (Tonal(tracks.frames[at], tracks.nulls[at]) for at in (pairs[0, 0], *pairs[:, 1]))
    return AudioVerifier(query, [one.to_bytes() for one in others])


def _draw(
    scores: np.ndarray, weights: np.ndarray, certain: int, decay: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Keep the pair of rank r with the chance (certain / r) ** decay: which are kept, and their weights."""
    chances = np.empty(len(scores))
    chances[np.argsort(-scores)] = np.minimum(certain / np.arange(1, len(scores) + 1), 1) ** decay
    kept = rng.random(len(scores)) < chances
    return kept, weights[kept] / chances[kept]


def _similarities(tracks: Tracks) -> np.ndarray:
    """Above the diagonal, the best cosine of any two segments, as a z-score among each track's."""
    vectors = [segments.embed(frames)[:, :-1] for frames in tracks.frames]
    starts, stacked = np.cumsum([0, *map(len, vectors)]), np.concatenate(vectors)
    best = np.zeros((len(vectors), len(vectors)), np.float32)
    for first in range(0, len(vectors), 64):
        rows = starts[first : first + 65]
        cosines = np.maximum.reduceat(
            stacked[rows[0] :] @ stacked[rows[0] : rows[-1]].T, rows[:-1] - rows[0], 1
        )
        best[first:, first : first + 64] = np.maximum.reduceat(cosines, starts[first:-1] - rows[0])
    best = np.maximum(best, best.T)
    best -= best.mean(axis=0) / 2
    return best - best.mean(axis=1, keepdims=True) / 2
