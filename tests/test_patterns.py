"""Pieces that share only a pattern are no covers, and those that share its tune are. All are synthetic."""

from functools import cache
from itertools import combinations

import numpy as np
import pytest

from samesong.catalog.evidence import PairEvidence
from samesong.features.descriptors import TONAL
from samesong.features.tonal import Tonal
from samesong.ingest.extraction import extract
from samesong.matching.audio import AudioVerifier
from samesong.matching.verdicts import judge
from samesong.research.synthesis import write_wav

RATE = 11025
BLUES = (0, 0, 0, 0, 5, 5, 0, 0, 7, 5, 0, 0)
QUICK_CHANGE = (0, 5, 0, 0, 5, 5, 0, 0, 7, 5, 0, 7)
LOOP = (0, 7, 9, 5) * 2


@cache
def note(pitch, samples):
    time = np.arange(samples) / RATE
    tone = sum(np.sin(2 * np.pi * 440 * 2 ** ((pitch - 69) / 12) * h * time) / h**1.5 for h in range(1, 5))
    return tone * np.exp(-3 * time) * np.minimum(1, 200 * np.minimum(time, time[::-1]))


def song(roots, tune, bpm, key=0, seconds=200, bass=(0, 0, 0, 0)):
    """A chord a bar, under a tune that comes round with the chords."""
    melody = np.random.default_rng(tune).choice([0, 3, 5, 6, 7, 10, 12], 4 * len(roots))
    beats = []
    for beat in range(int(seconds * bpm / 60)):
        root = roots[beat // 4 % len(roots)]
        chord = [(50 + root + step, 0.5) for step in (0, 3 if root == 9 else 4, 7, 10)]
        parts = [*chord, (38 + root + bass[beat % 4], 0.9), (62 + melody[beat % len(melody)], 1)]
        beats.append(sum(gain * note(pitch + key, int(60 / bpm * RATE)) for pitch, gain in parts))
    return np.concatenate(beats) / 7


def clicks(bpm, high, low, seconds=200):
    time = np.arange(int(60 / bpm * RATE)) / RATE
    pitches = (low if beat % 4 else high for beat in range(int(seconds * bpm / 60)))
    return np.concatenate([0.3 * np.sin(2 * np.pi * hertz * time) * np.exp(-60 * time) for hertz in pitches])


def sweep(seconds):
    return 0.3 * np.sin(2 * np.pi * np.cumsum(50 * 2 ** np.linspace(0, 6, seconds * RATE)) / RATE)


def beeps(hertz, period):
    time = np.arange(150 * RATE) / RATE
    return 0.3 * np.sin(2 * np.pi * hertz * time) * (time % period < 1)


@pytest.fixture
def verdicts(tmp_path):
    """Of every pair, in the smallest catalog."""

    def of(*signals):
        tracks = [extract(write_wav(tmp_path / "a.wav", one, RATE)).sets[TONAL].data for one in signals]
        found = set()
        for a, b in combinations(tracks, 2):
            verifier = AudioVerifier(Tonal.from_bytes(a), [b])
            verifier.refine([0])
            found.add(judge(PairEvidence(verifier.strength[0]), 2)[1])
        return found

    return of


@pytest.mark.parametrize(
    "make",
    [
        lambda n: song(BLUES, n, 120),
        lambda n: song(QUICK_CHANGE, n, 64 + 6 * n, key=2 * n, bass=(0, 4, 7, 9)),
        lambda n: song(BLUES, n, 170 - 15 * n, key=-n, seconds=60),
        lambda n: song(LOOP, n, 70 + 5 * n, key=n),
        lambda n: clicks((120, 100, 60)[n], 1500, 1000),
        lambda n: clicks(60, (1500, 1000, 880)[n], (1000, 1000, 440)[n]),
        lambda n: sweep(100 + 20 * n),
        lambda n: beeps(1000 - 200 * n, 2 + 0.3 * n) if n else song(BLUES, 0, 120),
    ],
    ids=["blues", "slow blues", "short blues", "four chords", "tempi", "clicks", "sweeps", "beeps"],
)
def test_a_shared_pattern_is_no_cover(make, verdicts):
    assert verdicts(*map(make, range(3))) <= {"none", "possible"}


@pytest.mark.parametrize(("roots", "bpm"), [(BLUES, 120), (QUICK_CHANGE, 70), (LOOP, 100)])
def test_the_same_tune_on_a_pattern_is_a_cover(roots, bpm, verdicts):
    cover = song(roots, 1, 1.1 * bpm, key=3, seconds=150, bass=(0, 7, 0, 7))
    assert verdicts(song(roots, 1, bpm), cover) == {"cover"}
