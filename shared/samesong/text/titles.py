"""How alike two titles are."""

from collections.abc import Sequence

from rapidfuzz import fuzz

from samesong.text.folding import fold, words
from samesong.types import Track


def title_similarities(query: Track, others: Sequence[Track]) -> list[float | None]:
    """Each pair's own evidence in [0, 1]; None where either track has no usable title."""
    mine, *theirs = (" ".join(words(fold(track.title or ""))) for track in (query, *others))
    return [fuzz.ratio(mine, title) / 100 if mine and title else None for title in theirs]
