"""The one check that every track passes on its way in."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace

from samesong._util.arguments import letters
from samesong.catalog.selection import field_name, parse_collection
from samesong.errors import InputError
from samesong.types import AddResult, Track

# In characters, but for the id: PostgreSQL limits an index entry in bytes.
LIMITS = {"path": 4096, "title": 1000, "artist": 1000, "composer": 1000, "isrc": 64, "lyrics": 100_000}
LIMITS |= {"album": 1000, "work_id": 64, "collection": 100}
MAX_FIELDS, MAX_FIELD_NAME, MAX_FIELD = 50, 100, 1000  # of users' own
MAX_ID_BYTES = 2000

_TRACKS_OWN = {field_name(one.name) for one in fields(Track)}
_OTHER_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f]")


def tidy(text: str) -> str:
    """Text that looks the same is made the same: composed accents, plain spaces, and none at the ends."""
    return (text if text.isascii() else unicodedata.normalize("NFC", _OTHER_SPACE.sub(" ", text))).strip()


def validate(track: Track, *, patch: bool = False) -> Track:
    """The track with its text tidied and blank fields set to None. Raises `InputError`.

    A `patch` needs nothing to match on.
    """
    if not track.id.strip():
        raise InputError("the id is blank")
    if len(_encode("id", track.id)) > MAX_ID_BYTES:
        raise InputError(f"the id is longer than {MAX_ID_BYTES:,} bytes")
    cleaned = {}
    for name, limit in LIMITS.items():
        text = getattr(track, name) or ""
        if len(text) > limit:
            raise InputError(f"the {name} field is longer than {limit:,} characters")
        _encode(name, text)
        cleaned[name] = (text if name == "path" else tidy(text)[:limit]) if text.strip() else None
    if not (patch or cleaned["path"] or cleaned["title"] or cleaned["lyrics"]):
        raise InputError("there is no audio, title or lyrics to match on")
    if track.year is not None and not 0 <= track.year <= 9999:
        raise InputError(f"the year {track.year} is not between 0 and 9999")
    cleaned["collection"] = cleaned["collection"] and parse_collection(cleaned["collection"])
    return replace(track, **cleaned, fields=_own_fields(track.fields))  # type: ignore[arg-type]


def check_field_name(name: str) -> str:
    """The name of a field of the user's own, tidied."""
    if not 0 < len(letters(name)) <= MAX_FIELD_NAME >= len(name) or not tidy(name).isprintable():
        raise InputError(
            f"{name[:40]!r} cannot name a field: use 1 to {MAX_FIELD_NAME} characters, with a letter"
        )
    if letters(name) == "work":
        raise InputError("`work` is a label for evaluation, and never reaches a catalog: use work_id")
    if field_name(name) in _TRACKS_OWN:
        raise InputError(f"{name!r} is a field that every track has, and needs no --field")
    return tidy(name)


def _own_fields(given: Mapping[str, str]) -> dict[str, str]:
    if len(given) > MAX_FIELDS:
        raise InputError(f"a track has at most {MAX_FIELDS} fields of your own")
    if len(set(map(field_name, given))) < len(given):
        raise InputError("two fields have the same name but for case or punctuation")
    for name, text in given.items():
        if not isinstance(text, str) or len(text) > MAX_FIELD:
            raise InputError(f"the field {name[:40]!r} is not text of at most {MAX_FIELD:,} characters")
        _encode(name[:40], text)
    return {check_field_name(name): tidy(text) for name, text in sorted(given.items()) if text.strip()}


@dataclass(frozen=True, slots=True)
class Takedown:
    """A row or a delivery asks for a track to be removed."""

    id: str
    erase: bool = False


def unusable(track: Track, error: InputError) -> AddResult:
    """The failure of a track whose file cannot be used."""
    return AddResult(track.id, "failed", str(error) if track.path == track.id else f"{track.path}: {error}")


@dataclass(frozen=True, slots=True)
class AudioUnread(Track):
    """A track of a player's export or a delivery, whose file cannot be opened here, for this `reason`."""

    reason: str = ""

    def plain(self) -> Track:
        return Track(**{field.name: getattr(self, field.name) for field in fields(Track)})

    def settle(self, has_stored_audio: bool) -> tuple[Track | AddResult, str | None]:
        """The track by its text alone, and a warning. A failure, if it would lose the text of its tags."""
        failure = unusable(self, InputError(self.reason))
        if has_stored_audio and self.id == self.path:
            return failure, None
        left = "it keeps the audio that it had" if has_stored_audio else "it has only its text"
        return replace(self.plain(), path=None), f"{left}: {failure.message}"


def _encode(name: str, text: str) -> bytes:
    if "\0" in text:
        raise InputError(f"the {name} field holds a NUL character")
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise InputError(f"the {name} field is not valid Unicode") from None
