"""A catalog's descriptors from precomputed chroma, for a track that has no audio."""

import hashlib
from pathlib import Path

import numpy as np

from samesong._util.inputs import content_hash
from samesong.da_tacos.featureset import ANY_CHROMA, Frames
from samesong.da_tacos.precomputed import read_precomputed, sibling_files
from samesong.da_tacos.settings import FeatureSettings, pitch_class
from samesong.errors import InputError
from samesong.features import cqt, tonal
from samesong.features.chroma import moving_mean
from samesong.features.descriptors import Features
from samesong.features.spans import even_edges, span_means

_RECIPE = 2  # raise it with any change to the descriptors, so that adding a file again renews them
_CHORD_FRAMES = 5
_HELD_FRAMES = 21  # a pitch that lasts this long is taken for accompaniment
# Blurred chroma aligns by chance less well than clean chords do, so its null has a shorter tail. These are
# effective ranks of the chord band, and by how much the tail falls short of audio's, in free game music.
_RANKS, _SHORTFALLS = (3.5, 5.0), (0.0, 0.24)
_WITH_CREMA = 0.15  # CREMA beside other chroma has a longer tail than audio


def chroma_content(path: Path, settings: FeatureSettings) -> str:
    """A hash of all that the descriptors are made from: the track's files, and how they are to be read."""
    hashes = sorted(map(content_hash, (path, *sibling_files(path, ANY_CHROMA))))
    pitch = settings.first_pitch and pitch_class(settings.first_pitch)
    made_from = (hashes, float(settings.frame_rate or 0), pitch, _RECIPE)
    return hashlib.sha256(repr(made_from).encode()).hexdigest()


def describe_chroma(path: Path, settings: FeatureSettings) -> Features:
    """There are no spectral peaks, so only equal chroma is the same recording."""
    from samesong.features.extract import check_length
    from samesong.ingest.extraction import describe

    held = read_precomputed(path, ANY_CHROMA, settings)
    plain = held.hpcp or held.cens or held.chroma or held.crema
    if plain is None:
        raise InputError("the file holds no chroma")
    check_length(seconds := len(plain.values) / plain.rate)
    frames = _tonal_frames(_resampled(plain), None if held.crema is None else _resampled(held.crema))
    null = _null_level(frames, with_crema=held.crema is not None and held.crema is not plain)
    return Features(seconds, describe(frames, null, b""))


def _tonal_frames(chroma: np.ndarray, crema: np.ndarray | None) -> np.ndarray:
    """What lasts stands in for the chords, and what moves for the melody. There is no bass."""
    chroma = chroma if crema is None else chroma[: len(crema)]
    audible = np.ptp(chroma, axis=1) > 1e-3
    tonal.check_audible(audible)
    # Noise fills some bins more than others, whatever the key, and would pin the key shift at zero.
    chroma = np.maximum(chroma - np.percentile(chroma[audible], 20, axis=0), 0)
    chroma -= chroma.min(axis=1, keepdims=True)
    chroma /= np.maximum(chroma.max(axis=1, keepdims=True), 1e-3)
    lasting = np.sqrt(np.maximum(moving_mean(chroma, _CHORD_FRAMES), 0))
    chords = lasting if crema is None else crema[: len(chroma)]
    melody = np.maximum(chroma - 0.7 * moving_mean(chroma, _HELD_FRAMES), 0)
    return tonal.tonal_frames(np.stack([chords, np.sqrt(chroma), melody, 0 * chroma], axis=1), audible)


def _null_level(frames: np.ndarray, *, with_crema: bool) -> float:
    """The level at which unrelated chroma reaches a high strength no more often than unrelated audio."""
    from samesong.alignment.content import variety
    from samesong.ingest.extraction import null_level

    if with_crema:
        return null_level(frames) + _WITH_CREMA
    return null_level(frames) - float(np.interp(variety(tonal.unpack(frames)).chords, _RANKS, _SHORTFALLS))


def _resampled(chroma: Frames) -> np.ndarray:
    """At the constant-Q frame rate, each frame from 0 to a peak of 1."""
    values = span_means(chroma.values, even_edges(len(chroma.values), chroma.rate, 1 / cqt.FRAME_RATE))
    values -= np.minimum(values.min(axis=1, keepdims=True), 0)
    peaks = values.max(axis=1, keepdims=True)
    return np.asarray(values / np.maximum(peaks, 1e-30) * (peaks > 1e-6 * peaks.max(initial=0)))
