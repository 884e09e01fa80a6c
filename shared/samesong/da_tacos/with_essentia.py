"""HPCP, MFCC and key, from essentia. Each takes mono float32 samples at 44.1 kHz."""

from functools import cache
from typing import Any

import numpy as np
import scipy.fft
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from samesong.da_tacos.featureset import FRAME_RATE, HOP, MFCC_MARGIN, SAMPLE_RATE, Frames, Key
from samesong.da_tacos.settings import pitch_class

_FRAME = 4096
_BLOCK = 16  # MFCC frames transformed at once; they stay in cache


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
    """The bands end at 8 kHz, so the spectrum is taken at half the rate, and only that far.

    Its bins are those of a window of 22,050 samples padded to 32,768.
    """
    width, padded, bins = 22050 // 2, 32768 // 2, 5960
    cepstrum = _standard().MFCC(
        inputSize=bins,
        sampleRate=(bins - 1) * SAMPLE_RATE / padded,  # keeps the bins' frequencies
        type="magnitude",
        warpingFormula="htkMel",
        weighting="linear",
        normalize="unit_max",
        numberBands=26,
        highFrequencyBound=8000,
        logType="log",
        dctType=3,
        numberCoefficients=13,
        liftering=22,
    )
    window = 2 * np.hamming(width).astype(np.float32)
    frames = sliding_window_view(soxr.resample(samples, 2, 1), width)[:: HOP // 2]
    frames = frames[: len(samples) // HOP + 1 - 2 * MFCC_MARGIN]
    values, windowed = np.empty((len(frames), 13), np.float32), np.zeros((_BLOCK, padded), np.float32)
    for start in range(0, len(frames), _BLOCK):
        block = frames[start : start + _BLOCK]
        np.multiply(block, window, out=windowed[: len(block), :width])
        spectra = np.abs(scipy.fft.rfft(windowed[: len(block)])[:, :bins])
        values[start : start + _BLOCK] = [cepstrum(spectrum)[1] for spectrum in spectra]
    return Frames(np.pad(values, ((MFCC_MARGIN, MFCC_MARGIN), (0, 0)), "edge"), FRAME_RATE)


def key(samples: np.ndarray) -> Key:
    tonic, scale, strength = _standard().KeyExtractor(frameSize=_FRAME, hopSize=HOP)(samples)
    return Key(pitch_class(tonic), scale, float(strength))


@cache
def _standard() -> Any:
    import essentia

    essentia.log.infoActive = False
    import essentia.standard

    return essentia.standard
