"""What an audio file says of itself: its tags, and the lyrics beside it."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from samesong._util.inputs import is_precomputed
from samesong._util.paths import as_text
from samesong._util.textfile import NOT_UTF8, check_encoding, is_garbled, read_lines
from samesong.audio.tags import read_tags
from samesong.errors import InputError
from samesong.ingest.validation import LIMITS
from samesong.types import Track

LYRICS_SUFFIXES = (".lrc", ".txt", ".LRC", ".TXT")

# Timestamps of lines and of words, and header lines such as [ar:Artist].
_LRC_MARKS = re.compile(
    r"[\[<]\d{1,3}:\d\d(?:[.:]\d{1,3}){0,2}[\]>]"
    r"|^\[(?:a[lru]|ti|by|re|ve|id|l[ar]|tool|length|offset|#):.*\]$",
    re.MULTILINE | re.IGNORECASE,
)
_TIMED = re.compile(r"^\[\d+:\d\d\.\d\d\](.*)", re.MULTILINE)


def file_track(path: Path, encoding: str = "utf-8") -> tuple[Track, tuple[Path, InputError] | None]:
    """An audio file's track, and the fault of its lyrics file if that could not be read."""
    track = Track(as_text(path), as_text(path)) if is_precomputed(path) else tagged_track(path, encoding)
    beside = lyrics_file(path)
    try:
        return replace(track, lyrics=(beside and read_lyrics(beside, encoding)) or track.lyrics), None
    except InputError as error:
        return track, (beside or path, error)


def tagged_track(path: Path, encoding: str = "utf-8") -> Track:
    """The track by its tags, with its absolute path as id. Raises `InputError` unless the file is audio."""
    tags = read_tags(path, check_encoding(encoding))
    # Of several lyrics, those without timestamps have their lines as they were written.
    lyrics = min(tags.get("lyrics", [""]), key=lambda text: bool(_TIMED.match(text)))
    dates = " ".join(tags.get("original_year", []) + tags.get("year", []))
    year = re.search(r"(?<!\d)[12]\d{3}", dates)
    texts = {
        "title": ";".join(tags.get("title", [])),
        "artist": _joined(tags.get("artist") or tags.get("album_artist", [])),
        "composer": _joined(tags.get("composer", [])),
        "lyrics": plain_lyrics(_joined_syllables(lyrics[: 10 * LIMITS["lyrics"]])),
        **{name: tags.get(name, [""])[0] for name in ("isrc", "album", "work_id")},
    }
    cut: dict[str, Any] = {field: text.strip()[: LIMITS[field]] or None for field, text in texts.items()}
    return Track(as_text(path), as_text(path), **cut, year=int(year[0]) if year else None)


def _joined(names: list[str]) -> str:
    """Taggers list the artists beside a credit such as "Ann feat. Bo", which has them already."""
    words = {name.strip(): " {} ".format(re.sub(r"\W+", " ", name)) for name in names[:100]}
    return ", ".join(
        name for name, own in words.items() if not any(own in other != own for other in words.values())
    )


def _joined_syllables(lyrics: str) -> str:
    """Synchronised lyrics can time each syllable. Spaces then part the words, and a capital starts a line."""
    parts = _TIMED.findall(lyrics)
    spaced = sum(part != part.strip() for part in parts)
    if 3 * spaced <= len(parts) or sum(" " in part.strip() for part in parts) > len(parts) / 4:
        return lyrics
    return "".join("\n" * part[:1].isupper() + part for part in parts)


def lyrics_file(audio: Path) -> Path | None:
    beside = (audio.with_suffix(suffix) for suffix in LYRICS_SUFFIXES)
    return next((path for path in beside if path != audio and os.path.isfile(path)), None)  # noqa: PTH113  (never raises)


def read_lyrics(path: Path, encoding: str = "utf-8") -> str:
    lines, size = [], 0
    for line in read_lines(path, encoding):
        lines.append(line)
        size += len(line)
        if size > LIMITS["lyrics"] + 1:  # every line has been given a line feed
            raise InputError(f"the lyrics are longer than {LIMITS['lyrics']:,} characters")
        if is_garbled(line):
            raise InputError(f"line {len(lines)} of the lyrics {NOT_UTF8}")
        if "\0" in line:
            raise InputError(f"line {len(lines)} of the lyrics holds a NUL character, so it {NOT_UTF8}")
    return plain_lyrics("".join(lines))


def plain_lyrics(text: str) -> str:
    bare = _LRC_MARKS.sub("", "\n".join(map(str.strip, text.splitlines())))
    return "\n".join(map(str.strip, bare.strip().splitlines()))
