"""How alike two lyrics are, and the terms under which lyrics are indexed.

Both work on consonant skeletons: vowels are what old spellings and transcribers most often change.
"""

import math
import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from samesong.text.folding import IDEOGRAPH, UNSPACED_LETTERS, fold, words
from samesong.types import Track

_GRAM = 7  # characters of skeleton: two or three words
_STOCK_PHRASE = 10  # grams that any two songs may share
_MIN_GRAMS = 40  # distinct ones: about a dozen words
_STRETCH = 16  # of the odds, so that 1 gram in 17, in common and in order, scores 0.5
_FULL_WORD = 6  # letters. Short words are common ones, which a document can know without the catalog

_MARKUP = re.compile(r"\[[^\[\]\n]*\]|<[^<>\n]*>")  # time stamps, LRC tags, "[Chorus]"
_SOUND_ALIKE = str.maketrans("ycqzvj", "ikksui")
_DOUBLED = re.compile(r"(\D)(?=\1)")
_VOWELS = "aeiouаеиоуыэюяαεηιουω"
_NO_VOWELS = str.maketrans("", "", _VOWELS)


class _Grams(NamedTuple):
    codes: np.ndarray  # sorted and distinct
    positions: np.ndarray  # where each first occurs


def lyrics_similarities(query: Track, others: Sequence[Track]) -> list[float | None]:
    """Each pair's own evidence in [0, 1]; None where either track has too few words to tell.

    From 0.5 the two are almost surely one song. Unrelated lyrics mostly score under 0.15.
    """
    mine = _grams(query.lyrics or "")
    return [
        _similarity(mine, theirs) if mine and (theirs := _grams(other.lyrics or "")) else None
        for other in others
    ]


def lyrics_terms(track: Track) -> dict[str, float]:
    """Weighted terms: words, and pairs of neighbouring skeletons. Empty for too few words to tell."""
    if not track.lyrics or not _grams(track.lyrics):
        return {}
    sung = [_spell(word) for word in words(UNSPACED_LETTERS.sub(_spaced_trigrams, _sung(track.lyrics)))]
    terms = {
        word: (1 + math.log(count)) * min(len(word.encode()), _FULL_WORD) / (_FULL_WORD - 1)
        for word, count in Counter(word for word, _ in sung).items()
    }
    pairs = Counter(map(" ".join, pairwise(skeleton[:3] for _, skeleton in sung)))
    return terms | {pair: 1 + math.log(count) for pair, count in pairs.items()}


def lyrics_blend(similarity: np.ndarray, relevance: np.ndarray, weight: float) -> np.ndarray:
    """A weighted mean on the scale where the two are alike, which is the share of text in common."""
    share = _scale_odds(similarity, 1 / _STRETCH)
    return _scale_odds((1 - weight) * share + weight * relevance, _STRETCH)


def _scale_odds(values: np.ndarray | float, factor: float) -> np.ndarray:
    return np.asarray(values * factor / (values * factor + (1 - values)))


def _similarity(a: _Grams, b: _Grams) -> float:
    """Only grams that come in the same order count: stock phrases turn up in any order."""
    _, in_a, in_b = np.intersect1d(a.codes, b.codes, assume_unique=True, return_indices=True)
    in_order = _longest_rise(b.positions[in_b][np.argsort(a.positions[in_a])].tolist())
    share = max(in_order - _STOCK_PHRASE, 0) / (math.sqrt(len(a.codes) * len(b.codes)) - _STOCK_PHRASE)
    return float(_scale_odds(share, _STRETCH))


def _longest_rise(values: list[int]) -> int:
    """The length of the longest increasing subsequence, by patience sorting."""
    tops: list[int] = []
    for value in values:
        if not tops or value > tops[-1]:
            tops.append(value)
        else:
            tops[bisect_left(tops, value)] = value
    return len(tops)


@lru_cache(maxsize=2**7)
def _grams(lyrics: str) -> _Grams | None:
    text = " ".join([_spell(word)[1] for word in words(_sung(lyrics))])
    letters = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    if len(letters) < _GRAM + _MIN_GRAMS - 1:
        return None
    codes = np.zeros(len(letters) - _GRAM + 1, np.uint64)
    for offset in range(_GRAM):
        codes = codes * np.uint64(0x9E3779B97F4A7C15) + letters[offset : offset + len(codes)]
    grams = _Grams(*np.unique(codes, return_index=True))
    return grams if len(grams.codes) >= _MIN_GRAMS else None


def _sung(lyrics: str) -> str:
    """The folded text without its markup. Each ideograph stands apart, as a word."""
    text = fold(_MARKUP.sub(" ", lyrics))
    return text if text.isascii() else IDEOGRAPH.sub(r" \g<0> ", text)


@lru_cache(maxsize=2**15)
def _spell(word: str) -> tuple[str, str]:
    """A word with the letters that sound alike made one, and its skeleton."""
    word = _DOUBLED.sub("", unicodedata.normalize("NFD", word).translate(_SOUND_ALIKE))  # Hangul, in letters
    if len(word) > 3:
        word = word.removesuffix("e")
    return word, ("a" if word[0] in _VOWELS else word[0]) + word[1:].translate(_NO_VOWELS)


def _spaced_trigrams(run: re.Match[str]) -> str:
    """Stand-ins for the words of a script that does not mark them."""
    return " " + " ".join(run[0][i : i + 3] for i in range(max(len(run[0]) - 2, 1))) + " "
