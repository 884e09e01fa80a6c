"""Each limit of the library: at it the work is done, and past it refused, in a process with capped memory."""

import gzip
import json
import re
import sqlite3
import struct
import subprocess
import sys
import wave
from contextlib import closing
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from encoding import encode

from samesong import Catalog, CatalogError
from samesong.catalog import database
from samesong.report import entries, packing
from samesong.report.recordings import fetch
from samesong.research.baselines.traces import MAX_FRAMES
from samesong.research.synthesis import perform, write_wav

PAGE = Path(__file__).parents[1] / "docs" / "limits.md"
# Stacks and buffers count, and grow with the cores, so the child keeps to two.
CAPPED = """
import os, resource, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv.pop(1)) << 20,) * 2)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")


def capped(megabytes, script, *arguments):
    command = [sys.executable, "-c", CAPPED + script, str(megabytes), *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture
def cli(tmp_path):
    def call(megabytes, *arguments):
        script = "from samesong.cli import main; main()"
        done = capped(megabytes, script, *arguments, "--catalog", tmp_path / "catalog", "--json")
        assert "Traceback" not in done.stderr
        call.errors = done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return call


def check(results, expected):
    """`expected` holds None for each input that is added, and the reason for each that fails."""
    assert [result["outcome"] for result in results] == ["failed" if one else "added" for one in expected]
    for result, reason in zip(results, expected, strict=True):
        assert (reason or "") in (result["message"] or "")


def test_the_cap_holds():
    assert "MemoryError" in capped(512, "bytearray(600 << 20)").stderr


def test_fields(cli, tmp_path):
    random = np.random.default_rng(0)

    def text(size):
        return "a" + "".join(random.choice(list("abcdefghilmnorstu  "), size - 2)) + "a"

    sizes = {"title": 1000, "artist": 1000, "composer": 1000, "isrc": 64, "lyrics": 100_000}
    full = {name: text(size) for name, size in sizes.items()}
    rows = [full | {"id": "é" * 1000, "year": 9999}, full | {"id": "twin"}]
    rows += [full | {name: full[name] + "a"} for name in sizes]
    rows += [
        full | {"id": "é" * 1000 + "a"},
        {"id": "p", "path": "/" + "p" * 4095},
        {"id": "q", "path": "/" + "q" * 4096},
    ]
    (tmp_path / "m.jsonl").write_text("\n".join(map(json.dumps, rows)))
    past = [f"{name} field is longer than {size:,}" for name, size in sizes.items()]
    reasons = [None, None, *past, "2,000 bytes", "cannot read the file", "longer than 4,096"]
    check(cli(512, "add", tmp_path / "m.jsonl"), reasons)
    (result,) = cli(1024, "query", "--id", "twin", "--top", 10_000)
    assert [match["evidence"]["lyrics"] for match in result["matches"]] == [1]
    assert not cli(512, "query", "--id", "twin", "--top", 10_001)
    assert "10,000" in cli.errors


def test_text_files(cli, tmp_path):
    def bomb(unit):
        """A GiB of text, in members that are compressed once."""
        return gzip.compress(b"title\n") + gzip.compress(unit * ((1 << 20) // len(unit))) * 1024

    files = {
        "line.csv": (b"title,note\r\nA," + b"x" * 999_998 + b"\r\n", None),
        "longer.csv": (b"title,note\r\nA," + b"x" * 999_999 + b"\r\n", "line 2 is longer than 1,000,000"),
        "cells.csv": (b"title\nA" + b"," * 999_999, None),
        "quote.csv": (b'title\n"' + b"la la\n" * 166_667, "quotes are not balanced"),
        "late.csv": (b"My songs\n" * 19 + b"title\nA", None),
        "later.csv": (b"My songs\n" * 20 + b"title\nA", "first 20 lines"),
        "deep.jsonl": (b'{"a":' * 199_000, "nested too deeply"),
        "digits.jsonl": (b'{"title": "A", "n": ' + b"9" * 999_000 + b"}", None),
        "mib.csv.gz": (gzip.compress(b"title\nA".ljust(1 << 20, b"\n")), None),
        "more.csv.gz": (gzip.compress(b"title\nA".ljust((1 << 20) + 1, b"\n")), "100 times"),
        "rows.csv.gz": (bomb(b"A\n"), "100 times"),
        "line.csv.gz": (bomb(b"A"), "100 times"),
    }
    for name, (content, _) in files.items():
        (tmp_path / name).write_bytes(content)
    with (tmp_path / "vast.csv").open("wb") as sparse:
        sparse.truncate(8 << 30)
    results = cli(512, "add", *(tmp_path / name for name in (*files, "vast.csv")))
    check(results, [*(reason for _, reason in files.values()), "line 1 is longer"])


def test_short_audio_large_tags_and_false_headers(cli, tmp_path):
    song = perform(1, form="AB")
    mp3 = encode(tmp_path / "a", song, 16000, "mp3", options={"id3v2_version": "0"}).read_bytes()
    flac = encode(tmp_path / "a", song, 16000, "flac").read_bytes()

    def tagged(name, frame, body, padding=0):
        size = len(body) + padding
        with (tmp_path / name).open("wb") as file:
            file.write(b"ID3\3\0\0" + bytes((size + 10) >> shift & 127 for shift in (21, 14, 7, 0)))
            file.write(frame + struct.pack(">IH", size, 0) + body)
            file.seek(padding, 1)
            file.write(mp3)
        return tmp_path / name

    def claiming(name, seconds):
        (tmp_path / name).write_bytes(flac[:22] + struct.pack(">I", seconds * 16000) + flac[26:])
        return tmp_path / name

    def with_lyrics(name, size):
        (tmp_path / f"{name}.txt").write_text("la\n" * 33_333 + "l" * (size - 99_999))
        return tagged(f"{name}.mp3", b"TIT2", b"\0A")

    files = {
        write_wav(tmp_path / "5s", song[16000:96000]): None,
        write_wav(tmp_path / "less", song[16000:95000]): "too short",
        write_wav(tmp_path / "3s of sound", np.pad(song[16000:64000], 80000)): None,
        write_wav(tmp_path / "1s of sound", np.pad(song[16000:32000], 80000)): "silent",
        tagged("art", b"APIC", b"\0image/jpeg\0\3\0\xff\xd8\xff\xe0", 100 << 20): None,
        tagged("title", b"TIT2", b"\0" + b"x" * (10 << 20)): None,
        claiming("claims 4 h", 4 * 3600): None,
        claiming("claims 70 h", 70 * 3600): "limit of 4 hours",
        with_lyrics("words", 100_000): None,
        with_lyrics("more", 100_001): None,
    }
    results = cli(1536, "add", *files, "--jobs=1")
    check(results, [*files.values(), "longer than 100,000"])
    assert "of 14400 s could be read" in results[6]["message"]
    assert cli(512, "info", tmp_path / "title")[0]["title"] == "x" * 1000


def test_long_audio(cli, tmp_path):
    song = perform(1, rate=2000)
    samples = (song / np.abs(song).max() * 100 + 128).astype(np.uint8)
    for name, seconds in (("at", 4 * 3600), ("past", 4 * 3600 + 1)):
        with wave.open(str(tmp_path / name), "wb") as file:
            file.setparams((1, 1, 2000, 0, "NONE", ""))
            file.writeframes(np.resize(samples, seconds * 2000))
    check(cli(2048, "add", tmp_path / "at", tmp_path / "past", "--jobs=1"), [None, "limit of 4 hours"])


def test_audio_that_is_longer_than_its_header_says_is_stopped_at_the_limit(tmp_path):
    flac = encode(tmp_path / "a", perform(1), 16000, "flac").read_bytes()
    (tmp_path / "a").write_bytes(flac[:22] + struct.pack(">I", 6 * 16000) + flac[26:])
    script = """
from samesong.audio import decode
decode.MAX_HOURS = 20 / 3600
for block in decode.Decoder(sys.argv[1], 11025):
    print(len(block))
"""
    done = capped(512, script, tmp_path / "a")
    assert "longer than the limit" in done.stderr
    assert 6 < sum(map(int, done.stdout.split())) / 11025 <= 20


def test_qmax():
    script = """
import numpy, samesong
from samesong.research.baselines.traces import MAX_FRAMES
chroma = numpy.random.default_rng(0).random((MAX_FRAMES + 1, 12))
print(samesong.qmax(chroma[1:], chroma[1:]))
samesong.qmax(chroma, chroma[:100])
"""
    done = capped(1536, script)
    assert float(done.stdout) == MAX_FRAMES - 8  # every frame that starts a stack of 9
    assert f"past the limit of {MAX_FRAMES:,}" in done.stderr


def test_the_published_methods():
    script = """
import numpy as np
from samesong.research.baselines.pairwise import Inputs
from samesong.research.baselines.pairwise import pairwise_methods
from samesong.da_tacos.featureset import Frames
def song(seconds):
    rng = np.random.default_rng(0)
    return Inputs(*(Frames(rng.random((int(seconds * 4), bins), np.float32), 4) for bins in (12, 13)))
for name, most in (("dmax", 4644), ("early-fusion-snf", 1499.75)):
    method = pairwise_methods()[name]
    print(method.against(longest := method.reduce(song(most)), [longest])[0])
    try:
        method.reduce(song(most + 1))
    except Exception as error:
        print(error)
"""
    dmax, frames, fusion, beats = capped(3072, script).stdout.splitlines()
    assert (float(dmax) >= MAX_FRAMES - 8, float(fusion)) == (True, 3000 - 20)
    assert "at most 10,000 frames" in frames
    assert "at most 3,000 beats" in beats


def test_feature_files_and_the_audio_of_features(tmp_path):
    second = np.sin(np.arange(8000) * 0.3) / 2
    for name, seconds in (("at", 1800), ("past", 1802)):
        write_wav(tmp_path / f"{name}.wav", np.tile(np.float32(second), seconds), 8000)
    for name, frames in (("at", 64_000_000 // 12), ("past", 64_000_000 // 12 + 1)):
        np.lib.format.open_memmap(tmp_path / f"{name}.npy", "w+", np.uint8, (frames, 12))[:1000, 0] = 1
    with (tmp_path / "past.json").open("w") as file:
        file.write('{"W_1": {"P_1": {')
        file.truncate((256 << 20) + 1)
    script = """
import samesong
from samesong.da_tacos.collection import read_collection
from samesong.da_tacos.loading import load_many
settings = samesong.FeatureSettings(1000, cache=sys.argv[1] + ".cache")
for one in load_many(sys.argv[2:], ["crema"], settings, 1):
    print(one if isinstance(one, Exception) else round(len(one.get("crema").values) / one.get("crema").rate))
list(read_collection(sys.argv[1]))
"""
    names = ("past.json", "at.wav", "past.wav", "at.npy", "past.npy")
    done = capped(2048, script, *(tmp_path / name for name in names))
    audio, long, array, large = done.stdout.splitlines()
    assert (audio, array) == ("1800", "5333")
    assert "longer than 30 minutes" in long
    assert "limit of 64,000,000 values" in large
    assert "limit of 256 MiB" in done.stderr


def test_the_limits_that_other_tests_reach_hold_under_a_cap_too():
    tests = (
        "report/test_report_page.py::test_past_the_limit_the_old_page_stays",
        "report/test_report_plots.py::test_a_song_within_an_hour_shows_in_a_bounded_matrix",
        "test_limits.py::test_a_writer_gives_up_on_a_lock_that_stays",
        "test_limits.py::test_a_page_drops_the_links_past_its_limits",
        "test_analysis.py::test_pairs_of_a_large_set_are_bounded_and_seeded",
        "test_dedup.py::test_many_copies_make_few_links_and_one_group",
        "test_transcription.py::test_a_long_file_is_sampled_evenly_to_its_end",
    )
    script = "import pytest; pytest.main(['-q', '-p', 'no:cacheprovider', *sys.argv[1:]])"
    assert "7 passed" in capped(2048, script, *(Path(__file__).parent / test for test in tests)).stdout


def test_a_writer_gives_up_on_a_lock_that_stays(catalog_folder, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.2)
    with Catalog(catalog_folder) as catalog, closing(sqlite3.connect(catalog_folder / "catalog.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(CatalogError, match="another process has been writing"):
            catalog.remove("one")
        assert len(catalog) == 6


def test_a_page_drops_the_links_past_its_limits(catalog, monkeypatch):
    catalog.dedup()
    monkeypatch.setattr(entries, "MOST_UNGROUPED", 1)
    kept, left_out = entries.group_entries(catalog, [], ("audio",), None)
    assert (len(kept), left_out) == (1, 1)
    monkeypatch.setattr(packing, "MOST_TRACED", 1)
    grouped, _ = entries.group_entries(catalog, catalog.groups(), ("audio",), None)
    packed = packing.encode(grouped, lambda ids: fetch(catalog, ids))["entries"]
    assert sorted(len(entry[4][0][-1][0]) > 4 for entry in packed) == [
        False,
        True,
    ]  # a straight path is its ends


def test_the_page_gives_the_numbers_of_the_code():
    """Each row names its constant in a comment."""
    rows = re.findall(r"^\|[^|]*\|([^|]*)\|.*<!-- ([\w.]+):(\S+) -->", PAGE.read_text("utf-8"), re.MULTILINE)
    assert len(rows) == PAGE.read_text("utf-8").count("<!--") > 20
    for cell, module, expression in rows:
        number, unit = re.search(r"(\d[\d,]*(?:\.\d+)?) ?([MG]iB)?", cell).groups()
        stated = float(number.replace(",", "")) * {None: 1, "MiB": 1 << 20, "GiB": 1 << 30}[unit]
        assert stated == eval(expression, dict(vars(import_module(module)))), expression
