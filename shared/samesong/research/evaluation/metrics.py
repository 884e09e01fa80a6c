"""Retrieval metrics. Ranks start at 1, and a query is never ranked against itself.

Average precision divides by the number of other versions, so one that was not retrieved counts as 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

_RESAMPLES = 1000


class Ranking(NamedTuple):
    """One query: whether each retrieved track is a version, best first, and what there was to find."""

    hits: Sequence[bool] | np.ndarray
    versions: int
    others: int  # all the tracks that could have been retrieved
    work: int | None = None  # the same for the queries of one work
    covers: int | None = None  # how many of the first tracks were called `cover` or `duplicate`


@dataclass(frozen=True, slots=True)
class Metrics:
    """`top_1` and `top_10` count queries. `_low` and `_high` bound a 95% confidence interval.

    `skipped` counts the tracks that have no other version, and `failed` those that could not be used.
    The last three count pairs of a query and a match called `cover` or `duplicate`. They are None for a
    method that gives no verdicts, as is the precision where no pair was called so.
    """

    method: str
    features: str
    queries: int
    skipped: int
    failed: int
    map: float
    map_low: float
    map_high: float
    map_at_100: float
    mrr: float
    mrr_low: float
    mrr_high: float
    mean_rank: float
    median_rank: float
    top_1: int
    top_10: int
    shortlist_recall: float
    cover_precision: float | None = None
    cover_recall: float | None = None
    false_covers: int | None = None


def average_precision(ranking: Ranking, depth: int | None = None) -> float:
    ranks = np.flatnonzero(ranking.hits[:depth]) + 1
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / ranking.versions)


def first_rank(ranking: Ranking) -> float:
    """Where no version was retrieved, the rank expected if the other tracks followed in random order."""
    if np.any(ranking.hits):
        return float(np.argmax(ranking.hits) + 1)
    return len(ranking.hits) + (ranking.others - len(ranking.hits) + 1) / (ranking.versions + 1)


def interval(values: np.ndarray, works: np.ndarray) -> tuple[float, float]:
    """For the mean, by a seeded bootstrap. A work's queries fail together, so whole works are drawn."""
    groups = np.unique(works, return_inverse=True)[1]
    sums, counts = np.bincount(groups, values), np.bincount(groups)
    order = np.lexsort((sums, counts))  # so that the draws do not depend on the order of the file
    rng = np.random.default_rng(0)
    draws = (order[rng.integers(len(sums), size=len(sums))] for _ in range(_RESAMPLES))
    low, high = np.percentile([sums[drawn].sum() / counts[drawn].sum() for drawn in draws], (2.5, 97.5))
    return float(low), float(high)


def summarise(
    rankings: Sequence[Ranking], *, method: str = "", features: str = "", skipped: int = 0, failed: int = 0
) -> Metrics:
    ranks = np.array([first_rank(ranking) for ranking in rankings])
    found = np.array([np.count_nonzero(ranking.hits) for ranking in rankings])
    reciprocal = (found > 0) / ranks
    precision = np.array([average_precision(ranking) for ranking in rankings])
    works = np.array([-1 - at if one.work is None else one.work for at, one in enumerate(rankings)])
    (map_low, map_high), (mrr_low, mrr_high) = interval(precision, works), interval(reciprocal, works)
    metrics = Metrics(
        method=method,
        features=features,
        failed=failed,
        map_low=map_low,
        map_high=map_high,
        mrr_low=mrr_low,
        mrr_high=mrr_high,
        queries=len(rankings),
        skipped=skipped,
        map=float(precision.mean()),
        map_at_100=float(np.mean([average_precision(ranking, 100) for ranking in rankings])),
        mrr=float(reciprocal.mean()),
        mean_rank=float(ranks.mean()),
        median_rank=float(np.median(ranks)),
        top_1=int((reciprocal == 1).sum()),
        top_10=int((reciprocal >= 0.1).sum()),
        shortlist_recall=float(np.mean(found / [ranking.versions for ranking in rankings])),
    )
    if any(ranking.covers is None for ranking in rankings):
        return metrics
    called = sum(ranking.covers or 0 for ranking in rankings)
    true = sum(int(np.count_nonzero(ranking.hits[: ranking.covers])) for ranking in rankings)
    recall = true / sum(ranking.versions for ranking in rankings)
    return replace(
        metrics,
        cover_precision=true / called if called else None,
        cover_recall=recall,
        false_covers=called - true,
    )
