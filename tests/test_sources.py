import gzip
import os
import plistlib
import re
import shutil
import sqlite3
import subprocess
import sys
import unicodedata
from contextlib import closing
from pathlib import Path

import pytest
from encoding import encode

from samesong import AddResult, Catalog, Layout, Track
from samesong._util import paths
from samesong.ingest.sources import read_rows, read_sources
from samesong.research.synthesis import RATE, perform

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
        ("Name,Road trip\nExported,2024-05-01\n\n" + CLEAN, "m.csv"),
        ("sep=;\n" + CLEAN.replace(",", ";").replace("r; N", "r, N"), "m.csv"),
        (" ID \tTitle\tARTIST\tYear\n007\tSeñor, NA\tNone\t1999\n8\t1999\n", "m.tsv"),
        (
            'Track URI,Track Name,Artist Name(s),Release Date\n007, "Señor, NA", None,1999-02-03\n8,1999,,',
            "m.csv",
        ),
        (JSON, "m.jsonl"),
        (unicodedata.normalize("NFD", CLEAN).replace(" ", "\u00a0"), "m.csv"),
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
        ("b,Title,12/05/99", "'12/05/99' is not a year"),
        ("b,,1999", "no audio, title or lyrics"),
        ('b,"Half" quoted,', "quotes"),
        ("b," + "x" * 1001, "longer than 1,000"),
        ("b,nul\0,", "NUL"),
    ],
)
def test_a_bad_row_is_named_and_the_rest_are_read(row, reason, tmp_path):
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
        ("id,title\n,\n", "m.csv", "no rows"),
        ('[\n  {"title": "A"}\n]', "m.json", "JSON array"),
        ("x", "m.csv.gz", "cannot read"),
        ("x" * 2_000_000, "m.csv", "longer"),
    ],
    ids=["empty", "ambiguous", "no rows", "array", "not gzip", "endless line"],
)
def test_an_unreadable_manifest_says_why(content, name, reason, tmp_path):
    (result,) = read(tmp_path, content, name)
    assert reason in result.message


def test_paths_are_relative_to_the_manifest(tmp_path):
    tracks = read(tmp_path, "path\naudio/a.mp3\naudio\\b.mp3\n/abs/c.mp3\ns3://bucket/d.mp3\n")
    meant = [f"{tmp_path}/audio/a.mp3", f"{tmp_path}/audio/b.mp3", "/abs/c.mp3", "s3://bucket/d.mp3"]
    assert [(track.id, track.path) for track in tracks] == list(zip(meant, meant, strict=True))


def test_an_exportify_playlist(tmp_path):
    content = (
        '"Track URI","Track Name","Artist URI(s)","Artist Name(s)","Album URI","Album Name",'
        '"Album Artist Name(s)","Album Release Date","Track Duration (ms)","ISRC","Added At"\n'
        '"spotify:track:0aB","The ""Moon"" - Live","spotify:artist:1, spotify:artist:2","Ann Lee, Bo",'
        '"spotify:album:3","Nights","Various","1987-06","201000","QZ0000000001","2020-01-02T03:04:05Z"\n'
    )
    assert read(tmp_path, content) == [
        Track(
            "spotify:track:0aB",
            None,
            'The "Moon" - Live',
            "Ann Lee, Bo",
            isrc="QZ0000000001",
            year=1987,
            album="Nights",
        )
    ]


def test_an_itunes_playlist(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "_VOLUMES", tmp_path / "Volumes")
    (tmp_path / "Volumes").mkdir()
    (tmp_path / "Volumes/Macintosh HD").symlink_to("/")
    rows = [
        ("Name", "Artist", "Album", "Work", "Year", "Location"),
        ('"Moon" (Live)', '"Odd Al" Jones', "", "", "1977", "Macintosh HD:Users:ann:AC/DC:01 Moon.m4a"),
        ('"Til Dawn', "Zoë", "", "", "", "/Users/ann/dawn.mp3"),
        ("River", "Bo", 'The 12"', "", "", "file://localhost/Users/ann/My%20River.mp3"),
        ("Rain", "", "", "", "", "Macintosh HD/Users/ann/rain.m4p"),
        ("Snow", "", "", "", "", "Backup/Music/snow.mp3"),
        ("In the cloud", "", "", "", "", ""),
        ("Elsewhere", "", "", "", "", "C:\\Users\\ann\\a.mp3"),
    ]
    *tracks, windows = read(tmp_path, "\r".join(map("\t".join, rows)).encode("utf-16"), "Playlist.txt")
    assert [(track.title, track.artist, track.path) for track in tracks] == [
        ('"Moon" (Live)', '"Odd Al" Jones', "/Users/ann/AC:DC/01 Moon.m4a"),
        ('"Til Dawn', "Zoë", "/Users/ann/dawn.mp3"),
        ("River", "Bo", "/Users/ann/My River.mp3"),
        ("Rain", None, "/Users/ann/rain.m4p"),
        ("Snow", None, f"{tmp_path}/Volumes/Backup/Music/snow.mp3"),
        ("In the cloud", None, None),
    ]
    assert windows.title == "Elsewhere" and "path on Windows" in windows.reason


@pytest.mark.parametrize(
    "header",
    [
        "Track-Name;Künstlername(n);Veröffentlichungsdatum des Albums",
        "Nom du titre;Nom(s) de l'artiste;Date de sortie de l'album",
        "Titelname;Interpret;Jahr",
        "Nombre;Artista;An\u0303o",
        "名前;アーティスト;年",
    ],
)
def test_translated_headers(header, tmp_path, caplog):
    (track,) = read(tmp_path, f"{header}\nBlue Road;Ann Lee;1999-04-22\n")
    assert (track.title, track.artist, track.year, caplog.messages) == ("Blue Road", "Ann Lee", 1999, [])


@pytest.mark.parametrize(
    "content", ["title,Sänger,\nA,Bo\n", '{"title": "A"}\n{"title": "B", "Sänger": "Bo"}']
)
def test_unread_columns_are_named(content, tmp_path, caplog):
    read(tmp_path, content)
    (message,) = caplog.messages
    assert "not read: 'Sänger' (" in message


@pytest.mark.parametrize(
    ("content", "titles", "named"),
    [
        ("Name,Road trip\nTitle,Album\nA,B\n", ["A"], "Name,Road trip"),
        ("Name,Road trip,,\n\nTitle,Mood\nA,B\n", ["A"], "Name,Road trip"),
        ("Title,Album\nA,B\nName,Artist\nC,D\n", ["A", "Name", "C"], None),
        ("Title,Mood,Stars\nA,B,1\nSong,Artist,2\n", ["A", "Song"], None),
        ("Title\nA\nTitle\n", ["A", "Title"], None),
        ("Title,Mood\nA,B\nName,Artist\nC,D\n", ["C"], "line 2 ('A,B')"),
    ],
)
def test_no_line_is_dropped_in_silence_for_a_header(content, titles, named, tmp_path, caplog):
    assert [track.title for track in read(tmp_path, content)] == titles
    assert named in caplog.text if named else "taken for the header" not in caplog.text


def test_a_players_song_without_its_file_is_added_by_its_text_but_loses_no_audio(songs, empty, tmp_path):
    song = tmp_path / "a.wav"
    (tmp_path / "p.txt").write_text(f"Name\tLocation\rBlue Road\tMacintosh HD{song}\r")

    def add():
        (result,) = empty.add(tmp_path / "p.txt", jobs=1)
        return result.outcome, "No such file" in (result.message or ""), empty.summary().with_audio

    assert [add(), add()] == [("added", True, 0), ("unchanged", True, 0)]
    shutil.copy(songs["one"], song)
    assert add() == ("updated", False, 1)
    song.unlink()
    assert add() == ("failed", True, 1)


def test_an_m3u_playlist(empty, tmp_path):
    encode(tmp_path / "é b.mp3", perform(1, form="A"), RATE, "mp3", tags={"title": "Tagged"})
    lines = [
        "#EXTM3U",
        '#EXTINF:8 group="a,b",Ann Lee\xa0- Shown',
        "é b.mp3",
        "",
        "%C3%A9%20b.mp3",
        "gone.mp3",
    ]
    (tmp_path / "l.m3u").write_bytes("\r\n".join(lines).encode("latin-1"))
    good, bad = empty.add(tmp_path / "l.m3u", tmp_path / "é b.mp3", layout=Layout("latin-1"), jobs=1)
    assert empty.info(good.id).track == Track(good.id, str(tmp_path / "é b.mp3"), "Tagged", "Ann Lee")
    assert re.search("No such file.*line 6", bad.message)


def test_an_itunes_library(songs, tmp_path):
    here = {"Name": "R & B", "Artist": "Zoë", "Year": 1977, "Location": songs["one"].as_uri()}
    library = {"Tracks": {"7": here, "9": {"Name": "In the cloud"}, "11": {}}, "Playlists": []}
    song, cloud, blank = read(tmp_path, plistlib.dumps(library, sort_keys=False), "Library.xml")
    assert song == Track(str(songs["one"]), str(songs["one"]), "R & B", "Zoë", year=1977)
    assert (cloud.title, cloud.path, "track 3" in blank.message) == ("In the cloud", None, True)


@pytest.mark.parametrize(
    ("content", "name", "kind"),
    [
        ("[playlist]\nFile1=a.mp3", "l.pls", "PLS"),
        ("<playlist/>", "l.xspf", "XSPF"),
        ('FILE "a.wav" WAVE', "l.CUE", "cue sheet"),
        ("<DJ_PLAYLISTS/>", "l.xml", "rekordbox"),
        ('<e:NewReleaseMessage xmlns:e="urn:ern"/>', "l.xml", "DDEX"),
        ("<album/>", "l.xml", "root <album>"),
        ("<plist><dict><key>Tracks", "l.xml", "XML cannot be read"),
        ("#EXTM3U\n#EXT-X-VERSION:3\na.ts", "l.m3u8", "HLS"),
        ("#EXTM3U", "l.m3u", "empty"),
    ],
)
def test_other_lists_are_named_for_what_they_are(content, name, kind, tmp_path):
    (result,) = read(tmp_path, content, name)
    assert kind in result.message


@pytest.mark.parametrize("encoding", ["latin-1", "mac_roman", "cp850", "utf-16-le", "utf-32"])
def test_any_codec_of_python_can_be_named(encoding, tmp_path):
    assert read(tmp_path, CLEAN.encode(encoding), encoding=encoding) == TRACKS


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_what_is_no_text_encoding_is_wrong_usage(encoding, cli):
    cli("add", "m.csv", "--encoding", encoding, status=2)
    assert "not a text encoding" in cli.errors


def test_a_spreadsheets_tab_separated_quotes_are_still_quotes(tmp_path):
    content = 'title\tlyrics\n"Moon, ""blue"""\t"la\n""li""\tlo"\nNext\t\n'
    assert [(track.title, track.lyrics) for track in read(tmp_path, content, "m.txt")] == [
        ('Moon, "blue"', 'la\n"li"\tlo'),
        ("Next", None),
    ]


def test_works_that_look_the_same_are_one(tmp_path):
    (tmp_path / "m.csv").write_text("title,work\nA,Café Noir\nB,Cafe\u0301\u00a0Noir\n", "utf-8")
    assert {work for _, work in read_rows(tmp_path / "m.csv", Layout())} == {"Café Noir"}


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("gone.mp3", "No such file"),
        ("m.csv", "not audio"),
        ("file://[x/a", "not on this"),
        ("file:///%00", "NUL"),
    ],
)
def test_a_file_that_cannot_be_used_is_named_with_its_row(path, reason, empty, tmp_path):
    (tmp_path / "m.csv").write_text(f"id,path,title\na,,A\nb,{path},B\n")
    good, bad = empty.add(tmp_path / "m.csv", jobs=1)
    assert (good.outcome, bad.outcome) == ("added", "failed")
    assert re.search(f"{reason}.*m.csv, line 3", bad.message)


def test_folders_as_people_have_them(songs, empty, tmp_path):
    root = tmp_path / "music"
    (root / "b").mkdir(parents=True)
    shutil.copy(songs["one"], tmp_path / "outside.wav")
    for name in (
        "song.wav",
        "b/song.wav",
        "b/" + "n" * 255,
        "b/été #1?.wav",
        os.fsdecode(b"b/caf\xe9 #2?.wav"),
    ):
        shutil.copy(songs["one"], root / name)
    for name in ("cover.jpg", "._song.wav", "list.m3u", "broken.mp3"):
        (root / name).write_text("stray")
    (root / "song.lrc").write_bytes(
        "[ar:Me] \r\n[00:01.00] first <00:02.00>line \r\n[Chorus]".encode("utf-16")
    )
    (root / "b/loop").symlink_to(root)
    (root / "b/up").symlink_to(tmp_path)
    items = list(read_sources([root, root / "song.wav", root / "song.lrc"]))
    assert [item.id for item in items if isinstance(item, AddResult)] == [str(root / "broken.mp3")]
    assert [item.lyrics for item in items if isinstance(item, Track)] == ["first line\n[Chorus]", *[None] * 4]
    assert [result.outcome for result in empty.add(root, jobs=1)].count("added") == 5


def test_songs_named_like_headers_are_songs(tmp_path):
    tracks = read(tmp_path, "Name,Album\nTitle,Title\nPath,Cult\nSong,\n")
    assert [track.title for track in tracks] == ["Title", "Path", "Song"]


def test_json_lines_must_name_a_mapped_column_somewhere(tmp_path):
    content = '{"title": "A"}\n{"title": "B", "Singer": "Bo"}\n'
    assert [one.artist for one in read(tmp_path, content, "m.jsonl", columns={"artist": "singer"})] == [
        None,
        "Bo",
    ]
    (result,) = read(tmp_path, content, "m.jsonl", columns={"artist": "Sänger"})
    assert result.message == "no line names 'Sänger'"


def test_years_as_people_write_them(tmp_path):
    years = dict.fromkeys(["Unknown", "n/a", "None", "?", "1990s", "80's"])
    years |= dict.fromkeys(
        ["1971", "1971.0", "c. 1971", "3 May 1971", "03/05/1971", "1971-05-03T10:00"], 1971
    )
    tracks = read(tmp_path, "title,year\n" + "".join(f"{text},{text}\n" for text in years))
    assert {track.title: track.year for track in tracks} == years


def test_a_row_with_no_id_keeps_its_own_wherever_it_stands(tmp_path):
    def ids(*rows):
        tracks = read(tmp_path, "\n".join(["title,artist,composer,work", *rows]))
        return [track.id for track in tracks]

    road, again, other = ids("Road,Ann,,w1", "Road,Ann,,w1", "Road,Ann,Cy,w2")
    assert re.fullmatch(r".*m\.csv:Ann - Road#[0-9a-f]{8}", road) and again == f"{road}-2"
    assert ids("New,Di", "Road,Ann,Cy", "Road,Ann", "Road,Ann")[1:] == [other, road, again]


def test_a_text_manifest_is_not_the_lyrics_of_its_namesake(tmp_path):
    files = [tmp_path / "Library.txt", tmp_path / "Library.csv"]
    for file in files:
        file.write_text(f"title\n{file.name}\n")
    assert [track.title for track in read_sources(files)] == ["Library.txt", "Library.csv"]


def test_adding_again_loses_no_tags_or_lyrics(empty, tmp_path, cli):
    song = encode(tmp_path / "a.mp3", perform(1), RATE, "mp3", tags={"title": "Tagged", "artist": "Ann"})
    words = "café au lait in the morning, down by the copper river where the lanterns burn all night"
    (tmp_path / "a.txt").write_bytes(words.encode("cp1252"))
    (tmp_path / "p.csv").write_text(f"location,title\n{song.as_uri()},Listed\n")
    empty.add(song, layout=Layout("cp1252"))
    assert [result.outcome for result in empty.add(song)] == ["unchanged", "failed"]
    assert [result.outcome for result in empty.add(tmp_path / "p.csv")] == ["updated", "failed"]
    assert empty.info(str(song)).track == Track(str(song), str(song), "Listed", "Ann", lyrics=words)
    assert [track.artist for track, _ in read_rows(tmp_path / "p.csv", Layout())] == [None]
    (result,) = cli("query", song, "--encoding", "cp1252", "--catalog", tmp_path / "empty", "--json")
    assert result["matches"][0]["evidence"]["lyrics"] == pytest.approx(1)
    moved = song.rename(tmp_path / "b.mp3")
    (tmp_path / "a.txt").rename(tmp_path / "b.txt")
    empty.add(moved)
    assert empty.info(str(moved)).track.lyrics == words


@pytest.mark.parametrize("route", ["folder", "wildcard", "symlink", "hard link", "manifest"])
def test_open_databases_keep_their_locks(route, tmp_path):
    folder, links = tmp_path / "music", tmp_path / "links"
    links.mkdir()
    with (
        Catalog(f"sqlite:///{folder}/other.db") as catalog,
        closing(sqlite3.connect(folder / "scores.sqlite")) as journal,
    ):
        journal.executescript("PRAGMA journal_mode=WAL; CREATE TABLE parts (data)")
        catalog.add(Track("a", title="First"))
        files = sorted(folder.iterdir())
        for at, file in enumerate(files):
            if route == "symlink" or (route == "hard link" and "other" in file.name):
                (Path.symlink_to if route == "symlink" else Path.hardlink_to)(links / f"{at}.wav", file)
        (tmp_path / "m.csv").write_text("\n".join(["path", *map(str, files)]))
        results = catalog.add(
            {"folder": folder, "wildcard": files, "manifest": tmp_path / "m.csv"}.get(route, links)
        )
        assert {result.outcome for result in results} == {"failed"}
        # A process that finds a database unlocked deletes its log on leaving.
        visit = "import sqlite3, sys\nfor name in sys.argv[1:]:\n"
        visit += " db = sqlite3.connect(name); db.execute('PRAGMA schema_version').fetchall(); db.close()"
        subprocess.run(
            [sys.executable, "-c", visit, folder / "other.db", folder / "scores.sqlite"], check=True
        )
        assert (len(files), sorted(folder.iterdir())) == (6, files)
