"""What a match says, on synthetic songs whose key, tempo and form are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import samesong
from samesong import Track
from samesong.catalog.evidence import PairEvidence
from samesong.matching import verdicts
from samesong.research.synthesis import RATE, perform, write_wav

LYRICS = """Down by the copper river where the lanterns swing and fade, I kept a paper promise
that my grandmother had made. The ferry left at midnight with its cargo made of rain,
and every window whispered that it would not come again."""


@pytest.mark.parametrize(
    ("semitones", "tempo"), [(0, 1), (2, 1.1), (-5, 0.8), (6, 1.3), (-1, 0.67), (3, 1.5)]
)
def test_key_and_tempo(semitones, tempo, songs, tmp_path):
    cover = write_wav(tmp_path / "cover.wav", perform(3, band=5, semitones=semitones, tempo=tempo))
    match = samesong.compare(songs["three"], cover)
    assert match.verdict != "none"
    assert match.semitones == semitones
    assert match.tempo_ratio == pytest.approx(tempo, rel=0.03)


def test_swapping_the_sides_mirrors_the_match(songs):
    there, back = (
        samesong.compare(songs["one"], songs["one-cover"]),
        samesong.compare(songs["one-cover"], songs["one"]),
    )
    assert there.score == pytest.approx(back.score, abs=1e-3)
    assert (there.semitones, back.semitones) == (2, -2)
    assert there.tempo_ratio * back.tempo_ratio == pytest.approx(1, abs=0.02)


def test_segments_are_seconds_in_the_files(tmp_path):
    a = write_wav(tmp_path / "a.wav", perform(1, form="ABCD"))
    b = np.concatenate([np.zeros(20 * RATE), perform(7, form="AB"), perform(1, band=1, form="ABCD")])
    (segment,) = samesong.compare(a, write_wav(tmp_path / "b.wav", b)).segments
    times = (segment.query_start, segment.query_end, segment.match_start, segment.match_end)
    assert times == pytest.approx((0, 32, 36.5, 68.5), abs=2)


def test_reordered_sections_are_separate_segments(tmp_path):
    first, second = (perform(song, form="ABCD") for song in (1, 2))
    a, b = (
        write_wav(tmp_path / f"{n}.wav", np.concatenate(parts))
        for n, parts in enumerate([(first, second), (second, first)])
    )
    offsets = [segment.match_start - segment.query_start for segment in samesong.compare(a, b).segments]
    assert offsets == pytest.approx([32.5, -32.5], abs=1.5)


def test_a_song_is_found_deep_in_a_long_file(songs, tmp_path):
    noise = np.random.default_rng(0).normal(0, 0.05, 700 * RATE)
    long = write_wav(tmp_path / "long.wav", np.concatenate([noise, perform(1, band=3, semitones=1)]))
    there, back = samesong.compare(songs["one"], long), samesong.compare(long, songs["one"])
    assert (there.verdict, there.semitones, back.semitones) == ("cover", 1, -1)
    assert (there.segments[0].match_start, back.segments[0].query_start) == pytest.approx((700, 700), abs=3)


def test_a_clip_finds_its_recording_and_its_place(catalog, tmp_path):
    clip = write_wav(tmp_path / "clip.wav", perform(2)[round(21.3 * RATE) :][: 15 * RATE])
    own, cover = catalog.query(clip, min_score=0, top=2).matches
    assert (own.id, own.verdict, cover.id) == ("two", "duplicate", "two-cover")
    assert own.segments[0].match_start - own.segments[0].query_start == pytest.approx(21.3, abs=0.1)


def test_a_medley_gives_each_work_its_own_span(catalog, tmp_path):
    parts = [perform(song, band=4, semitones=shift)[: 48 * RATE] for song, shift in ((3, 1), (8, 0), (4, -4))]
    matches = catalog.query(write_wav(tmp_path / "medley.wav", np.concatenate(parts))).matches
    spans = {m.id: (m.semitones, m.segments[0].query_start, m.segments[-1].query_end) for m in matches}
    assert spans == {"three": pytest.approx((-1, 0, 48), abs=3), "four": pytest.approx((4, 96, 144), abs=3)}


def on_chords(chords, tune):
    """Eighty seconds of a chord pattern, a bar each, under a tune of its own."""
    rng, time = np.random.default_rng(tune), np.arange(RATE // 2) / RATE
    melody = rng.choice([0, 2, 4, 5, 7, 9, 11], 4 * len(chords) * (2 if len(chords) == 4 else 1)) + 66
    beats = []
    for beat in range(160):
        root, third = chords[beat // 4 % len(chords)]
        pitches = np.array([42 + root, 54 + root, 54 + root + third, 61 + root, melody[beat % len(melody)]])
        waves = np.sin(
            2 * np.pi * 440 * 2 ** ((pitches[:, None] - 69) / 12) * time * np.arange(1, 4)[:, None, None]
        )
        beats.append(
            np.einsum("h,p,hpt->t", rng.uniform(0.5, 1, 3) / [1, 2, 4], [1, 0.5, 0.5, 0.5, 1], waves)
            * np.exp(-3 * time)
        )
    return np.concatenate(beats) / 7


def applause(seed):
    rng = np.random.default_rng(seed)
    claps = np.convolve(rng.random(40 * RATE) < 0.002, np.exp(-np.arange(200) / 40), "same")
    return 0.2 * claps * rng.normal(size=len(claps))


@pytest.mark.parametrize(
    "make",
    [
        lambda seed: on_chords([(0, 4), (7, 4), (9, 3), (5, 4)], seed),
        lambda seed: on_chords([(root, 4) for root in (0, 0, 0, 0, 5, 5, 0, 0, 7, 5, 0, 0)], seed),
        lambda seed: np.random.default_rng(seed).normal(0, 0.1, 60 * RATE),
        applause,
        lambda seed: np.pad(perform(seed + 20, form="A"), 90 * RATE),
        lambda seed: 0.3 * np.sin(2 * np.pi * 220 * (1 + seed) * np.arange(60 * RATE) / RATE),
    ],
    ids=["four chords", "twelve-bar blues", "noise", "applause", "mostly silence", "drone"],
)
def test_what_songs_merely_have_in_common_is_no_cover(make, empty, tmp_path):
    empty.add(
        [Track(str(seed), str(write_wav(tmp_path / f"{seed}.wav", make(seed)))) for seed in range(4)],
        jobs=1,
    )
    verdicts = [match.verdict for id in "012" for match in empty.query(id=id, min_score=0).matches]
    assert len(verdicts) == 9
    assert set(verdicts) <= {"none", "possible"}


def test_covers_are_found_and_nothing_else(catalog):
    found = {
        id: [(match.id, match.verdict) for match in catalog.query(id=id).matches] for id in catalog.ids()
    }
    assert found == {
        "one": [("one-cover", "cover")],
        "one-cover": [("one", "cover")],
        "two": [("two-cover", "cover")],
        "two-cover": [("two", "cover")],
        "three": [],
        "four": [],
    }


def test_a_queried_file_finds_its_own_copy_first(catalog, songs):
    assert [match.id for match in catalog.query(songs["one"]).matches] == ["one", "one-cover"]


def test_min_score_zero_keeps_the_rest_in_order(catalog):
    matches = catalog.query(id="one", min_score=0).matches
    assert [match.verdict for match in matches] == ["cover", *["none"] * 4]
    assert [match.score for match in matches] == sorted((match.score for match in matches), reverse=True)
    assert catalog.query(id="one", min_score=0, top=2).matches == matches[:2]


def test_candidates_are_the_union_of_the_signals(catalog, songs):
    catalog.add(
        Track("one", str(songs["one"]), "Copper River", lyrics=LYRICS),
        Track("one-cover", str(songs["one-cover"]), "Rivière de cuivre"),
        Track("namesake", str(songs["three"]), "Copper River"),
        Track("title-only", title="Copper River", isrc="XX1"),
        Track("lyrics-only", lyrics=LYRICS.upper()),
    )
    matches = {match.id: match for match in catalog.query(id="one").matches}
    verdicts = {id: match.verdict for id, match in matches.items()}
    assert verdicts == {"one-cover": "cover", "lyrics-only": "cover", "title-only": "possible"}
    assert (matches["title-only"].evidence, matches["title-only"].isrc) == (
        samesong.Evidence(title=1.0),
        "XX1",
    )
    assert [match.id for match in catalog.query(id="one", use="lyrics").matches] == ["lyrics-only"]
    assert catalog.query(id="one", use="audio").matches[0].evidence.title is None


unit = st.floats(0, 1)


@given(st.floats(-1, 5), unit, unit, st.integers(1, 10**8), st.floats(0, 1))
def test_more_evidence_never_lowers_a_score_and_more_tracks_never_raise_it(audio, title, lyrics, size, more):
    score = verdicts.judge(PairEvidence(audio, title, lyrics), size)[0]
    assert 0 <= verdicts.judge(PairEvidence(audio, title, lyrics), size * 10)[0] <= score <= 1
    assert score <= verdicts.judge(PairEvidence(audio + more, max(title, more), max(lyrics, more)), size)[0]


@given(st.floats(-1, 5), unit, st.integers(1, 10**8))
def test_a_title_alone_is_at_most_possible_and_never_counts_against(audio, title, size):
    assert verdicts.judge(PairEvidence(title=title), size)[1] != "cover"
    assert verdicts.judge(PairEvidence(audio, title), size)[0] >= verdicts.judge(PairEvidence(audio), size)[0]
