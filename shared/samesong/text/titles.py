"""How alike two titles are, and the terms under which a title is indexed."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from rapidfuzz.distance import OSA, Indel

from samesong.text.classical import Piece, parse_piece, piece_similarity, piece_terms
from samesong.text.composers import are_different_people
from samesong.text.folding import IDEOGRAPH, fold
from samesong.text.title_parts import Reading, readings, written_words
from samesong.types import Track

_MAX_READINGS = 8
_PARTIAL = 0.96  # the most for titles that agree only once a part of one is left out
_UNRELATED = 0.25  # below this, a closer look changes nothing that matters
_TYPO, _TYPO_LETTERS = 0.88, 9  # the least for one slip in a name of so many letters
# What each disagreement leaves of the similarity.
_OTHER_NUMBER = 0.48
_OTHER_COMPOSER = 0.7
# Weights of index terms, where those of the song's name have about 1.
_MIN_WEIGHT = 0.3
_WRITTEN_WEIGHT = 0.5
_PIECE_WEIGHT = 2.0

_PART = re.compile(r"\b(?:part|no|vol|chapter) (\d+|[ivx]+\b)")


class _Title(NamedTuple):
    readings: list[Reading]
    letters: str  # of the first reading
    part: list[str]  # ["2"] for "Part II"
    piece: Piece | None


def title_similarities(query: Track, others: Sequence[Track]) -> list[float | None]:
    """Each pair's own evidence in [0, 1]; None where either track has no usable title.

    1 is the same title once cleaned, 0.85 very likely names the same song, and under 0.5 is unrelated.
    """
    mine = _parse(query.title, query.artist, query.composer)
    scores: list[float | None] = []
    for other in others:
        if mine and (theirs := _parse(other.title, other.artist, other.composer)):
            score = _similarity(mine, theirs)
            if query.composer and other.composer and are_different_people(query.composer, other.composer):
                score *= _OTHER_NUMBER if mine.piece and theirs.piece else _OTHER_COMPOSER
            scores.append(score)
        else:
            scores.append(None)
    return scores


def title_terms(track: Track) -> dict[str, float]:
    """Weighted terms: each reading whole, its words, and its letter trigrams, which survive typos."""
    title = _parse(track.title, track.artist, track.composer)
    if not title or not track.title:
        return {}
    # The first of several readings holds the others, and only gives a floor to their weights.
    whole, *parts = title.readings
    weighted = [whole._replace(chance=0), *sorted(parts, key=lambda part: part.chance)] if parts else [whole]
    terms = {" " + word: _WRITTEN_WEIGHT for word in written_words(track.title)}
    for text, chance in weighted:
        padded = f"^{text.replace(' ', '')}$"
        found = [padded, *(padded[i : i + 3] for i in range(len(padded) - 2))]
        found += [" " + word for word in text.split() + IDEOGRAPH.findall(text)]
        terms.update(dict.fromkeys(found, _MIN_WEIGHT + (1 - _MIN_WEIGHT) * chance))
    if title.piece:
        terms.update(dict.fromkeys(piece_terms(title.piece), _PIECE_WEIGHT))
    return terms


@lru_cache(maxsize=2**14)
def _parse(title: str | None, artist: str | None, composer: str | None) -> _Title | None:
    if not title or not (found := readings(title, artist, composer)[:_MAX_READINGS]):
        return None
    whole = found[0].text
    part = [{"i": "1", "v": "5", "vi": "6", "x": "10"}.get(n, n) for n in _PART.findall(whole)[:1]]
    return _Title(found, whole.replace(" ", ""), part, parse_piece(fold(title)))


def _similarity(a: _Title, b: _Title) -> float:
    if a.piece and b.piece:
        # The numbers may stand in brackets that the readings drop.
        if a.letters == b.letters and (a.piece.catalog, a.piece.place) == (b.piece.catalog, b.piece.place):
            return 1.0
        return piece_similarity(a.piece, b.piece)
    if a.letters == b.letters:
        return 1.0
    best = _name_similarity(a.readings[0].text, b.readings[0].text)
    for x in a.readings:
        for y in b.readings if x is not a.readings[0] else b.readings[1:]:
            if (most := _PARTIAL * _chance_of_name(x.chance, y.chance)) > best:
                best = max(best, most * _name_similarity(x.text, y.text))
    return best * _OTHER_NUMBER if a.part and b.part and a.part != b.part else best


def _chance_of_name(a: float, b: float) -> float:
    """Text that two titles share is the song's name in both or in neither: Bayes' rule on that."""
    return a * b / (a * b + (1 - a) * (1 - b))


def _name_similarity(a: str, b: str) -> float:
    """The better of spelling alike, and of one name standing whole inside the other."""
    letters_a, letters_b = a.replace(" ", ""), b.replace(" ", "")
    score = Indel.normalized_similarity(letters_a, letters_b) ** 2
    short, long = (a, b) if len(a) < len(b) else (b, a)
    if f" {short} " in f" {long} ":
        # The more of the long name it covers, and the longer it is, the less this is chance.
        score = max(score, 0.25 + 0.3 * len(short) / len(long) + 0.3 * min(len(short) / 20, 1))
    if not _UNRELATED < score < 1:
        return score

    only_a, only_b = _words_not_in(a, b), _words_not_in(b, a)
    if only_a.isdigit() and only_b.isdigit():
        return score * _OTHER_NUMBER
    long_enough = min(len(letters_a), len(letters_b)) >= _TYPO_LETTERS
    if long_enough and OSA.distance(letters_a, letters_b, score_cutoff=1) == 1:
        return max(score, _TYPO)
    # Other words in the same place tell songs apart, however much else they share.
    swapped = min(len(only_a) / 8, len(only_b) / 8, 1) * Indel.normalized_distance(only_a, only_b)
    return score * (1 - 0.9 * swapped)


def _words_not_in(name: str, other: str) -> str:
    theirs = set(other.split())
    return "".join([word for word in name.split() if word not in theirs])
