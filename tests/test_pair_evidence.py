"""Learned frames, the statistics of a path, changes of key and far tempi. All songs are synthetic."""

import numpy as np
import pytest

import samesong
from samesong.alignment.coarse import best_key
from samesong.alignment.fine import Aligned
from samesong.alignment.learned import learned_frames
from samesong.alignment.statistics import follow, statistics
from samesong.features import tonal
from samesong.features.descriptors import TONAL
from samesong.ingest.extraction import extract
from samesong.research.synthesis import perform, write_wav


def noise(frames, seed=0):
    return np.random.default_rng(seed).normal(0, 3, (frames, 4, 12)).astype(np.float32)


def test_learned_frames_follow_a_transposition_and_keep_silence():
    values = noise(60)
    values[20:25] = 0
    own, moved = (tonal.unpack(learned_frames(tonal.pack(np.roll(values, key, 2)))) for key in (0, 5))
    assert np.abs(np.roll(own, 5, 2) - moved).mean() < 0.001  # a value may round the other way
    assert np.flatnonzero(~own.any(axis=(1, 2))).tolist() == [20, 21, 22, 23, 24]


@pytest.mark.parametrize("frames", [0, 1, 2, 5])
def test_a_few_frames_are_measured_without_fault(frames):
    learned = learned_frames(tonal.pack(noise(frames)))
    assert len(learned) == frames
    assert np.isfinite(statistics(learned, learned, follow(learned, learned, 0))).all()


def test_statistics_follow_the_path():
    song, other = (np.repeat(noise(60, seed), 4, axis=0) for seed in (1, 2))
    late = tonal.pack(np.roll(np.concatenate([other[:60], song[:120], other[60:180]]), 3, axis=2))
    path = np.arange(117)[:, None] + [0, 60]
    right, wrong = (
        statistics(tonal.pack(song), late, Aligned(9, 1, 0, song, tonal.unpack(late), cells))
        for cells in (path, path + np.array([120, 0]))
    )
    assert (right.cells, right.coverage) == (117, 0.5)
    assert right.resemblance > wrong.resemblance + 0.15


def test_a_change_of_key_is_followed(tmp_path):
    song = write_wav(tmp_path / "song.wav", np.concatenate([perform(1), perform(2, form="ABCD")]))
    steady, rising = (
        write_wav(
            tmp_path / f"{key}.wav",
            np.concatenate([perform(1, band=2, semitones=2), perform(2, band=2, form="ABCD", semitones=key)]),
        )
        for key in (2, 3)
    )
    match = samesong.compare(song, rising)
    assert (match.verdict, match.semitones) == ("cover", 2)
    assert sum(one.query_end - one.query_start for one in match.segments) == pytest.approx(81, abs=5)
    assert [one.match_start - one.query_start for one in match.segments] == pytest.approx([0, 0], abs=1)
    ours, *theirs = (
        learned_frames(tonal.Tonal.from_bytes(extract(path).sets[TONAL].data).frames)
        for path in (song, steady, rising)
    )
    in_key, there, back = (
        follow(*pair, best_key(*pair)[1])
        for pair in ((ours, theirs[0]), (ours, theirs[1]), (theirs[1], ours))
    )
    assert (there.score, back.score) == pytest.approx((in_key.score, in_key.score), rel=0.1)


def test_a_short_piece_is_found_at_more_than_twice_the_speed(tmp_path):
    slow = write_wav(tmp_path / "slow.wav", perform(5, form="ABCD", tempo=0.4))
    fast = write_wav(tmp_path / "fast.wav", perform(5, form="ABCD", band=3, semitones=-3, tempo=1))
    match = samesong.compare(slow, fast)
    assert (match.verdict, match.semitones) == ("cover", -3)
    assert match.tempo_ratio == pytest.approx(2.5, rel=0.05)
