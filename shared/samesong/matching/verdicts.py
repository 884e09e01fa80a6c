"""From a pair's evidence, and a reviewer's word on it, to its verdict."""

from collections.abc import Sequence

import numpy as np

from samesong.catalog.evidence import PairEvidence, Relation, Size
from samesong.matching import fusion
from samesong.types import Decision, Evidence, Match, Track, Verdict

_SIZE_BITS = 40  # no catalog has more tracks than this counts


def scores(evidence: Sequence[PairEvidence], size: Size | int) -> np.ndarray:
    """The chance that each pair is one work, in a catalog of `size`."""
    return _scores(_signals(evidence), size)


def conclude(score: float, relation: Relation | None, decision: Decision | None) -> tuple[float, Verdict]:
    """A reviewer's decision comes first, then the same audio, and then the score."""
    if decision == "reject":
        return 0.0, "none"
    if decision == "duplicate" or (relation in ("copy", "excerpt") and decision != "cover"):
        return 1.0, "duplicate"
    if decision or relation:
        return 1.0, "cover"
    return score, "cover" if score >= fusion.COVER else "possible" if score >= fusion.POSSIBLE else "none"


def judge(
    evidence: PairEvidence, size: Size | int, decision: Decision | None = None
) -> tuple[float, Verdict]:
    """The score and verdict of a pair in a catalog of `size`."""
    return conclude(scores([evidence], size).item(), evidence.relation, decision)


def cover_until(evidence: Sequence[PairEvidence]) -> list[int]:
    """For each pair, the least catalog size at which its score is too low for a `cover`. By bisection."""
    signals, sizes = _signals(evidence), np.zeros(len(evidence), np.int64)
    for bit in reversed(range(_SIZE_BITS if evidence else 0)):
        sizes += (_scores(signals, sizes + (1 << bit) - 1) >= fusion.COVER).astype(np.int64) << bit
    return list(sizes.tolist())


def as_match(track: Track, evidence: PairEvidence, score: float, verdict: Verdict) -> Match:
    """What users see. Its audio evidence is the score that `compare` would give on audio alone."""
    audio = None if evidence.audio is None else judge(evidence.only(["audio"]), fusion.COMPARE_SIZE)[0]
    return Match(
        **track.shown_in(Match),
        score=score,
        verdict=verdict,
        semitones=evidence.semitones,
        tempo_ratio=evidence.tempo_ratio,
        segments=evidence.segments,
        evidence=Evidence(audio, evidence.title, evidence.lyrics, evidence.composer),
    )


def _signals(evidence: Sequence[PairEvidence]) -> fusion.Signals:
    return fusion.Signals(
        *(np.array([getattr(one, name) for one in evidence], float) for name in fusion.Signals._fields)
    )


def _scores(signals: fusion.Signals, size: Size | int | np.ndarray) -> np.ndarray:
    return fusion.probability(fusion.log_odds(signals, size))
