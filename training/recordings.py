"""Free recordings, each played twice at another pitch and speed. They show the encoder real instruments."""

from contextlib import suppress

import numpy as np
from benchmarks.material import game_files

from samesong.audio.decode import Decoder
from samesong.errors import InputError
from samesong.features import cqt
from samesong.features.tonal import POOL
from training.corpus import Corpus
from training.rendering import record

# From Debian. None is among the real set's.
PACKAGES = (
    "btanks-data",
    "extremetuxracer-data",
    "flare-game",
    "fretsonfire-songs-muldjord",
    "fretsonfire-songs-sectoid",
    "frozen-bubble-data",
    "hedgewars-data",
    "lincity-ng-data",
    "neverball-common",
    "supertux-data",
    "xmoto-data",
)
_FIRST_WORK = 10**6  # beyond those of the MIDI files
_SECONDS = (45, 150)  # of a recording: the least, and the most that is used
_MARGIN, _HOP = 16, 6  # tonal frames


def render_recordings() -> Corpus:
    rng, frames, works, moments = np.random.default_rng(0), [], [], []
    for work, path in enumerate(game_files(PACKAGES).values(), _FIRST_WORK):
        with suppress(InputError):
            power = cqt.constant_q(Decoder(path, cqt.SAMPLE_RATE)).magnitudes ** 2
            power = power[: int(_SECONDS[1] * cqt.FRAME_RATE)]
            for _ in range(2 * (len(power) > _SECONDS[0] * cqt.FRAME_RATE)):
                semitones, speeds = rng.integers(-4, 5, 2), np.exp(rng.normal(0, 0.1, 2))
                frames += [_play(power, *how, rng) for how in zip(semitones, speeds, strict=True)]
                pair, shift = (len(works), len(works) + 1), (semitones[1] - semitones[0]) % 12
                moments += [
                    (*pair, *at / speeds, speeds[0] / speeds[1], shift, -1)
                    for at in range(_MARGIN, len(power) // POOL - _MARGIN, _HOP)
                ]
                works += [work] * 2
    edges = np.cumsum([0, *map(len, frames)])
    return Corpus(np.concatenate(frames), edges, np.array(works), np.array(moments, np.float32))


def _play(power: np.ndarray, semitones: int, speed: float, rng: np.random.Generator) -> np.ndarray:
    rows = np.arange(0, len(power), speed).astype(int)
    bins = np.clip(np.arange(cqt.BINS) - semitones * cqt.BINS_PER_OCTAVE // 12, 0, cqt.BINS - 1)
    tones = np.ascontiguousarray(power[rows][:, bins] / np.float32(10 * power.mean()))
    return record(tones, np.zeros_like(tones), 1, rng)
