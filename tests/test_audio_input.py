import os
import socket
import struct

import av
import numpy as np
import pytest
from encoding import FORMATS, RARE_FORMATS, encode

from samesong import InputError
from samesong.audio import decode
from samesong.audio.container import NotAudioError, open_container
from samesong.audio.decode import Decoder
from samesong.ingest.extraction import extract
from samesong.ingest.files import tagged_track
from samesong.research.synthesis import perform, write_wav


def tone(rate, seconds=6, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate)


def heard(path):
    """Seconds, strongest frequency and amplitude."""
    decoder = Decoder(path, 11025)
    samples = np.concatenate(list(decoder))
    assert decoder.warning is None
    hertz = np.abs(np.fft.rfft(samples)).argmax() * 11025 / len(samples)
    return len(samples) / 11025, hertz, samples.std() * 2**0.5


@pytest.mark.parametrize("kind", FORMATS | RARE_FORMATS)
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


def stereo_mix():
    """A centred tune between two side parts. For the first four seconds, the sides are all there is."""
    centre, left, right = (0.3 * perform(song, form="AB")[:240_000] for song in (1, 2, 3))
    centre[:64_000] = 0
    return np.stack([centre + 0.4 * left, centre + 0.4 * right], axis=1)


def decoded(path, samples):
    return np.concatenate(list(Decoder(encode(path, samples, 16000, "wav", "stereo"), 16000)))


def test_stereo_music_with_an_inverted_channel_keeps_its_centre(tmp_path):
    mix = stereo_mix()
    assert decoded(tmp_path / "a", mix) == pytest.approx(mix.mean(axis=1), abs=1e-4)
    assert decoded(tmp_path / "a", mix * [1, -1]) == pytest.approx(mix.mean(axis=1), abs=1e-4)


def test_a_wide_intro_neither_passes_for_an_inverted_channel_nor_hides_one(tmp_path):
    mix = np.concatenate([0.3 * stereo_mix()[:, :1] * [1, -0.5], stereo_mix()])
    assert decoded(tmp_path / "a", mix) == pytest.approx(mix.mean(axis=1), abs=1e-4)
    assert decoded(tmp_path / "a", mix * [1, -1]) == pytest.approx(mix.mean(axis=1), abs=1e-4)


@pytest.mark.parametrize("gains", [(1, 0), (0, 1)])
def test_a_silent_channel_leaves_the_other(gains, tmp_path):
    mix = stereo_mix()
    assert decoded(tmp_path / "a", mix * gains) == pytest.approx(mix @ gains / 2, abs=1e-4)


def test_dsd(tmp_path):
    data = (b"\xee" * 400 + b"\x11" * 400) * 512  # a square wave of 2822400 / 6400 Hz
    layout = struct.pack("<QIIIIIIQII", 52, 1, 0, 1, 1, 2822400, 1, 8 * len(data), 4096, 0)
    head = b"DSD " + struct.pack("<QQQ", 28, 92 + len(data), 0) + b"fmt " + layout
    (tmp_path / "a").write_bytes(head + b"data" + struct.pack("<Q", 12 + len(data)) + data)
    assert heard(tmp_path / "a")[:2] == pytest.approx((8 * len(data) / 2822400, 441), rel=0.01)


@pytest.mark.parametrize("kind", ["aac", "flac", "mp3", "tta", "wav"])
def test_audio_behind_megabytes_of_art(kind, tmp_path):
    audio = encode(tmp_path / "a", tone(48000), 48000, kind).read_bytes()
    art = b"ID3\3\0\0\1\0\0\0" + np.random.default_rng(0).bytes(1 << 21)
    (tmp_path / "a").write_bytes(art + audio)
    assert heard(tmp_path / "a") == pytest.approx((6, 440, 0.5), rel=0.06)


@pytest.mark.parametrize(("muxer", "codec"), [("image2pipe", "png"), ("image2pipe", "bmp"), ("avi", "png")])
def test_pictures_are_not_audio(muxer, codec, tmp_path):
    with av.open(str(tmp_path / "a.mp3"), "w", format=muxer) as container:
        stream = container.add_stream(
            codec, width=64, height=64, pix_fmt="rgb24" if codec == "png" else "bgr24"
        )
        pixels = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(pixels)), *stream.encode(None)])
    with pytest.raises(NotAudioError), open_container(tmp_path / "a.mp3"):
        pass


def test_text_and_random_bytes_are_not_audio(tmp_path):
    texts = [
        "Exact Audio Copy\r\n",
        "[00:01.50]la la\n",
        "1\n00:00:01,000 --> 00:00:02,000\nla\n\n",
        "月の光\n",
    ]
    others = [(text * n).encode(code) for text in texts for code in ("utf-8", "utf-16") for n in (1, 30, 900)]
    others += [np.random.default_rng(size).bytes(size) for size in range(100, 60_000, 1500)]
    for data in others:
        (tmp_path / "a.mp3").write_bytes(data)
        with pytest.raises(NotAudioError), open_container(tmp_path / "a.mp3"):
            pass


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda data: data.replace(b"moov", b"lost"), "corrupt"),
        (lambda data: data.replace(b"mp4a", b"drms"), "DRM"),
    ],
)
def test_unreadable_audio_is_not_called_something_else(spoil, reason, tmp_path):
    path = encode(tmp_path / "a", tone(8000), 8000, "m4a")
    path.write_bytes(spoil(path.read_bytes()))
    with pytest.raises(InputError, match=reason) as raised, open_container(path):
        pass
    assert not isinstance(raised.value, NotAudioError)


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
