"""Fits the pair scorer by logistic regression: covers against the unrelated pairs that align best."""

import numpy as np
from benchmarks.calibration import FALSE_QUERIES, MILLION, cover_strength, exceeded
from sklearn.linear_model import LogisticRegression

from samesong.matching.strength import Measures, bound, by_rule, scorer_inputs
from training.verifier.sampling import verifier
from training.verifier.tracks import Tracks

_HEAVIEST = 200  # pairs that one negative may stand for
_LOST = -6  # the log odds of a cover that was not aligned
_CAPPED = 2.0  # a pair whose bound is below this needs no scorer
_USUAL = (0.1, 4e-3)  # the shares of unrelated pairs at which the scorer and the hand-set rule agree
_FALSE_QUERIES = {1000: 0.003, MILLION: FALSE_QUERIES}  # that get a `cover` by chance, by catalog size
_FAR = 100  # in log odds: how far the line's ends reach


def measure(tracks: Tracks, pairs: np.ndarray) -> list[Measures]:
    """For pairs that are sorted by their first track."""
    found = []
    for row in np.split(pairs, np.flatnonzero(np.diff(pairs[:, 0])) + 1):
        found += map(verifier(tracks, row).measure, range(len(row)))
    return found


def fit(covers: list[Measures], unrelated: list[Measures], weights: np.ndarray) -> dict[str, np.ndarray]:
    """The arrays that `by_scorer` reads. Each of `unrelated` stands for as many pairs as its weight."""
    pairs = [*covers, *unrelated]
    inputs, free = (
        np.array([scorer_inputs(one) for one in pairs]),
        np.array([bound(one) > _CAPPED for one in pairs]),
    )
    labels, spread, kept = np.arange(len(pairs)) < len(covers), inputs.std(axis=0), free
    counts = np.r_[np.ones(len(covers)), np.minimum(weights, _HEAVIEST)]
    model = LogisticRegression(C=0.1, solver="newton-cholesky")
    for _ in range(3):
        odds = model.fit(inputs[kept] / spread, labels[kept], counts[kept]).decision_function(inputs / spread)
        kept = free & (~labels | (odds > _LOST))
    slopes = model.coef_[0] / spread
    null, rule = inputs[~labels] @ slopes, np.array([by_rule(one) for one in unrelated])
    knots = [(exceeded(null, weights, share), exceeded(rule, weights, share)) for share in _USUAL]
    null[~free[~labels]] = null.min()
    knots += [
        (exceeded(null, weights, share / size), cover_strength(size))
        for size, share in _FALSE_QUERIES.items()
    ]
    line = np.array(knots)
    first, last = (
        line[a] + _FAR * (line[a] - line[b]) / abs(line[a, 0] - line[b, 0]) for a, b in ((0, 1), (-1, -2))
    )
    odds, strengths = np.vstack([first, line, last]).T
    return {"weights": slopes, "odds": odds, "strengths": strengths}
