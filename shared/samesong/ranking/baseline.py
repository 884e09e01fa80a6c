"""Audio evidence by a published method, in place of samesong's own.

A method's measure becomes a strength by how far it stands above unrelated music of the same two lengths.
"""

import json
import logging
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.resources import files

import numpy as np

from samesong.alignment.sections import Alignment
from samesong.baselines.pairwise import Inputs, Reduced, View
from samesong.baselines.registry import PAIRWISE
from samesong.da_tacos.featureset import Frames
from samesong.da_tacos.stored import from_sets
from samesong.errors import InputError
from samesong.features import tonal
from samesong.features.descriptors import TONAL
from samesong.methods import Baseline
from samesong.ranking.audio import AudioVerifier
from samesong.types import Segment

Sets = Mapping[str, bytes]

# The mean and the standard deviation of samesong's own strength, for unrelated recordings.
_USUAL = 0.55
_SPREAD = 0.33
_log = logging.getLogger(__name__)


class BaselineVerifier:
    """As `AudioVerifier`, which still picks out the copies, and explains what the method does not align."""

    def __init__(
        self, baseline: Baseline, own: AudioVerifier, query: Sets, candidates: Sequence[Sets]
    ) -> None:
        self._method, self._own = PAIRWISE[baseline.name], own
        self._query, self._reduced = reduce_sets(baseline, query), dict[int, Reduced]()
        for at, sets in enumerate(candidates):
            try:
                if baseline.finds_all(sets):
                    self._reduced[at] = reduce_sets(baseline, sets)
            except InputError as error:
                _log.warning("the audio of a candidate was not compared: %s", error)
        measures = self._method.against(self._query, list(self._reduced.values()))
        lengths = np.array([length(candidates[at]) for at in self._reduced], float)
        *slopes, spread = _nulls()[null_name(baseline)]
        z = (np.log(measures + 1e-3) - null_terms(length(query), lengths) @ slopes) / spread
        self.strength = np.full(len(candidates), np.nan)
        self.strength[list(self._reduced)] = _USUAL + _SPREAD * z

    def refine(self, chosen: Sequence[int]) -> None:
        self._own.refine(chosen)

    def lookalikes(self) -> list[int]:
        return self._own.lookalikes()

    def alignment(self, at: int) -> Alignment | None:
        view = self._method.view(self._query, self._reduced[at]) if at in self._reduced else None
        if view is None:
            return self._own.alignment(at)
        if not len(view.path):
            return None
        starts, ends = aligned_times(view, 0), aligned_times(view, 1)
        segment = Segment(
            *(round(float(time), 2) for time in (starts[0, 0], ends[-1, 0], starts[0, 1], ends[-1, 1]))
        )
        ours, theirs = np.concatenate([starts, ends]).std(axis=0)
        semitones = None if view.shift is None else (5 - view.shift) % 12 - 5
        return Alignment(semitones, round(float(ours / theirs), 3), (segment,))


def aligned_times(view: View, edge: int) -> np.ndarray:
    """(steps, 2): the seconds in the query and the match at which the path's cells start (0) or end (1)."""
    return np.stack(
        [view.query_spans[view.path[:, 0], edge], view.match_spans[view.path[:, 1], edge]], axis=1
    )


def reduce_sets(baseline: Baseline, sets: Sets) -> Reduced:
    """A catalog's CREMA is the band of its tonal frames: what stands above each frame's mean."""
    held = from_sets(sets, baseline.sets)
    chroma = getattr(held, baseline.chroma)
    if baseline.chroma == "crema":
        band = tonal.unpack(tonal.Tonal.from_bytes(sets[TONAL]).frames)[:, tonal.CHORDS]
        chroma = Frames(np.maximum(band, 0), tonal.FRAME_RATE)
    return PAIRWISE[baseline.name].reduce(Inputs(chroma, held.mfcc, held.beats))


def length(sets: Sets) -> int:
    return len(sets[TONAL]) // tonal.FRAME_BYTES


def null_name(baseline: Baseline) -> str:
    return f"{baseline.name} {baseline.chroma}" if baseline.reads_chroma else baseline.name


def null_terms(query: int, matches: np.ndarray) -> np.ndarray:
    """What the usual log measure is linear in, for lengths in tonal frames."""
    ours, theirs = np.broadcast_arrays(np.log(query), np.log(matches))
    return np.stack([np.ones_like(ours), ours, theirs, np.minimum(ours, theirs)], axis=1)


@cache
def _nulls() -> dict[str, list[float]]:
    """For each method and chroma: a slope for each of `null_terms`, and the spread about that."""
    return dict(json.loads(files("samesong.features").joinpath("data/nulls.json").read_bytes()))
