"""Each feature, on synthetic sounds of known pitch and tempo, and against its library called plainly."""

from dataclasses import replace

import librosa
import numpy as np
import pytest
from extras import needs
from signals import RATE, assert_follows, chords, drums, write_tagger

from samesong._util.parallel import one_blas_thread
from samesong.da_tacos import with_essentia, with_librosa
from samesong.da_tacos.loading import load, load_many
from samesong.errors import SamesongError
from samesong.research.synthesis import perform

essentia = needs("essentia")


@pytest.fixture(scope="module")
def music():
    return perform(1, form="A", semitones=0.2, rate=RATE)


@pytest.mark.parametrize("name", [pytest.param("hpcp", marks=essentia), "cens", "crema"])
def test_chroma_starts_at_c_and_keeps_time(name, cadence, settings):
    values, rate = getattr(load(cadence, [name], settings), name)
    assert values.dtype == np.float32
    assert 0 < len(values) - 6 * rate <= 1
    triads = np.array([np.isin((np.arange(12) - root) % 12, [0, 4, 7]) for root in range(12)])
    assert [(triads @ part.mean(axis=0)).argmax() for part in np.array_split(values, 4)] == [2, 7, 9, 2]


@essentia
@pytest.mark.parametrize(("tonic", "third", "scale"), [(3, 4, "major"), (6, 3, "minor")])
def test_key(tonic, third, scale, wav, settings):
    path = wav(chords([(tonic, third), (tonic + 5, third), (tonic - 5, third), (tonic, third)]))
    key = load(path, ["key"], settings).key
    assert key[:2] == (tonic, scale)
    assert key.strength > 0.75


@essentia
def test_mfcc_is_what_essentia_gives_frame_by_frame(music):
    es = with_essentia._standard()
    window = es.Windowing(type="hamming", size=22050, zeroPadding=32768 - 22050, normalized=False)
    bands = {"warpingFormula": "htkMel", "weighting": "linear", "normalize": "unit_max", "numberBands": 26}
    cepstrum = {"logType": "log", "dctType": 3, "liftering": 22}
    mfcc = es.MFCC(inputSize=16385, type="magnitude", highFrequencyBound=8000, **bands, **cepstrum)
    frames = range(0, (len(music) - 22050) // 512, 25)
    plain = [mfcc(es.Spectrum()(window(music[512 * frame :][:22050])))[1] for frame in frames]
    with one_blas_thread:
        values = with_essentia.mfcc(music).values
    assert len(values) == len(music) // 512 + 1
    np.testing.assert_allclose(values[np.array(frames) + 22], plain, atol=0.005)


@essentia
def test_mfcc_frames_are_centred_and_silence_is_finite(wav, settings):
    samples = np.zeros(6 * RATE)
    samples[3 * RATE - 200 : 3 * RATE + 200] = np.random.default_rng(0).uniform(-0.5, 0.5, 400)
    features = load(wav(samples), ["mfcc", "hpcp"], settings)
    assert features.mfcc.values[:, 0].argmax() / features.mfcc.rate == pytest.approx(3, abs=0.02)
    assert np.isfinite(features.mfcc.values).all()
    assert not features.hpcp.values[:200].any()


def test_blocks_give_what_librosa_gives_at_once(music):
    assert with_librosa._tuning(music) == librosa.estimate_tuning(y=music, sr=RATE, bins_per_octave=36) != 0
    whole = librosa.feature.tempogram(y=music, sr=RATE)
    np.testing.assert_allclose(with_librosa.tempogram(music).values, whole.T, atol=1e-5)
    bpm, times = librosa.beat.beat_track(y=music, sr=RATE, units="time")
    beats, tempi = with_librosa.rhythm(music)
    np.testing.assert_array_equal(beats, times)
    assert tempi[0, 0] == pytest.approx(bpm[0], rel=0.012)  # half a lag


@pytest.mark.parametrize("bpm", [97, 141])
def test_librosa_follows_a_drummer(bpm, wav, settings):
    samples, times = drums(bpm)
    features = load(wav(samples), ["beats", "tempi", "tempogram"], settings)
    assert_follows(features, bpm, times)
    values, rate = features.tempogram
    assert 10 + values.mean(axis=0)[10:].argmax() == round(60 / bpm * rate)


@pytest.mark.parametrize("length", ["samples", 16000, 160000])
def test_tags_are_the_mean_over_the_track(length, wav, settings, tmp_path):
    tone = np.sin(2 * np.pi * 200 * np.arange(5 * RATE) / RATE) * np.repeat([0.1, 0.2, 0.3, 0.4, 0.5], RATE)
    tagging = replace(settings, tagger=write_tagger(tmp_path / "tagger.onnx", length))
    level = 0.3 * 2 / np.pi
    for _ in ("computed", "cached"):
        tags = load(wav(tone), ["tags"], tagging).tags
        assert tags == pytest.approx({"loud": level, "rêveur": level / 2}, rel=0.01)


def test_tags_follow_the_model(cadence, settings, tmp_path):
    assert load(cadence, ["tags"], settings).tags is None
    tagging = replace(settings, tagger=write_tagger(tmp_path / "tagger.onnx"))
    before = load(cadence, ["tags"], tagging).tags
    write_tagger(tagging.tagger, weights=(0.5, 1))
    assert load(cadence, ["tags"], tagging).tags == {"loud": before["rêveur"], "rêveur": before["loud"]}


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"sample_rate": ""}, "must hold `sample_rate`"),
        ({"tags": '["one"]'}, "names 1 tags, but gives 2"),
        ({"weights": (1, -1)}, "from 0 to 1"),
    ],
)
def test_a_bad_tagger_fails_the_batch_at_once(how, message, cadence, settings, tmp_path):
    with pytest.raises(SamesongError, match=message):
        load_many([cadence], ["tags"], replace(settings, tagger=write_tagger(tmp_path / "bad.onnx", **how)))
