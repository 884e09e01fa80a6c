"""Clips find their recordings through landmarks, and the index counts votes as a plain loop does."""

from collections import defaultdict

import numpy as np
import pytest
import scipy.signal

from samesong.features import cqt
from samesong.features.identity import identity_bytes
from samesong.features.landmarks import query_landmarks, stored_landmarks
from samesong.index import landmarks as module
from samesong.index.landmark_votes import MIN_VOTES
from samesong.index.landmarks import LandmarkIndex
from samesong.research.synthesis import perform

RATE = cqt.SAMPLE_RATE


def peaks(samples):
    return identity_bytes(cqt.constant_q([samples.astype(np.float32)]).steady)


def indexed(tracks):
    index = LandmarkIndex()
    index.add(np.arange(len(tracks)), tracks)
    return index


@pytest.fixture(scope="module")
def songs():
    return [perform(song, band=song, form="ABCDAC", rate=RATE) for song in range(6)]


def test_a_noisy_clip_of_eight_seconds_finds_its_recording_alone(songs):
    index, rng = indexed([stored_landmarks(peaks(song)) for song in songs]), np.random.default_rng(0)
    for slot, song in enumerate(songs):
        for start in rng.integers(len(song) - 9 * RATE, size=4):
            clip = scipy.signal.lfilter([0.2, 0.05], 1, song[start : start + 8 * RATE])
            clip += rng.normal(0, 0.03 * clip.std(), len(clip))
            assert index.search(query_landmarks(peaks(clip)), 10)[0].tolist() == [slot]


def test_a_recording_finds_its_clip(songs):
    index = indexed([stored_landmarks(peaks(song[100_000 : 100_000 + 8 * RATE])) for song in songs])
    for slot, song in enumerate(songs):
        assert index.search(query_landmarks(peaks(song)), 10)[0].tolist() == [slot]


def test_a_thousand_copies_of_a_loop_are_all_found(songs):
    loop = peaks(np.tile(songs[0][: round(3.3 * RATE)], 70))
    slots, scores = indexed([stored_landmarks(loop)] * 1000).search(query_landmarks(loop), 10)
    assert slots.tolist() == list(range(1000))
    assert len(set(scores)) == 1


def test_no_peaks_and_no_tracks_find_nothing():
    some = np.arange(0, 2**32, 2**28, dtype=np.uint32)
    assert not len(indexed([stored_landmarks(b""), some]).search(query_landmarks(b""), 5)[0])
    assert not len(LandmarkIndex.from_arrays(LandmarkIndex().to_arrays()).search(some, 5)[0])


def counted(query, track):
    votes = defaultdict(set)
    for ours in query.tolist():
        for theirs in track[track // 64 == ours // 64].tolist():
            for slack in (0, 1):
                votes[(theirs - ours + slack) % 64].add(ours // 64)
    return max(map(len, votes.values()), default=0)


@pytest.mark.parametrize("seed", range(3))
def test_scores_are_votes_whatever_was_added_removed_or_saved(seed, monkeypatch):
    monkeypatch.setattr(module, "_MAX_POSTINGS", 900)
    rng = np.random.default_rng(seed)
    hashes = np.append(rng.integers(2**26, size=28), [0, 2**26 - 1])

    def draw(count):
        return np.unique(rng.choice(hashes, count) * 64 + rng.integers(64, size=count)).astype(np.uint32)

    index, tracks, slot = LandmarkIndex(), {}, 0
    for _ in range(25):
        added = {slot + at: draw(rng.integers(70)) for at in range(rng.choice([1, 1, 3, 40]))}
        index.add(np.array(list(added)), list(added.values()))
        tracks, slot = tracks | added, slot + len(added) + 1
        removed = rng.integers(slot, size=slot // 8)
        index.remove(removed)
        tracks = {key: track for key, track in tracks.items() if key not in removed}
        index = LandmarkIndex.from_arrays(index.to_arrays())

        query = draw(40)
        votes = {key: counted(query, track) for key, track in tracks.items()}
        floor = min(sorted(votes.values(), reverse=True)[:20], default=0)
        slots, scores = index.search(query, 20)
        assert dict(zip(slots, scores, strict=True)) == {
            key: count for key, count in votes.items() if count >= max(floor, MIN_VOTES)
        }
        assert (np.diff(scores) <= 0).all()
    assert len(slots)


def test_a_hash_that_is_too_common_does_not_vote():
    rare = np.arange(1, 6, dtype=np.uint32) * 64
    common = np.arange(64, dtype=np.uint32)
    index = indexed([common] * 1100 + [np.append(common, rare)])
    assert [found.tolist() for found in index.search(np.append(common, rare), 5)] == [[1100], [5]]
