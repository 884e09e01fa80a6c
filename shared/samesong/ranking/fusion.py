"""Fuses audio, title and lyrics into one score and a verdict.

    log odds = prior + log likelihood ratio of the audio + that of the lyrics

The prior is one in the catalog's size. A like title raises it, to that of a small catalog of namesakes,
and an unlike one costs nothing. In arrays, NaN is a signal that is missing.
"""

import numpy as np

from samesong.ranking.evidence import PairEvidence
from samesong.types import Decision, Evidence, Match, Track, Verdict

COMPARE_SIZE = 1000  # two lone files are judged as in a catalog of this many tracks
SMALLEST_SIZE = 100  # and so is any smaller catalog, as one of this size
COVER = 0.8
POSSIBLE = 0.1

_AUDIO_EVEN = 1.1  # the strength at which covers and unrelated pairs are equally common
_AUDIO_SLOPE = 7.0
_NAMESAKE = -2.0  # the log odds for an equal title, before the audio or lyrics are weighed
_TITLE_ALONE = 2.0  # added where there are none to weigh
_TITLE_SLOPE = 14.0


def log_odds(audio: np.ndarray, title: np.ndarray, lyrics: np.ndarray, size: int) -> np.ndarray:
    unheard = np.isnan(audio) & np.isnan(lyrics)
    namesake = np.fmax(_NAMESAKE + _TITLE_ALONE * unheard - _TITLE_SLOPE * (1 - title), -np.inf)
    prior = np.logaddexp(-np.log(max(size, SMALLEST_SIZE)), namesake)
    # Other words count little against a pair, since covers get translated.
    sung = 2 * lyrics - 1 + 24 * np.maximum(lyrics - 0.1, 0)
    # Weak audio counts less against a pair than strong audio does for it: arrangements can be free.
    played = np.maximum(audio - _AUDIO_EVEN, 0) * _AUDIO_SLOPE + np.minimum(audio - _AUDIO_EVEN, 0) * 3
    return np.asarray(prior + np.where(np.isnan(audio), 0, played) + np.where(np.isnan(lyrics), 0, sung))


def probability(odds: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -odds)))


def scores(own: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    """Scores from the log odds `ranked`, kept within the verdicts that the pairs' `own` log odds give."""
    bounds = np.array([0, POSSIBLE, COVER, np.nextafter(1, 2)])
    band = np.digitize(probability(own), bounds[1:-1])
    return np.asarray(np.clip(probability(ranked), bounds[band], np.nextafter(bounds[band + 1], 0)))


def judge(evidence: PairEvidence, size: int, decision: Decision | None = None) -> tuple[float, Verdict]:
    """The score and verdict of a pair in a catalog of `size` tracks."""
    audio, title, lyrics = np.array([[evidence.audio], [evidence.title], [evidence.lyrics]], float)
    return conclude(
        float(probability(log_odds(audio, title, lyrics, size))[0]), evidence.same_recording, decision
    )


def conclude(score: float, same_recording: bool, decision: Decision | None) -> tuple[float, Verdict]:
    """A reviewer's decision comes first, then the same audio, and then the score."""
    if decision == "reject":
        return 0.0, "none"
    if decision == "duplicate" or (same_recording and decision != "cover"):
        return 1.0, "duplicate"
    if decision:
        return 1.0, "cover"
    return score, "cover" if score >= COVER else "possible" if score >= POSSIBLE else "none"


def as_match(track: Track, evidence: PairEvidence, score: float, verdict: Verdict) -> Match:
    """What users see. Its audio evidence is the score that `compare` would give on audio alone."""
    audio = None if evidence.audio is None else judge(evidence.only(["audio"]), COMPARE_SIZE)[0]
    return Match(
        track.id,
        track.title,
        track.artist,
        score,
        verdict,
        evidence.semitones,
        evidence.tempo_ratio,
        evidence.segments,
        Evidence(audio, evidence.title, evidence.lyrics),
        track.path,
        track.composer,
        track.isrc,
        track.year,
    )
