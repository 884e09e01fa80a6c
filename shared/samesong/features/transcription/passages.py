"""Tells sung words from the ones that Whisper invents where nobody sings."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from samesong.text.folding import fold, words

# Whisper fills wordless singing with long runs of these, much the same for every song.
_VOCALISE = re.compile(r"(?:\b(?:[aou]+h+|o+|[hln]a|hey|m+|no|wh?o+a?h?|yeah)\b\W*){3,}", re.IGNORECASE)
_MIN_VARIETY = 8  # loops of a word or two have less
_MIN_LOG_PROBABILITY = -1.2
_MAX_CAPTION = 0.5

# A clear passage, which shows that the recording has a voice at all.
_CLEAR_VARIETY = 16
_CLEAR_CAPTION = 0.25
_CLEAR_LANGUAGE = 0.7
_CLEAR_NO_SPEECH = 0.7


class Passage(NamedTuple):
    """What Whisper made of one window."""

    text: str
    log_probability: float  # the mean over its tokens
    no_speech: float  # Whisper's own estimate, which runs high on singing too
    caption: float  # the probability of a description, such as "(upbeat music)", in place of words
    language: float  # the probability of the language that it was decoded in


def sung_words(passages: Sequence[Passage]) -> str:
    """The believable passages, one a line. Nothing, unless one of them is clearly a voice."""
    cleaned = (passage._replace(text=_clean(passage.text)) for passage in passages)
    believable = [passage for passage in cleaned if _is_believable(passage)]
    if not any(map(_is_clear, believable)):
        return ""
    return "\n".join(passage.text for passage in believable)


def _clean(text: str) -> str:
    return " ".join(_VOCALISE.sub(" ", text).replace("♪", " ").split())


def _is_believable(passage: Passage) -> bool:
    return (
        passage.log_probability >= _MIN_LOG_PROBABILITY
        and passage.caption <= _MAX_CAPTION
        and _variety(passage.text) >= _MIN_VARIETY
    )


def _is_clear(passage: Passage) -> bool:
    return (
        passage.caption <= _CLEAR_CAPTION
        and (passage.language >= _CLEAR_LANGUAGE or passage.no_speech <= _CLEAR_NO_SPEECH)
        and _variety(passage.text) >= _CLEAR_VARIETY
    )


def _variety(text: str) -> int:
    """The distinct pairs of letters within words, which can be counted in scripts without spaces too."""
    return len({pair for word in words(fold(text)) for pair in pairwise(word)})
