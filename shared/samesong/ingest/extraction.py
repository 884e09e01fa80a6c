"""The feature stage: from an audio file to its descriptor sets."""

import numpy as np

from samesong._util.inputs import FilePath
from samesong.alignment.coarse import coarse_pass
from samesong.audio.decode import Decoder
from samesong.features import cqt, identity, tonal
from samesong.features.descriptors import (
    DERIVED,
    IDENTITY,
    QUALITY,
    TONAL,
    VERSIONS,
    DescriptorSet,
    Features,
    derived_set,
)
from samesong.features.extract import check_length, tonal_frames
from samesong.features.fitted import fitted
from samesong.features.quality import Excerpts, measure


def extract(path: FilePath, *, derived: bool = True) -> Features:
    """Raises `InputError`, with the reason, for a file that cannot be used."""
    excerpts = Excerpts()
    decoder = Decoder(path, cqt.SAMPLE_RATE, excerpts.add)
    magnitudes, steady = cqt.constant_q(decoder)
    check_length(decoder.seconds, decoder.warning)
    peaks = identity.identity_bytes(steady)
    del steady
    quality = measure(excerpts, magnitudes, lost=decoder.warning is not None)
    frames = tonal_frames(magnitudes)
    sets = describe(frames, null_level(frames), peaks, quality.to_bytes(), derived=derived)
    return Features(decoder.seconds, sets, decoder.warning, decoder.codec, decoder.bit_rate)


def null_level(frames: np.ndarray) -> float:
    """Long and repetitive music aligns well with anything. A fixed cohort measures how well."""
    scores = coarse_pass(frames, list(fitted("cohort")["frames"]), threads=1).scores
    return float(np.log1p(scores.max(axis=1)).mean())


def describe(
    frames: np.ndarray, null: float, peaks: bytes, quality: bytes = b"", *, derived: bool = True
) -> dict[str, DescriptorSet]:
    """`quality` is empty where there was no audio to measure. Only indexes read the `derived` sets."""
    measured = (
        (TONAL, tonal.FRAME_RATE, tonal.Tonal(frames, null).to_bytes()),
        (IDENTITY, identity.FRAME_RATE, peaks),
        (QUALITY, 0, quality),
    )
    sets = {name: DescriptorSet(name, VERSIONS[name], rate, data) for name, rate, data in measured}
    return sets | {name: derived_set(name, sets[source].data) for name, source in DERIVED.items() if derived}
