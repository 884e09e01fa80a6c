"""What `add` reads in a folder, and what it says of the rest. The songs are synthetic."""

import shutil
from pathlib import Path

import pytest

from samesong import Layout
from samesong.ingest.clutter import clutter_kind
from samesong.ingest.sources import read_sources

MUSIC = [".38 Special/1.wav", "...And Then/...Now.wav", "ZZ/Recycler/1.wav", "Trash/1.wav", "Snapshot/1.wav"]
CLUTTER = {
    "#recycle/a.wav": "recycle bin",
    "$RECYCLE.BIN/S-1-5-21/$R1.wav": "recycle bin",
    ".Trash-1000/files/a.wav": "recycle bin",
    "RECYCLER/S-1-5-21-7/Dc1.wav": "recycle bin",
    ".local/share/Trash/files/a.wav": "recycle bin",
    "#snapshot/monday/a.wav": "snapshot",
    ".git/annex/a.wav": "version control",
    "Trash/@eaDir/a.wav": "system files",
    "Trash/._1.wav": "system files",
}


@pytest.fixture
def root(songs, tmp_path):
    for path in (tmp_path / "music" / name for name in (*MUSIC, *CLUTTER)):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(songs["one"], path)
    for name in ("Trash/1.lrc", "cover.jpg", "notes.txt", "album.cue"):
        (tmp_path / "music" / name).write_text("some words")
    return tmp_path / "music"


def test_only_known_clutter_is_passed_over_and_each_piece_is_told(root):
    skipped = []
    tracks = list(read_sources([root], Layout(on_skip=skipped.append)))
    assert {track.id for track in tracks} == {str(root / name) for name in MUSIC}
    for name, reason in {**CLUTTER, "cover.jpg": "not audio", "album.cue": "playlist"}.items():
        assert [one.reason for one in skipped if (root / name).is_relative_to(one.path)] == [reason]
    assert len(skipped) == len(CLUTTER) + 3
    places = {name: [Path("/m", name), *Path("/m", name).parents] for name in (*MUSIC, *CLUTTER)}
    assert {name for name, paths in places.items() if any(map(clutter_kind, paths))} == CLUTTER.keys()


def test_clutter_that_is_named_is_read(root):
    assert [track.id for track in read_sources([root / "#recycle"])] == [str(root / "#recycle/a.wav")]


def test_add_ends_with_a_count_of_what_it_skipped(root, cli, caplog):
    first, *rest = cli("add", root, "--jobs", 1).splitlines()
    assert (first, rest[0]) == ("5 added", "2 skipped, not audio: cover.jpg, notes.txt")
    assert [line.partition(":")[0] for line in rest[1:3]] == ["1 skipped, playlist", "5 skipped, recycle bin"]
    assert (len(cli("add", root, "--json")), rest[0] in cli.errors) == (5, True)
    list(read_sources([root]))
    assert caplog.messages == rest
