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
from samesong.synthesis import perform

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
