"""Whether two composer credits name the same people."""

import re
from functools import lru_cache

from rapidfuzz.distance import Indel

from samesong.text.folding import fold, words

_NO_NAME = frozenset(
    {"traditional", "trad", "unknown", "anonymous", "anon", "various", "none", "public", "domain"}
    | {"artist", "artists", "composer", "composers", "and", "the", "arr"}
)
_BETWEEN_PEOPLE = re.compile(r"[,;/&+|]| and ", re.IGNORECASE)
_MAX_WORDS = 32
_NEAR_SPELLING = 0.65


@lru_cache(maxsize=2**10)
def shared_composer(a: str | None, b: str | None) -> float | None:
    """1 if one credit lies within the other or they share a full name, else 0. None: either names nobody."""
    if not (a and b and _names(a) and _names(b)):
        return None
    for own, other in ((a, _names(b)), (b, _names(a))):
        people = map(_names, _BETWEEN_PEOPLE.split(own, _MAX_WORDS))
        if _names(own) <= other or any(len(person) > 1 and person <= other for person in people):
            return 1.0
    return 0.0


@lru_cache(maxsize=2**10)
def are_different_people(a: str, b: str) -> bool:
    """Whether two credits in one script share no name, in any near spelling."""
    if not (_names(a) and _names(b)) or fold(a).isascii() != fold(b).isascii():
        return False
    return all(Indel.normalized_similarity(x, y) < _NEAR_SPELLING for x in _names(a) for y in _names(b))


@lru_cache(maxsize=2**10)
def _names(credit: str) -> frozenset[str]:
    """Its words, less initials and placeholders."""
    return frozenset(word for word in words(fold(credit))[:_MAX_WORDS] if len(word) > 2) - _NO_NAME
