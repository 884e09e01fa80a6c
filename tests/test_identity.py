"""The same recording, under changes that are made here without the code that has to undo them."""

import numpy as np
import pytest
import scipy.signal
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

from samesong.alignment.identity import same_recording
from samesong.features import cqt
from samesong.features.identity import FRAME_RATE, Peaks, identity_bytes
from samesong.research.synthesis import perform

RATE = cqt.SAMPLE_RATE
SONG = perform(5, form="ABCD", rate=RATE)


def peaks(samples):
    return identity_bytes(cqt.constant_q([samples.astype(np.float32)]).steady)


@pytest.fixture(scope="module")
def original():
    return peaks(SONG)


@settings(max_examples=12)
@given(st.floats(0.75, 1.25), st.floats(0, 8), st.floats(0, 5), st.floats(-0.8, 0.8))
def test_speed_and_place_survive_trimming_silence_and_eq(original, speed, trimmed, silence, tilt):
    played = soxr.resample(SONG[round(trimmed * RATE) :], RATE * speed, RATE)
    copy = peaks(np.pad(0.1 * scipy.signal.lfilter([1, tilt], 1, played), round(silence * RATE)))
    same, back = same_recording(original, copy), same_recording(copy, original)
    assert same.tempo_ratio == pytest.approx(speed, rel=0.003)
    assert same.match_share > 0.9
    assert (back.query_share, back.match_share) == (same.match_share, same.query_share)
    first = same.segments[0]
    assert first.match_start == pytest.approx(silence + (first.query_start - trimmed) / speed, abs=0.1)


def test_an_edit_is_found_in_its_pieces(original):
    same = same_recording(peaks(np.concatenate([SONG[: 12 * RATE], SONG[20 * RATE :]])), original)
    assert [part.match_start - part.query_start for part in same.segments] == pytest.approx([0, 8], abs=0.1)
    assert (same.query_share, same.match_share) == pytest.approx((1, 0.75), abs=0.08)


@pytest.mark.parametrize("band", range(1, 7))
def test_the_same_notes_at_the_same_times_are_another_recording(original, band):
    assert same_recording(original, peaks(perform(5, band=band, form="ABCD", rate=RATE))) is None


@given(
    st.lists(st.tuples(st.floats(0, 100), st.floats(0, 179), st.floats(-70, 0), st.booleans()), min_size=1)
)
def test_peaks_are_stored_to_within_their_steps(rows):
    given = Peaks(*map(np.array, zip(*sorted(rows), strict=True)))
    stored = Peaks.from_bytes(given.to_bytes())
    np.testing.assert_allclose(stored.times, given.times, atol=0.51 / FRAME_RATE)
    np.testing.assert_allclose(stored.pitches, given.pitches, atol=0.11)
    np.testing.assert_allclose(stored.levels, given.levels - given.levels.max(), atol=0.31)
    np.testing.assert_array_equal(stored.strong, given.strong)


def noisy(samples, seed=0):
    """Another encoding: off the grid of frames, with noise 30 dB down."""
    samples = np.pad(samples, (317, 0))
    return peaks(samples + np.random.default_rng(seed).normal(0, 0.03 * SONG.std(), len(samples)))


def other_song(song, seconds):
    return perform(song, band=song, form="ABCDABCDABCD", semitones=song % 5, rate=RATE)[: seconds * RATE]


def spans(same):
    return np.array([(s.query_start, s.query_end, s.match_start, s.match_end) for s in same.segments])


@pytest.mark.parametrize("semitones", [-3, 0, 2])
def test_a_full_copy_has_nothing_of_its_own(original, semitones):
    played = soxr.resample(SONG, RATE * 2 ** (semitones / 12), RATE)
    copy = noisy(scipy.signal.lfilter([1, -0.6], 1, played))
    same = same_recording(original, copy)
    assert (same.semitones, same_recording(copy, original).semitones) == (semitones, -semitones)
    assert (len(same.segments), same.remixed) == (1, False)
    assert max(same.query_own, same.match_own) < 1.5


def test_a_missing_start_is_the_whole_files_own(original):
    same = same_recording(original, noisy(SONG[10 * RATE :]))
    assert (same.query_own, same.match_own) == pytest.approx((10, 0), abs=1)
    assert not same.remixed


def test_a_replaced_passage_is_own_on_both_sides(original):
    same = same_recording(original, noisy(np.r_[SONG[: 12 * RATE], other_song(8, 7), SONG[19 * RATE :]]))
    assert (same.query_own, same.match_own) == pytest.approx((7, 7), abs=1)
    assert spans(same)[:, :2] == pytest.approx(np.array([[0, 12], [19, 32]]), abs=1)


def test_a_copy_of_a_loop_is_one_segment():
    loop = np.tile(SONG[: 7 * RATE + 123], 20)
    same = same_recording(peaks(loop), noisy(loop))
    assert spans(same) == pytest.approx(np.array([[0, 140, 0, 140]]), abs=1)
    assert not same.remixed


def test_a_jingle_between_unrelated_songs_has_its_true_span():
    jingle, second = SONG[: 20 * RATE], other_song(12, 90)
    one, two = (
        peaks(np.r_[jingle, other_song(11, 90)]),
        noisy(np.r_[second[: 30 * RATE], jingle, second[30 * RATE :]]),
    )
    assert spans(same_recording(one, two)) == pytest.approx(np.array([[0, 20, 30, 50]]), abs=1)
    back = same_recording(two, one)
    assert spans(back) == pytest.approx(np.array([[30, 50, 0, 20]]), abs=1)
    assert (back.query_own, back.match_own, back.remixed) == pytest.approx((90, 90, False), abs=2)


@pytest.mark.parametrize("start", [0.4, 7.7, 15.1, 23.6])
def test_a_clip_of_eight_seconds_is_found_at_its_offset(original, start):
    same = same_recording(noisy(SONG[round(start * RATE) :][: 8 * RATE]), original)
    assert spans(same) == pytest.approx(np.array([[0, 8, start, start + 8]]), abs=1)
    assert (same.semitones, same.remixed) == (0, False)


def sung(tune, gain=1, rest=0):
    """The song under a voice that rests for the first seconds of every 20."""
    time = np.arange(len(SONG)) / RATE
    notes = np.random.default_rng(tune).uniform(0, 14, 100)[(time / 0.4).astype(int)]
    phase = 2 * np.pi * np.cumsum(220 * 2 ** (notes / 12)) / RATE
    voice = sum(np.sin(k * phase) / k for k in range(1, 6)) * np.sin(np.pi * time / 0.4) ** 2
    return SONG + gain * SONG.std() / voice.std() * voice * (time % 20 >= rest)


@pytest.mark.parametrize(("gain", "rest"), [(0.5, 0), (1, 0), (1, 8)])
def test_a_voice_over_a_backing_track_is_a_remix(original, gain, rest):
    vocal = noisy(sung(1, gain, rest))
    assert same_recording(original, vocal).remixed
    assert same_recording(vocal, original).remixed


def test_two_tunes_over_one_backing_track_are_a_remix():
    assert same_recording(peaks(sung(1, 0.5)), noisy(sung(2, 0.5))).remixed


@pytest.mark.parametrize("censor", ["mute", "bleep", "reverse"])
def test_censored_words_are_a_remix(original, censor):
    clean = SONG.copy()
    for start in (6.3, 15.9, 24.4):
        word = clean[round(start * RATE) :][: round(0.4 * RATE)]
        bleep = SONG.std() * np.sin(2 * np.pi * 1000 * np.arange(len(word)) / RATE)
        word[:] = {"mute": 0, "bleep": bleep, "reverse": word[::-1].copy()}[censor]
    same = same_recording(original, noisy(clean))
    assert same.remixed
    assert len(same.segments) == 1


@given(st.binary(max_size=60), st.integers(0, 400))
def test_damaged_peaks_raise_nothing_and_give_shares_within_bounds(original, junk, at):
    same = same_recording(original[: 3 * at] + junk[: len(junk) // 3 * 3] + original[3 * at :], original)
    assert 0 < same.query_share <= 1
    assert 0 < same.match_share <= 1
