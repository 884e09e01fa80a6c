"""Retrieval metrics. Ranks start at 1, and a query is never ranked against itself.

Average precision divides by the number of other versions, so one that was not retrieved counts as 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Ranking(NamedTuple):
    """One query: whether each retrieved track is a version, best first, and what there was to find."""

    hits: Sequence[bool] | np.ndarray
    versions: int
    others: int  # all the tracks that could have been retrieved


@dataclass(frozen=True, slots=True)
class Metrics:
    """`top_1` and `top_10` count queries. `skipped` counts the tracks that have no other version."""

    method: str
    queries: int
    skipped: int
    map: float
    map_at_100: float
    mrr: float
    mean_rank: float
    median_rank: float
    top_1: int
    top_10: int
    shortlist_recall: float


def average_precision(ranking: Ranking, depth: int | None = None) -> float:
    ranks = np.flatnonzero(ranking.hits[:depth]) + 1
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / ranking.versions)


def first_rank(ranking: Ranking) -> float:
    """Where no version was retrieved, the rank expected if the other tracks followed in random order."""
    if np.any(ranking.hits):
        return float(np.argmax(ranking.hits) + 1)
    return len(ranking.hits) + (ranking.others - len(ranking.hits) + 1) / (ranking.versions + 1)


def summarise(method: str, rankings: Sequence[Ranking], skipped: int = 0) -> Metrics:
    ranks = np.array([first_rank(ranking) for ranking in rankings])
    found = np.array([np.count_nonzero(ranking.hits) for ranking in rankings])
    reciprocal = (found > 0) / ranks
    return Metrics(
        method=method,
        queries=len(rankings),
        skipped=skipped,
        map=float(np.mean([average_precision(ranking) for ranking in rankings])),
        map_at_100=float(np.mean([average_precision(ranking, 100) for ranking in rankings])),
        mrr=float(reciprocal.mean()),
        mean_rank=float(ranks.mean()),
        median_rank=float(np.median(ranks)),
        top_1=int((reciprocal == 1).sum()),
        top_10=int((reciprocal >= 0.1).sum()),
        shortlist_recall=float(np.mean(found / [ranking.versions for ranking in rankings])),
    )
