"""From what the alignments measure to a pair's strength.

One unrelated pair in 100 reaches about 1.35. `fusion.py` turns the strength into odds.
"""

from typing import NamedTuple

import numpy as np

from samesong.alignment.coarse import Placement
from samesong.alignment.fine import Fine
from samesong.alignment.statistics import Statistics
from samesong.features.fitted import fitted
from samesong.matching.patterns import beyond_pattern

# A coarse score rises with each track's null level. The slope is that of unrelated real pairs.
_NULL_SLOPE = 1.6  # for the mean of the two levels
_USUAL_NULL = 2.16  # the median of real tracks

# The rule for tonal frames, set by hand on covers50. The fine pass counts by how far it departs from what
# unrelated pairs that align well usually have.
_USUAL_GAIN = 0.9  # the log of the fine score over the coarse one
_USUAL_FRAMES = 100
_USUAL_TUNE = 0.08
_USUAL_LOOP = 0.6
_FINE_WEIGHT = 0.8
_TUNE_WEIGHT = 3.0
_LOOP_WEIGHT = 0.3
_LENGTH_WEIGHT = 0.1  # a long, faint alignment is what two songs of one genre give

_ENCODED_FRAMES = 400  # of a path: beyond about these, the encoder's few windows see no more
_CLEAR_LEAD = 0.25  # a correlation of melodies that leaves no doubt of a shared tune
_BARE_PATTERN = 1.35


class Measures(NamedTuple):
    """All that a pair's strength is made of. Precomputed chroma has no learned frames, so no `statistics`."""

    place: Placement
    coarse: float  # the log of the score
    null: float  # the mean of the two tracks' levels
    fine: Fine
    statistics: Statistics | None


def by_coarse_pass(logs: np.ndarray, nulls: np.ndarray) -> np.ndarray:
    return np.asarray(logs - _USUAL_NULL - _NULL_SLOPE * (nulls - _USUAL_NULL) + _USUAL_GAIN / 2)


def by_glance(log: float, null: float, learned: float, frames: int) -> float:
    """What the fine pass is likely to give, from the coarse score of the learned frames and the shorter side.

    The weights are those of a regression on the real set, rounded.
    """
    coarse = by_coarse_pass(np.array(log), np.array(null))
    return float(3 + 0.6 * coarse + 0.9 * np.log1p(learned) - 1.1 * null - 0.6 * np.log(frames))


def weigh(pair: Measures) -> float:
    """The strength of a pair that has had the fine pass."""
    return min(by_scorer(pair) if pair.statistics else by_rule(pair), bound(pair))


def bound(pair: Measures) -> float:
    return _BARE_PATTERN + beyond_pattern(pair.fine)


def by_rule(pair: Measures) -> float:
    fine = pair.fine
    trust = (fine.frames / (fine.frames + _USUAL_FRAMES)) ** 0.5  # a short tune agrees by chance
    return float(
        pair.coarse
        - pair.null
        + _USUAL_GAIN / 2
        + _FINE_WEIGHT * (np.log1p(fine.score) - pair.coarse - _USUAL_GAIN)
        + _TUNE_WEIGHT * trust * (fine.agreement.tune - _USUAL_TUNE)
        - _LOOP_WEIGHT * trust * (fine.loop - _USUAL_LOOP)
        - _LENGTH_WEIGHT * np.log(max(fine.frames / _USUAL_FRAMES, 0.5))
    )


def by_scorer(pair: Measures) -> float:
    """A logistic regression, and a broken line that puts the tail of unrelated pairs where it belongs."""
    scorer = fitted("scorer")
    return float(np.interp(scorer_inputs(pair) @ scorer["weights"], scorer["odds"], scorer["strengths"]))


def scorer_inputs(pair: Measures) -> np.ndarray:
    """A correlation counts by the root of the path's length, as its standard error does."""
    assert pair.statistics
    score, cells, coverage, resemblance = pair.statistics
    agreement, root = pair.fine.agreement, np.sqrt((pair.fine.frames + 1) / _USUAL_FRAMES)
    heard = np.arctanh(np.clip(resemblance, -0.95, 0.95)) * np.sqrt(
        min(cells, _ENCODED_FRAMES) / _USUAL_FRAMES
    )
    tuneful = heard * np.clip(agreement.lead / _CLEAR_LEAD, 0, 1)
    along = root * np.array([agreement.tune, agreement.lead, pair.fine.loop])
    return np.array([by_rule(pair), pair.null, *np.log1p([score, cells]), coverage, heard, tuneful, *along])
