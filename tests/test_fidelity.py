"""The best copy is chosen by its sound."""

from itertools import permutations

import numpy as np
import pytest
import soxr
from encoding import encode

from samesong.audio.decode import Decoder
from samesong.dedup.fidelity import Copies, Member
from samesong.features import cqt
from samesong.features.descriptors import QUALITY
from samesong.features.quality import Excerpts, Quality, measure
from samesong.ingest.extraction import extract
from samesong.research.synthesis import perform

RATE = 44100
SPEEDS = {"fast": 1.17, "slow": 0.92}


def band(samples, low, high):
    spectrum, hertz = np.fft.rfft(samples), np.fft.rfftfreq(len(samples), 1 / RATE)
    return np.fft.irfft(spectrum * ((low <= hertz) & (hertz <= high)), len(samples))


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("copies"), {}
    left, right = (0.5 * perform(1, band=n, form="A", rate=RATE)[: 7 * RATE] for n in (0, 1))
    mono = left + 0.3 * right
    stereo = np.stack([mono, left - 0.3 * right], axis=1)

    def add(name, samples, kind, rate=RATE, bit_rate=None):
        path = encode(
            folder / name, samples, rate, kind, "mono" if samples.ndim == 1 else "stereo", bit_rate=bit_rate
        )
        blocks, excerpts = [], Excerpts()
        decoder = Decoder(
            path, cqt.SAMPLE_RATE, lambda *block: (excerpts.add(*block), blocks.append(block[1]))
        )
        quality = measure(excerpts, cqt.constant_q(decoder).magnitudes, lost=False).to_bytes()
        facts = (decoder.seconds, None, decoder.codec, decoder.bit_rate, quality)
        made[name] = Member(len(made), name, f"/music/{name}", None, 0, *facts)
        return np.concatenate(blocks)

    add("the-flac", stereo, "flac")
    add("wav", stereo, "wav16")
    add("the-mp3-192", stereo, "mp3", bit_rate=192_000)
    poor = add("the-mp3-48", stereo, "mp3", bit_rate=48_000)
    add("from-48", poor, "wav16")
    add("from-128", add("the-mp3-128", stereo, "mp3", bit_rate=128_000), "wav16")
    add("trimmed", poor[RATE:], "flac")
    add("phone", soxr.resample(band(mono, 300, 3400), RATE, 8000), "wav16", 8000)
    add("dull", band(mono, 0, 11_000), "wav16")
    add("mono", stereo[:, [0, 0]], "flac")
    add("one-side", stereo * [1, 0], "flac")
    add("inverted", stereo * [1, -1], "flac")
    add("clipped", np.clip(30 * stereo, -0.9, 0.9), "flac")
    add("hiss", stereo + np.random.default_rng(0).normal(0, 0.02, stereo.shape), "flac")
    for name, speed in SPEEDS.items():
        add(name, soxr.resample(stereo, speed, 1), "wav16")
    return made


def among(*members):
    return Copies(members, {member.key: 2 * SPEEDS.get(member.id.split()[0], 1) for member in members})


def ranked(*members):
    return among(*members).ranked(members)


def test_the_measures(copies):
    sound = {name: Quality.from_bytes(member.quality) for name, member in copies.items()}
    assert [sound[name].high for name in ("wav", "dull", "phone")] == pytest.approx(
        [22050, 11000, 3400], rel=0.05
    )
    assert sound["phone"].low == pytest.approx(300, rel=0.1)
    assert [sound[name].channels for name in ("wav", "inverted", "mono", "one-side")] == [2, 1.5, 1, 0.5]
    assert [sound[name].shelf for name in ("wav", "from-48")] == [False, True]
    for name, speed in {"wav": 1, **SPEEDS}.items():
        assert sound[name].tuning == pytest.approx((1200 * np.log2(speed) + 50) % 100 - 50, abs=6)


@pytest.mark.parametrize("good", ["the-flac", "the-mp3-192"])
@pytest.mark.parametrize(
    ("poor", "why"),
    [
        ("phone", "more treble"),
        ("from-48", "more treble"),
        ("the-mp3-48", "more treble"),
        ("mono", "better channels"),
        ("one-side", "better channels"),
        ("inverted", "better channels"),
        ("clipped", "less"),
        ("hiss", "less noise"),
        ("fast", "original speed"),
        ("slow", "original speed"),
    ],
)
def test_a_poor_copy_loses_and_stands_in_for_nothing(good, poor, why, copies):
    good, poor = copies[good], copies[poor]
    both = among(good, poor)
    assert both.ranked([poor, good]) == [good, poor]
    assert why in both.reason(good, [poor]) and both.reason(poor, [good]) == ""
    assert both.clearly_worse(poor, good) and not both.clearly_worse(good, poor)


@pytest.mark.parametrize(
    ("better", "worse", "why"),
    [
        ("the-flac", "wav", "as good, and compressed"),
        ("the-mp3-128", "from-128", "not a lossy file saved as WAV"),
    ],
)
def test_the_format_decides_between_equal_sounds(better, worse, why, copies):
    assert ranked(copies[worse], copies[better])[0].id == better
    assert among(copies[better], copies[worse]).reason(copies[better], [copies[worse]]) == why


@pytest.mark.parametrize(
    ("a", "b"), [("the-mp3-48", "trimmed"), ("the-mp3-192", "the-flac"), ("wav", "the-flac")]
)
def test_a_copy_that_sounds_the_same_stands_in(a, b, copies):
    assert not among(copies[a], copies[b]).clearly_worse(copies[a], copies[b])


def test_the_majority_decides_the_speed(copies):
    members = [copies["the-flac"], copies["fast"], copies["fast"]._replace(key=99, id="fast too")]
    assert ranked(*members)[0].id == "fast"


def test_order_of_arrival_changes_nothing(copies):
    members = [copies["the-flac"]._replace(id=name) for name in "ab"] + [copies["wav"], copies["the-mp3-192"]]
    for order in permutations(members):
        arrived = [member._replace(key=key) for key, member in enumerate(order)]
        assert [member.id for member in ranked(*arrived)] == ["a", "b", "wav", "the-mp3-192"]


@pytest.mark.parametrize(
    "folder",
    ["#recycle", "$RECYCLE.BIN/S-1-5-21", ".Trash-1000/files", ".Trashes/501", ".local/share/Trash/files"],
)
def test_a_copy_in_a_recycle_bin_is_never_kept(folder, copies):
    binned, album = (
        copies["the-flac"]._replace(path=f"/d/{folder}/a"),
        copies["phone"]._replace(path="/d/Trash/a"),
    )
    assert ranked(binned, album)[0] == album
    assert among(album, binned).reason(album, [binned]) == "not in a recycle bin"


def test_a_copy_that_is_out_of_reach_is_kept_only_if_it_sounds_better(copies):
    away = copies["the-flac"]._replace(away=True, filled=3)
    assert ranked(away, copies["wav"], copies["phone"]) == [copies["wav"], away, copies["phone"]]


def test_treble_that_a_codec_dropped_is_no_lack_of_noise(copies):
    def measured(name, **changes):
        quality = Quality.from_bytes(copies[name].quality)._replace(**changes)
        return copies[name]._replace(quality=quality.to_bytes())

    good = measured("the-mp3-128", high=16100, holes=0.04, contrast=13.5)
    starved = measured("from-48", high=7750, holes=0.37, contrast=51)
    assert ranked(starved, good) == [good, starved]


def test_tags_decide_between_the_same_audio(copies):
    tagged = copies["wav"]._replace(filled=3)
    assert ranked(copies["the-flac"], tagged)[0] == tagged


def test_without_the_quality_set_a_warning_must_show_in_the_length():
    def old(key, codec, bit_rate, duration=200, warning=None):
        return Member(key, str(key), None, None, 0, duration, warning, codec, bit_rate, None)

    members = [
        old(0, "flac", 900_000, warning="it has no hpcp, since it is longer than 30 minutes"),
        old(1, "mp3", 192_000, warning="truncated or damaged: 200 s of 400 s could be read"),
        old(2, "mp3", 128_000, warning="truncated or damaged: 1 of its packets could not be read"),
        old(3, "mp3", 32_000),
        old(4, "pcm_s16le", 128_000),
        old(5, "flac", 900_000, 150, "truncated or damaged: 150 s of 200 s could be read"),
    ]
    assert ranked(*members[::-1]) == members
    assert [among(*members).clearly_worse(member, members[0]) for member in members] == [False] * 3 + [
        True
    ] * 3


def test_extraction_records_lost_audio(tmp_path):
    path = encode(tmp_path / "a", perform(1, form="AB"), 16000, "flac")
    assert not Quality.from_bytes(extract(path).sets[QUALITY].data).lost
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    assert Quality.from_bytes(extract(path).sets[QUALITY].data).lost
