"""Messy collections of synthetic songs: copies, edits, clips, shared intros and mixes, in any order."""

import random
from dataclasses import replace

import numpy as np
import pytest
from encoding import encode

import samesong
from samesong import Track
from samesong.catalog.changes import Audio, Put
from samesong.dedup import linking
from samesong.ingest.extraction import extract
from samesong.matching.search import Searcher
from samesong.research.synthesis import RATE, perform, write_wav

# Synthetic performances, 48 s each, whose sections all differ.
PLAYED = {
    "a": {"song": 11},
    "a-cover": {"song": 11, "band": 1, "semitones": 3, "tempo": 1.05},
    "b": {"song": 12},
    "b-cover": {"song": 12, "band": 2, "semitones": -2},
    "c": {"song": 13},
    "intro": {"song": 14},
}
# Each file, as the seconds that it takes from them. This is the oracle for what deleting it would lose.
FILES = {
    "a": [("a", 0, 48)],
    "a.mp3": [("a", 0, 48)],
    "a-late": [("a", 6, 48)],
    "a-early": [("a", 0, 41)],
    "a-edit": [("a", 0, 12), ("a", 26, 48)],
    "a-clip": [("a", 25, 34)],
    "a-cover": [("a-cover", 0, 45)],
    "b": [("b", 0, 48)],
    "b.mp3": [("b", 0, 48)],
    "b-middle": [("b", 5, 43)],
    "b-cover": [("b-cover", 0, 48)],
    "c": [("c", 0, 48)],
    "intro": [("intro", 0, 20)],
    "intro+a": [("intro", 0, 20), ("a", 0, 48)],
    "intro+c": [("intro", 0, 20), ("c", 0, 48)],
    "b+c": [("b", 0, 48), ("c", 0, 48)],
    "mix": [("c", 5, 35), ("b", 10, 40), ("a", 15, 45)],
}


@pytest.fixture(scope="module")
def played():
    return {name: perform(**how) for name, how in PLAYED.items()}


@pytest.fixture(scope="module")
def files(played, tmp_path_factory):
    folder, paths = tmp_path_factory.mktemp("collection"), {}
    for name, parts in FILES.items():
        samples = np.concatenate([played[song][start * RATE : end * RATE] for song, start, end in parts])
        lossy = name.endswith(".mp3")
        paths[name] = (
            encode(folder / name, samples, RATE, "mp3")
            if lossy
            else write_wav(folder / f"{name}.wav", samples)
        )
    return paths


@pytest.fixture(scope="module")
def puts(files):
    return {name: Put(Track(name, name), audio=Audio(name, extract(path))) for name, path in files.items()}


def music(name):
    return {(song, second) for song, start, end in FILES[name] for second in range(start, end)}


def grouped(folder, *batches):
    with samesong.Catalog(folder) as catalog:
        for batch in batches:
            catalog.store.write(batch)
            groups = catalog.dedup()
    return {(one.kind, frozenset(one.tracks), one.kind == "recording" and one.keep) for one in groups}


def copies(put, count, prefix=""):
    return [replace(put, track=Track(f"{prefix}{put.id} {number:03}", put.id)) for number in range(count)]


@pytest.mark.parametrize("seed", range(8))
def test_deleting_all_but_keep_loses_no_music_and_order_changes_no_group(puts, seed, tmp_path):
    rng = random.Random(seed)
    names = rng.sample(sorted(FILES), rng.randint(8, len(FILES)))
    groups = grouped(tmp_path / "at-once", [puts[name] for name in names])
    recordings = [(tracks, keep) for kind, tracks, keep in groups if kind == "recording"]
    for tracks, keep in recordings:
        assert all(music(name) <= music(keep) for name in tracks)
        assert len({frozenset(song for song, _ in music(name)) for name in tracks}) == 1
    for name in {"a", "b"} & set(names):
        same = {
            other for other in names if other.startswith((f"{name}.", "a-late", "a-early", "a-edit", "b-mid"))
        }
        same = {other for other in same if other[0] == name}
        assert not same or ({name} | same, name) in recordings
    rng.shuffle(names)
    arrivals = [[puts[name] for name in names[at : at + 3]] for at in range(0, len(names), 3)]
    assert grouped(tmp_path / "in-turn", *arrivals) == groups


def test_songs_that_share_an_intro_share_no_group_and_only_the_intro_aligns(puts, files, tmp_path):
    assert grouped(tmp_path, [puts[name] for name in ("intro", "intro+a", "intro+c")]) == set()
    match = samesong.compare(files["intro+a"], files["intro+c"])
    [segment] = match.segments
    assert (match.verdict, segment.same_recording) == ("none", True)
    assert (segment.query_start, segment.query_end) == pytest.approx((0, 20), abs=1.5)


def test_a_cover_behind_a_shared_intro_is_still_a_cover(played, files, tmp_path):
    other = write_wav(tmp_path / "a.wav", np.concatenate([played["intro"][: 20 * RATE], played["a-cover"]]))
    match = samesong.compare(files["intro+a"], other)
    assert (match.verdict, match.semitones) == ("cover", 3)
    assert [(one.same_recording, one.query_start > 19) for one in match.segments] == [
        (True, False),
        (False, True),
    ]


def test_an_excerpt_in_a_mix_is_the_master_and_not_a_cover(played, tmp_path):
    master = np.concatenate([played["a"], played["intro"]])
    mix = np.concatenate([played["c"], master[10 * RATE : 45 * RATE], played["b"]])
    match = samesong.compare(write_wav(tmp_path / "mix.wav", mix), write_wav(tmp_path / "master.wav", master))
    [segment] = match.segments
    assert (match.verdict, match.semitones, segment.same_recording) == ("duplicate", 0, True)
    assert (segment.match_start, segment.match_end) == pytest.approx((10, 45), abs=1.5)


def test_an_album_image_is_no_copy_of_its_songs_and_is_said_to_hold_them(puts, empty):
    empty.store.write([puts[name] for name in ("b", "b+c")] + [Put(Track("text", title="Words"))])
    assert empty.dedup() == []
    assert [(one.kind, one.tracks) for one in empty.notices()] == [("inside", ("b+c", "b")), ("unheard", ())]


def test_a_clip_finds_its_recording_where_the_segments_do_not(puts, empty, monkeypatch):
    monkeypatch.setattr("samesong.matching.shortlist.ShortlistQuery._funnel", lambda *_: [])
    empty.store.write([puts[name] for name in ("a", "b", "c", "a-clip")])
    [match] = empty.query(id="a-clip").matches
    offset = match.segments[0].match_start - match.segments[0].query_start
    assert (match.id, match.verdict, match.semitones, round(offset)) == ("a", "duplicate", 0, 25)


def test_titles_tell_a_clean_edit_that_the_audio_hardly_does(files, empty):
    titles = {"a": "Blue Road (Explicit)", "a.mp3": "Blue Road [Clean]", "b": "Ann - Clean", "b.mp3": "Clean"}
    empty.add([Track(id, str(files[id]), title) for id, title in titles.items()], jobs=1)
    assert [(one.kind, set(one.tracks)) for one in empty.dedup()] == [
        ("recording", {"b", "b.mp3"}),
        ("work", {"a", "a.mp3"}),
    ]


def test_copies_crowd_out_neither_each_other_nor_a_cover(puts, empty, monkeypatch):
    monkeypatch.setattr(linking, "DEDUP_BREADTH", 12)
    empty.store.write([puts["a"]])
    empty.dedup()
    empty.store.write([*copies(puts["a"], 70), *copies(puts["a-cover"], 70), puts["c"]])

    def verdicts(top):
        searcher = Searcher(empty.store, empty.searcher().shards, 12)
        monkeypatch.setattr(empty, "searcher", lambda *_: searcher)
        return [match.verdict for match in empty.query(id="a", top=top).matches]

    for _ in ("before dedup", "after it"):
        assert verdicts(200) == ["duplicate"] * 70 + ["cover"] * 70
        assert verdicts(2) == ["duplicate", "cover"]
        assert [len(group.tracks) for group in empty.dedup()] == [71, 70, 141]
    assert sum(len(empty.links(id)) for id in empty.ids()) / 2 < 141 * 3 * linking.COPIES_PER_RECORDING
