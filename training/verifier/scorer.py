"""Fits the pair scorer by logistic regression: covers against the unrelated pairs that align best."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from samesong.matching.audio import Measures, by_hand, scorer_inputs
from training.verifier.sampling import verifier
from training.verifier.tracks import Tracks

_HEAVIEST = 200  # pairs that one negative may stand for
_LOST, _MISLABELLED = -6, 2  # log odds: of a cover that was not aligned, and of a song under two names
_ANCHORS = (2e-4, 4e-3)  # the shares of unrelated pairs at which the scorer and the hand-set rule agree


def measure(tracks: Tracks, pairs: np.ndarray) -> list[Measures]:
    """For pairs that are sorted by their first track."""
    found = []
    for row in np.split(pairs, np.flatnonzero(np.diff(pairs[:, 0])) + 1):
        found += map(verifier(tracks, row).measure, range(len(row)))
    return found


def fit(covers: list[Measures], unrelated: list[Measures], weights: np.ndarray) -> dict[str, np.ndarray]:
    """Weights that give a strength. Each of `unrelated` stands for as many pairs as its weight."""
    inputs = np.array([scorer_inputs(one) for one in (*covers, *unrelated)])
    labels, spread = np.arange(len(inputs)) < len(covers), inputs.std(axis=0)
    counts = np.r_[np.ones(len(covers)), np.minimum(weights, _HEAVIEST)]
    model, kept = LogisticRegression(C=0.1, solver="newton-cholesky"), np.ones(len(inputs), bool)
    for _ in range(3):
        odds = model.fit(inputs[kept] / spread, labels[kept], counts[kept]).decision_function(inputs / spread)
        kept = np.where(labels, odds > _LOST, odds < _MISLABELLED)
    slopes = model.coef_[0] / spread
    ours, theirs = (
        np.quantile(values, 1 - np.array(_ANCHORS), weights=weights, method="inverted_cdf")
        for values in (inputs[~labels] @ slopes, [by_hand(one) for one in unrelated])
    )
    scale, bias = np.polyfit(ours, theirs, 1)
    return {"weights": slopes * scale, "bias": np.array(bias)}
