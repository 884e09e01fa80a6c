"""Audio evidence by a published method, in place of samesong's own.

A method's measure becomes a strength by how far it stands above unrelated music of the same two lengths.
"""

import json
import logging
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import numpy as np

from samesong.alignment.sections import Alignment
from samesong.da_tacos.featureset import Frames
from samesong.da_tacos.stored import from_sets
from samesong.errors import InputError
from samesong.features import tonal
from samesong.features.descriptors import TONAL
from samesong.features.tonal import nearest_shift
from samesong.matching.candidate_audio import own_verifier
from samesong.matching.methods import Method, Sets
from samesong.research.baselines.pairwise import Inputs, Reduced, View, pairwise_of
from samesong.types import Segment

_HUNDREDTH = 1.35  # the strength that one unrelated pair in 100 reaches by samesong's own method
_STEP = 0.55  # of strength, for as much as lies between one unrelated pair in 10 and one in 100
_SHORTEST = 64  # tonal frames; shorter tracks are held to the level of these, the shortest that were fitted
_log = logging.getLogger(__name__)


class BaselineVerifier:
    """A `Verifier`. samesong's own still finds the copies, and explains what the method does not align."""

    def __init__(self, method: Method, query: Sets, candidates: Sequence[Sets]) -> None:
        self._method, self._query, self._candidates = method, query, candidates
        self._own = own_verifier(method, query, candidates)
        self.strength = np.full(len(candidates), np.nan)
        *slopes, spread = _nulls()[null_name(method)]
        usable, refusals = [at for at, sets in enumerate(candidates) if method.can_judge(sets)], []
        for tracked in sorted({on_beats(query, candidates[at]) for at in usable}):
            theirs = {}
            for at in (at for at in usable if on_beats(query, candidates[at]) == tracked):
                try:
                    theirs[at] = reduce_sets(method, candidates[at], tracked)
                except InputError as error:
                    refusals.append(error)
            measures = pairwise_of(method).against(reduce_sets(method, query, tracked), [*theirs.values()])
            tries = pairwise_of(method).tries if tracked else 1
            terms = null_terms(length(query), np.array([length(candidates[at]) for at in theirs]))
            excess = (np.log(measures + 1e-3) - terms @ slopes) / spread - np.log10(tries)  # Bonferroni
            self.strength[list(theirs)] = _HUNDREDTH + _STEP * excess
        if refusals and len(candidates) == 1:
            raise refusals[0]
        if refusals:
            _log.warning("the audio of %d candidates was not compared: %s", len(refusals), refusals[0])

    def glance(self, chosen: Sequence[int]) -> np.ndarray:
        return np.zeros(len(self.strength), bool)

    def refine(self, chosen: Sequence[int]) -> None:
        self._own.refine(chosen)

    def lookalikes(self) -> list[int]:
        return self._own.lookalikes()

    def alignment(self, at: int) -> Alignment | None:
        view = (
            None if np.isnan(self.strength[at]) else view_of(self._method, self._query, self._candidates[at])
        )
        if view is None:
            return self._own.alignment(at)
        if not len(view.path):
            return None
        starts, ends = aligned_times(view, 0), aligned_times(view, 1)
        segment = Segment.between(starts[0], ends[-1])
        ours, theirs = np.concatenate([starts, ends]).std(axis=0)
        semitones = None if view.shift is None else nearest_shift(-view.shift)
        return Alignment(semitones, round(float(ours / theirs), 3), (segment,))


def aligned_times(view: View, edge: int) -> np.ndarray:
    """(steps, 2): the seconds in the query and the match at which the path's cells start (0) or end (1)."""
    return np.stack(
        [view.query_spans[view.path[:, 0], edge], view.match_spans[view.path[:, 1], edge]], axis=1
    )


def view_of(method: Method, query: Sets, match: Sets) -> View | None:
    return pairwise_of(method).view(
        *(reduce_sets(method, one, on_beats(query, match)) for one in (query, match))
    )


def on_beats(query: Sets, match: Sets) -> bool:
    """Tracked beats count only where both sides have them. Otherwise both take the fixed grid."""
    return bool(query.get("beats") and match.get("beats"))


def reduce_sets(method: Method, sets: Sets, tracked: bool) -> Reduced:
    """A catalog's CREMA is the band of its tonal frames: what stands above each frame's mean."""
    held = from_sets(sets, method.sets)
    chroma = getattr(held, method.chroma)
    if method.chroma == "crema":
        band = tonal.unpack(tonal.Tonal.from_bytes(sets[TONAL]).frames)[:, tonal.CHORDS]
        chroma = Frames(np.maximum(band, 0), tonal.FRAME_RATE)
    return pairwise_of(method).reduce(Inputs(chroma, held.mfcc, held.beats if tracked else None))


def length(sets: Sets) -> int:
    return len(sets[TONAL]) // tonal.FRAME_BYTES


def null_name(method: Method) -> str:
    return f"{method.name} {method.chroma}" if method.reads_chroma else method.name


def null_terms(query: int, matches: np.ndarray) -> np.ndarray:
    """What the 99th percentile of unrelated log measures is linear in, for lengths in tonal frames."""
    ours, theirs = np.broadcast_arrays(*(np.log(np.maximum(one, _SHORTEST)) for one in (query, matches)))
    return np.stack([np.ones_like(ours), ours, theirs, np.minimum(ours, theirs)], axis=1)


@cache
def _nulls() -> dict[str, list[float]]:
    """By method and chroma: the slopes of `null_terms` for one try, and the drop to percentile 90."""
    return dict(json.loads(files("samesong.features").joinpath("data/nulls.json").read_bytes()))
