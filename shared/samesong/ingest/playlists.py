"""Reads M3U playlists and iTunes XML as rows, and names the other kinds of list for what they are."""

import os
import plistlib
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from samesong._util.paths import is_uri
from samesong._util.textfile import NOT_UTF8, is_garbled, open_unpacked, read_lines
from samesong.errors import InputError
from samesong.ingest.tables import BadRow, TableRow

M3U = (".m3u", ".m3u8")
UNREAD = {
    ".pls": "a PLS playlist",
    ".xspf": "an XSPF playlist",
    ".jspf": "a JSPF playlist",
    ".cue": "a cue sheet",
    ".fpl": "a foobar2000 playlist",
    ".nml": "a Traktor collection",
    ".crate": "a Serato crate",
    ".vdjfolder": "a VirtualDJ playlist",
    ".ram": "a RealPlayer playlist",
    ".smil": "a SMIL playlist",
    ".b4s": "a Winamp playlist",
    **dict.fromkeys((".asx", ".wax", ".wpl", ".zpl"), "a Windows Media playlist"),
    **dict.fromkeys((".itl", ".musicdb"), "the database of iTunes or Music"),
}
SUFFIXES = (*M3U, ".xml", *UNREAD)

_XML_ROOTS = {
    "DJ_PLAYLISTS": "a rekordbox collection",
    "playlist": UNREAD[".xspf"],
    "NML": UNREAD[".nml"],
    "rhythmdb": "a Rhythmbox library",
    "rss": "an RSS feed",
}
_ITUNES = {"path": "Location", "title": "Name"} | {
    name: name.title() for name in ("artist", "composer", "year", "album")
}
_EXTINF = re.compile(r'(?i)#EXTINF:(?:[^,"]|"[^"]*+")*+,(?:(?P<artist>.*?)\s[-–—]\s)?(?P<title>.*)')


def unread(kind: str) -> InputError:
    return InputError(f"this is {kind}, which is not read: add the audio's folder, or M3U, iTunes XML or CSV")


def read_m3u(path: Path, encoding: str) -> Iterator[TableRow | BadRow]:
    """Each entry, with the artist and title of its #EXTINF line."""
    text: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, read_lines(path, encoding)), 1):
        if line.startswith("#EXT-X-"):
            raise unread("the playlist of an HLS stream")
        if shown := _EXTINF.match(line):
            text = {name: part.strip() for name, part in shown.groupdict("").items() if part.strip()}
        elif line and (not line.startswith("#") or os.path.lexists(path.parent / line)):
            # VLC escapes relative paths as it does URIs.
            if not (is_uri(line) or os.path.lexists(path.parent / line)):
                line = unquote(line) if os.path.lexists(path.parent / unquote(line)) else line
            values, text = text | {"path": line}, {}
            is_bad = any(map(is_garbled, values.values()))
            yield BadRow(number, f"the entry {NOT_UTF8}") if is_bad else TableRow(number, values)


def read_itunes(path: Path) -> Iterator[TableRow]:
    """The tracks of a library or playlist that iTunes or Music exported, numbered from 1."""
    with open_unpacked(path) as file:
        try:
            root = next(ElementTree.iterparse(file, ["start"]))[1].tag.rpartition("}")[2]
            file.seek(0)
            plist = plistlib.loads(file.read(), fmt=plistlib.FMT_XML) if root == "plist" else None
        except Exception as error:  # plistlib has no one error for a malformed file
            raise InputError(f"the XML cannot be read: {error}") from error
    if not (isinstance(plist, dict) and isinstance(plist.get("Tracks"), dict)):
        raise unread(_XML_ROOTS.get(root, f"XML with the root <{root[:40]}> and no iTunes tracks"))
    for number, track in enumerate(plist["Tracks"].values(), 1):
        keys = _ITUNES if isinstance(track, dict) else {}
        values = {name: str(track.get(key, "")).strip() for name, key in keys.items()}
        yield TableRow(number, {name: value for name, value in values.items() if value}, {"path": "location"})
