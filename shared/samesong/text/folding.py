"""Text brought to one form: case, accents and width do not tell songs apart."""

import re
import unicodedata
from functools import lru_cache

# Letters that Unicode does not decompose, and the many ways to type a quote or a dash.
PLAIN = {
    **dict(zip("øłđðıȝº°", "olddiyoo", strict=True)),
    **dict(zip("æœþ♭♯№", ("ae", "oe", "th", " flat ", " sharp ", "no."), strict=True)),
    **dict.fromkeys("‘’‚‛`´ʼ′", "'"),
    **dict.fromkeys("“”„‟«»″「」『』《》", '"'),
    **dict.fromkeys("‐‑−", "-"),
    **dict.fromkeys("‒–—―•●★☆♪♫♬►", " - "),
    **dict.fromkeys("【〔", "("),
    **dict.fromkeys("】〕", ")"),
}
_OPTIONAL_MARKS = re.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u1ab0-\u1dff\ufe00-\ufe0f]")
IDEOGRAPH = re.compile(r"[\u3400-\u9fff\U00020000-\U0003ffff]")
# Thai, Lao, Tibetan, Burmese, Khmer and kana
UNSPACED_LETTERS = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff]+")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_ASCII_GAPS = bytes(c if c > 127 or chr(c).isalnum() else 32 for c in range(256))


def fold(text: str) -> str:
    """Lower case without accents. Punctuation that gives structure becomes ASCII; the rest, spaces."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _NOT_ASCII.sub(lambda match: _fold_character(match[0]), text)).lower()


def words(folded: str) -> list[str]:
    """The words of folded text. An apostrophe does not part a word."""
    return unpunctuated(folded).split()


def unpunctuated(folded: str) -> str:
    """Folded text with nothing but spaces between its words."""
    return folded.encode().translate(_ASCII_GAPS, b"'").decode()


@lru_cache(maxsize=2**15)
def _fold_character(character: str) -> str:
    if character in PLAIN:
        return PLAIN[character]
    folded = []
    for part in unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold()):
        category = unicodedata.category(part)
        if part in PLAIN:
            folded.append(PLAIN[part])
        elif category == "Nd":
            folded.append(str(unicodedata.digit(part)))
        elif category != "Cf" and not _OPTIONAL_MARKS.match(part):
            # Other marks stay: in Indic scripts, Thai and kana they spell the word.
            folded.append(part if part.isascii() or category[0] in "LMN" else " ")
    return "".join(folded)
