"""The segment encoder, on synthetic songs of another kind than those it was trained on."""

import numpy as np
import pytest

from samesong.features import cqt, segments, tonal
from samesong.features.extract import tonal_frames
from samesong.research.synthesis import perform


def frames_of(song, **how):
    return tonal_frames(cqt.constant_q([perform(song, rate=cqt.SAMPLE_RATE, **how)]).magnitudes)


@pytest.fixture(scope="module")
def originals():
    return [frames_of(song) for song in range(6)]


def stored_vectors(frames):
    return segments.from_bytes(segments.derive(tonal.Tonal(frames, 0).to_bytes()))


def best_hits(query, originals):
    vectors = segments.embed_query(query)
    stored = [stored_vectors(frames) for frames in originals]
    return np.array([(vectors @ one.T).max() for one in stored])


@pytest.mark.parametrize("song, semitones, tempo", [(0, 3, 0.7), (1, -5, 1.0), (2, 6, 1.45)])
def test_a_cover_is_nearest_to_its_original(originals, song, semitones, tempo):
    hits = best_hits(frames_of(song, band=1, semitones=semitones, tempo=tempo), originals)
    assert hits[song] > np.delete(hits, song).max() + 0.15


def test_a_clip_finds_its_song_and_is_found_by_it(originals):
    clips = [frames[35:67] for frames in originals]  # 15 s
    for song in range(len(originals)):
        assert best_hits(clips[song], originals).argmax() == song
        assert best_hits(originals[song], clips).argmax() == song


def test_vectors_are_the_same_in_every_key(originals):
    expected = segments.embed(originals[0])
    for key in range(1, 12):
        moved = tonal.pack(np.roll(tonal.unpack(originals[0]), key, axis=2))
        np.testing.assert_allclose(segments.embed(moved), expected, atol=1e-4)


def test_silence_changes_nothing(originals):
    frames, silence = originals[0], tonal.pack(np.zeros((200, tonal.BANDS, 12)))
    paused = np.concatenate([silence, frames[:40], silence, frames[40:], silence])
    np.testing.assert_array_equal(segments.embed(paused), segments.embed(frames))


def test_the_inner_product_is_the_cosine_less_the_hubness(originals):
    stored, query = segments.embed(originals[0]), segments.embed_query(originals[1])
    np.testing.assert_allclose(np.linalg.norm(np.r_[stored, query][:, :-1], axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(query @ stored.T, query[:, :-1] @ stored[:, :-1].T + stored[:, -1], atol=1e-5)
    np.testing.assert_allclose(stored_vectors(originals[0]), stored, atol=0.002)


@pytest.mark.parametrize("length", [0, 1, 5, 43, 44, 72, 73, 2000])
def test_any_length_gives_finite_vectors(originals, length):
    frames = np.resize(originals[0], (length, tonal.FRAME_BYTES))
    for vectors in (segments.embed(frames), segments.embed_query(frames)):
        assert len(vectors) and vectors.shape[1] == segments.DIMENSIONS
        assert vectors.dtype == np.float32 and np.isfinite(vectors).all()


def test_a_track_of_four_minutes_has_few_vectors(originals):
    frames = np.resize(originals[0], (round(240 * tonal.FRAME_RATE), tonal.FRAME_BYTES))
    assert len(segments.embed(frames)) <= 20
    assert len(segments.embed_query(frames)) <= 105
