"""Tells whether a file has lost audio. Tags, padding and wrong headers around whole audio are no loss."""

import os
import re
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from samesong._util.inputs import FilePath, open_file
from samesong.audio.container import id3_size, skipped_bytes

# FFmpeg guesses the length of these from the bit rate, or from clocks that may jump, or from the picture.
_NO_LENGTH = ("aac", "ac3", "amr", "asf", "dts", "eac3", "loas", "mlp", "mpeg", "mpegts", "truehd")
_FIXED_FRAMES = ("ac3", "dts", "eac3", "mp2")  # codecs
_TAG = re.compile(rb"TAG|ID3[\2-\4]|LYRICSBEGIN")  # APE's is APETAGEX
_ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_RESYNC = 32  # packets that must decode after a failure, since a tag's picture can pass for a few
_LONGEST_MP3_FRAME = 2881
_MP3_KBPS = (
    (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),  # MPEG-2
    (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),  # MPEG-1
)


class Damage:
    """Tell it what became of each packet, and then ask for the `warning`."""

    def __init__(self, path: FilePath, container: InputContainer) -> None:
        self.declared = _declared_seconds(container)
        self.audio_bytes = 0
        self._path = path
        self._format = container.format.name
        self._codec = container.streams.audio[0].codec_context.codec.canonical_name
        self._limit = _LONGEST_MP3_FRAME if self._format == "mp3" else 1 << 31
        self._largest = 0  # bytes of a packet
        self._last: av.Packet[Any] | None = None  # of the audio
        self._before: av.Packet[Any] | None = None  # the one before it
        self._failed = 0  # packets since `_last`
        self._failure = b""  # the first of them
        self._run = 0  # packets decoded since that one
        self._lost = 0  # packets
        self._stopped = False

    def decoded(self, packet: "av.Packet[Any]") -> None:
        if not (size := packet.size):
            return
        if size <= self._limit:  # a larger one is mostly padding
            self.audio_bytes += size
            if size > self._largest:
                self._largest = size
        if self._failed:
            self._run += 1
            if self._run < _RESYNC:
                return
            # Files joined end to end have their tags between them.
            tagged = _TAG.match(self._failure.lstrip(b"\0")) or self._ends_at_tag()
            if self._last is not None and not tagged:
                self._lost += self._failed
            self._failed = self._run = 0
        self._before, self._last = self._last, packet

    def failed(self, packet: "av.Packet[Any]") -> None:
        if packet.size:
            self._failure = self._failure if self._failed else bytes(packet)
            self._failed += 1

    def stopped(self) -> None:
        """The demuxer could go no further."""
        self._stopped = True

    def warning(self, seconds: float) -> str | None:
        with open_file(self._path) as file:
            short = self.declared and seconds < self.declared - max(1.0, 0.01 * self.declared)
            # An MP3 whose bytes are all there has a wrong count of frames.
            if short and (self._format != "mp3" or self.audio_bytes < 0.99 * _declared_mp3_bytes(file)):
                return f"truncated or damaged: {seconds:.0f} s of {self.declared:.0f} s could be read"
            if _is_shorter_than_stated(file) or self._ends_within_frame():
                return f"truncated: the file breaks off after {seconds:.0f} s"
        return f"truncated or damaged: {self._lost} of its packets could not be read" if self._lost else None

    def _ends_within_frame(self) -> bool:
        """For bare streams, which state no length."""
        last = bytes(self._last or b"")
        if self._format not in ("mp3", "aac", "loas", *_FIXED_FRAMES):
            return False
        short = self._codec in _FIXED_FRAMES and self._before and len(last) < self._before.size - 8
        # A frame that starts with the sync word, and yet fails.
        cut = self._failed and self._failure[:2] == last[:2] and len(self._failure) < self._largest
        return _is_partial_mp3_frame(last) or (
            bool(short or cut or self._stopped) and not self._ends_at_tag()
        )

    def _ends_at_tag(self) -> bool:
        """Whether the audio so far ends at a tag, or at padding."""
        if self._last is None or self._last.pos is None:
            return False
        with open_file(self._path) as file:
            end = skipped_bytes(file) + self._last.pos + self._last.size
            # The tag's first bytes may have passed for audio.
            file.seek(max(id3_size(file), end - 2048))
            before, after = file.read(max(0, end - file.tell())), file.read(4096)
        return bool(_TAG.search(before + after)) or (self._stopped and not any(after))


def _declared_seconds(container: InputContainer) -> float | None:
    """The length of the audio, where the headers state it."""
    stream, name = container.streams.audio[0], container.format.name
    # An MP3 states its length in the same header as its encoder's delay.
    if name in _NO_LENGTH or (name == "mp3" and not stream.start_time):
        return None
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    start = float((stream.start_time or 0) * (stream.time_base or 0))
    if end := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):  # Matroska
        seconds = 3600 * int(end[1]) + 60 * int(end[2]) + float(end[3])
        return min(seconds, (container.duration or 0) / av.time_base) - start if container.duration else None
    # A picture may go on after the sound.
    alone = not any(video.average_rate for video in container.streams.video)
    return container.duration / av.time_base - start if container.duration and alone else None


def _declared_mp3_bytes(file: BinaryIO) -> int:
    """By the Xing or VBRI header, or else 0."""
    file.seek(id3_size(file))
    field = re.search(rb"(?:(?:Xing|Info)\0\0\0[\3\7\13\17].{4}|VBRI.{6})(.{4})", file.read(4096), re.DOTALL)
    return int.from_bytes(field[1]) if field else 0


def _is_partial_mp3_frame(frame: bytes) -> bool:
    """Whether a layer III frame is shorter than its header says."""
    if len(frame) < 3 or frame[0] != 0xFF or frame[1] & 0xE6 != 0xE2:
        return False
    version, bit_rate, rate = frame[1] >> 3 & 3, frame[2] >> 4, frame[2] >> 2 & 3
    if rate == 3 or bit_rate == 15:
        return False
    hertz = (44100, 48000, 32000)[rate] // (4, 4, 2, 1)[version]
    return len(frame) < (144 if version == 3 else 72) * 1000 * _MP3_KBPS[version == 3][bit_rate] // hertz


def _is_shorter_than_stated(file: BinaryIO) -> bool:
    """For the formats whose length FFmpeg takes from what is left of the file."""
    size, start = file.seek(0, os.SEEK_END), id3_size(file)
    file.seek(start)
    head = file.read(1 << 16)
    if head.startswith(b"RIFF"):
        position = start + 12
        while file.seek(position) + 8 <= size:
            name, length = file.read(4), int.from_bytes(file.read(4), "little")
            if name == b"data" or (name, file.read(4)) == (b"LIST", b"movi"):
                # Streamed files claim the most, and some writers count their header in.
                return size - position + 1024 < length < 0x7FFF0000
            if not name.strip(b"\0"):
                break
            position += 8 + length + length % 2
        return False
    place = {b"riff": 16, b"RF64": 20}.get(head[:4])
    if head.startswith(b"\x30\x26\xb2\x75") and _ASF_PROPERTIES in head:
        place = head.index(_ASF_PROPERTIES) + 40
    return place is not None and 1.01 * size < int.from_bytes(head[place : place + 8], "little") < 1 << 48
