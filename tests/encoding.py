"""Writes test audio in the formats that users have."""

import av
import numpy as np

FORMATS = {
    "mp3": ("mp3", "libmp3lame"),
    "flac": ("flac", "flac"),
    "wav": ("wav", "pcm_s24le"),
    "ogg": ("ogg", "flac"),
    "opus": ("ogg", "libopus"),
    "m4a": ("ipod", "aac"),
    "webm": ("webm", "libopus"),
}


def encode(path, samples, rate, kind, layout="mono", tags=None, options=None):
    muxer, codec = FORMATS[kind]
    with av.open(str(path), "w", format=muxer, options=options) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, rate=rate, layout=layout)
        channels = np.repeat(samples[:, None], stream.layout.nb_channels, 1) if samples.ndim == 1 else samples
        frame = av.AudioFrame.from_ndarray(channels.astype(np.float32).reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
