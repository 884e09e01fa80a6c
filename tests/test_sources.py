import gzip
import os
import shutil

import pytest

from samesong import AddResult, Layout, Track
from samesong.ingest.sources import read_sources

CLEAN = 'id,title,artist,year,work\n007,"Señor, NA",None,1999,w1\n8,1999,,,w2\n'
TRACKS = [Track("007", title="Señor, NA", artist="None", year=1999), Track("8", title="1999")]
JSON = """{"id": "007", "title": "Señor, NA", "artist": ["None"], "year": 1999.0}

{"id": 8, "title": 1999, "year": null}"""


def read(tmp_path, content, name="m.csv", **layout):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(read_sources([tmp_path / name], Layout(**layout)))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (CLEAN, "m.csv"),
        (CLEAN.encode("utf-8-sig"), "M.CSV"),
        (CLEAN.replace("\n", "\r\n").encode("utf-16"), "m.txt"),
        (CLEAN.replace("\n", "\r").rstrip(), "m.csv"),
        (gzip.compress(CLEAN.encode()), "m.csv.gz"),
        ("My songs\n,,,\n\n" + CLEAN + ",,,,\n", "m.csv"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace("r; N", "r, N"), "m.csv"),
        (" ID \tTitle\tARTIST\tYear\n007\tSeñor, NA\tNone\t1999\n8\t1999\n", "m.tsv"),
        (
            'Track URI,Track Name,Artist Name(s),Release Date\n007, "Señor, NA", None,1999-02-03\n8,1999,,',
            "m.csv",
        ),
        (JSON, "m.jsonl"),
    ],
)
def test_manifests_as_people_save_them(content, name, tmp_path):
    assert read(tmp_path, content, name) == TRACKS


def test_other_headers_and_encodings_can_be_named(tmp_path):
    content = CLEAN.replace("title", "Chanson").encode("cp1252")
    assert "--column" in read(tmp_path, content)[0].message
    unnamed = read(tmp_path, content, columns={"title": "chanson"})
    assert ("line 2" in unnamed[0].id, "UTF-8" in unnamed[0].message, unnamed[1]) == (True, True, TRACKS[1])
    assert read(tmp_path, content, columns={"title": "chanson"}, encoding="cp1252") == TRACKS
    assert "not a field" in read(tmp_path, content, columns={"tilte": "x"})[0].message


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("a,Again,", "already given at .*line 2"),
        ("b,Too,many,cells", "4 cells under 3 headers"),
        ("b,Title,soon", "'soon' is not a year"),
        ("b,,1999", "no audio, title or lyrics"),
        ('b,"Half" quoted,', "quotes"),
        ("b," + "x" * 1001, "longer than 1,000"),
        ("b,nul\0,", "NUL"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_read(row, reason, tmp_path):
    import re

    first, bad, last = read(tmp_path, f"id,title,year\na,First,\n{row}\nc,Last,\n")
    assert (first.id, last.id) == ("a", "c")
    assert re.search(reason, bad.message)
    assert "line 3" in bad.id + bad.message


@pytest.mark.parametrize("line", ["[1]", "{oops", '{"title": {"a": 1}}', "[" * 100_000])
def test_a_bad_json_line_is_named(line, tmp_path):
    _, bad, last = read(tmp_path, f'{{"title": "A"}}\n{line}\n{{"title": "B"}}', "m.jsonl")
    assert (bad.outcome, bad.id[-6:], last.title) == ("failed", "line 2", "B")


@pytest.mark.parametrize(
    ("content", "name", "reason"),
    [
        ("", "m.csv", "empty"),
        ("title,Title\n", "m.csv", "two columns"),
        ("x", "m.csv.gz", "cannot read"),
        ("x" * 2_000_000, "m.csv", "longer"),
    ],
    ids=["empty", "ambiguous", "not gzip", "endless line"],
)
def test_an_unreadable_manifest_says_why(content, name, reason, tmp_path):
    (result,) = read(tmp_path, content, name)
    assert reason in result.message


def test_paths_are_relative_to_the_manifest(tmp_path):
    tracks = read(tmp_path, "path\naudio/a.mp3\naudio\\b.mp3\n/abs/c.mp3\ns3://bucket/d.mp3\n")
    paths = [f"{tmp_path}/audio/a.mp3", f"{tmp_path}/audio/b.mp3", "/abs/c.mp3", "s3://bucket/d.mp3"]
    assert [(track.id, track.path) for track in tracks] == list(zip(paths, paths, strict=True))


def test_folders_as_people_have_them(songs, empty, tmp_path):
    root = tmp_path / "music"
    (root / "b").mkdir(parents=True)
    shutil.copy(songs["one"], tmp_path / "outside.wav")
    for name in ("song.wav", "b/song.wav", "b/no suffix", "b/été #1?.wav", os.fsdecode(b"b/caf\xe9 #2?.wav")):
        shutil.copy(songs["one"], root / name)
    for name in ("cover.jpg", "._song.wav", "list.m3u", "broken.mp3"):
        (root / name).write_text("stray")
    (root / "song.lrc").write_bytes("[ar:Me]\r\n[00:01.00]first <00:02.00>line\r\n[Chorus]".encode("utf-16"))
    (root / "b/loop").symlink_to(root)
    (root / "b/up").symlink_to(tmp_path)
    items = list(read_sources([root, root / "song.wav", root / "song.lrc"]))
    assert [item.id for item in items if isinstance(item, AddResult)] == [str(root / "broken.mp3")]
    assert [item.lyrics for item in items if isinstance(item, Track)] == ["first line\n[Chorus]", *[None] * 4]
    assert [result.outcome for result in empty.add(root, jobs=1)].count("added") == 5
