"""Reads a file's tags with tinytag, and with FFmpeg where tinytag does not know the container.

A file can hold several kinds of tag at once, and each field comes from the best kind that has it.
"""

import os
import re
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

from av.container import InputContainer
from tinytag import TinyTag, TinyTagException

from samesong._util.inputs import FilePath, open_file
from samesong.audio.container import open_container

# Each field's names in the various kinds of tag, best first, in lower case and without punctuation.
_NAMES = {
    "title": "title inam name",
    "artist": "artist iart auth",
    "album_artist": "albumartist",
    "composer": "composer imus",
    "lyrics": "lyrics unsyncedlyrics syncedlyrics",
    "isrc": "isrc tsrc",
    "album": "album iprd",
    "work_id": "iswc musicbrainzworkid",
    "year": "year date datereleased daterecorded tdrl",
    "original_year": "originaldate originalyear origyear origdate originalreleasedate originalreleaseyear"
    " originalreleasetime originaldatereleased tdor tory xdor tor",
}
_GARBLED = re.compile("[\ufffd\ud800-\udfff]")
_TEXT_FRAMES = (b"T", b"XDOR", b"USLT", b"ULT", b"SYLT", b"SLT")
_MOST_BYTES = 1 << 20  # of one text
_MOST_CHUNKS = 1000

_Tag = Mapping[str, list[str]]


def read_tags(path: FilePath, encoding: str = "utf-8") -> dict[str, list[str]]:
    """The values of each field that the file has. Raises `InputError` unless the file is audio.

    `encoding` is that of legacy tags, which are Windows-1252 unless it names another 8-bit or multibyte one.
    """
    is_legacy = "Az".encode(encoding) == b"Az" and "€".encode(encoding, "replace") != "€".encode()
    legacy = encoding if is_legacy else "cp1252"
    with open_container(path) as container:
        ffmpeg, is_flac = _ffmpeg(container), container.format.name == "flac"
    with open_file(path) as file:

        def read(kind: Callable[[BinaryIO, str], _Tag]) -> _Tag:
            file.seek(0)
            with suppress(TinyTagException, struct.error, zlib.error, ValueError):  # the tag is broken
                return kind(file, legacy)
            return {}

        # FFmpeg takes legacy tags for UTF-8, as it writes them. Where they are not, its text is garbled.
        id3v2 = [ffmpeg, read(_id3v2)] if is_flac else [read(_id3v2)]  # FLAC's own tags outrank stray ID3
        kinds = [read(_native), *id3v2, read(_ape), ffmpeg, read(_info), read(_id3v1)]
    tags = list(map(_by_plain_name, kinds))
    found = {}
    for field, names in _NAMES.items():
        if choices := [tag[name] for tag in tags for name in names.split() if name in tag]:
            best = min(choices, key=lambda values: any(map(_GARBLED.search, values)))
            found[field] = [_GARBLED.sub("\ufffd", value) for value in best]
    return found


def _by_plain_name(tag: _Tag) -> _Tag:
    """FFmpeg ends a name with its language, as in "lyrics-eng". NUL ends or separates values."""
    plain: dict[str, list[str]] = {}
    for name, values in tag.items():
        if parts := [part for value in values for part in value.split("\0") if part.strip()]:
            plain.setdefault(re.sub(r"-.*|[\W_]", "", name.lower()), parts)
    return plain


def _tinytag(file: BinaryIO, encoding: str) -> _Tag:
    fields = TinyTag.get(file_obj=file, duration=False, encoding=encoding).as_dict()
    return {name: values for name, values in fields.items() if isinstance(values, list)}


def _ffmpeg(container: InputContainer) -> _Tag:
    # Ogg keeps its tags on the stream. In other formats, a stream's title names the stream.
    names_stream = () if container.format.name == "ogg" else ("title", "name")
    own = container.streams.audio[0].metadata
    tags = {name: text for name, text in own.items() if name.lower() not in names_stream}
    return {name: [text] for name, text in (tags | container.metadata).items()}


def _native(file: BinaryIO, encoding: str) -> _Tag:
    """Of FLAC, Ogg, MP4 and WMA."""
    is_known = re.match(rb"(?s)fLaC|OggS|....ftyp|\x30\x26\xb2\x75", file.read(8))
    file.seek(0)
    return _tinytag(file, encoding) if is_known else {}


def _id3v1(file: BinaryIO, encoding: str) -> _Tag:
    file.seek(max(0, file.seek(0, os.SEEK_END) - 128))
    tag = _tinytag(BytesIO(b"ID3\3" + bytes(6) + file.read()), encoding)
    return {name: [values[0].partition("\0")[0]] for name, values in tag.items()}  # old text may follow


def _id3v2(file: BinaryIO, encoding: str) -> _Tag:
    """At the start of the file, in a chunk of WAV or AIFF, or where a DSF header points."""
    head = file.read(28)
    start = int.from_bytes(head[20:], "little") if head.startswith(b"DSD ") else 0
    start = next((at for name, at, _ in _top_chunks(file) if name.upper() == b"ID3 "), start)
    file.seek(min(start, file.seek(0, os.SEEK_END)))
    marker, version, _, flags, size = struct.unpack("3sBBB4s", file.read(10))
    if marker != b"ID3":
        return {}
    # tinytag reads only frames that are stored plainly, so it is given a tag of such.
    width = 3 if version == 2 else 4
    body = b"".join(
        name + len(data).to_bytes(width) + bytes(2 * (width - 3)) + data
        for name, data in _text_frames(file.read(_synchsafe(size)), version, flags)
    ) + bytes(128)
    size = bytes(len(body) >> shift & 127 for shift in (21, 14, 7, 0))
    return _tinytag(BytesIO(b"ID3" + bytes([min(version, 3), 0, 0]) + size + body), encoding)


def _text_frames(tag: bytes, version: int, flags: int) -> Iterator[tuple[bytes, bytes]]:
    """Each one's name and content, with unsynchronisation and compression undone."""
    if flags & 0x80 and version < 4:
        tag = tag.replace(b"\xff\0", b"\xff")
    number = _synchsafe if version == 4 else int.from_bytes
    width, header = (3, 6) if version == 2 else (4, 10)
    end = number(tag[:4]) + 4 * (version == 3) if flags & 0x40 else 0  # of the extended header
    while len(head := tag[end : end + header]) == header and head[:3].isalnum():
        start = end + header
        end = start + number(head[width : 2 * width])
        if not head.startswith(_TEXT_FRAMES):
            continue
        data, form = tag[start : min(end, start + _MOST_BYTES)], head[9] if version > 2 else 0
        if version == 4 and (flags & 0x80 or form & 2):
            data = data.replace(b"\xff\0", b"\xff")
        sized, packed, secret, grouped = (1, 8, 4, 64) if version == 4 else (128, 128, 64, 32)
        data = data[4 * bool(form & sized) + bool(form & grouped) :]
        if not form & secret:
            yield head[:width], zlib.decompressobj().decompress(data, _MOST_BYTES) if form & packed else data


def _synchsafe(data: Iterable[int]) -> int:
    number = 0
    for byte in data:
        number = number << 7 | byte & 127
    return number


def _ape(file: BinaryIO, encoding: str) -> _Tag:
    """APEv2, which tinytag lacks and FFmpeg does not look for in MP3. ID3v1 and Lyrics3 may follow it."""
    tail_start = file.seek(max(0, file.seek(0, os.SEEK_END) - (1 << 14)))
    tail = file.read()
    footer = tail.rindex(b"APETAGEX")
    version, size, count = struct.unpack_from("<3I", tail, footer + 8)
    if size > tail_start + footer + 32:
        return {}
    file.seek(tail_start + footer + 32 - size)
    items, at, tag = file.read(size), 0, {}
    for _ in range(min(count, _MOST_CHUNKS)):
        length, flags = struct.unpack_from("<2I", items, at)
        start = items.index(0, at + 8) + 1
        if not flags & 6:  # text, and not a picture
            text = items[start : start + length].decode("utf-8" if version >= 2000 else encoding, "replace")
            tag[items[at + 8 : start - 1].decode("latin-1")] = [text]
        at = start + length
    return tag


def _info(file: BinaryIO, encoding: str) -> _Tag:
    """The text chunks of WAV, AVI and AIFF, which both libraries take for UTF-8."""
    texts = []
    for name, at, size in _top_chunks(file):
        file.seek(at)
        if name == b"LIST" and file.read(4) == b"INFO":
            texts += _chunks(file, at + 4, at + size, "<")
        elif name in (b"NAME", b"AUTH"):
            texts.append((name, at, size))
    tag = {}
    for name, at, size in texts[:_MOST_CHUNKS]:
        if name in (b"INAM", b"IART", b"IMUS", b"IPRD", b"NAME", b"AUTH"):
            file.seek(at)
            text = file.read(min(size, _MOST_BYTES)).partition(b"\0")[0]
            tag[name.decode()] = [text.decode(encoding, "replace")]
    return tag


def _top_chunks(file: BinaryIO) -> list[tuple[bytes, int, int]]:
    file.seek(0)
    order = {b"RIFF": "<", b"RF64": "<", b"FORM": ">"}.get(file.read(4))
    return _chunks(file, 12, file.seek(0, os.SEEK_END), order) if order else []


def _chunks(file: BinaryIO, at: int, end: int, order: str) -> list[tuple[bytes, int, int]]:
    """Each one's name, and the offset and size of its content."""
    found: list[tuple[bytes, int, int]] = []
    while at + 8 <= end and len(found) < _MOST_CHUNKS:
        file.seek(at)
        name, size = struct.unpack(order + "4sI", file.read(8))
        found.append((name, at + 8, size))
        at += 8 + size + size % 2
    return found
