"""Serves a catalog's audio to a browser by ranges: as it is, or as FLAC where the browser cannot play it."""

import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import av
from cachetools import LRUCache
from starlette.responses import FileResponse, Response, StreamingResponse

from samesong.audio.container import open_container
from samesong.errors import InputError
from samesong.matching.protocol import AUDIO_BYTES, CatalogLike

CONVERTED_BYTES = 2 << 30  # that are kept on disk

# By codec. Should a browser refuse one of these in its container, the page asks for a conversion.
_TYPES = {
    **dict.fromkeys(("mp3", "mp3float"), "audio/mpeg"),
    **dict.fromkeys(("vorbis", "opus", "libopus"), "audio/ogg"),
    **dict.fromkeys(("pcm_s16le", "pcm_s24le", "pcm_f32le", "pcm_u8"), "audio/wav"),
    "aac": "audio/mp4",
    "flac": "audio/flac",
}


class _Files(LRUCache[tuple[str, int], Path]):
    def popitem(self) -> tuple[tuple[str, int], Path]:
        key, file = super().popitem()
        file.unlink()
        return key, file


class Media:
    """Keeps its conversions in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._converting = folder, threading.Lock()
        self._files = _Files(CONVERTED_BYTES, lambda file: min(file.stat().st_size, CONVERTED_BYTES))

    def response(self, catalog: CatalogLike, id: str, wanted: str | None, convert: bool) -> Response:
        """`wanted` is the request's Range header."""
        _, size = catalog.read_audio(id, 0, 0)  # which also refuses whoever may not hear it
        facts = next((one.facts for one in catalog.subjects([id]).values()), None)
        if convert or not (facts and facts.codec in _TYPES):
            return FileResponse(self._converted(catalog, id, size), media_type="audio/flac")
        start, end, headers = 0, size, {"Accept-Ranges": "bytes"}
        if asked := re.fullmatch(r"bytes=(\d{0,18})-(\d{0,18})(?<!=-)", wanted or ""):
            first, last = asked.groups()
            start, end = (
                (int(first), min(int(last or size) + 1, size)) if first else (max(size - int(last), 0), size)
            )
            if start >= end:
                return Response(status_code=416, headers={"Content-Range": f"bytes */{size}"})
            headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
        headers["Content-Length"] = str(end - start)
        return StreamingResponse(
            _read(catalog, id, start, end), 206 if asked else 200, headers, _TYPES[facts.codec]
        )

    def _converted(self, catalog: CatalogLike, id: str, size: int) -> Path:
        key = id, catalog.info(id).revision
        with self._converting:
            if key not in self._files:
                source, target = (self._folder / secrets.token_hex(8) for _ in range(2))
                try:
                    with source.open("wb") as file:
                        file.writelines(_read(catalog, id, 0, size))
                    to_flac(source, target)
                finally:
                    source.unlink()
                self._files[key] = target
            return self._files[key]


def _read(catalog: CatalogLike, id: str, start: int, end: int) -> Iterator[bytes]:
    return (
        catalog.read_audio(id, at, min(AUDIO_BYTES, end - at))[0] for at in range(start, end, AUDIO_BYTES)
    )


def to_flac(source: Path, target: Path) -> None:
    """In stereo at most, and 16 bits. Packets that are damaged are left out."""
    try:
        with open_container(source) as container, av.open(str(target), "w", "flac") as output:
            heard = container.streams.audio[0]
            rate, layout = min(heard.rate or 44100, 48000), "stereo" if heard.channels > 1 else "mono"
            stream = output.add_stream("flac", rate, {"compression_level": "0"}, layout=layout, format="s16")
            for packet in container.demux(heard):
                with suppress(av.FFmpegError, ValueError):
                    for frame in packet.decode():
                        frame.pts = None
                        output.mux(stream.encode(frame))
            output.mux(stream.encode(None))
    except av.FFmpegError as error:
        target.unlink(missing_ok=True)
        raise InputError(f"the audio cannot be converted: {error.strerror}") from error
