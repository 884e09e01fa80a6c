"""Shape DNA: the form of a track, whatever its key, tempo and sound."""

from collections.abc import Mapping

import numpy as np

from samesong.features.spans import span_means
from samesong.features.vectors import unit
from samesong.research.baselines.snf import affinity, fuse

SIZE = 256
EIGENVALUES = 30

_HOP, _BLOCK = 4, 16  # in steps, of which a track has about a thousand
_NEIGHBOURS, _ROUNDS = 10, 3


def self_similarity(views: Mapping[str, np.ndarray]) -> np.ndarray:
    """(SIZE, SIZE), from (time, bins) features that each span the track. Two or more are fused."""
    affinities = [affinity(_distances(name, frames), _NEIGHBOURS) for name, frames in views.items()]
    return fuse(affinities, _ROUNDS, _NEIGHBOURS) if len(affinities) > 1 else affinities[0]


def shape_dna(similarity: np.ndarray) -> np.ndarray:
    """The least eigenvalues of the random-walk Laplacian I - W / degree, after the first, which is 0."""
    weights = similarity.astype(np.float64) + similarity.T
    np.fill_diagonal(weights, 0)
    scale = np.maximum(weights.sum(axis=1), 1e-30) ** -0.5
    # The symmetric Laplacian has the same eigenvalues.
    laplacian = np.eye(len(weights)) - scale[:, None] * weights * scale
    return np.linalg.eigvalsh(laplacian)[1 : EIGENVALUES + 1]


def _distances(name: str, frames: np.ndarray) -> np.ndarray:
    count = _HOP * (SIZE - 1) + _BLOCK
    steps = span_means(frames, np.linspace(0, len(frames), count + 1))
    if name != "mfcc":  # chroma is compared by angle
        steps = unit(steps)
    steps -= steps.mean(axis=0)
    blocks = steps[_HOP * np.arange(SIZE)[:, None] + np.arange(_BLOCK)].reshape(SIZE, -1)
    products = blocks @ blocks.T
    squares = products.diagonal()
    return np.asarray(np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0)), np.float32)
