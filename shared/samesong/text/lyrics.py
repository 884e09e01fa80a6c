"""How alike two lyrics are."""

from collections.abc import Sequence
from itertools import pairwise

from samesong.text.folding import fold, words
from samesong.types import Track


def lyrics_similarities(query: Track, others: Sequence[Track]) -> list[float | None]:
    """Each pair's own evidence in [0, 1]; None where either track has no usable lyrics."""
    mine, *theirs = (set(pairwise(words(fold(track.lyrics or "")))) for track in (query, *others))
    return [len(mine & p) / (len(mine) * len(p)) ** 0.5 if mine and p else None for p in theirs]
