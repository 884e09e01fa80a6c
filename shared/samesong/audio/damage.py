"""Tells whether a file has lost audio. Tags, padding and wrong headers around whole audio are no loss."""

import mmap
import os
import re
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from samesong.audio.container import id3_size, skipped_bytes
from samesong.inputs import FilePath, open_file

# FFmpeg guesses the length of these from the bit rate, or from clocks that may jump.
_NO_LENGTH = ("aac", "ac3", "amr", "dts", "eac3", "loas", "mlp", "mpeg", "mpegts", "truehd")
_NOT_AUDIO = re.compile(rb"\0*(TAG|ID3|APETAGEX|LYRICSBEGIN|\Z)")
_RESYNC = 8  # packets that must decode in a row to be audio, since a picture's bytes can pass for a few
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
        self._largest = _LONGEST_MP3_FRAME if self._format == "mp3" else 1 << 31
        self._last: av.Packet[Any] | None = None  # of the audio
        self._lost = 0  # packets
        self._gap: list[bytes] = []  # how each packet starts that has failed since `_last`
        self._run = 0  # packets decoded since the last failure
        self._stopped = False

    def decoded(self, packet: "av.Packet[Any]") -> None:
        if not (size := packet.size):
            return
        if size <= self._largest:  # a larger one is mostly padding
            self.audio_bytes += size
        if self._gap:
            self._run += 1
            if self._run < _RESYNC:
                return
            # Files joined end to end have their tags, or headers, between them.
            if self._last is not None and not _is_tag_or_header(self._gap[0]):
                self._lost += len(self._gap)
            self._gap = []
        self._last = packet

    def failed(self, packet: "av.Packet[Any]") -> None:
        if packet.size:
            self._gap.append(bytes(packet)[:4096] if not self._gap else b"")
            self._run = 0

    def stopped(self) -> None:
        """The demuxer could go no further."""
        self._stopped = True

    def warning(self, seconds: float) -> str | None:
        with open_file(self._path) as file:
            short = self.declared and seconds < self.declared - max(1.0, 0.01 * self.declared)
            # An MP3 whose bytes are all there has a wrong count of frames.
            if short and (self._format != "mp3" or self.audio_bytes < 0.99 * _declared_mp3_bytes(file)):
                return f"truncated or damaged: {seconds:.0f} s of {self.declared:.0f} s could be read"
            if self._breaks_off(file):
                return f"truncated: the file breaks off after {seconds:.0f} s"
        return f"truncated or damaged: {self._lost} of its packets could not be read" if self._lost else None

    def _breaks_off(self, file: BinaryIO) -> bool:
        """For the formats whose length FFmpeg takes from what is left."""
        last = bytes(self._last or b"")
        if self._format == "wav":
            return _lacks_wav_data(file)
        if self._format == "ogg":
            return _lacks_last_ogg_page(file)
        if self._format == "mp3" and _is_partial_mp3_frame(last):
            return True
        if self.declared and self._format != "mp3":
            return False
        if self._gap:  # a frame that starts with the sync word, and yet fails
            return self._gap[0][:2] == last[:2]
        if self._stopped and self._last is not None and self._last.pos is not None:
            file.seek(skipped_bytes(file) + self._last.pos + len(last))
            return not _is_tag_or_header(file.read(4096))
        return False


def _is_tag_or_header(data: bytes) -> bool:
    return bool(_NOT_AUDIO.match(data)) or data.startswith((b"Opus", b"\1vorbis", b"\x7fFLAC"))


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


def _lacks_wav_data(file: BinaryIO) -> bool:
    end = file.seek(0, os.SEEK_END)
    file.seek(id3_size(file))
    if not file.read(12).startswith(b"RIFF"):
        return False
    while len(header := file.read(8)) == 8:
        size = int.from_bytes(header[4:], "little")
        if header.startswith(b"data"):
            # Streamed files claim the most, and some writers count their header in.
            return end - file.tell() + 1024 < size < 0x7FFF0000
        file.seek(size + size % 2, os.SEEK_CUR)
    return False


def _lacks_last_ogg_page(file: BinaryIO) -> bool:
    """Whether the last page is incomplete, or does not end its stream."""
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.rfind(b"OggS\0")
        header = data[start : start + 27]
        if len(header) < 27 or not header[5] & 4:
            return True
        body = start + 27 + header[26]
        return body + sum(data[start + 27 : body]) > len(data)
