"""What an audio file says of itself: its tags, and the lyrics beside it."""

import os
import re
from dataclasses import replace
from pathlib import Path

from samesong.audio.container import open_container
from samesong.errors import InputError
from samesong.ingest.paths import as_text
from samesong.ingest.textfile import NOT_UTF8, is_garbled, read_lines
from samesong.ingest.validation import LIMITS
from samesong.inputs import is_precomputed
from samesong.types import Track

LYRICS_SUFFIXES = (".lrc", ".txt", ".LRC", ".TXT")

# Timestamps of lines and of words, and header lines such as [ar:Artist].
_LRC_MARKS = re.compile(
    r"[\[<]\d{1,3}:\d\d(?:[.:]\d{1,3}){0,2}[\]>]"
    r"|^\[(?:a[lru]|ti|by|re|ve|id|l[ar]|tool|length|offset|#):.*\]$",
    re.MULTILINE | re.IGNORECASE,
)


def file_track(path: Path, encoding: str = "utf-8") -> tuple[Track, tuple[Path, InputError] | None]:
    """An audio file's track, and the fault of its lyrics file if that could not be read."""
    track = Track(as_text(path), as_text(path)) if is_precomputed(path) else tagged_track(path)
    beside = lyrics_file(path)
    try:
        return replace(track, lyrics=(beside and read_lyrics(beside, encoding)) or track.lyrics), None
    except InputError as error:
        return track, (beside or path, error)


def tagged_track(path: Path) -> Track:
    """The track by its tags, with its absolute path as id. Raises `InputError` unless the file is audio."""
    with open_container(path) as container:
        # Ogg keeps its tags on the stream. In other formats, a stream's title names the stream.
        own = container.streams.audio[0].metadata if container.format.name == "ogg" else {}
        tags = {name.lower(): value.replace("\0", " ") for name, value in (own | container.metadata).items()}

    def tag(field: str, *names: str) -> str | None:
        values = (value for start in names for name, value in tags.items() if name.partition("-")[0] == start)
        return next(filter(str.strip, values), "")[: LIMITS[field]] or None

    year = re.search(r"\d{4}", tags.get("date") or tags.get("year") or tags.get("date_released") or "")
    return Track(
        id=as_text(path),
        path=as_text(path),
        title=tag("title", "title"),
        artist=tag("artist", "artist", "album_artist"),
        composer=tag("composer", "composer"),
        lyrics=plain_lyrics(tag("lyrics", "lyrics", "unsyncedlyrics", "unsynced lyrics") or "") or None,
        isrc=tag("isrc", "isrc", "tsrc"),
        year=int(year[0]) if year else None,
    )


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
