"""Classical titles, which name a piece by its numbers more than by its words."""

import re
from typing import NamedTuple

from samesong.text.folding import words

ROMAN = r"(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3})(?<=[ivx])"
# A single letter is a catalog (Köchel, Deutsch, Searle) only with a dot, a comma or three digits.
_CATALOG_NUMBER = re.compile(
    r"(?:\b(?P<name>opus|op|bwv|buxwv|hwv|twv|wwv|woo|hob|kv|rv|sz|bb|wq|wab)\.? ?"
    r"|(?<![\w.'])(?P<letter>[bdhklmsz](?=\.)|(?<=, )[dkls]|[dk](?= ?\d{3}))\.? ?)(?:posth\.? ?)?"
    rf"(?P<number>(?:{ROMAN}[a-z]?[:/.] ?)?\d{{1,4}})[a-z]?\b(?P<range>-\d{{3}})?(?:/(?P<item>\d\d?)\b)?"
)
_KEY = re.compile(
    r"\bin ([a-g])(?:[ -]{0,2}(flat|sharp|b\b|#))?(?:[ -]{1,2}(major|minor)\b|(?= ?(?:$|[,:(\"@]|- )))"
)
_ORDINAL = re.compile(
    rf"\b(?:no|nr|var|variation|variatio|mvt|movement)\b\.? ?(\d{{1,3}}|{ROMAN})[a-z]??\b"
    r"|\b(?:no|nr|n\.) ?(\d{1,3})\b|\b(\d)(?:st|nd|rd|th) (?:mov|mvt)\w*"
    rf"|(?:(?<=[:,@])|(?<= -)) ?(\d\d?|{ROMAN})[a-z]??(?=\.(?!\d)| - |:|$)"
)
_NOTES = re.compile(r"(?:[(\[]| - )(?:\d{4} )?(?:live|remaster|recorded|digital|mono|stereo)[^()\[\]:]*")
_DIGIT = re.compile(r"\d")
_SAME_CATALOG = {"opus": "op", "kv": "k", "h": "hob"}
_STOP_WORDS = frozenset(("in", "and", "the", "for", "of", "from", "de", "la", "le", "und", "piano"))

# What each disagreement leaves of the similarity.
_OTHER_PIECE = 0.45
_DOUBT = 0.9


class Piece(NamedTuple):
    """As for "Sonata No. 14 in C-sharp minor, Op. 27 No. 2: I. Adagio"."""

    catalog: dict[str, str]  # {"op": "27"}
    series: int | None  # 14
    place: tuple[int, ...]  # (2, 1): the numbers that lead from the work to this track
    key: str | None  # "c sharp minor"
    stems: frozenset[str]  # of all the other words
    movement: frozenset[str]  # of those after the last colon


def parse_piece(folded: str) -> Piece | None:
    """A title's numbers and words; None without a catalog number, a number and a key, or two numbers."""
    if not _DIGIT.search(folded):
        return None
    text = _NOTES.sub(" ", folded.replace("@", " "))
    numbers = [match for match in _CATALOG_NUMBER.finditer(text) if not match["range"]]
    # "@" stands for a catalog number from here on, so that its digits are not read twice.
    text = _CATALOG_NUMBER.sub(_mark, text)
    ordinals = [(match.start(), _value(match[match.lastindex or 0])) for match in _ORDINAL.finditer(text)]
    keys = _KEY.findall(text)
    if not numbers and len(ordinals) + bool(keys) < 2:
        return None

    catalog = {}
    for match in numbers:
        name = match["name"] or match["letter"]
        catalog[_SAME_CATALOG.get(name, name)] = re.sub(r"\W+", ":", match["number"])
    # Where the work is named twice, the second naming leads to the track.
    if len(numbers) > len(catalog):
        start = text.rindex("@")
    else:
        start = text.index("@") if numbers else ordinals[0][0] + 1
    plain = _KEY.sub(" ", _ORDINAL.sub(" ", text))
    sections = [_stems(section) for section in plain.split(":")]
    return Piece(
        catalog=catalog,
        series=next((value for at, value in ordinals if at < start), None),
        place=tuple(value for at, value in ordinals if at >= start)[:2],
        key=_key_name(*keys[-1]) if keys else None,
        stems=frozenset().union(*sections),
        movement=sections[-1] if len(sections) > 1 else frozenset(),
    )


def piece_similarity(a: Piece, b: Piece) -> float:
    """Near 1 where the numbers agree, whatever the wording; under 0.5 where they name other pieces."""
    return _same_work(a, b) * _same_place(a, b)


def piece_terms(piece: Piece) -> list[str]:
    """Index terms that tie the track's number, or its movement's words, to the work."""
    works = [f"{name}.{number}" for name, number in piece.catalog.items()]
    if piece.series is not None:
        works.append(f"no.{piece.series}.{piece.key}")
    within = piece.place[-1:] or sorted(piece.movement)[:2]
    return works + [f"{work}.{item}" for work in works for item in within]


def _same_work(a: Piece, b: Piece) -> float:
    wording = _dice(a.stems, b.stems)
    shared = [a.catalog[name] == b.catalog[name] for name in a.catalog.keys() & b.catalog.keys()]
    series = a.series == b.series if a.series and b.series else None
    key = a.key == b.key if a.key and b.key else None
    if any(shared):
        score = 0.94 + 0.05 * wording
        if False in (series, key):
            # Editions disagree on these, so they yield to an equal number within the opus.
            score *= _DOUBT**2 if a.place and a.place == b.place and (series or key) else _OTHER_PIECE
        return score
    if shared or False in (series, key):
        return _OTHER_PIECE * wording
    # No catalog number to go by: "Symphony No. 5 in C minor" must be told by its words.
    overlap = len(a.stems & b.stems) / max(min(len(a.stems), len(b.stems)), 1)
    return (0.6 + 0.25 * bool(series) + 0.1 * bool(key)) * (0.3 + 0.5 * overlap + 0.2 * wording)


def _same_place(a: Piece, b: Piece) -> float:
    mine, theirs = a.movement or a.stems, b.movement or b.stems
    named_alike = not (a.movement or b.movement) or not mine.isdisjoint(theirs)
    wording = 0.96 + 0.04 * _dice(mine, theirs) if a.movement and b.movement else 0.98
    short, long = sorted((a, b), key=lambda piece: len(piece.place))
    if short.place:
        # A title may leave out the number within the opus, or the movement.
        if short.place == long.place:
            return wording if named_alike else _DOUBT
        if short.place == long.place[1:] and named_alike:
            return wording * (1 if short.series and short.series == long.series else _DOUBT)
        return wording * (_DOUBT**4 if short.place == long.place[:1] and not short.movement else _OTHER_PIECE)
    if long.place and short.series != long.place[0]:
        if short.movement and named_alike:
            return wording * _DOUBT
        return _OTHER_PIECE if short.movement and long.movement else _DOUBT ** (2 if named_alike else 3)
    if named_alike:
        return wording
    return _OTHER_PIECE if a.movement and b.movement else _DOUBT**2


def _mark(number: re.Match[str]) -> str:
    if number["range"]:  # of a collection
        return " "
    return f"@ no. {number['item']}" if number["item"] else "@"


def _value(numeral: str) -> int:
    if numeral.isdigit():
        return int(numeral)
    digits = [{"i": 1, "v": 5, "x": 10}[letter] for letter in numeral]
    return sum(-d if d < following else d for d, following in zip(digits, [*digits[1:], 0], strict=True))


def _key_name(letter: str, accidental: str, mode: str) -> str:
    accidental = {"b": "flat", "#": "sharp"}.get(accidental, accidental)
    return " ".join(filter(None, (letter, accidental, mode or "major")))


def _stems(text: str) -> frozenset[str]:
    """Four letters less closing vowels join Fuga with Fugue, and Sonata with Sonate."""
    return frozenset(
        word[:4].rstrip("aeiou") or word
        for word in words(text)
        if word not in _STOP_WORDS and (len(word) > 1 or not word.isascii())
    )


def _dice(a: frozenset[str], b: frozenset[str]) -> float:
    return 2 * len(a & b) / (len(a) + len(b)) if a or b else 1.0
