"""Fuses audio, title and lyrics into one score and a verdict.

    log odds = prior + log likelihood ratio of the audio + that of the lyrics

The prior is one in the catalog's size. A like title, a shared composer or a third version that vouches for
the pair each raise it, to that of a small catalog, and their absence costs nothing. Supplied lyrics may hold
a notice or credits that unrelated tracks share, so they stop at `possible` unless something bears them out.
"""

from typing import NamedTuple

import numpy as np

from samesong.catalog.evidence import Size
from samesong.text.lyrics import shared_fraction

COMPARE_SIZE = 1000  # two lone files are judged as in a catalog of this many tracks
SMALLEST_SIZE = 100  # and so is any smaller catalog, as one of this size
COVER = 0.8
POSSIBLE = 0.1

_STEPS = 10  # of size, to each tenfold
_AUDIO_EVEN = 1.1  # the strength at which covers and unrelated pairs are equally common
_AUDIO_SLOPE = 7.0
_NAMESAKE = -2.0  # the log odds for an equal title, before the audio or lyrics are weighed
_NAMESAKE_BY_COMPOSER = 1.0  # added for a shared composer. Set by hand, so that a title alone is no cover.
_OEUVRE = 1000  # tracks of one prolific composer; set by hand
_TITLE_ALONE = 2.0  # added where there is no audio or lyrics to weigh
_TITLE_SLOPE = 14.0
_UNCONFIRMED = -1.0  # the log odds for supplied lyrics that nothing bears out
_CONFIRMED = 30.0  # more than any lyrics give
_LIKE_TITLE = (0.7, 1.0)  # the similarities over which a title comes to bear lyrics out
_WHOLE_TEXT = (0.95, 1.0)  # and the fractions of the two texts in common, where there is no audio


class Signals(NamedTuple):
    """The fields of `PairEvidence` that have these names, with a value for each pair. NaN: missing."""

    audio: np.ndarray
    title: np.ndarray
    lyrics: np.ndarray
    heard: np.ndarray
    composer: np.ndarray


def stepped(size: Size | int | np.ndarray) -> np.ndarray:
    """The size that a catalog is judged as. It moves in steps, so that scores stay put as tracks arrive."""
    return np.asarray(np.rint(10 ** (np.rint(_STEPS * np.log10(np.maximum(size, SMALLEST_SIZE))) / _STEPS)))


def log_odds(
    signals: Signals, size: Size | int | np.ndarray, vouched: np.ndarray | bool = False
) -> np.ndarray:
    """`vouched` marks the pairs of which both are covers of a third track. That counts as an equal title."""
    audio, title, lyrics, heard, composer = signals
    rivals = np.where(np.isnan(audio), *size) if isinstance(size, Size) else size
    title_alone, by_one = np.isnan(audio) & np.isnan(lyrics), _or_zero(composer)
    equal = _NAMESAKE + _TITLE_ALONE * title_alone + _NAMESAKE_BY_COMPOSER * by_one
    namesake = np.fmax(equal - _TITLE_SLOPE * (1 - title), np.where(vouched, _NAMESAKE, -np.inf))
    prior = np.logaddexp(np.log(1 / stepped(rivals) + by_one / _OEUVRE), namesake)
    # Weak audio counts less against a pair than strong audio does for it: arrangements can be free.
    played = np.maximum(audio - _AUDIO_EVEN, 0) * _AUDIO_SLOPE + np.minimum(audio - _AUDIO_EVEN, 0) * 3
    wordless = prior + _or_zero(played)
    odds = wordless + _sung(lyrics)
    certain = wordless + _sung(_or_zero(heard))
    # The ceiling slopes a little, which keeps the order of the pairs that reach it.
    return np.asarray(np.minimum(odds, np.maximum(certain, _ceiling(played, title, lyrics) + odds / 50)))


def _sung(lyrics: np.ndarray) -> np.ndarray:
    """The log likelihood ratio. Other words count little against a pair, since covers get translated."""
    return np.asarray(_or_zero(2 * lyrics - 1 + 24 * np.maximum(lyrics - 0.1, 0)))


def _ceiling(played: np.ndarray, title: np.ndarray, lyrics: np.ndarray) -> np.ndarray:
    """The most log odds that supplied lyrics can lift a pair to.

    They lift audio as far as an equal title would. A like title bears them out. With no audio to gainsay
    them, so does a text that is shared whole, and they stand alone where there are no titles either.
    """
    named = _or_zero(np.interp(title, _LIKE_TITLE, (0, 1)))
    whole = np.where(np.isnan(title), 1, np.interp(shared_fraction(lyrics), _WHOLE_TEXT, (0, 1)))
    support = np.where(np.isnan(played), np.fmax(named, whole), named)
    ceiling = np.fmax(_UNCONFIRMED, _NAMESAKE + played) + _CONFIRMED * support
    return np.where(np.isnan(lyrics), np.inf, ceiling)


def probability(odds: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-np.logaddexp(0, -odds)))


def scores(own: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    """Scores from the log odds `ranked`, kept within the verdicts that the pairs' `own` log odds give."""
    bounds = np.array([0, POSSIBLE, COVER, np.nextafter(1, 2)])
    band = np.digitize(probability(own), bounds[1:-1])
    return np.asarray(np.clip(probability(ranked), bounds[band], np.nextafter(bounds[band + 1], 0)))


def _or_zero(values: np.ndarray) -> np.ndarray:
    """Many times quicker than `np.nan_to_num` on a few values."""
    return np.where(np.isnan(values), 0, values)
