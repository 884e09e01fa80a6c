"""What a match says, on synthetic songs whose key, tempo and form are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import samesong
from samesong import Track
from samesong.ranking import fusion
from samesong.ranking.evidence import PairEvidence
from samesong.synthesis import RATE, perform, write_wav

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
    score = fusion.judge(PairEvidence(audio, title, lyrics), size)[0]
    assert 0 <= fusion.judge(PairEvidence(audio, title, lyrics), size * 10)[0] <= score <= 1
    assert score <= fusion.judge(PairEvidence(audio + more, max(title, more), max(lyrics, more)), size)[0]


@given(st.floats(-1, 5), unit, st.integers(1, 10**8))
def test_a_title_alone_is_at_most_possible_and_never_counts_against(audio, title, size):
    assert fusion.judge(PairEvidence(title=title), size)[1] != "cover"
    assert fusion.judge(PairEvidence(audio, title), size)[0] >= fusion.judge(PairEvidence(audio), size)[0]
