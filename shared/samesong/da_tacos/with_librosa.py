"""CENS, the tempogram, and beats and tempi, from librosa. Each takes mono float32 samples at 44.1 kHz.

What librosa would hold for the whole track at once, at many times its size, is taken in blocks.
"""

from collections.abc import Iterator

import librosa
import numpy as np

from samesong.da_tacos.featureset import FRAME_RATE, HOP, SAMPLE_RATE, Frames

_FFT = 2048
_BLOCK = 256  # frames
_TEMPO_WINDOW = int(8 * FRAME_RATE)  # librosa's, as is the prior: an octave about 120 BPM
_TEMPO_RANGE = (30, 320)


def cens(samples: np.ndarray) -> Frames:
    values = librosa.feature.chroma_cens(y=samples, sr=SAMPLE_RATE, hop_length=HOP, tuning=_tuning(samples))
    return Frames(np.ascontiguousarray(values.T, np.float32), FRAME_RATE)


def tempogram(samples: np.ndarray) -> Frames:
    """Bin k is the autocorrelation at a lag of k frames."""
    envelope = librosa.onset.onset_strength(S=_mel_decibels(samples), sr=SAMPLE_RATE)
    blocks = [block.T.astype(np.float32) for block in _autocorrelations(envelope, 384)]
    return Frames(np.ascontiguousarray(np.concatenate(blocks)), FRAME_RATE)


def rhythm(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Beat times, and tempi. The strongest tempo is the one that the beats follow."""
    envelope = librosa.onset.onset_strength(S=_mel_decibels(samples), sr=SAMPLE_RATE, aggregate=np.median)
    mean = np.sum([block.sum(axis=1) for block in _autocorrelations(envelope, _TEMPO_WINDOW)], axis=0)
    tempi = _tempi(mean)
    if not len(tempi):
        return np.zeros(0), tempi
    _, beats = librosa.beat.beat_track(onset_envelope=envelope, sr=SAMPLE_RATE, bpm=tempi[0, 0], units="time")
    return beats, tempi


def _tempi(autocorrelation: np.ndarray) -> np.ndarray:
    """Its peaks, placed between lags by a parabola and weighted by the prior. Strengths sum to 1."""
    before, at, after = autocorrelation[:-2], autocorrelation[1:-1], autocorrelation[2:]
    peaks = np.flatnonzero((at > before) & (at >= after) & (at > 0))
    before, at, after = before[peaks], at[peaks], after[peaks]
    bpm = 60 * FRAME_RATE / (1 + peaks + (after - before) / (2 * (2 * at - before - after)))
    tempi = np.column_stack([bpm, at * np.exp(-0.5 * np.log2(bpm / 120) ** 2)])
    tempi = tempi[(_TEMPO_RANGE[0] <= bpm) & (bpm < _TEMPO_RANGE[1])]
    tempi[:, 1] /= tempi[:, 1].sum()
    return np.asarray(tempi[np.argsort(-tempi[:, 1])])


def _tuning(samples: np.ndarray) -> float:
    """That of `librosa.estimate_tuning`: from the stronger half of all spectral peaks."""
    found = []
    for magnitudes in _spectra(samples):
        hertz, heights = librosa.piptrack(S=magnitudes, sr=SAMPLE_RATE)
        peaks = hertz > 0
        found.append((hertz[peaks], heights[peaks]))
    hertz, heights = map(np.concatenate, zip(*found, strict=True))
    if not len(hertz):
        return 0.0
    return float(librosa.pitch_tuning(hertz[heights >= np.median(heights)], bins_per_octave=36))


def _mel_decibels(samples: np.ndarray) -> np.ndarray:
    bands = librosa.filters.mel(sr=SAMPLE_RATE, n_fft=_FFT)
    power = np.hstack([bands @ np.square(magnitudes) for magnitudes in _spectra(samples)])
    return np.asarray(librosa.power_to_db(power))


def _spectra(samples: np.ndarray) -> Iterator[np.ndarray]:
    for block in _blocks(np.pad(samples, _FFT // 2), _FFT, HOP):
        yield np.abs(librosa.stft(block, n_fft=_FFT, hop_length=HOP, center=False))


def _autocorrelations(envelope: np.ndarray, window: int) -> Iterator[np.ndarray]:
    padded = np.pad(envelope, window // 2, "linear_ramp")[: len(envelope) + window - 1]
    for block in _blocks(padded, window, 1):
        yield librosa.feature.tempogram(onset_envelope=block, win_length=window, center=False)


def _blocks(signal: np.ndarray, window: int, hop: int) -> Iterator[np.ndarray]:
    for start in range(0, len(signal) - window + 1, _BLOCK * hop):
        yield signal[start : start + (_BLOCK - 1) * hop + window]
