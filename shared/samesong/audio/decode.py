"""Decodes a file to mono samples, a block at a time, so that memory does not grow with its length."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import chain, groupby, islice
from operator import itemgetter

import av
import numpy as np
import soxr
from av.container import InputContainer

from samesong._util.inputs import FilePath, open_file
from samesong.audio import ogg
from samesong.audio.container import open_container
from samesong.audio.damage import Damage
from samesong.audio.downmix import Downmix
from samesong.errors import InputError

MAX_HOURS = 4
_PADDING = 0.5  # seconds that encoders and rounding may add
_BLOCK = 1 << 17  # samples a channel; small enough to stay in cache
_OPENING_BLOCKS = 16  # about 45 s, held back so that a wide intro does not hide an inverted channel


class Decoder:
    """Iterate for float32 blocks at `rate`. Afterwards, the other attributes describe the file.

    `listener` is given each block as the file has it: its rate, and (samples, channels) values.
    `warning` is set only where audio was lost.
    """

    def __init__(
        self, path: FilePath, rate: int, listener: Callable[[int, np.ndarray], None] | None = None
    ) -> None:
        self.path = path
        self.rate = rate
        self.seconds = 0.0
        self.warning: str | None = None
        self.codec: str | None = None
        self.bit_rate: int | None = None
        self._listener = listener
        self._bytes = 0

    def __iter__(self) -> Iterator[np.ndarray]:
        read = self._read()
        opening = list(islice(read, 1))
        if opening and opening[0][1].shape[1] == 2:
            opening += islice(read, _OPENING_BLOCKS - 1)
        downmix = Downmix(
            lambda: (channels for _, channels in Decoder(self.path, self.rate)._read()),
            (channels for _, channels in opening),
        )
        # Files joined end to end can change their rate on the way.
        for rate, blocks in groupby(chain(opening, read), key=itemgetter(0)):
            resampler = soxr.ResampleStream(rate, self.rate, 1, quality="MQ")
            for _, channels in blocks:
                if self._listener:
                    self._listener(rate, channels)
                yield resampler.resample_chunk(downmix(channels))
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)
        if not self.seconds:
            raise InputError("the file is corrupt: no audio could be decoded")
        self.bit_rate = round(8 * self._bytes / self.seconds)

    def _read(self) -> Iterator[tuple[int, np.ndarray]]:
        with open_file(self.path) as file:
            (first, *later) = ogg.links(file) if file.read(4) == b"OggS" else [(0, None)]
        with open_container(self.path, *first) as container:
            self.codec = container.streams.audio[0].codec_context.codec.canonical_name
            yield from self._read_part(container)
        for part in later:
            with ExitStack() as stack:
                try:
                    container = stack.enter_context(open_container(self.path, *part))
                except InputError:
                    self.warning = f"truncated or damaged: a stream after {self.seconds:.0f} s cannot be read"
                    continue
                yield from self._read_part(container)
        with open_file(self.path) as file:
            if not self.warning and file.read(4) == b"OggS" and ogg.breaks_off(file):
                self.warning = f"truncated: the file breaks off after {self.seconds:.0f} s"

    def _read_part(self, container: InputContainer) -> Iterator[tuple[int, np.ndarray]]:
        damage, start = Damage(self.path, container), self.seconds
        trusted = damage.declared if container.format.name != "mp3" else None  # a Xing count can be anything
        _check_length(start + trusted if trusted else _scan_length(self.path, container))
        for rate, channels in _blocks(container, damage):
            self.seconds += len(channels) / rate
            _check_length(self.seconds)
            yield rate, channels
        self._bytes += damage.audio_bytes
        self.warning = self.warning or damage.warning(self.seconds - start)


def _blocks(container: InputContainer, damage: Damage) -> Iterator[tuple[int, np.ndarray]]:
    """Each block's rate, and its (samples, channels) values."""
    fifo = av.AudioFifo()
    for frame in _frames(container, damage):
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


def _frames(container: InputContainer, damage: Damage) -> Iterator[av.AudioFrame]:
    stream = container.streams.audio[0]
    decode = stream.codec_context.decode
    try:
        for packet in container.demux(stream):
            try:
                frames = decode(packet)
            except av.FFmpegError:
                damage.failed(packet)
            else:
                damage.decoded(packet)
                yield from frames
    except (av.FFmpegError, OSError):
        damage.stopped()


def _drain(fifo: av.AudioFifo) -> Iterator[tuple[int, np.ndarray]]:
    frame = fifo.read()
    if frame is None:
        return
    # Packed, because PyAV cannot reach the planes of more than seven channels.
    (packed,) = av.AudioResampler("flt").resample(frame)
    values = np.frombuffer(memoryview(packed.planes[0]), np.float32, frame.samples * frame.layout.nb_channels)
    if not -1e6 < values.min() <= values.max() < 1e6:  # damage in a floating-point file
        values = np.where(np.abs(values) < 1e6, values, np.float32(0))
    yield frame.sample_rate, values.reshape(frame.samples, -1)


def _check_length(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600 + _PADDING:
        raise InputError(f"the audio is longer than the limit of {MAX_HOURS} hours")


def _scan_length(path: FilePath, opened: InputContainer) -> float:
    """The length by the packets' times, read only where the file may be near the limit."""
    if opened.duration and opened.duration / av.time_base < MAX_HOURS * 3600 / 2:
        return 0.0
    with open_container(path) as container:
        seconds = 0.0
        try:
            for packet in container.demux(container.streams.audio[0]):
                seconds += (packet.duration or 0) * packet.time_base.numerator / packet.time_base.denominator
                if seconds > MAX_HOURS * 3600 + _PADDING:
                    break
        except (av.FFmpegError, OSError):
            pass  # decoding will report it
        return seconds
