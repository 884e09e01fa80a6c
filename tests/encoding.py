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
RARE_FORMATS = {
    "aac": ("adts", "aac"),
    "ac3": ("ac3", "ac3"),
    "aiff": ("aiff", "pcm_s16be"),
    "au": ("au", "pcm_s16be"),
    "avi": ("avi", "libmp3lame"),
    "caf": ("caf", "alac"),
    "eac3": ("eac3", "eac3"),
    "flv": ("flv", "aac"),
    "mka": ("matroska", "flac"),
    "mp2": ("mp2", "mp2"),
    "mpg": ("mpeg", "mp2"),
    "ts": ("mpegts", "aac"),
    "tta": ("tta", "tta"),
    "ulaw": ("wav", "pcm_mulaw"),
    "w64": ("w64", "pcm_s16le"),
    "wav16": ("wav", "pcm_s16le"),
    "wma": ("asf", "wmav2"),
    "wv": ("wv", "wavpack"),
}


def encode(path, samples, rate, kind, layout="mono", tags=None, options=None, bit_rate=None):
    muxer, codec = (FORMATS | RARE_FORMATS)[kind]
    with av.open(str(path), "w", format=muxer, options=options) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, rate=rate, layout=layout)
        if bit_rate or kind == "wma":
            stream.bit_rate = bit_rate or 128_000
        channels = np.repeat(samples[:, None], stream.layout.nb_channels, 1) if samples.ndim == 1 else samples
        frame = av.AudioFrame.from_ndarray(channels.astype(np.float32).reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path
