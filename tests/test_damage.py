"""Only audio that was lost is damage."""

import struct

import numpy as np
import pytest
from encoding import FORMATS, RARE_FORMATS, encode

from samesong.audio.decode import Decoder

RATE, SECONDS = 48000, 8
ART = np.random.default_rng(0).bytes(1 << 17)
ID3V1 = b"TAG" + "Синяя дорога".encode("cp1251").ljust(124, b"\0") + b"\xff"
ID3V2 = b"ID3\3\0\0\0\x08\0\0" + ART


def ape_tag():
    item = struct.pack("<II", len(ART), 2) + b"Cover Art (Front)\0" + ART
    header, footer = (
        b"APETAGEX" + struct.pack("<IIII8x", 2000, len(item) + 32, 1, flags) for flags in (5 << 29, 4 << 29)
    )
    return header + item + footer


TAILS = {
    "id3v1": ID3V1,
    "id3v2": ID3V2,
    "lyrics3": b"LYRICSBEGININD0000200ETT00009Blue Road000038LYRICS200" + ID3V1,
    "ape": ape_tag() + ID3V1,
    "zeros": bytes(100_000),
    "ones": b"\xff" * 5000,
    "text": b"Ripped by somebody\r\n",
}


@pytest.fixture
def audio(tmp_path):
    def audio(kind, rate=RATE, layout="mono", **options):
        samples = np.random.default_rng(1).normal(0, 0.1, rate * SECONDS)
        return encode(tmp_path / "whole", samples, rate, kind, layout, options=options).read_bytes()

    return audio


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "file").write_bytes(data)
        decoder = Decoder(tmp_path / "file", 8000)
        return sum(map(len, decoder)) / 8000, decoder.warning

    return read


def whole(times=1):
    return pytest.approx(times * SECONDS, abs=0.25 * times), None


@pytest.mark.parametrize(
    "kind", ["mp3", "mp2", "aac", "ac3", "flac", "opus", "wav", "m4a", "wv", "tta", "aiff"]
)
def test_what_follows_the_audio_is_no_damage(kind, audio, read):
    data = audio(kind)
    assert {name: read(data + tail) for name, tail in TAILS.items()} == dict.fromkeys(TAILS, whole())


@pytest.mark.parametrize("factor", [0, 0.5, 2, 5000])
def test_a_wrong_xing_count_is_no_damage(factor, audio, read):
    data = bytearray(audio("mp3"))
    place = data.index(b"Info") + 8
    struct.pack_into(">I", data, place, int(factor * struct.unpack_from(">I", data, place)[0]))
    assert read(data) == whole()


@pytest.mark.parametrize("kind", ["mp3", "aac"])
def test_joined_files_are_whole(kind, audio, read):
    first, second = audio(kind), audio(kind)
    between = {"nothing": b"", "both": ID3V1 + ID3V2, **TAILS}
    del between["ones"], between["text"]
    found = {name: read(first + tags + second) for name, tags in between.items()}
    assert found == dict.fromkeys(between, whole(2))


@pytest.mark.parametrize("kind", ["opus", "ogg"])
@pytest.mark.parametrize(("rate", "layout"), [(RATE, "mono"), (24000, "stereo")])
def test_chained_ogg_streams_are_whole(kind, rate, layout, audio, read):
    assert read(audio(kind) + audio(kind, rate, layout) + audio(kind)) == whole(3)


@pytest.mark.parametrize("kept", [10, 200, 20_000])
def test_a_chain_cut_short_keeps_its_first_stream(kept, audio, read):
    seconds, warning = read(audio("opus") + audio("opus")[:kept])
    assert SECONDS <= seconds < 2 * SECONDS and "truncated" in warning


def test_a_wrong_riff_size_is_no_damage(audio, read):
    data = audio("wav")
    assert read(data[:4] + struct.pack("<I", len(data) + 5000) + data[8:]) == whole()


# M4A and CAF have their index last, and broadcast streams may end anywhere.
@pytest.mark.parametrize("kind", sorted({*FORMATS, *RARE_FORMATS} - {"m4a", "caf", "mpg", "ts"}))
def test_a_file_cut_short_is_damaged(kind, audio, read):
    data = audio(kind)
    assert "truncated" in (read(data[: len(data) * 2 // 3 + 17])[1] or "")


@pytest.mark.parametrize("kind", ["mp3", "flac", "opus"])
def test_an_unfinished_download_is_damaged(kind, audio, read):
    data = audio(kind)
    assert "truncated" in (read(data[: len(data) // 2].ljust(len(data), b"\0") + ID3V1)[1] or "")


@pytest.mark.parametrize("kind", ["mp3", "aac", "flac", "opus"])
@pytest.mark.parametrize("filler", [ART, bytes(len(ART))], ids=["noise", "zeros"])
def test_a_hole_in_the_middle_is_damage(kind, filler, audio, read):
    data = audio(kind)
    start, size = len(data) // 2, len(data) // 4
    assert "truncated" in (read(data[:start] + filler[:size] + data[start + size :])[1] or "")
