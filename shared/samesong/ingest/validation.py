"""The one check that every track passes on its way in."""

import re
import unicodedata
from dataclasses import dataclass, fields, replace

from samesong.errors import InputError
from samesong.types import AddResult, Track

# In characters, but for the id: PostgreSQL limits an index entry in bytes.
LIMITS = {"path": 4096, "title": 1000, "artist": 1000, "composer": 1000, "isrc": 64, "lyrics": 100_000}
MAX_ID_BYTES = 2000

_OTHER_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f]")


def tidy(text: str) -> str:
    """Text that looks the same is made the same: composed accents, plain spaces, and none at the ends."""
    return (text if text.isascii() else unicodedata.normalize("NFC", _OTHER_SPACE.sub(" ", text))).strip()


def validate(track: Track) -> Track:
    """The track with its text tidied and blank fields set to None. Raises `InputError`."""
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
    if not (cleaned["path"] or cleaned["title"] or cleaned["lyrics"]):
        raise InputError("there is no audio, title or lyrics to match on")
    if track.year is not None and not 0 <= track.year <= 9999:
        raise InputError(f"the year {track.year} is not between 0 and 9999")
    return replace(track, **cleaned)  # type: ignore[arg-type]


def unusable(track: Track, error: InputError) -> AddResult:
    """The failure of a track whose file cannot be used."""
    return AddResult(track.id, "failed", str(error) if track.path == track.id else f"{track.path}: {error}")


@dataclass(frozen=True, slots=True)
class AudioUnread(Track):
    """A song of a music player's export whose file cannot be opened here, for this `reason`."""

    reason: str = ""

    def plain(self) -> Track:
        return Track(**{field.name: getattr(self, field.name) for field in fields(Track)})

    def settle(self, has_stored_audio: bool) -> tuple[Track | AddResult, str | None]:
        """The track by its text alone, and a warning. A failure, if that would cost it stored audio."""
        failure = unusable(self, InputError(self.reason))
        if has_stored_audio:
            return failure, None
        return replace(self.plain(), path=None), f"it has only its text: {failure.message}"


def _encode(name: str, text: str) -> bytes:
    if "\0" in text:
        raise InputError(f"the {name} field holds a NUL character")
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise InputError(f"the {name} field is not valid Unicode") from None
