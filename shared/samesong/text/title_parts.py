"""Takes a title apart, and says how likely each part is to be the name of the song.

"03 Ann Lee - Blue Road (Live) [HD].mp3" has the parts "ann lee" and "blue road". Which of them is the
artist cannot always be known, so a title keeps every reading.
"""

import re
from typing import NamedTuple

from samesong.text.classical import ROMAN
from samesong.text.folding import fold, words
from samesong.text.title_words import PLACEHOLDER, UNNAMED_TRACK, VERSION_WORDS, canonical, clean, is_note

_WHOLE = 0.97
_QUOTED = 0.85
_JOINED = 0.5
_AT_HYPHEN = 0.4
_LONE_YEAR = 0.25
_ASIDE = 0.05
# The chances of the first, the second and any later part.
_UPLOAD = (0.4, 0.8, 0.45)  # mostly "artist - song"
_TAGGED = (0.6, 0.35, 0.35)  # the artist has a field of its own: "song - something"
_MOVEMENT = (0.2, 0.45, 0.45)  # "work: movement"
_BESIDE_QUOTES = (0.15, 0.15, 0.15)

_EXTENSION = re.compile(r"\.(?:mp[34g]|mpeg|flac|wav|ogg|opus|m4[av]|aac|aiff?|wm[av]|webm|avi|flv|mov|mkv)$")
_TRACK_NUMBER = re.compile(r"^(?:\d-)?(?:0\d[ ._)-]+|\d\d?(?:[.)] +| - ))(?=[\W\d]*+\w)")
_PART_NUMBER = re.compile(rf"^(?:(?!i ){ROMAN}|no \d\d?|0\d) ")
_INSIDE = r"[^()\[\]{}]"
_BRACKETS = re.compile(rf"[(\[{{]((?:{_INSIDE}|[(\[{{]{_INSIDE}*+[)\]}}])*+)(?:[)\]}}]|$)")
_SEPARATOR = re.compile(r" [-/_]|[-/] |--|//|[|~;]|: | :|  ")
_WEAK_SEPARATOR = re.compile(r"[-/]| by ")
_QUOTES = re.compile(r"""(?:"|'')([^"]+?)(?:"|'')|(?<!\S)'(\w[^']+\w)'(?!\w)""")
_YEAR = re.compile(r"(?:19|20)\d\d")


class Reading(NamedTuple):
    """A stretch of a title in canonical words, and the chance that it is the song's name."""

    text: str
    chance: float


def readings(title: str, artist: str | None = None, composer: str | None = None) -> list[Reading]:
    """The ways to read a title, without its notes on the version. The first is all that is left of it.

    There are none for a blank title or a placeholder.
    """
    text = _EXTENSION.sub("", fold(title).strip())
    if " " not in text:
        text = text.replace("_", " ")
    text = _TRACK_NUMBER.sub("", text)
    outside, asides, with_asides = _take_brackets(text)
    if not words(outside):
        outside, asides = text, []

    parts = _parts(outside, [credit for credit in (artist, composer) if credit])
    if not parts:
        return _signs(title)
    name = " ".join(part.text for part in parts)
    if PLACEHOLDER.fullmatch(name) or UNNAMED_TRACK.fullmatch(parts[-1].text):
        # "Untitled (Blue Road)" has a name after all.
        return [Reading(canonical(aside), _WHOLE) for aside in asides[:1] if not aside.isdigit()]

    if len(parts) > 1:
        found = [Reading(" ".join([name, *asides]), _JOINED)]
        found += _rate(parts, _MOVEMENT if ": " in outside else _TAGGED if artist else _UPLOAD)
    else:
        found = [Reading(clean(with_asides), _WHOLE)] if asides else []
        found.append(Reading(name, _WHOLE))
        if not artist and len(halves := _WEAK_SEPARATOR.split(outside)) == 2:
            found += [Reading(clean(half), _AT_HYPHEN) for half in halves if len(half.split()) > 1]
    found += [Reading(aside, _ASIDE) for aside in asides]
    return [Reading(canonical(text), chance) for text, chance in found if text]


def written_words(title: str) -> list[str]:
    """The words as they stand, but for those that any version of any song may carry."""
    tokens = words(_EXTENSION.sub("", fold(title)))
    return [token for token in tokens if token not in VERSION_WORDS and not token.isdigit()]


def _take_brackets(text: str) -> tuple[str, list[str], str]:
    """The text outside brackets, the bracketed asides that are not notes, and both in their order."""
    pieces = _BRACKETS.split(text)
    asides = []
    for i in range(1, len(pieces), 2):
        if _is_aside(words(pieces[i]), opens_title=i == 1 and not pieces[0]):
            asides.append(" ".join(words(pieces[i])))
        else:
            pieces[i] = ""
    return " ".join(piece.strip() for piece in pieces[::2]), asides, " ".join(pieces)


def _is_aside(tokens: list[str], *, opens_title: bool) -> bool:
    if not tokens or is_note(tokens) or all(map(_YEAR.fullmatch, tokens)):
        return False
    # Brackets that open a title are sung: "(Live It Up) Tonight".
    return opens_title or (tokens[0] != "from" and VERSION_WORDS.isdisjoint(tokens))


def _parts(text: str, credits: list[str]) -> list[Reading]:
    """The stretches between dashes and quotes, less credits and notes. Only quoted ones have a chance yet."""
    parts = [
        Reading(name, _QUOTED if i % 3 else 0)
        for place, piece in enumerate(_SEPARATOR.split(text))
        if not (place and piece.lstrip().startswith('from "'))
        for i, stretch in enumerate(_QUOTES.split(piece))
        if stretch and (name := clean(stretch))
    ]
    if len(parts) < 2:
        return parts
    names = [clean(fold(credit)) for credit in credits]
    uncredited = [part for part in parts if not _is_credit(part.text, names)]
    # In "Ann Lee - Live" by Ann Lee, the song is "Live".
    first, *rest = uncredited or parts
    return [first, *(part for part in rest if part.chance or not is_note(part.text.split()))]


def _is_credit(part: str, names: list[str]) -> bool:
    """Whether a part is the artist or the composer, in full or by surname."""
    return any(f" {name}".endswith(f" {part}") or part == f"the {name}" for name in names)


def _rate(parts: list[Reading], by_place: tuple[float, ...]) -> list[Reading]:
    """Give each part that is not quoted its chance, by its place."""
    if any(part.chance for part in parts):
        by_place = _BESIDE_QUOTES
    named = [part for part in parts if not part.text.isdigit()]
    return [
        Reading(_PART_NUMBER.sub("", text) if i else text, chance or by_place[min(i, 2)])
        for i, (text, chance) in enumerate(named)
    ] + [Reading(part.text, _LONE_YEAR) for part in parts if _YEAR.fullmatch(part.text)]


def _signs(title: str) -> list[Reading]:
    """A title of signs alone, such as "+" or an emoji. Question marks are what a bad encoding leaves."""
    signs = "".join(title.split())
    usable = signs.strip("-_.?()[]\"'\ufffd") and signs.isprintable() and not any(map(str.isalnum, signs))
    return [Reading(signs, _WHOLE)] if usable else []
