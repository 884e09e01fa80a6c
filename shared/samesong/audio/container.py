"""Opens an audio file by its content, whatever its name."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import SimpleNamespace
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from samesong._util.inputs import FilePath, open_file
from samesong.errors import InputError

# Files with these names should hold audio, so one that does not is a fault. Content alone decides the format.
_SUFFIXES = """
aa aa3 aac aax ac3 adts aif aifc aiff alac amr ape at3 au awb bwf caf dff dsf dts dtshd eac3 ec3 flac m4a
m4b m4p m4r mka mlp mp+ mp1 mp2 mp3 mpa mpc mpga mpp oga ogg oma opus qoa ra rf64 shn spx tak thd tta voc
vqf w64 wav wave weba wma wv
"""
AUDIO_SUFFIXES = frozenset(f".{suffix}" for suffix in _SUFFIXES.split())

_REFUSED = re.compile(
    # Playlists, scripts and streams, which name other sources.
    r"concat|hls|dash|imf|webm_dash_manifest|vobsub|mlv|sdp|sap|rtp|rtsp|sbg|lavfi|avisynth|vapoursynth"
    # Images, and game formats with so little header that other data passes for them.
    r"|image2.*|.*_pipe|gif|apng|ico|adp|c93|cdxl|ea_cdata|idcin|tiertexseq"
)
# With no protocol allowed, no demuxer can open anything else.
_OPTIONS = {
    "format_whitelist": ",".join(name for name in av.formats_available if not _REFUSED.fullmatch(name)),
    "protocol_whitelist": "none",
}
# Before version 19, PyAV refuses a file whose tags are not UTF-8.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
_SIGNATURE = re.compile(
    rb"ID3|fLaC|OggS|(RIFF|RF64)....WAVE|riff|FORM....AIF|....ftypM4|caff|\.snd|MAC |wvpk|MPCK|MP\+|TTA1|tBaK"
    rb"|DSD |FRM8|\x30\x26\xb2\x75|\x1a\x45\xdf\xa3",
    re.DOTALL,
)
_UNKNOWN = "corrupt, or not audio in any known format"
_LARGE_TAG = 1 << 18  # bytes; FFmpeg looks no further than 1 MiB for the format


class NotAudioError(InputError):
    """The file is something else, such as text, an image or a silent film. It is not damaged audio."""


@contextmanager
def open_container(path: FilePath, start: int = 0, end: int | None = None) -> Iterator[InputContainer]:
    """Raises `NotAudioError`, or a plain `InputError` for audio that cannot be read.

    `start` and `end` are bytes, to open one part of a chained file.
    """
    with open_file(path) as file:
        if not (head := file.read(16)):
            raise NotAudioError("the file is empty")
        try:
            source = _nameless(file, start or skipped_bytes(file), end)
            container = av.open(source, "r", container_options=_OPTIONS, **_ANY_TAGS)
        except (av.FFmpegError, OSError) as error:
            if _SIGNATURE.match(head):
                raise InputError("the file is corrupt: its header cannot be read") from error
            raise NotAudioError(_UNKNOWN) from error
        with container:
            if not container.streams.audio:
                raise NotAudioError("the file has no audio stream")
            codec = container.streams.audio[0].codec_context
            if "ASF_Protection_Type" in container.metadata or _has_protected_track(container):
                raise InputError("the audio is protected by DRM")
            if codec is None:
                raise InputError("the audio is in an unsupported codec, or protected by DRM")
            if not (codec.sample_rate or _SIGNATURE.match(head)):  # other data can look like a bare stream
                raise NotAudioError(_UNKNOWN)
            yield container


def _has_protected_track(container: InputContainer) -> bool:
    """Whether an MP4 file's audio is encrypted by FairPlay or Audible."""
    codec = container.streams.audio[0].codec_context
    with suppress(UnicodeError):
        return codec is not None and codec.codec_tag in ("drms", "aavd")
    return False


def id3_size(file: BinaryIO) -> int:
    """The bytes that ID3v2 tags take at the start of the file."""
    size = file.seek(0)
    while header := re.fullmatch(rb"ID3[\2-\4].(.)([\0-\x7f]{4})", file.read(10), re.DOTALL):
        body = sum(byte << 7 * place for place, byte in enumerate(reversed(header[2])))
        size = file.seek(size + 10 + body + 10 * bool(header[1][0] & 0x10))  # the flag of a footer
    return size


def skipped_bytes(file: BinaryIO) -> int:
    """Where the file starts for FFmpeg, which is not shown a tag that would hide the format from it."""
    size = id3_size(file)
    return size if size > _LARGE_TAG else 0


def _nameless(file: BinaryIO, start: int, end: int | None) -> SimpleNamespace:
    """A part of the file, without the name that would sway FFmpeg's guess of the format."""

    def read(size: int) -> bytes:
        return file.read(size if end is None else max(0, min(size, end - file.tell())))

    def seek(offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END and end is not None:
            return file.seek(end + offset) - start
        return file.seek(offset + start * (whence == os.SEEK_SET), whence) - start

    seek(0)
    return SimpleNamespace(read=read, seek=seek, tell=lambda: file.tell() - start)
