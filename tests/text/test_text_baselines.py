"""Correya et al.'s methods, against Lucene's formula written out plainly."""

import math
import os
import random
from collections import Counter
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from samesong import InputError, Layout, Track
from samesong.matching.methods import METHODS
from samesong.research.baselines.text import Corpus, audio_first, without_notes
from samesong.research.baselines.text_bags import Bags, lyrics_counts
from samesong.research.evaluation.datasets import read_labelled
from samesong.research.evaluation.metrics import Ranking, average_precision

VERSE = "the river runs past silver willows while morning bells ring over quiet meadows far away"
OTHER = "engines roar through neon streets tonight as thunder shakes those concrete towers down again"


def lucene(texts, query, best=None):
    def idf(word):
        return 1 + math.log(sum(map(bool, texts)) / (sum(word in text for text in texts) + 1))

    asked = texts[query]
    if best:
        asked = sorted(set(asked), key=lambda word: (-texts[query].count(word) * idf(word), word))[:best]
    norm = math.sqrt(sum(idf(word) ** 2 for word in asked))
    return {
        row: sum(math.sqrt(text.count(word)) * idf(word) ** 2 for word in shared)
        * (len(shared) / len(asked))
        / math.sqrt(len(text))
        / norm
        for row, text in enumerate(texts)
        if row != query and (shared := [word for word in asked if word in text])
    }


def rank_text(method, tracks, queries, **options):
    return resolve_name(METHODS[method].measure)(Corpus(tracks, queries, **options))


def ids(method, tracks, query=0, **options):
    ((rows, scores),) = rank_text(method, tracks, [query], **options)
    assert (np.diff(scores) <= 0).all()
    return [tracks[row].id for row in rows]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    st.lists(st.lists(st.sampled_from(VERSE.split()), max_size=40), min_size=1, max_size=12).filter(any),
    st.sampled_from(["title", "lyrics"]),
    st.integers(1, 12),
)
def test_scores_are_lucenes(texts, method, top):
    tracks = [Track(str(row), **{method: " ".join(text).title()}) for row, text in enumerate(texts)]
    for query, (rows, scores) in enumerate(rank_text(method, tracks, range(len(texts)), top=top)):
        expected = lucene(texts, query, 12 if method == "lyrics" else None)
        assert list(scores) == pytest.approx(sorted(expected.values(), reverse=True)[:top], rel=1e-6)
        assert list(scores) == pytest.approx([expected[row] for row in rows], rel=1e-6)
        assert len(set(rows)) == len(rows)


@pytest.mark.parametrize(
    ("title", "expected"),
    [
        ("Help! (Live)", "Help!"),
        ("Help (Mono) (2009 Digital Remaster)", "Help"),
        ("(Sittin' On) The Dock", "(Sittin' On) The Dock"),
        ("Alive (Again)", "Alive (Again)"),
        ("Live Wire", "Live Wire"),
    ],
)
def test_notes_are_dropped(title, expected):
    assert without_notes(title).strip() == expected


def test_pre_title_looks_past_notes():
    titles = {"q": "Help (Live Version)", "cover": "Help", "other": "Rain (Live Version)"}
    tracks = [Track(id, title=title) for id, title in titles.items()]
    assert ids("title", tracks) == ["other", "cover"]
    assert ids("pre-title", tracks) == ["cover"]


def test_order_of_rows_decides_nothing():
    rng = random.Random(0)
    tracks = [
        Track(f"t{n}", title="Same", lyrics=" ".join(rng.sample(VERSE.split(), 14))) for n in range(1100)
    ]
    shuffled = rng.sample(tracks, len(tracks))
    for method in ("title", "lyrics"):
        first, second = (
            {t.id: [some[r].id for r in rows] for t, (rows, _) in zip(some, hits, strict=True)}
            for some in (tracks, shuffled)
            for hits in [rank_text(method, some, range(len(some)))]
        )
        assert first == second
        assert {len(found) for found in first.values()} == {100}


def test_lyrics_and_audio_move_title_hits_to_the_front():
    tracks = [
        Track("q", title="River Song", lyrics=VERSE),
        Track("namesake", title="River Song", lyrics=OTHER + " river far"),
        Track("no lyrics", title="River Song Two"),
        Track("cover", title="Old River Song Again", lyrics=VERSE),
        Track("loose", title="A Song Of Other Things"),
        Track("retitled", title="Willows", lyrics=VERSE),
    ]
    assert ids("title", tracks) == ["namesake", "no lyrics", "cover", "loose"]
    for method in ("title-lyrics", "pre-title-lyrics"):
        assert ids(method, tracks) == ["cover", "namesake", "no lyrics", "loose"]
    assert ids("title-lyrics", tracks, 2) == ids("title", tracks, 2)
    assert ids("lyrics", tracks, 2) == []
    distances = np.array([0, 0.1, np.nan, 0.3, 0.09, 0.01])
    (hits,) = rank_text("title-lyrics-audio", tracks, [0])
    rows, _ = audio_first(hits, distances[hits[0]])
    assert [tracks[row].id for row in rows] == ["loose", "cover", "namesake", "no lyrics"]


def test_plain_lyrics_meet_bags_as_stems():
    words = ["i", "am", "love", "babi", "do", "not", "engin"]
    counts = sparse.csr_array(np.array([[1, 1, 2, 1, 1, 1, 0], [0, 0, 0, 0, 0, 0, 3]]))
    bags = Bags(words, {"bag": 0, "both": 1}, counts)
    sung = "I’m loving my babies, don't love"
    tracks = [Track("plain", lyrics=sung), Track("none"), Track("both", lyrics=sung), Track("bag")]
    first, second = counts.toarray().tolist()
    assert lyrics_counts(tracks, bags).toarray().tolist() == [first, [0] * 7, second, first]
    assert ids("lyrics", tracks, bags=bags) == ["bag"]


@pytest.mark.parametrize(
    ("method", "track", "message"),
    [
        ("title", Track("a", lyrics="la"), "--tracks"),
        ("title-lyrics", Track("a", title="la"), "--musixmatch"),
    ],
)
def test_a_method_with_nothing_to_read_is_refused(method, track, message):
    with pytest.raises(InputError, match=message):
        rank_text(method, [track], [0])


@pytest.mark.skipif("SAMESONG_DATA" not in os.environ, reason="needs SAMESONG_DATA")
def test_pre_title_reaches_the_published_figure():
    labelled = read_labelled(Path(os.environ["SAMESONG_DATA"], "text/shs-train.csv"), Layout())
    works, sizes = np.array(labelled.works), Counter(labelled.works)
    queries = [row for row, work in enumerate(works) if sizes[work] > 1]
    precisions = [
        average_precision(Ranking(works[rows] == works[query], sizes[works[query]] - 1, len(works) - 1))
        for query, (rows, _) in zip(queries, rank_text("pre-title", labelled.items, queries), strict=True)
    ]
    assert np.mean(precisions) == pytest.approx(0.927, abs=0.005)
