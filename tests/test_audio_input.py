import os
import socket

import numpy as np
import pytest
from encoding import FORMATS, encode

from samesong import InputError
from samesong.audio import decode
from samesong.audio.decode import Decoder
from samesong.features.extract import extract
from samesong.ingest.files import tagged_track
from samesong.synthesis import perform, write_wav


def tone(rate, seconds=6, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate)


def heard(path):
    """Seconds, strongest frequency and amplitude."""
    decoder = Decoder(path, 11025)
    samples = np.concatenate(list(decoder))
    assert decoder.warning is None
    hertz = np.abs(np.fft.rfft(samples)).argmax() * 11025 / len(samples)
    return len(samples) / 11025, hertz, samples.std() * 2**0.5


@pytest.mark.parametrize("kind", FORMATS)
def test_formats_are_known_by_content(kind, tmp_path):
    path = encode(tmp_path / "misnamed.m3u8", tone(48000), 48000, kind, "stereo")
    assert heard(path) == pytest.approx((6, 440, 0.5), rel=0.06)


@pytest.mark.parametrize(
    ("rate", "layout"), [(8000, "mono"), (11025, "5.1"), (44100, "7.1"), (192000, "stereo")]
)
def test_any_rate_and_channel_count(rate, layout, tmp_path):
    assert heard(encode(tmp_path / "a", tone(rate), rate, "flac", layout)) == pytest.approx(
        (6, 440, 0.5), rel=0.01
    )


def test_channels_in_opposite_phase_do_not_cancel(tmp_path):
    path = encode(tmp_path / "a", tone(8000)[:, None] * [1, -1], 8000, "wav", "stereo")
    assert heard(path) == pytest.approx((6, 440, 0.5), rel=0.01)


def test_files_joined_at_different_rates_play_through(tmp_path):
    bare = {"write_xing": "0", "id3v2_version": "0"}
    parts = [
        encode(tmp_path / "a", tone(rate), rate, "mp3", options=bare).read_bytes() for rate in (32000, 44100)
    ]
    (tmp_path / "both").write_bytes(b"".join(parts))
    assert heard(tmp_path / "both")[:2] == pytest.approx((12, 440), rel=0.02)


@pytest.mark.parametrize("kind", FORMATS)
def test_tags(kind, tmp_path):
    tags = {"title": "Señor 月", "artist": "The Tests", "date": "1999-05-01", "lyrics": "[00:01.50]la la"}
    track = tagged_track(encode(tmp_path / "a", tone(48000), 48000, kind, tags=tags))
    assert (track.title, track.artist, track.year) == ("Señor 月", "The Tests", 1999)
    assert track.lyrics == (None if kind == "wav" else "la la")


@pytest.mark.parametrize(
    "playlist",
    [
        "#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXT-X-MEDIA-SEQUENCE:0\n#EXTINF:6,\n{target}\n#EXT-X-ENDLIST\n",
        "ffconcat version 1.0\nfile '{target}'\n",
    ],
)
@pytest.mark.parametrize("name", ["list.mp3", "list.m3u8"])
def test_a_playlist_opens_nothing(playlist, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "real.mp3", tone(32000), 32000, "mp3")
    with socket.create_server(("127.0.0.1", 0)) as server:
        for target in ("real.mp3", f"http://127.0.0.1:{server.getsockname()[1]}/real.mp3"):
            (tmp_path / name).write_text(playlist.format(target=target))
            with pytest.raises(InputError, match="not audio"):
                extract(name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: path.write_text("Dear diary\n" * 500), "not audio"),
        (lambda path: path.write_bytes(np.random.default_rng(0).bytes(200_000)), "not audio|corrupt"),
        (lambda path: write_wav(path, np.zeros(160_000)), "silent"),
        (lambda path: write_wav(path, np.full(160_000, 0.3)), "silent"),
        (lambda path: write_wav(path, np.random.default_rng(0).integers(-1, 2, 160_000) / 32767), "silent"),
        (lambda path: write_wav(path, tone(16000)[:79_000]), "too short: 4.94 s"),
        (lambda path: write_wav(path, np.zeros(0)), "no audio"),
        (os.mkfifo, "not a regular file"),
    ],
)
def test_bad_files_are_refused_with_their_reason(make, reason, tmp_path):
    make(tmp_path / "bad.wav")
    with pytest.raises(InputError, match=reason):
        extract(tmp_path / "bad.wav")


@pytest.mark.parametrize("kind", FORMATS)
def test_a_truncated_file_is_reported(kind, tmp_path):
    options = {"movflags": "faststart"} if kind == "m4a" else None
    path = encode(tmp_path / "a", perform(1, form="AB", rate=48000), 48000, kind, options=options)
    assert extract(path).warning is None
    os.truncate(path, path.stat().st_size * 2 // 3)
    features = extract(path)
    assert "truncated" in features.warning
    assert 8 < features.duration < 13


def test_an_mp3_without_a_length_is_reported_when_it_breaks_off(tmp_path):
    path = encode(tmp_path / "a", perform(1, form="AB"), 16000, "mp3", options={"write_xing": "0"})
    assert extract(path).warning is None
    os.truncate(path, path.stat().st_size * 2 // 3 + 17)
    assert "truncated" in extract(path).warning


@pytest.mark.parametrize(
    ("kind", "options"), [("flac", None), ("mp3", {"write_xing": "0"}), ("webm", {"live": "1"})]
)
def test_past_the_length_limit_nothing_is_decoded(kind, options, tmp_path, monkeypatch):
    path = encode(tmp_path / "a", tone(48000, 12), 48000, kind, options=options)
    monkeypatch.setattr(decode, "MAX_HOURS", 10 / 3600)
    with pytest.raises(InputError, match="longer than the limit"):
        next(iter(Decoder(path, 11025)))
