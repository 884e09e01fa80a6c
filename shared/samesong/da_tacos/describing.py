"""A catalog's descriptors from precomputed chroma, for a track that has no audio."""

import hashlib
from pathlib import Path

import numpy as np

from samesong.da_tacos.featureset import ANY_CHROMA, Frames
from samesong.da_tacos.precomputed import read_precomputed, sibling_files
from samesong.da_tacos.settings import FeatureSettings, pitch_class
from samesong.errors import InputError
from samesong.features import cqt, tonal
from samesong.features.descriptors import Features
from samesong.features.spans import even_edges, span_means
from samesong.inputs import content_hash


def chroma_content(path: Path, settings: FeatureSettings) -> str:
    """A hash of all that the descriptors are made from: the track's files, and how they are to be read."""
    hashes = sorted(map(content_hash, (path, *sibling_files(path, ANY_CHROMA))))
    pitch = settings.first_pitch and pitch_class(settings.first_pitch)
    return hashlib.sha256(repr((hashes, float(settings.frame_rate or 0), pitch)).encode()).hexdigest()


def describe_chroma(path: Path, settings: FeatureSettings) -> Features:
    """Chroma, more or less peaked, stands in for three of the four bands. There is no bass, and no peaks."""
    from samesong.features.extract import check_length, describe, null_level

    held = read_precomputed(path, ANY_CHROMA, settings)
    plain = held.hpcp or held.cens or held.chroma or held.crema
    if plain is None:
        raise InputError("the file holds no chroma")
    check_length(seconds := len(plain.values) / plain.rate)
    harmony = _resampled(plain)
    chords = _resampled(held.crema) if held.crema else np.sqrt(harmony)
    harmony, chords = harmony[: len(chords)], chords[: len(harmony)]
    audible = np.ptp(harmony, axis=1) > 1e-3
    tonal.check_audible(audible)
    frames = tonal.tonal_frames(np.stack([chords, harmony, harmony**3, 0 * harmony], axis=1), audible)
    return Features(seconds, describe(frames, null_level(frames), b""))


def _resampled(chroma: Frames) -> np.ndarray:
    """At the constant-Q frame rate, each frame from 0 to a peak of 1."""
    values = span_means(chroma.values, even_edges(len(chroma.values), chroma.rate, 1 / cqt.FRAME_RATE))
    values -= np.minimum(values.min(axis=1, keepdims=True), 0)
    peaks = values.max(axis=1, keepdims=True)
    return np.asarray(values / np.maximum(peaks, 1e-30) * (peaks > 1e-6 * peaks.max(initial=0)))
