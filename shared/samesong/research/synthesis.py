"""Synthetic songs and covers of them, for the demo and the tests."""

import wave
from dataclasses import dataclass
from pathlib import Path

import numpy as np

RATE = 16000
BEATS_PER_SECTION = 16

_MAJOR = np.array([0, 2, 4, 5, 7, 9, 11])


@dataclass(frozen=True, slots=True)
class Section:
    chords: np.ndarray  # (8, 3) semitones above the tonic: two beats each
    melody: np.ndarray  # (16,): one beat each


def compose(song: int) -> list[Section]:
    """Four sections. The same number always gives the same song."""
    rng = np.random.default_rng([song, 0])
    sections = []
    for _ in range(4):
        degrees = np.add.outer(rng.integers(7, size=8), [0, 2, 4])
        borrowed = rng.choice([0, 0, 0, 1, 3, 8], size=(8, 1))  # chords from other keys
        chords = (_MAJOR[degrees % 7] + borrowed) % 12
        tones = chords[np.repeat(np.arange(8), 2), rng.integers(3, size=BEATS_PER_SECTION)]
        sections.append(Section(chords, tones + rng.choice([0, 0, 0, 2], size=BEATS_PER_SECTION)))
    return sections


def perform(
    song: int,
    *,
    band: int = 0,
    semitones: float = 0,
    tempo: float = 1.0,
    form: str = "ABACDB",
    rate: int = RATE,
) -> np.ndarray:
    """Mono float32 samples. `band` picks the sound and the playing. At tempo 1, a section lasts 8 s."""
    rng = np.random.default_rng([song, band, 1])
    beat = 0.5 / tempo
    sections = [compose(song)["ABCD".index(letter)] for letter in form]
    samples = np.zeros(round((len(sections) * BEATS_PER_SECTION + 1) * beat * rate), np.float32)
    keys, bass, voice = (rng.uniform(0.2, 1, 5) / np.arange(1, 6) ** rng.uniform(0.8, 2) for _ in range(3))
    strum = rng.choice([0.5, 1, 2])

    def mix(start: float, sound: np.ndarray) -> None:
        place = samples[max(0, round((start * beat + rng.normal(0, 0.01)) * rate)) :][: len(sound)]
        place += sound[: len(place)] * rng.uniform(0.6, 1)

    def play(start: float, beats: float, pitch: float, partials: np.ndarray, gain: float) -> None:
        time = np.arange(round(beats * beat * rate), dtype=np.float32) / rate
        hertz = 440 * 2 ** ((pitch + semitones - 69) / 12) * np.arange(1, 6)
        tone = (partials * (hertz < rate / 2)).astype(np.float32) @ np.sin(
            (2 * np.pi * hertz).astype(np.float32)[:, None] * time
        )
        mix(start, gain * tone * np.exp(-2 * time) * np.minimum(1, 100 * np.minimum(time, time[::-1])))

    for number, section in enumerate(sections):
        start = number * BEATS_PER_SECTION
        for at in np.arange(0, BEATS_PER_SECTION, strum):
            for pitch in section.chords[int(at // 2)]:
                play(start + at, strum, 48 + pitch, keys, 0.5)
        for at, pitch in enumerate(section.melody):
            play(start + at, 1, 36 + section.chords[at // 2, 0], bass, 0.8)
            play(start + at, 1, 60 + pitch + 2 * (rng.random() < 0.1), voice, 1)
            mix(start + at, rng.normal(0, 0.15, rate // 20) * np.linspace(1, 0, rate // 20))
    return np.asarray(0.8 * samples / np.abs(samples).max())


def write_wav(path: Path, samples: np.ndarray, rate: int = RATE) -> Path:
    """Write mono samples from -1 to 1, at 16 bits."""
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes())
    return path
