"""How alike two lyrics are, and the terms under which lyrics are indexed.

Both work on consonant skeletons: vowels are what old spellings and transcribers most often change.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from samesong.text.folding import UNSPACED_LETTERS
from samesong.text.grams import Grams, shared_in_order
from samesong.text.spelling import as_words, skeleton, spell, sung
from samesong.types import Track

_STOCK_PHRASE = 10  # grams that any two songs may share
_MIN_GRAMS = 40  # distinct ones: about a dozen words
_STRETCH = 16  # of the odds, so that 1 gram in 17, in common and in order, scores 0.5
_FULL_WORD = 6  # letters. Short words are common ones, which a document can know without the catalog
_BATCH = 24  # texts whose arrays stay in cache together


class Words(NamedTuple):
    """What is known of a track's words."""

    lyrics: str | None = None
    transcript: str | None = None


def words_similarities(query: Words, others: Sequence[Words]) -> list[float | None]:
    """Each pair's own evidence in [0, 1], by its best two texts; None where a side has too few words to tell.

    From 0.5 the two are almost surely one song. Unrelated words mostly score under 0.15.
    """
    mine = [grams for text in query if text and len((grams := Grams.of([text])).codes) >= _MIN_GRAMS]
    texts = [(at, text) for at, other in enumerate(others) for text in other if text] if mine else []
    best = np.full(len(others), np.nan)
    for start in range(0, len(texts), _BATCH):
        owners, batch = zip(*texts[start : start + _BATCH], strict=True)
        theirs = Grams.of(batch)
        for grams in mine:
            np.fmax.at(best, list(owners), _similarities(grams, theirs))
    return [None if math.isnan(value) else value for value in best.tolist()]


def heard_similarities(query: Words, others: Sequence[Words]) -> list[float | None]:
    """As `words_similarities`, by the pairs of texts that hold a transcript: words that are really sung."""
    ours = words_similarities(Words(transcript=query.transcript), others)
    theirs = words_similarities(Words(query.lyrics), [Words(transcript=one.transcript) for one in others])
    return [b if a is None else max(a, b or 0) for a, b in zip(ours, theirs, strict=True)]


def shared_fraction(similarity: np.ndarray) -> np.ndarray:
    """The part of two texts that they have in common, given their similarity."""
    return _scale_odds(similarity, 1 / _STRETCH)


def lyrics_terms(track: Track) -> dict[str, float]:
    """Weighted terms: words, and pairs of neighbouring skeletons. Empty for too few words to tell."""
    if not track.lyrics or len(Grams.of([track.lyrics]).codes) < _MIN_GRAMS:
        return {}
    letters = spell([UNSPACED_LETTERS.sub(_spaced_trigrams, sung(track.lyrics))])
    terms = {
        word: (1 + math.log(count)) * min(len(word.encode()), _FULL_WORD) / (_FULL_WORD - 1)
        for word, count in Counter(as_words(letters)).items()
    }
    pairs = Counter(map(" ".join, pairwise(word[:3] for word in as_words(skeleton(letters)))))
    return terms | {pair: 1 + math.log(count) for pair, count in pairs.items()}


def lyrics_blend(similarity: np.ndarray, relevance: np.ndarray, weight: float) -> np.ndarray:
    """A weighted mean on the scale where the two are alike, which is the share of text in common."""
    return _scale_odds((1 - weight) * shared_fraction(similarity) + weight * relevance, _STRETCH)


def _similarities(one: Grams, many: Grams) -> np.ndarray:
    """Only grams that come in the same order count: stock phrases turn up in any order."""
    sizes = np.where(many.sizes >= _MIN_GRAMS, many.sizes, np.nan)
    possible = np.sqrt(len(one.codes) * sizes) - _STOCK_PHRASE
    return _scale_odds(shared_in_order(one, many, _STOCK_PHRASE) / possible, _STRETCH)


def _scale_odds(values: np.ndarray, factor: float) -> np.ndarray:
    return np.asarray(values * factor / (values * factor + (1 - values)))


def _spaced_trigrams(run: re.Match[str]) -> str:
    """Stand-ins for the words of a script that does not mark them."""
    return " " + " ".join(run[0][i : i + 3] for i in range(max(len(run[0]) - 2, 1))) + " "
