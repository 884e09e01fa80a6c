"""What a method gives for a labelled set, and the one way from that to rankings."""

import random
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError
from samesong.evaluation.datasets import LabelledSet
from samesong.evaluation.metrics import Ranking
from samesong.types import AddResult, Track

Works = Mapping[str, str | None]  # by id


@dataclass(frozen=True, slots=True)
class Run:
    """What every method takes. `report` hears of tracks that fail, and `step` of (phase, total, done)."""

    sample: int | None
    settings: FeatureSettings
    jobs: int | None
    report: Callable[[AddResult], None]
    step: Callable[[str, int, int], None]

    @property
    def cache(self) -> Path:
        return self.settings.cache_folder


@dataclass(frozen=True, slots=True)
class Scored:
    """`queries` index `tracks`. For each, `scores` has a whole row, or the best tracks and their scores.

    `others` is how many tracks a query could have found.
    """

    method: str
    features: str
    tracks: Sequence[str]
    queries: Sequence[int]
    scores: np.ndarray | Sequence[tuple[np.ndarray, np.ndarray]]
    others: int

    def rankings(self, works: Works) -> list[Ranking]:
        """For the queries that have another version. Ties in a whole row go by a hash of the id."""
        numbers = {work: number for number, work in enumerate(dict.fromkeys([None, *works.values()]))}
        labels = np.array([numbers[works.get(id)] for id in self.tracks])
        sizes = np.bincount(labels)
        return [
            Ranking(labels[order] == work, int(sizes[work]) - 1, self.others, work)
            for query, order in zip(self.queries, self._orders(), strict=True)
            if (work := int(labels[query])) and sizes[work] > 1
        ]

    def _orders(self) -> Iterator[np.ndarray]:
        if not isinstance(self.scores, np.ndarray):
            yield from (rows for rows, _ in self.scores)
            return
        by_lot = np.array(sorted(range(len(self.tracks)), key=lambda at: lot(self.tracks[at])))
        places = np.arange(len(by_lot), dtype=np.uint64)
        for query, row in zip(self.queries, self.scores, strict=True):
            # Floats that are not negative sort as their bits do, so one sort of integers settles ties too.
            keys = np.sort((~row[by_lot].view(np.uint32)).astype(np.uint64) << 32 | places)
            order = by_lot[keys.astype(np.uint32)]
            yield order[order != query]


def lot(id: str) -> tuple[int, str]:
    """An order that has nothing to do with labels or the order of a file."""
    return zlib.crc32(id.encode(errors="replace")), id


def works_of(labelled: LabelledSet, ids: Iterable[str]) -> dict[str, str | None]:
    """The work of each of these ids that the set lists."""
    pairs = zip(labelled.items, labelled.works, strict=True)
    works = {item.id: work for item, work in pairs if isinstance(item, Track)}
    return {id: works[id] for id in ids if id in works}


def usable(labelled: LabelledSet) -> list[Track]:
    return [item for item in labelled.items if isinstance(item, Track)]


def with_versions(works: Works) -> list[str]:
    sizes = Counter(works.values())
    return [id for id, work in works.items() if work is not None and sizes[work] > 1]


def choose_queries(works: Works, sample: int | None) -> list[str]:
    """The tracks that have another version, or a seeded sample of them."""
    queries = sorted(with_versions(works))
    if not queries:
        raise InputError("no work has two usable tracks, so there is nothing to find")
    return random.Random(0).sample(queries, sample) if sample and sample < len(queries) else queries
