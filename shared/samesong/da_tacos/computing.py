"""Computes features from an audio file, and says what each depends on."""

from collections.abc import Collection
from functools import cache
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from samesong._util.inputs import FilePath
from samesong.da_tacos.featureset import SAMPLE_RATE, FeatureSet, Frames, Name
from samesong.da_tacos.settings import FeatureSettings
from samesong.errors import InputError, SamesongError

MAX_MINUTES = 30

_SILENCE = 1e-4  # -80 dB
_RHYTHM: tuple[Name, ...] = ("beats", "tempi")
_LIBRARIES: dict[Name, str] = {
    "hpcp": "essentia",
    "mfcc": "essentia",
    "key": "essentia",
    "cens": "librosa",
    "tempogram": "librosa",
    "crema": "onnxruntime",
}
# Raise a feature's number when its values change, so that cached ones are computed again.
_REVISIONS: dict[Name, int] = dict.fromkeys((*_LIBRARIES, *_RHYTHM, "tags"), 1) | {"crema": 2}


def recipes(names: Collection[Name], settings: FeatureSettings) -> dict[Name, str]:
    """For each feature that will be computed, all that it depends on but the audio.

    Beats and tempi come together, and there are no tags without a tagger. Raises `SamesongError` where
    a library is missing or the tagger is unusable.
    """
    libraries = {name: library for name, library in _LIBRARIES.items() if name in names}
    if any(name in names for name in _RHYTHM):
        libraries |= dict.fromkeys(_RHYTHM, settings.tracker)
    found = {name: f"{name} {_REVISIONS[name]} {_release(library)}" for name, library in libraries.items()}
    if "tags" in names and settings.tagger is not None:
        from samesong.da_tacos.tagger import open_tagger

        model = open_tagger(settings.tagger).content
        found["tags"] = f"tags {_REVISIONS['tags']} {_release('onnxruntime')} {model}"
    return found


@cache
def _release(library: str) -> str:
    try:
        return f"{library} {version(library)}"
    except PackageNotFoundError:
        raise SamesongError(
            f"these features need {library}, an extra because of its licence: "
            f"run `make {library}` in the checkout"
        ) from None


def compute(path: FilePath, names: Collection[Name], settings: FeatureSettings) -> FeatureSet:
    """Decodes the file once. Raises `InputError` for one that cannot be used."""
    samples, warning = _decode(path)
    found: dict[str, Any] = {}
    for name in names:
        if name == "crema":
            found[name] = _crema(samples)
        elif name == "tags" and settings.tagger is not None:
            from samesong.da_tacos.tagger import open_tagger

            found[name] = open_tagger(settings.tagger)(samples)
        elif name in _RHYTHM and name not in found:
            found["beats"], found["tempi"] = _adapter(settings.tracker).rhythm(samples)
        elif name in _LIBRARIES:
            found[name] = getattr(_adapter(_LIBRARIES[name]), name)(samples)
    return FeatureSet(**found, warning=warning)


def _adapter(library: str) -> Any:
    return import_module(f"{__package__}.with_{library}")


def _decode(path: FilePath) -> tuple[np.ndarray, str | None]:
    from samesong.audio.decode import Decoder
    from samesong.features.extract import check_length

    decoder, grown = Decoder(path, SAMPLE_RATE), bytearray()
    for block in decoder:
        if int(decoder.seconds) > 60 * MAX_MINUTES:  # resampling can add a few samples
            raise InputError(f"the audio is longer than {MAX_MINUTES} minutes, the limit for these features")
        grown += block.data
    check_length(decoder.seconds, decoder.warning)
    samples = np.frombuffer(grown, np.float32)
    if np.ptp(samples) < _SILENCE:
        raise InputError("the audio is silent")
    return samples, decoder.warning


def _crema(samples: np.ndarray) -> Frames:
    import soxr

    from samesong.features import cqt
    from samesong.features.crema import crema
    from samesong.features.tonal import audible_frames

    magnitudes, _ = cqt.constant_q([soxr.resample(samples, SAMPLE_RATE, cqt.SAMPLE_RATE)])
    # The network hears a faint chord in silence, on which any two tracks would agree.
    return Frames(crema(magnitudes) * audible_frames(magnitudes)[:, None], cqt.FRAME_RATE)
