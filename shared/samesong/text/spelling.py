"""Lyrics as arrays of code points, spelt so that words which sound alike are alike.

Many texts go through at once: a word at a time in Python would be the slowest step of a query.
"""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from samesong.text.folding import IDEOGRAPH, fold, unpunctuated

SPACE = ord(" ")
BREAK = ord("|")  # a word of its own before, between and after the texts

_MARKUP = re.compile(r"\[[^\[\]\n]*\]|<[^<>\n]*>")  # time stamps, LRC tags, "[Chorus]"
_SOUND_ALIKE = bytes.maketrans(b"ycqzvj", b"ikksui")
_IS_VOWEL = np.isin(np.arange(0x500), [ord(vowel) for vowel in "aeiouаеиоуыэюяαεηιουω"])


def sung(lyrics: str) -> str:
    """The folded text without its markup. Each ideograph stands apart, as a word."""
    text = fold(_MARKUP.sub(" ", lyrics) if "[" in lyrics or "<" in lyrics else lyrics)
    return text if text.isascii() else IDEOGRAPH.sub(r" \g<0> ", text)


def spell(texts: Iterable[str]) -> np.ndarray:
    """Sung texts end to end, without doubled letters or a silent "e", and with like letters made one."""
    plain = (unicodedata.normalize("NFD", unpunctuated(text)) for text in texts)  # Hangul, in letters
    joined = " | ".join(["", *plain, ""]).encode().translate(_SOUND_ALIKE).decode()
    letters = np.frombuffer(joined.encode("utf-32-le"), np.uint32)
    letters = letters.compress((letters != _moved(letters, 1)) | (letters - ord("0") < 10))
    inside = letters != SPACE
    silent = (letters == ord("e")) & ~_moved(inside, -1)
    for back in (1, 2, 3):  # "the" and "me" keep theirs
        silent &= _moved(inside, back)
    return letters.compress(~silent)


def skeleton(letters: np.ndarray) -> np.ndarray:
    """Spelt text without its vowels, but for an "a" in place of one that opens a word."""
    vowel = _IS_VOWEL.take(letters, mode="clip")
    opening = vowel & _moved(letters == SPACE, 1)
    return np.where(opening, np.uint32(ord("a")), letters).compress(opening | ~vowel)


def as_words(letters: np.ndarray) -> list[str]:
    """The words of a single text."""
    return letters.tobytes().decode("utf-32-le").split()[1:-1]


def _moved(values: np.ndarray, places: int) -> np.ndarray:
    """`np.roll`, without its overhead."""
    return np.concatenate([values[-places:], values[:-places]])
