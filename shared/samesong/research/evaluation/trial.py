"""A labelled set, with what every method that is tried on it needs."""

import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np

from samesong.catalog.database import Location
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError
from samesong.research.evaluation.datasets import LabelledSet
from samesong.types import AddResult, Signal, Track

T = TypeVar("T")
Works = Mapping[str, str | None]  # by id


@dataclass(frozen=True)
class Trial:
    """The arguments of `evaluate`. `report` hears of tracks that fail, and `step` of (phase, total, done)."""

    source: Path
    labelled: LabelledSet
    sample: int | None
    use: tuple[Signal, ...]
    as_size: int | None
    model: str | None
    catalog: Location | None
    settings: FeatureSettings
    jobs: int | None
    report: Callable[[AddResult], None]
    step: Callable[[str, int, int], None]
    shared: dict[Hashable, tuple[dict[str, tuple[np.ndarray, ...]], str]] = field(default_factory=dict)

    @cached_property
    def tracks(self) -> list[Track]:
        return [item for item in self.labelled.items if isinstance(item, Track)]

    @cached_property
    def _works(self) -> Works:
        pairs = zip(self.labelled.items, self.labelled.works, strict=True)
        return {item.id: work for item, work in pairs if isinstance(item, Track)}

    def works(self, ids: Iterable[str]) -> Works:
        """The work of each of these ids that the set lists."""
        return {id: self._works[id] for id in ids if id in self._works}

    def queries(self, ids: Iterable[str]) -> list[str]:
        """Those that have another version among them, or a seeded sample of those."""
        queries = sorted(with_versions(self.works(ids)))
        if not queries:
            raise InputError("no work has two usable tracks, so there is nothing to find")
        few = self.sample and self.sample < len(queries)
        return random.Random(0).sample(queries, self.sample or 0) if few else queries

    def counted(self, phase: str, total: int, items: Iterable[T]) -> Iterator[T]:
        """The items, each reported as a step."""
        for done, item in enumerate(items, 1):
            self.step(phase, total, done)
            yield item


def with_versions(works: Works) -> list[str]:
    sizes = Counter(works.values())
    return [id for id, work in works.items() if work is not None and sizes[work] > 1]
