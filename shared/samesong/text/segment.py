"""One immutable block of an inverted index. Only its record of removed documents ever changes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

MAX_DOCUMENTS = 2**16  # a posting names its document in 16 bits
MAX_POSTINGS = 2**22  # bounds the time and memory of any one merge
_LEVELS = 255


@dataclass(slots=True)
class IndexSegment:
    """Postings sorted by term, then by document."""

    # One entry a term: its hash, and where its postings end.
    terms: np.ndarray
    ends: np.ndarray
    # One entry a posting: the document's row, and the term's weight in it, quantised.
    rows: np.ndarray
    levels: np.ndarray
    # One entry a document. `scales` brings its levels to unit length; `tie_breaks` come from its id.
    slots: np.ndarray
    scales: np.ndarray
    tie_breaks: np.ndarray
    live: np.ndarray
    # The positions of the postings of removed documents, in order.
    dead: np.ndarray

    @classmethod
    def build(
        cls, slots: np.ndarray, tie_breaks: np.ndarray, documents: Sequence[tuple[np.ndarray, np.ndarray]]
    ) -> "IndexSegment":
        """Index documents, each given as its distinct terms (at least one) and their weights."""
        terms, weights = (np.concatenate(column) for column in zip(*documents, strict=True))
        sizes = np.array([len(document[0]) for document in documents])
        rows = np.repeat(np.arange(len(documents), dtype=np.uint16), sizes)
        peaks = np.maximum.reduceat(weights, np.cumsum(sizes) - sizes)
        levels = np.ceil(weights / peaks[rows] * _LEVELS)
        scales = (np.bincount(rows, levels**2) ** -0.5).astype(np.float32)
        return cls._invert(terms, rows, levels.astype(np.uint8), slots, scales, tie_breaks)

    @classmethod
    def merge(cls, segments: Sequence["IndexSegment"]) -> "IndexSegment":
        """Join segments that are in slot order, leaving out their removed documents."""
        parts = []
        first_row = 0
        for segment in segments:
            live = segment.live
            kept = live[segment.rows]
            terms = np.repeat(segment.terms, np.diff(segment.ends, prepend=0))[kept]
            rows = (np.cumsum(live) + first_row - 1).astype(np.uint16)[segment.rows[kept]]
            documents = segment.slots[live], segment.scales[live], segment.tie_breaks[live]
            parts.append((terms, rows, segment.levels[kept], *documents))
            first_row += segment.count
        return cls._invert(*(np.concatenate(column) for column in zip(*parts, strict=True)))

    @classmethod
    def _invert(
        cls,
        terms: np.ndarray,
        rows: np.ndarray,
        levels: np.ndarray,
        slots: np.ndarray,
        scales: np.ndarray,
        tie_breaks: np.ndarray,
    ) -> "IndexSegment":
        # Sorting packed postings is several times quicker than sorting by index.
        packed = terms.astype(np.uint64) << 24 | rows.astype(np.uint64) << 8 | levels
        packed.sort()
        terms = (packed >> 24).astype(np.uint32)
        ends = np.append(np.flatnonzero(terms[1:] != terms[:-1]) + 1, len(terms)).astype(np.int32)
        rows, levels = (packed >> 8).astype(np.uint16), packed.astype(np.uint8)
        live, dead = np.ones(len(slots), bool), np.empty(0, np.int32)
        return cls(terms[ends - 1], ends, rows, levels, slots, scales, tie_breaks, live, dead)

    @property
    def count(self) -> int:
        """The number of live documents."""
        return int(np.count_nonzero(self.live))

    @property
    def nbytes(self) -> int:
        return sum(getattr(self, name).nbytes for name in COLUMNS)

    def remove(self, slots: np.ndarray) -> None:
        rows, found = _locate(self.slots, slots)
        rows = rows[found & self.live[rows]]
        self.live[rows] = False
        if len(rows) == 1:  # the common case, and a comparison is many times quicker than a look-up
            postings = np.flatnonzero(self.rows == int(rows[0]))
            self.dead = np.insert(self.dead, self.dead.searchsorted(postings), postings)
        elif len(rows):
            self.dead = np.flatnonzero(~self.live[self.rows]).astype(np.int32)

    def frequencies(self, terms: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
        """How many live documents hold each term, or how many of the rows `chosen`."""
        starts, ends = self._spans(terms)
        if chosen is not None:
            spans = zip(starts.tolist(), ends.tolist(), strict=True)
            return np.array([a < b and np.count_nonzero(chosen.take(self.rows[a:b])) for a, b in spans], int)
        return np.asarray(ends - starts - (self.dead.searchsorted(ends) - self.dead.searchsorted(starts)))

    def cosines(self, terms: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each document's dot product with the query; 0 for a removed one.

        A document's sum runs in the order of the query's terms, so that it comes out the same, to
        the bit, whichever segment holds the document.
        """
        starts, ends = self._spans(terms)
        counts = ends - starts
        spans = [slice(a, b) for a, b in zip(starts.tolist(), ends.tolist(), strict=True) if a < b]
        sums = np.zeros(len(self.slots), np.float32)
        if spans:
            products = np.repeat(weights, counts)
            products *= np.concatenate([self.levels[span] for span in spans])
            np.add.at(sums, np.concatenate([self.rows[span] for span in spans], dtype=np.intp), products)
            sums *= self.scales
            if len(self.dead):
                sums *= self.live
        return sums

    def _spans(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        at, found = _locate(self.terms, terms)
        return self.ends[at - 1] * (found & (at > 0)), self.ends[at] * found


COLUMNS = tuple(field.name for field in fields(IndexSegment))


def _locate(haystack: np.ndarray, needles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An index into a sorted array for each needle, and whether the needle is there."""
    at = np.minimum(haystack.searchsorted(needles), len(haystack) - 1)
    return at, haystack[at] == needles
