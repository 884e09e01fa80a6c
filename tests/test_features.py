import librosa
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from samesong.features import chroma, cqt, crema, tonal
from samesong.features.descriptors import TONAL
from samesong.features.extract import tonal_frames
from samesong.ingest.extraction import extract
from samesong.research.synthesis import perform, write_wav

RATE = cqt.SAMPLE_RATE


def constant_q(blocks):
    return cqt.constant_q(blocks).magnitudes


def notes(pitches, seconds=6):
    """MIDI pitches, struck once a second."""
    time = np.arange(seconds * RATE) / RATE
    waves = (np.sin(2 * np.pi * h * librosa.midi_to_hz(p) * time) / h**2 for p in pitches for h in (1, 2, 3))
    return (0.1 * sum(waves) * np.exp(-(time % 1))).astype(np.float32)


def test_constant_q_agrees_with_librosa():
    samples = perform(1, form="A", rate=RATE)
    expected = np.abs(librosa.cqt(samples, sr=RATE, hop_length=1024, n_bins=252, bins_per_octave=36)).T
    assert np.linalg.norm(constant_q([samples]) - expected) < 0.02 * np.linalg.norm(expected)


@settings(max_examples=4)
@given(st.lists(st.integers(0, 80 * RATE), max_size=6))
def test_constant_q_has_no_seams(cuts):
    samples = np.random.default_rng(0).normal(size=80 * RATE).astype(np.float32)
    whole, later = constant_q(np.split(samples, sorted(cuts))), constant_q([samples[600 * cqt.HOP :]])
    assert len(whole) == 1 + len(samples) // cqt.HOP
    np.testing.assert_allclose(whole[620:], later[20:], atol=0.02)


@pytest.mark.parametrize("cents", [-45, -20, 0, 33])
def test_tuning_is_measured_and_corrected(cents):
    magnitudes = constant_q([perform(2, form="AB", semitones=cents / 100, rate=RATE)])
    assert chroma.tuning(magnitudes) * 100 / 3 == pytest.approx(cents, abs=6)
    chroma.retune(magnitudes)
    assert chroma.tuning(magnitudes) * 100 / 3 == pytest.approx(0, abs=6)


@pytest.mark.parametrize(("root", "third"), [(0, 4), (2, 3), (7, 4), (10, 3)])
def test_crema_and_the_bands_hear_a_triad(root, third):
    magnitudes = constant_q([notes([36 + root, 60 + root, 60 + root + third, 67 + root])])
    triad = {root, (root + third) % 12, (root + 7) % 12}
    harmony, _, bass = chroma.band_chroma(magnitudes).mean(axis=0)
    assert set(np.flatnonzero(crema.crema(magnitudes).mean(axis=0) > 0.5)) == triad
    assert set(np.argsort(harmony)[-3:]) == triad
    assert bass.argmax() == root


def test_the_melody_band_follows_a_line_over_a_held_chord():
    line = [64, 65, 69, 71, 62, 66, 70, 61]
    samples = np.concatenate([notes([pitch], 1)[: RATE // 2] for pitch in line])
    time = np.arange(len(samples)) / RATE
    samples += 0.15 * np.sin(2 * np.pi * librosa.midi_to_hz([[48], [55]]) * time).sum(axis=0)
    melody = chroma.band_chroma(constant_q([samples]))[:, 1]
    assert [melody[int((n + 0.5) / 2 * cqt.FRAME_RATE)].argmax() for n in range(8)] == [p % 12 for p in line]


def test_chunks_do_not_show(monkeypatch):
    magnitudes = constant_q([perform(3, rate=RATE)])
    pitches, bands = crema.crema(magnitudes), chroma.band_chroma(magnitudes)
    monkeypatch.setattr(crema, "_CHUNK", 200)
    monkeypatch.setattr(chroma, "_CHUNK", 100)
    assert np.abs(crema.crema(magnitudes) - pitches).mean() < 0.01
    np.testing.assert_allclose(chroma.band_chroma(magnitudes), bands, atol=0.01)


def test_silence_is_masked_and_keeps_its_place():
    song = perform(1, form="A", rate=RATE)
    values = tonal.unpack(tonal_frames(constant_q([song, np.zeros(10 * RATE, np.float32), song])))
    silent = np.flatnonzero(~values.any(axis=(1, 2))) / tonal.FRAME_RATE
    assert (silent.min(), silent.max()) == pytest.approx((8.3, 18), abs=0.8)


def test_gain_changes_nothing():
    song = perform(1, form="AB", rate=RATE)
    loud, quiet = (tonal.unpack(tonal_frames(constant_q([song * gain]))) for gain in (1, 0.01))
    assert np.abs(loud - quiet).mean() < 0.01


def test_four_minutes_take_under_30_kb(tmp_path):
    features = extract(write_wav(tmp_path / "a.wav", np.resize(perform(1), 240 * 16000)))
    assert sum(len(one.data) for one in features.sets.values()) <= 30_000
    stored = tonal.Tonal.from_bytes(features.sets[TONAL].data)
    assert len(stored.frames) / features.sets[TONAL].frame_rate == pytest.approx(240, abs=0.5)
