"""HPCP, MFCC and key, from essentia. Each takes mono float32 samples at 44.1 kHz."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from samesong.da_tacos.featureset import FRAME_RATE, HOP, MFCC_MARGIN, SAMPLE_RATE, Frames, Key
from samesong.da_tacos.settings import pitch_class

_FRAME = 4096
_PADDED = 32768  # the size of MFCC's transform
_SILENCE = 1e-10  # essentia's floor for a band
_BLOCK = 8  # MFCC frames transformed at once; they stay in cache


def hpcp(samples: np.ndarray) -> Frames:
    es = _standard()
    window, spectrum = es.Windowing(type="blackmanharris62"), es.Spectrum()
    peaks = es.SpectralPeaks(maxPeaks=100, minFrequency=100, maxFrequency=3500, orderBy="frequency")
    whiten = es.SpectralWhitening(maxFrequency=3500)
    fold = es.HPCP(harmonics=8, minFrequency=100, maxFrequency=3500)
    frames = sliding_window_view(np.pad(samples, _FRAME // 2), _FRAME)[::HOP]
    values = np.empty((len(frames), 12), np.float32)
    for row, frame in enumerate(frames):
        magnitudes = spectrum(window(frame))
        hertz, heights = peaks(magnitudes)
        values[row] = fold(hertz, whiten(magnitudes, hertz, heights))
    return Frames(np.roll(values, pitch_class("A"), axis=1), FRAME_RATE)


def mfcc(samples: np.ndarray) -> Frames:
    window, bands, cosines = _mfcc_stages()
    frames = sliding_window_view(samples, len(window))[::HOP][: len(samples) // HOP + 1 - 2 * MFCC_MARGIN]
    levels, padded = np.empty((len(frames), 26), np.float32), np.zeros((_BLOCK, _PADDED), np.float32)
    for start in range(0, len(frames), _BLOCK):
        block = frames[start : start + _BLOCK]
        np.multiply(block, window, out=padded[: len(block), : len(window)])
        levels[start : start + _BLOCK] = np.abs(scipy.fft.rfft(padded[: len(block)])[:, : len(bands)]) @ bands
    values = np.log(np.maximum(levels, _SILENCE)) @ cosines
    return Frames(np.pad(values, ((MFCC_MARGIN, MFCC_MARGIN), (0, 0)), "edge"), FRAME_RATE)


@cache
def _mfcc_stages() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """essentia's window, mel bands and liftered DCT. As matrices, they take many frames at once."""
    es, bins = _standard(), 5960  # to just past 8 kHz
    window = es.Windowing(type="hamming", normalized=False, zeroPhase=False)(np.ones(22050, np.float32))
    bands = es.MelBands(
        inputSize=bins,
        sampleRate=2 * (bins - 1) * SAMPLE_RATE / _PADDED,  # keeps the bins' frequencies
        type="magnitude",
        warpingFormula="htkMel",
        weighting="linear",
        normalize="unit_max",
        numberBands=26,
        highFrequencyBound=8000,
    )
    cosines = es.DCT(inputSize=26, outputSize=13, dctType=3, liftering=22)
    return window, _matrix(bands, bins), _matrix(cosines, 26)


def _matrix(linear: Callable[[np.ndarray], np.ndarray], size: int) -> np.ndarray:
    return np.array([linear(np.eye(1, size, place, np.float32)[0]) for place in range(size)])


def key(samples: np.ndarray) -> Key:
    tonic, scale, strength = _standard().KeyExtractor(frameSize=_FRAME, hopSize=HOP)(samples)
    return Key(pitch_class(tonic), scale, float(strength))


@cache
def _standard() -> Any:
    import essentia

    essentia.log.infoActive = False
    import essentia.standard

    return essentia.standard
