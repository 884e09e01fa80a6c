"""What a query and the shards of the candidate index say to each other, in three rounds.

The first round sums term statistics over the shards, so that in the second they rank text as one index
would. The third aligns the best tracks by audio segments. Tracks are named by their keys in the catalog.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from samesong.catalog.selection import Clauses
from samesong.text.index import TextSignal


class TermCounts(NamedTuple):
    documents: int
    frequencies: np.ndarray  # int64, one for each term asked about


class TextQuery(NamedTuple):
    terms: np.ndarray  # uint32
    weights: np.ndarray  # float32
    k: int


class Found(NamedTuple):
    keys: np.ndarray  # int64
    scores: np.ndarray  # float32


@dataclass(frozen=True, slots=True)
class SearchRequest:
    """`vectors` is (n, 128) float32, and `k` hits are wanted for each. None: audio is not used.

    `landmarks` are uint32 hashes, for which `landmark_k` tracks are wanted. The vectors' hits leave out the
    tracks whose keys are in `skip`. All hits are of the tracks that meet the clauses of `only`.
    """

    vectors: np.ndarray | None
    k: int
    text: Mapping[TextSignal, TextQuery]
    landmarks: np.ndarray | None = None
    landmark_k: int = 0
    skip: np.ndarray | None = None
    only: Clauses = ()


@dataclass(frozen=True, slots=True)
class Hits:
    """`audio` holds (n, k) arrays, where key -1 fills gaps. `outdated` counts tracks due a reindex."""

    audio: Found | None
    text: Mapping[TextSignal, Found]
    outdated: int = 0
    landmarks: Found | None = None


class Shards(Protocol):
    """All the shards of a catalog. Each method gives one answer for each shard."""

    def statistics(
        self, terms: Mapping[TextSignal, np.ndarray], only: Clauses
    ) -> Sequence[Mapping[TextSignal, TermCounts]]: ...

    def search(self, request: SearchRequest) -> Sequence[Hits]: ...

    def align(self, query: np.ndarray, keys: np.ndarray) -> Sequence[Found]: ...
