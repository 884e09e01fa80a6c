"""What the published methods that compare two tracks have in common.

A measure is positive, and higher for tracks that are more alike. Where a paper gives a distance, the score
is one over it. A frame of zeros is silence.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from samesong._util.parallel import one_blas_thread, share
from samesong.da_tacos.featureset import FRAME_RATE, Frames
from samesong.errors import InputError
from samesong.features.spans import even_edges
from samesong.matching.methods import METHODS, Method

HOP = 1 / FRAME_RATE  # seconds; the papers count frames of this length
GRID = 0.5  # seconds between beats, where none were tracked
NEARLY_ZERO = 1e-6  # added to a distance before it is inverted

Reduced = tuple[np.ndarray, ...]  # the little of a track that a method needs


class Inputs(NamedTuple):
    """`mfcc` is there for the methods that read it."""

    chroma: Frames | None
    mfcc: Frames | None = None
    beats: np.ndarray | None = None

    def beat_times(self, frames: Frames) -> np.ndarray:
        """The seconds of the beats that fall within the frames, in order."""
        if self.beats is None or len(self.beats) < 2:
            return even_edges(len(frames.values), frames.rate, GRID) / frames.rate
        return np.unique(self.beats[(self.beats >= 0) & (self.beats <= len(frames.values) / frames.rate)])


class View(NamedTuple):
    """What a method aligned. The spans are (cells, 2): when each row or column starts and ends."""

    matches: np.ndarray  # (query cells, match cells) of bool
    path: np.ndarray  # (steps, 2) cells
    query_spans: np.ndarray
    match_spans: np.ndarray
    shift: int | None  # semitones that the match was rolled up by


class Pairwise(ABC):
    """One pass over a pair can give several measures: those of sister methods, or of each direction."""

    measures = 1
    forward = backward = 0  # this method's measure with a row's track as the query, and with a column's
    journal: str | None = None  # the name under which measures are kept, where they take long to make
    tries = 1  # where there are tracked beats, the measure is the best of so many
    tile = 64  # the most tracks a side that are worth measuring in one call

    @abstractmethod
    def reduce(self, inputs: Inputs) -> Reduced:
        """Raises `InputError` for a track that is too long, too short or silent."""

    @abstractmethod
    def measure(self, rows: Sequence[Reduced], columns: Sequence[Reduced], wanted: np.ndarray) -> np.ndarray:
        """(measures, rows, columns) float32. Only the `wanted` cells need to be right."""

    def against(self, query: Reduced, others: Sequence[Reduced]) -> np.ndarray:
        """One query's measures, on every core."""
        found = np.zeros(len(others), np.float32)

        def work(part: slice) -> None:
            wanted = np.ones((1, len(others[part])), bool)
            found[part] = self.measure([query], others[part], wanted)[self.forward, 0]

        with one_blas_thread:
            share(work, len(others), grain=self.tile // 2)
        return found

    def weight(self, reference: Reduced) -> float:
        """What a measure against this track is multiplied by, to give the method's score."""
        return 1.0

    def view(self, query: Reduced, match: Reduced) -> View | None:
        """None for a method that aligns nothing."""
        return None


def pairwise_of(method: Method) -> Pairwise:
    pairwise: Pairwise = resolve_name(method.measure)
    return pairwise


def pairwise_methods() -> dict[str, Pairwise]:
    return {name: pairwise_of(one) for name, one in METHODS.items() if one.verifier and one.measure}


def check_count(count: int, least: int, most: int | None, what: str) -> None:
    if count < least or (most and count > most):
        bound = f"at least {least}" if count < least else f"at most {most:,}"
        raise InputError(f"the method takes {bound} {what}, and this has {count:,}")
