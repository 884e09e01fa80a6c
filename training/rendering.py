"""From notes to tonal frames. The constant-Q spectrogram is drawn directly, far faster than sound is made."""

import numpy as np
from numba import njit

from samesong.features import cqt
from samesong.features.extract import tonal_frames
from training.arranging import Performance
from training.scores import BASS, DRUMS, END, LEAD, PART, PITCH, START, VELOCITY

_BINS, _RATE = cqt.BINS, cqt.FRAME_RATE
_HARMONICS = np.arange(1, 21)
_OFFSETS = cqt.BINS_PER_OCTAVE * np.log2(_HARMONICS)
_HERTZ = cqt.LOWEST_HZ * 2 ** (np.arange(_BINS) / cqt.BINS_PER_OCTAVE)
_FINE = 16  # steps to a bin in _RESPONSE
_DISTANCES = np.arange(-2 * _FINE, 2 * _FINE + 1) / _FINE + 1e-6
_RESPONSE = (np.sinc(_DISTANCES) / (1 - _DISTANCES**2)) ** 2  # the power that a Hann filter lets through
_SMEAR = np.exp(-_HERTZ / (7 * _RATE)).astype(np.float32)  # a low filter is long
_FORMANTS = 48  # bins between a vowel's independent gains


def render(performance: Performance, rng: np.random.Generator) -> np.ndarray:
    """Packed tonal frames of the notes, with random timbres, mix, room, noise and tuning."""
    notes, tuning = performance.notes, rng.normal(0, 0.1)
    frames = int(notes[:, END].max(initial=0) * _RATE) + 12
    tones, noise = np.zeros((2, frames, _BINS), np.float32)
    for part in np.unique(notes[:, PART]):
        own = notes[notes[:, PART] == part]
        if part == DRUMS:
            noise += _drums(own, frames, rng)
            continue
        sung = part == LEAD and performance.sung
        level = _decibels(rng, *{LEAD: (4, 5), BASS: (-1, 6)}.get(part, (-5, 5)))
        timbre = _HARMONICS ** -rng.uniform(0.8, 2.5 if part == LEAD else 4) * _decibels(
            rng, 0, 4, len(_HARMONICS)
        )
        timbre[0] *= _decibels(rng, -2, 4)
        decay = rng.uniform(0, 0.8) if sung or rng.random() < 0.5 else rng.uniform(1, 6)
        wander = rng.uniform(0.4, 1.6) if sung else rng.exponential(0.2)
        level *= (1 + decay / 3) / (timbre.sum() * np.mean(own[:, VELOCITY] ** 2) + 1e-9)
        detuned = tuning + rng.normal(0, 0.04)
        _play(tones, own, level * timbre, decay, rng.uniform(4, 30), wander, sung, detuned, rng)
        if sung:  # consonants and breath
            onsets = np.bincount((own[:, START] * _RATE).astype(int), minlength=frames)[:frames]
            noise += np.outer(onsets, _curve(rng, 5) * _decibels(rng, -24, 5)).astype(np.float32)
    return record(tones, noise, 200 / _HERTZ, rng)


def record(
    tones: np.ndarray, noise: np.ndarray, tilt: np.ndarray | float, rng: np.random.Generator
) -> np.ndarray:
    """Packed tonal frames of two (frames, bins) powers, in a random room and through a random equaliser."""
    frames = len(tones)
    noise += (
        _curve(rng, 5)
        * np.float32(_decibels(rng, -18, 6))
        * (tones.mean(axis=1, keepdims=True) / (tones.mean() + 1e-9) + 0.1)
    )
    highpass = 1 / (1 + (rng.uniform(25, 70 if rng.random() < 0.75 else 220) / _HERTZ) ** 4)
    equaliser = (_curve(rng, 4) * highpass * tilt).astype(np.float32)
    tail = np.exp(-13.8 / (_RATE * rng.uniform(0.4, 3)))
    return tonal_frames(_record(tones, noise, equaliser, _fading(frames, rng), _decibels(rng, -3, 5), tail))


def _decibels(rng: np.random.Generator, mean: float, deviation: float, size: int | None = None) -> np.ndarray:
    return 10 ** (rng.normal(mean, deviation, size) / 10)


def _curve(rng: np.random.Generator, deviation: float) -> np.ndarray:
    """A smooth random gain for each bin."""
    return np.float32(10) ** np.interp(
        np.arange(_BINS), np.linspace(0, _BINS, 12), rng.normal(0, deviation / 10, 12)
    ).astype(np.float32)


def _drums(notes: np.ndarray, frames: int, rng: np.random.Generator) -> np.ndarray:
    kinds = np.select(
        [notes[:, PITCH] <= 36, np.isin(notes[:, PITCH], [38, 40, 41, 43, 45, 47, 48])], [0, 1], 2
    )
    hits = np.zeros((frames, 3), np.float32)
    np.add.at(hits, ((notes[:, START] * _RATE).astype(int), kinds), notes[:, VELOCITY] ** 2)
    centres = rng.normal([35, 100, 250], 8)[:, None]
    shapes = 1 / (1 + ((np.arange(_BINS) - centres) / np.array([[14], [30], [25]])) ** 2) + [[0], [0.15], [0]]
    return hits @ (shapes * np.array([[3], [1], [0.3]]) * _curve(rng, 4) * _decibels(rng, -11, 6)).astype(
        np.float32
    )


def _fading(frames: int, rng: np.random.Generator) -> np.ndarray:
    """(frames, 2, bins): complex Gaussian noise of unit power, as overlapping filters see it.

    It is new each time: tracks that shared it would align.
    """
    white = rng.standard_normal((frames, 2, _BINS + 2), np.float32)
    return (white[..., 1:-1] + (white[..., 2:] + white[..., :-2]) / 2) / np.float32(3**0.5)


@njit(cache=True, fastmath=True)
def _play(
    tones: np.ndarray,
    notes: np.ndarray,
    timbre: np.ndarray,
    decay: float,
    release: float,
    wander: float,
    sung: bool,
    tuning: float,
    rng: np.random.Generator,
) -> None:
    """Add the notes' power. `decay` and `release` are rates a second, and `wander` scales pitch errors."""
    spectrum, vowel = np.zeros(_BINS, np.float32), np.ones(_BINS // _FORMANTS * 3 + 3)
    for note in notes:
        start, end = note[START], max(note[END], note[START] + 0.08)
        pitch = note[PITCH] + tuning + 0.25 * wander * rng.normal()
        scoop, fall, phase = (
            wander * rng.normal(-0.8, 1.2),
            wander * rng.normal(-0.3, 0.8),
            6.3 * rng.random(),
        )
        if sung:
            for at in range(len(vowel)):
                vowel[at] = np.exp(rng.normal())
        first = int(start * _RATE + 0.5)
        for frame in range(first, min(int((end + 4 / release) * _RATE) + 1, len(tones))):
            age = frame / _RATE - start
            if sung or frame == first:
                spectrum[:] = 0
                for moment in range(4 if sung else 1):
                    now, bend = max(age + (moment - 1.5) / (4 * _RATE), 0), 0.0
                    if sung:
                        bend = scoop * np.exp(-now / 0.08) + fall * np.exp(min(start + now - end, 0) / 0.08)
                        bend += 0.6 * wander * min(now / 0.4, 1) * np.sin(35 * now + phase)
                    _partials(spectrum, 3 * (pitch + bend - 24), timbre, vowel)
            level = note[VELOCITY] ** 2 * min(age * _RATE + 0.6, 1) * (0.2 if sung else 1)
            gain = np.float32(level * np.exp(-decay * age - release * max(start + age - end, 0)))
            for at in range(_BINS):
                tones[frame, at] += gain * spectrum[at]


@njit(cache=True, fastmath=True)
def _partials(spectrum: np.ndarray, fundamental: float, timbre: np.ndarray, vowel: np.ndarray) -> None:
    for harmonic in range(len(timbre)):
        centre = fundamental + _OFFSETS[harmonic]
        for at in range(max(int(centre) - 1, 0), min(int(centre) + 3, _BINS) if centre > 0 else 0):
            response = _RESPONSE[int((at - centre + 2) * _FINE + 0.5)]
            spectrum[at] += timbre[harmonic] * vowel[int(centre) * 3 // _FORMANTS] * response


@njit(cache=True, fastmath=True)
def _record(
    tones: np.ndarray, noise: np.ndarray, equaliser: np.ndarray, fading: np.ndarray, wet: float, tail: float
) -> np.ndarray:
    """Magnitudes. Reverberation and noise add to the direct sound with random phases."""
    for power in (tones, noise):
        for frame in range(len(power) - 2, -1, -1):
            for at in range(_BINS):
                power[frame, at] += _SMEAR[at] * (power[frame + 1, at] - power[frame, at])
    direct, diffuse, room = np.zeros((3, _BINS), np.float32)
    magnitudes, echo, renewal = np.empty_like(tones), np.float32(wet), np.float32(1 - tail)
    for frame in range(len(tones)):
        for at in range(_BINS):
            direct[at] = tones[frame, at] + _SMEAR[at] * (direct[at] - tones[frame, at])
            diffuse[at] = noise[frame, at] + _SMEAR[at] * (diffuse[at] - noise[frame, at])
            room[at] += renewal * (direct[at] + diffuse[at] - room[at]) + np.float32(1e-12)
            spread = np.sqrt(diffuse[at] + echo * room[at])
            real, imaginary = (
                np.sqrt(direct[at]) + spread * fading[frame, 0, at],
                spread * fading[frame, 1, at],
            )
            magnitudes[frame, at] = np.sqrt((real * real + imaginary * imaginary) * equaliser[at])
    return magnitudes
