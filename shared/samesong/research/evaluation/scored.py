"""What a method gives for a labelled set, and the one way from that to rankings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from samesong._util.ties import tie_break
from samesong.research.evaluation.metrics import Ranking
from samesong.research.evaluation.trial import Works


@dataclass(frozen=True, slots=True)
class Scored:
    """`queries` index `tracks`. For each, `scores` has a whole row, or the best tracks and their scores.

    `others` is how many tracks a query could have found. `cover_score` is the least score of a `cover`,
    for a method that gives verdicts.
    """

    method: str
    features: str
    tracks: Sequence[str]
    queries: Sequence[int]
    scores: np.ndarray | Sequence[tuple[np.ndarray, np.ndarray]]
    others: int
    cover_score: float | None = None

    def rankings(self, works: Works) -> list[Ranking]:
        """For the queries that have another version. Ties in a whole row go by a hash of the id."""
        numbers = {work: number for number, work in enumerate(dict.fromkeys([None, *works.values()]))}
        labels = np.array([numbers[works.get(id)] for id in self.tracks])
        sizes = np.bincount(labels)
        return [
            Ranking(labels[order] == work, int(sizes[work]) - 1, self.others, work, self._covers(row))
            for query, row, order in zip(self.queries, self.scores, self._orders(), strict=True)
            if (work := int(labels[query])) and sizes[work] > 1
        ]

    def _covers(self, row: tuple[np.ndarray, np.ndarray]) -> int | None:
        return None if self.cover_score is None else int((row[1] >= self.cover_score).sum())

    def _orders(self) -> Iterator[np.ndarray]:
        if not isinstance(self.scores, np.ndarray):
            yield from (rows for rows, _ in self.scores)
            return
        tie_order = np.array(sorted(range(len(self.tracks)), key=lambda at: tie_break(self.tracks[at])))
        places = np.arange(len(tie_order), dtype=np.uint64)
        for query, row in zip(self.queries, self.scores, strict=True):
            # Floats that are not negative sort as their bits do, so one sort of integers settles ties too.
            keys = np.sort((~row[tie_order].view(np.uint32)).astype(np.uint64) << 32 | places)
            order = tie_order[keys.astype(np.uint32)]
            yield order[order != query]
