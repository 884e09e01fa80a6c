"""Decodes a file to mono samples, a block at a time, so that memory does not grow with its length."""

from collections.abc import Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import av
import numpy as np
import soxr
from av.container import InputContainer

from samesong.audio.container import declared_seconds, ends_early, is_partial_mp3_frame, open_container
from samesong.errors import InputError
from samesong.inputs import FilePath

MAX_HOURS = 4
_PADDING = 0.5  # seconds that encoders and rounding may add
_BLOCK = 1 << 17  # samples a channel; small enough to stay in cache


class Decoder:
    """Iterate for float32 blocks at `rate`. Afterwards, the other attributes describe the file."""

    def __init__(self, path: FilePath, rate: int) -> None:
        self.path = path
        self.rate = rate
        self.seconds = 0.0
        self.warning: str | None = None
        self.codec: str | None = None
        self.bit_rate: int | None = None
        self._bytes = self._damaged = 0
        self._last: av.Packet[Any] | None = None

    def __iter__(self) -> Iterator[np.ndarray]:
        with open_container(self.path) as container:
            declared, is_mp3 = declared_seconds(container), container.format.name == "mp3"
            self.codec = container.streams.audio[0].codec_context.codec.canonical_name
            _check_length(declared if declared is not None else _scan_length(self.path))
            # Files joined end to end can change their rate on the way.
            for rate, blocks in groupby(self._blocks(container), key=itemgetter(0)):
                resampler = soxr.ResampleStream(rate, self.rate, 1, quality="MQ")
                for _, samples in blocks:
                    self.seconds += len(samples) / rate
                    _check_length(self.seconds)
                    yield resampler.resample_chunk(samples)
                yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
        if not self.seconds:
            raise InputError("the file is corrupt: no audio could be decoded")
        self.bit_rate = round(8 * self._bytes / self.seconds)
        if declared and self.seconds < declared - max(1.0, 0.01 * declared):
            self.warning = f"truncated or damaged: {self.seconds:.0f} s of {declared:.0f} s could be read"
        elif ends_early(self.path) or (is_mp3 and is_partial_mp3_frame(bytes(self._last or b""))):
            self.warning = f"truncated: the file breaks off after {self.seconds:.0f} s"
        elif self._damaged:
            self.warning = f"truncated or damaged: {self._damaged} of its packets could not be read"

    def _blocks(self, container: InputContainer) -> Iterator[tuple[int, np.ndarray]]:
        fifo = av.AudioFifo()
        for frame in self._frames(container):
            frame.pts = None
            try:
                fifo.write(frame)
            except ValueError:  # the rate, layout or sample format has changed
                yield from _drain(fifo)
                fifo = av.AudioFifo()
                fifo.write(frame)
            if fifo.samples >= _BLOCK:
                yield from _drain(fifo)
        yield from _drain(fifo)

    def _frames(self, container: InputContainer) -> Iterator[av.AudioFrame]:
        stream = container.streams.audio[0]
        decode = stream.codec_context.decode
        try:
            for packet in container.demux(stream):
                if size := packet.size:
                    self._last, self._bytes = packet, self._bytes + size
                try:
                    yield from decode(packet)
                except av.FFmpegError:
                    self._damaged += 1
        except (av.FFmpegError, OSError):
            self._damaged += 1


def _drain(fifo: av.AudioFifo) -> Iterator[tuple[int, np.ndarray]]:
    frame = fifo.read()
    if frame is None:
        return
    # Packed, because PyAV cannot reach the planes of more than seven channels.
    (packed,) = av.AudioResampler("flt").resample(frame)
    channels = np.frombuffer(
        memoryview(packed.planes[0]), np.float32, frame.samples * frame.layout.nb_channels
    )
    yield frame.sample_rate, _mix(channels.reshape(frame.samples, -1))


def _mix(channels: np.ndarray) -> np.ndarray:
    if not -1e6 < channels.min() <= channels.max() < 1e6:  # damage in a floating-point file
        channels = np.where(np.abs(channels) < 1e6, channels, np.float32(0))
    first = channels[:, 0]
    mono = first.copy()
    for other in channels.T[1:]:
        mono += other
    mono /= channels.shape[1]
    cancelled = channels.shape[1] == 2 and np.ptp(mono[::16]) < 0.1 * np.ptp(first[::16])
    return first.copy() if cancelled else mono  # one channel is wired the wrong way round


def _check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600 + _PADDING:
        raise InputError(f"the audio is longer than the limit of {MAX_HOURS} hours")


def _scan_length(path: FilePath) -> float:
    """The length by the packets' times, read only where the file may be near the limit."""
    with open_container(path) as container:
        if container.duration and container.duration / av.time_base < MAX_HOURS * 3600 / 2:
            return 0.0
        seconds = 0.0
        try:
            for packet in container.demux(container.streams.audio[0]):
                seconds += (packet.duration or 0) * packet.time_base.numerator / packet.time_base.denominator
                if seconds > MAX_HOURS * 3600 + _PADDING:
                    break
        except (av.FFmpegError, OSError):
            pass  # decoding will report it
        return seconds
