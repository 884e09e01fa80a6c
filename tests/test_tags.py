"""Tags as taggers of every age have written them, built here byte by byte from their specifications."""

import random
import struct
import zlib

import av
import numpy as np
import pytest
from encoding import FORMATS, encode

from samesong.ingest.files import tagged_track

SOUND = np.sin(np.arange(16000) / 5) / 2
WESTERN, RUSSIAN = "Café’s Déjà Vu", "Синяя дорога"


def synchsafe(number):
    return bytes(number >> shift & 127 for shift in (21, 14, 7, 0))


def frame(name, data, version=3, flags=0):
    if version == 2:
        return name + len(data).to_bytes(3) + data
    return name + (synchsafe(len(data)) if version == 4 else len(data).to_bytes(4)) + bytes([0, flags]) + data


def id3v2(body, version=3, flags=0):
    return b"ID3" + bytes([version, 0, flags]) + synchsafe(len(body)) + body


def id3v1(title):
    return b"TAG" + title.ljust(30, b"\0") + b"Ann Lee".ljust(60, b"\0") + b"1999" + bytes(30) + b"\xff"


def ape(**items):
    body = b"".join(
        struct.pack("<II", len(text.encode()), 0) + name.encode() + b"\0" + text.encode()
        for name, text in items.items()
    )
    return body + b"APETAGEX" + struct.pack("<4I", 2000, len(body) + 32, len(items), 0) + bytes(8)


def chunk(name, data):
    return name + struct.pack("<I", len(data)) + data + bytes(len(data) % 2)


def unsynchronised(data):
    return data.replace(b"\xff", b"\xff\0")


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    path = tmp_path_factory.mktemp("bare") / "a"
    mp3 = encode(path, SOUND, 16000, "mp3", options={"id3v2_version": "0"}).read_bytes()
    return {"mp3": mp3, "wav": encode(path, SOUND, 16000, "wav").read_bytes()}


@pytest.fixture
def tagged(bare, tmp_path):
    def read(before=b"", after=b"", kind="mp3", encoding="utf-8"):
        data = before + bare[kind] + after
        (tmp_path / "a").write_bytes(
            b"RIFF" + struct.pack("<I", len(data) - 8) + data[8:] if kind == "wav" else data
        )
        return tagged_track(tmp_path / "a", encoding)

    return read


LEGACY = {
    "ID3v1": lambda text: {"after": id3v1(text + b"\0old")},
    "ID3v1 behind ID3v2": lambda text: {
        "before": id3v2(frame(b"TXXX", b"\0gain\0-3 dB")),
        "after": id3v1(text),
    },
    "ID3v2.2": lambda text: {"before": id3v2(frame(b"TT2", b"\0" + text, 2), 2)},
    "ID3v2.3": lambda text: {"before": id3v2(frame(b"TIT2", b"\0" + text))},
    "INFO": lambda text: {"kind": "wav", "after": chunk(b"LIST", b"INFO" + chunk(b"INAM", text + b"\0"))},
    "ID3 in WAV": lambda text: {"kind": "wav", "after": chunk(b"id3 ", id3v2(frame(b"TIT2", b"\0" + text)))},
}


@pytest.mark.parametrize("kind", LEGACY)
def test_legacy_tags_are_western_unless_an_encoding_is_named(kind, tagged):
    assert tagged(**LEGACY[kind](WESTERN.encode("cp1252"))).title == WESTERN
    assert tagged(**LEGACY[kind](WESTERN.encode("cp1252")), encoding="utf-16").title == WESTERN
    assert tagged(**LEGACY[kind](RUSSIAN.encode("cp1251")), encoding="windows-1251").title == RUSSIAN
    assert tagged(**LEGACY[kind]("青い道".encode("sjis")), encoding="shift_jis").title == "青い道"


@pytest.mark.parametrize("kind", FORMATS)
def test_an_encoding_leaves_unicode_tags_alone(kind, tmp_path):
    path = encode(tmp_path / "a", SOUND, 48000, kind, tags={"title": WESTERN})
    assert tagged_track(path, "cp1251").title == WESTERN


UTF16 = b"\1\xff\xfe" + WESTERN.encode("utf-16-le")
SIZE = synchsafe(len(UTF16))
LAYOUTS = {
    "no byte order mark": id3v2(frame(b"TIT2", b"\1" + WESTERN.encode("utf-16-le"))),
    "big-endian": id3v2(frame(b"TIT2", b"\2" + WESTERN.encode("utf-16-be"), 4), 4),
    "unsynchronised tag": id3v2(
        unsynchronised(frame(b"APIC", b"\xff" * 300) + frame(b"TIT2", UTF16)), 3, 0x80
    ),
    "unsynchronised frame": id3v2(frame(b"TIT2", SIZE + unsynchronised(UTF16), 4, 3), 4),
    "compressed": id3v2(frame(b"TIT2", SIZE + zlib.compress(UTF16), 3, 0x80)),
    "extended header 2.3": id3v2(b"\0\0\0\6" + bytes(6) + frame(b"TIT2", UTF16), 3, 0x40),
    "extended header 2.4": id3v2(b"\0\0\0\6\1\0" + frame(b"TIT2", UTF16, 4), 4, 0x40),
    "second tag": id3v2(bytes(20)) + id3v2(frame(b"TIT2", UTF16)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_id3v2_in_every_layout_outranks_id3v1(layout, tagged):
    track = tagged(LAYOUTS[layout], id3v1(b"Stale"))
    assert (track.title, track.artist, track.year) == (WESTERN, "Ann Lee", 1999)


@pytest.mark.parametrize("after", [b"", id3v1(b"Stale")])
def test_ape_on_mp3(after, tagged):
    track = tagged(after=ape(Title=RUSSIAN, Artist="Ann\0Bo", Year="2011", OriginalYear="1958") + after)
    assert (track.title, track.artist, track.year) == (RUSSIAN, "Ann, Bo", 1958)


def test_several_artists_and_composers(tagged):
    track = tagged(id3v2(frame(b"TPE1", b"\3Ann Lee\0Bo", 4) + frame(b"TCOM", b"\3Cy\0Di Vane", 4), 4))
    assert (track.artist, track.composer) == ("Ann Lee, Bo", "Cy, Di Vane")
    assert tagged(id3v2(frame(b"TIT2", b"\3Medley\0Rain", 4), 4)).title == "Medley;Rain"
    credited = frame(b"TPE1", b"\0Ann feat. Bo") + frame(b"TXXX", b"\0ARTISTS\0Ann\0Bo")
    assert tagged(id3v2(credited)).artist == "Ann feat. Bo"


@pytest.mark.parametrize(
    "parts",
    [
        ["The lantern swings", "Above the wall"],
        ["The ", "lantern ", "swings ", "Above ", "the ", "wall"],
        ["The", " lan", "tern", " swings", "\nA", "bove", " the", " wall"],
    ],
)
def test_synchronised_lyrics(parts, tagged):
    timed = b"".join(part.encode() + b"\0" + (900 * at).to_bytes(4) for at, part in enumerate(parts))
    sung = frame(b"SYLT", b"\0eng\2\1\0" + timed)
    assert tagged(id3v2(sung)).lyrics == "The lantern swings\nAbove the wall"
    assert tagged(id3v2(sung + frame(b"USLT", b"\0eng\0As written"))).lyrics == "As written"


@pytest.mark.parametrize(
    ("name", "data", "year"),
    [
        (b"TDOR", b"\x001958-03", 1958),
        (b"TORY", b"\x001958", 1958),
        (b"TXXX", b"\0originalyear\x001958", 1958),
        (b"TORY", b"\x000000", 2011),
    ],
)
def test_the_original_year_comes_first(name, data, year, tagged):
    assert tagged(id3v2(frame(b"TYER", b"\x002011") + frame(name, data))).year == year


@pytest.mark.parametrize(
    ("muxer", "codec"),
    [("flac", "flac"), ("ogg", "flac"), ("matroska", "flac"), ("wv", "wavpack"), ("caf", "pcm_s16be")],
)
def test_free_form_tags_of_any_container(muxer, codec, tmp_path):
    tags = {"title": RUSSIAN, "date": "2011", "ORIGINALDATE": "1958-03-01", "UNSYNCED_LYRICS": "la la"}
    with av.open(str(tmp_path / "a"), "w", format=muxer) as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, rate=16000, layout="mono")
        sound = av.AudioFrame.from_ndarray(SOUND.astype(np.float32)[None], "flt", "mono")
        sound.sample_rate, sound.pts = 16000, 0
        container.mux([*stream.encode(sound), *stream.encode(None)])
    track = tagged_track(tmp_path / "a")
    assert (track.title, track.year, track.lyrics) == (RUSSIAN, 1958, "la la")


def test_a_broken_tag_never_costs_the_track(tagged):
    chance = random.Random(0)

    def broken(data):
        return bytes(chance.randrange(256) if chance.random() < 0.08 else byte for byte in data)

    for _ in range(100):
        tag = chance.choice(list(LAYOUTS.values())[:-1])
        track = tagged(tag[:10] + broken(tag[10:]), broken(ape(Title="A", Artist="B")) + id3v1(b"Old"))
        assert track.title and track.title.encode()
