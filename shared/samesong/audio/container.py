"""Opens an audio file by its content, and reads what its headers say."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import BinaryIO

import av
from av.container import InputContainer

from samesong.errors import InputError
from samesong.inputs import FilePath, open_file

# Only self-contained formats, and no protocol: a playlist cannot make FFmpeg open anything else.
_OPTIONS = {"format_whitelist": "mp3,flac,wav,w64,aiff,ogg,mov,matroska,aac", "protocol_whitelist": "none"}
_FORMATS = "MP3, FLAC, WAV, AIFF, Ogg, Opus, AAC, M4A, WebM"
_OGG_PAGE_LIMIT = 65307
_MP3_KBPS = (
    (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),  # MPEG-2
    (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),  # MPEG-1
)


@contextmanager
def open_container(path: FilePath) -> Iterator[InputContainer]:
    with open_file(path) as file:
        if not file.peek(1):
            raise InputError("the file is empty")
        # FFmpeg would let a file's name sway its guess of the format, so it is given none.
        nameless = SimpleNamespace(read=file.read, seek=file.seek, tell=file.tell)
        try:
            container = av.open(nameless, "r", container_options=_OPTIONS, metadata_errors="replace")
        except (av.FFmpegError, OSError) as error:
            raise InputError(f"corrupt, or not audio in a supported format ({_FORMATS})") from error
        with container:
            if not container.streams.audio:
                raise InputError("the file has no audio stream")
            if container.streams.audio[0].codec_context is None:
                raise InputError("the audio is in an unsupported codec")
            yield container


def declared_seconds(container: InputContainer) -> float | None:
    """The length that the headers state. None where FFmpeg could only guess it from the bit rate."""
    stream = container.streams.audio[0]
    # An MP3 states its length in the same header as its encoder's delay.
    if container.format.name == "aac" or (container.format.name == "mp3" and not stream.start_time):
        return None
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration else None


def ends_early(path: FilePath) -> bool:
    """Whether a WAV or Ogg file was cut short. FFmpeg takes their length from what is left."""
    with open_file(path) as file:
        head = file.read(8)
        size = file.seek(0, os.SEEK_END)
        if head.startswith(b"RIFF"):
            return size < int.from_bytes(head[4:], "little") < 0x7FFF0000  # streamed files claim the most
        return head.startswith(b"OggS") and not _has_last_ogg_page(file, size)


def is_partial_mp3_frame(frame: bytes) -> bool:
    """Whether a layer III frame is shorter than its header says."""
    if len(frame) < 3 or frame[0] != 0xFF or frame[1] & 0xE6 != 0xE2:
        return False
    version, bit_rate, rate = frame[1] >> 3 & 3, frame[2] >> 4, frame[2] >> 2 & 3
    if rate == 3 or bit_rate == 15:
        return False
    hertz = (44100, 48000, 32000)[rate] // (4, 4, 2, 1)[version]
    return len(frame) < (144 if version == 3 else 72) * 1000 * _MP3_KBPS[version == 3][bit_rate] // hertz


def _has_last_ogg_page(file: BinaryIO, size: int) -> bool:
    file.seek(max(0, size - _OGG_PAGE_LIMIT))
    tail = file.read()
    for page in re.finditer(rb"OggS\x00[\x04-\x07].{20}(.)", tail, re.DOTALL):
        body = page.end() + page[1][0]
        if body + sum(tail[page.end() : body]) <= len(tail):
            return True
    return False
